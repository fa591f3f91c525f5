//! Decides which of the agent's conditions the Node should have. One is there only while its fault is.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use plegwatch_engine::{Daemon, Engine, Instant, NodeCondition, Remedy, WallTime};
use serde_json::{Value, json};

use crate::clock;

/// Marks a condition as an agent's, whatever its type is called. The chart's admission policy goes by it too.
const MARK: &str = "plegwatch: ";
const MAX_MESSAGE_CHARS: usize = 400;

/// As node-problem-detector does.
const RENEW_EVERY: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Set { name: String, remedy: Remedy, summary: String, since: Timestamp },
    Remove(String),
}

impl Change {
    fn name(&self) -> &str {
        let (Self::Set { name, .. } | Self::Remove(name)) = self;
        name
    }

    pub fn as_patch(&self, now: WallTime) -> Value {
        let date = |time: Timestamp| format!("{time:.0}");
        match self {
            Self::Remove(name) => json!({ "type": name, "$patch": "delete" }),
            Self::Set { name, remedy, summary, since } => json!({
                "type": name,
                "status": if name.ends_with("Ready") { "False" } else { "True" },
                "reason": remedy,
                "message": format!("{MARK}{summary:.MAX_MESSAGE_CHARS$}"),
                "lastTransitionTime": date(*since),
                "lastHeartbeatTime": date(timestamp(now)),
            }),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set { name, remedy, .. } => write!(f, "the node has the condition {name}, with the reason {remedy}"),
            Self::Remove(name) => write!(f, "the node's condition {name} has been removed"),
        }
    }
}

fn timestamp(time: WallTime) -> Timestamp {
    time.to_string().parse().unwrap_or_default()
}

pub fn is_ours(condition: &NodeCondition) -> bool {
    condition.message.starts_with(MARK)
}

pub struct Slot {
    daemon: Daemon,
    name: String,
    /// The API may have it, though the watch has not shown it yet.
    may_be_set: bool,
    written: Option<Instant>,
    last_certain: Option<Instant>,
}

/// A finding that a repair system may act on.
struct Fault {
    remedy: Remedy,
    summary: String,
    opened: Timestamp,
    is_certain: bool,
}

/// All that a decision rests on.
struct Facts {
    now: Instant,
    date: Timestamp,
    booted: Timestamp,
    api_up_for: Duration,
    /// The reason and the transition time of the condition that the Node has.
    shown: Option<(String, Timestamp)>,
    fault: Option<Fault>,
    /// A new agent has not yet seen that the node is well.
    is_new: bool,
}

#[derive(Clone, Copy)]
struct Timing {
    after: Duration,
    stale_after: Duration,
    started: Instant,
}

impl Timing {
    /// A new agent has found a fault again by then.
    fn hold(self) -> Duration {
        self.stale_after * 3
    }
}

impl Slot {
    pub fn new(daemon: Daemon, name: String) -> Self {
        Self { daemon, name, may_be_set: false, written: None, last_certain: None }
    }

    fn decide(&mut self, facts: Facts, timing: Timing) -> Option<Change> {
        let Facts { now, date, booted, api_up_for, shown, fault, is_new } = facts;
        let removal = shown.as_ref().map(|_| Change::Remove(self.name.clone()));
        // A reboot may have been the repair, and a repair system counts from the transition.
        let shown = shown.filter(|(_, since)| *since >= booted);
        let is_in_doubt = fault.is_some() || is_new;
        let Some(Fault { remedy, summary, opened, .. }) = fault.filter(|fault| fault.is_certain) else {
            let is_held =
                shown.is_some() && is_in_doubt && now < self.last_certain.unwrap_or(timing.started) + timing.hold();
            return removal.filter(|_| !is_held);
        };
        self.last_certain = Some(now);
        let set = |since| Change::Set { name: self.name.clone(), remedy, summary, since };
        match shown {
            Some((reason, since)) => {
                (reason != remedy.as_str() || self.written.is_none_or(|at| now - at >= RENEW_EVERY)).then(|| set(since))
            }
            None => {
                let due = opened.checked_add(timing.after).ok()?;
                // What an outage of the control plane has upset gets its time to recover.
                (date >= due && api_up_for >= timing.stale_after).then(|| set(due)).or(removal)
            }
        }
    }
}

pub struct Planner {
    slots: [Slot; 2],
    timing: Timing,
    is_new: bool,
}

impl Planner {
    pub fn new(slots: [Slot; 2], after: Duration, stale_after: Duration, started: Instant) -> Self {
        Self { slots, timing: Timing { after, stale_after, started }, is_new: true }
    }

    pub fn changes(&mut self, engine: &Engine, now: Instant) -> Vec<Change> {
        let Some((node, api_up_since)) = engine.api_node() else { return Vec::new() };
        let ours = || node.conditions.iter().filter(|condition| is_ours(condition));
        self.is_new = self.is_new
            && ours().next().is_some()
            && now < self.timing.started + self.timing.hold()
            && engine.explain_node(now).verdict.healthy != Some(true);
        let is_renamed = |condition: &&NodeCondition| self.slots.iter().all(|slot| slot.name != condition.name);
        let mut changes: Vec<_> = ours().filter(is_renamed).map(|old| Change::Remove(old.name.clone())).collect();
        for slot in &mut self.slots {
            let shown = ours().find(|condition| condition.name == slot.name);
            let fault = engine.repair(slot.daemon, now).and_then(|repair| {
                let (summary, opened) = (repair.finding.summary.clone(), repair.finding.opened_at.parse().ok()?);
                Some(Fault { remedy: repair.remedy, summary, opened, is_certain: repair.is_certain })
            });
            slot.may_be_set |= shown.is_some();
            let facts = Facts {
                now,
                date: timestamp(clock::date(now)),
                booted: timestamp(clock::date(Instant::default())),
                api_up_for: now - api_up_since,
                shown: shown.map(|shown| (shown.reason.clone(), shown.since.map(timestamp).unwrap_or_default())),
                fault,
                is_new: self.is_new,
            };
            changes.extend(slot.decide(facts, self.timing));
        }
        changes
    }

    pub fn removals(&self, engine: &Engine) -> Vec<Change> {
        let is_shown =
            |slot: &Slot| engine.api_node().and_then(|(node, _)| node.condition(&slot.name)).is_some_and(is_ours);
        let set = self.slots.iter().filter(|slot| slot.may_be_set || is_shown(slot));
        set.map(|slot| Change::Remove(slot.name.clone())).collect()
    }

    pub fn is_about_to_write(&mut self, changes: &[Change]) {
        for slot in &mut self.slots {
            slot.may_be_set |= changes.iter().any(|change| change.name() == slot.name);
        }
    }

    pub fn has_written(&mut self, changes: &[Change], now: Instant) {
        for slot in &mut self.slots {
            if let Some(change) = changes.iter().find(|change| change.name() == slot.name) {
                slot.may_be_set = matches!(change, Change::Set { .. });
                slot.written = slot.may_be_set.then_some(now);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOOT: i64 = 1000;

    fn date(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// The agent started at second 2000, and any fault opened at 2100.
    fn facts(second: i64, shown: Option<i64>, is_certain: Option<bool>) -> Facts {
        let fault = |is_certain| Fault {
            remedy: Remedy::RestartRuntime,
            summary: String::new(),
            opened: date(2100),
            is_certain,
        };
        Facts {
            now: Instant::default() + Duration::from_secs((second - BOOT).unsigned_abs()),
            date: date(second),
            booted: date(BOOT),
            api_up_for: Duration::from_secs(600),
            shown: shown.map(|since| ("RestartRuntime".to_owned(), date(since))),
            fault: is_certain.map(fault),
            is_new: false,
        }
    }

    fn decide(facts: Facts) -> String {
        let seconds = Duration::from_secs;
        let timing =
            Timing { after: seconds(120), stale_after: seconds(60), started: Instant::default() + seconds(1000) };
        match Slot::new(Daemon::Runtime, "A".to_owned()).decide(facts, timing) {
            Some(Change::Set { since, .. }) => format!("since {}", since.as_second()),
            Some(Change::Remove(_)) => "remove".to_owned(),
            None => "leave".to_owned(),
        }
    }

    #[test]
    fn only_a_lasting_fault_that_is_seen_sets_one_and_not_right_after_an_outage_of_the_api() {
        assert_eq!(decide(facts(2219, None, Some(true))), "leave");
        assert_eq!(decide(facts(2300, None, Some(true))), "since 2220");
        assert_eq!(decide(facts(2300, None, Some(false))), "leave");
        assert_eq!(decide(Facts { api_up_for: Duration::from_secs(59), ..facts(2300, None, Some(true)) }), "leave");
    }

    #[test]
    fn one_that_an_earlier_agent_set_keeps_its_time_and_is_held_only_for_a_while() {
        assert_eq!(decide(facts(2101, Some(1500), Some(true))), "since 1500");
        assert_eq!(decide(Facts { is_new: true, ..facts(2010, Some(1500), None) }), "leave");
        assert_eq!(decide(facts(2010, Some(1500), None)), "remove");
        assert_eq!(decide(facts(2179, Some(1500), Some(false))), "leave");
        assert_eq!(decide(facts(2180, Some(1500), Some(false))), "remove");
    }

    #[test]
    fn one_from_before_the_boot_goes_at_once() {
        assert_eq!(decide(Facts { is_new: true, ..facts(2001, Some(900), None) }), "remove");
        assert_eq!(decide(facts(2101, Some(900), Some(true))), "remove");
    }

    #[test]
    fn a_type_that_is_called_ready_is_false_while_the_fault_lasts() {
        let status = |name: &str| {
            let set =
                Change::Set { name: name.into(), remedy: Remedy::ReplaceNode, summary: String::new(), since: date(0) };
            set.as_patch(WallTime::from_unix(1, 0))["status"].clone()
        };
        assert_eq!([status("ContainerRuntimeReady"), status("KubeletProblem")], ["False", "True"]);
    }
}
