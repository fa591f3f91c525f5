//! All that is known of one pod's life from elsewhere than the agent.

use std::time::{Duration, SystemTime};

use super::api::{Status, Version};
use super::journal::Journal;
use super::outages::{Daemon, Outage};
use super::period::Period;
use super::script::{Container, End, Role, Script};

/// What has held for this long, the agent must know.
pub const KNOWN: Duration = Duration::from_secs(5);
/// The agent may hear of a change this much earlier than the trial does.
pub const HEAD_START: Duration = Duration::from_secs(2);
/// After a restart of the kubelet or the runtime, a call that failed is tried again within 10 s and a half again.
const RECOVERY: Duration = Duration::from_secs(15);

pub struct Record {
    pub script: Script,
    /// From the request to its reply.
    pub created: Period,
    /// When the request was sent.
    pub deleted: Option<SystemTime>,
    /// For how long the trial kept the ConfigMap back from a kubelet that was waiting for it.
    pub volume_withheld: Option<Period>,
    /// The same for the readiness gate.
    pub gate_withheld: Option<Period>,
    pub versions: Vec<Version>,
    pub journal: Journal,
    pub outages: Vec<Outage>,
}

impl Record {
    /// What `fact` says, if it says the same of each version from [`KNOWN`] before `asked` until [`HEAD_START`] after.
    /// It is given the versions up to that one.
    pub fn held<T: PartialEq>(&self, asked: Period, fact: impl Fn(&[Version], &Version) -> Option<T>) -> Option<T> {
        let period = asked.widened(KNOWN, HEAD_START);
        let first = self.versions.iter().rposition(|version| version.seen <= period.from)?;
        let versions =
            self.versions.iter().enumerate().skip(first).take_while(|(_, version)| version.seen <= period.to);
        let mut facts =
            versions.map(|(index, version)| fact(&self.versions[..=index], version).filter(|_| !version.is_gone));
        let held = facts.next()??;
        facts.all(|fact| fact.as_ref() == Some(&held)).then_some(held)
    }

    /// Some unless `condition` was false of a version around the question.
    pub fn always(&self, asked: Period, condition: impl Fn(&Version) -> bool) -> Option<()> {
        self.held(asked, |_, version| condition(version).then_some(()))
    }

    pub fn was_away(&self, daemon: Daemon, period: Period) -> bool {
        self.outages.iter().any(|outage| outage.daemon == daemon && outage.period.meets(period))
    }

    /// The kubelet and the runtime were both up, and had got over their last restart.
    pub fn node_was_well(&self, period: Period) -> bool {
        let period = period.widened(RECOVERY, Duration::ZERO);
        !self.was_away(Daemon::Kubelet, period) && !self.was_away(Daemon::Runtime, period)
    }

    /// Nothing was away in this period, or just before or after it.
    pub fn was_calm(&self, period: Period) -> bool {
        !self.outages.iter().any(|outage| outage.period.meets(period.widened(KNOWN, HEAD_START)))
    }

    pub fn is_deleted_by(&self, moment: SystemTime) -> bool {
        self.deleted.is_some_and(|deleted| deleted <= moment)
    }

    pub fn first_ready(&self) -> Option<SystemTime> {
        self.versions.iter().find(|version| version.is_ready).map(|version| version.seen)
    }

    /// What the API shows that the script did not choose, as when a restart of the runtime fails a start or a hook.
    pub fn departure(&self) -> Option<String> {
        let mut live = self.versions.iter().filter(|version| !version.is_deleted && !version.is_gone);
        live.find_map(|version| {
            let mut containers = self.script.containers.iter();
            let has_departed =
                |each: &Container| version.container(&each.name).is_some_and(|status| !self.follows(each, status));
            containers.any(has_departed).then(|| version.to_string())
        })
    }

    fn follows(&self, container: &Container, status: &Status) -> bool {
        let failure = |run| self.script.failure_of(container, run);
        let is_restart_scripted = status.restarts.checked_sub(1).is_none_or(|run| failure(run).is_some());
        let is_end_scripted = status.last_end().is_none_or(|(run, end)| match failure(run) {
            // containerd now and then misses an OOM kill, which is then a finding of its own.
            Some(End::Oom { .. }) => end.reason == "OOMKilled",
            Some(failure) => end.code == i64::from(failure.code(container)),
            None if container.role == Role::Sidecar => {
                self.may_end() && end.code == i64::from(container.code_after_sigterm)
            }
            None => container.finishes_after.is_some() && end.code == 0,
        });
        // A start that a restart of the kubelet cuts short counts as a run, and the API may never show its end.
        let has_lost_a_run = status.is_running
            && status.restarts > 0
            && self.journal.times(container, "start").count() <= status.restarts as usize;
        is_restart_scripted && is_end_scripted && !has_lost_a_run
    }

    /// The pod may come to an end without being deleted.
    pub fn may_end(&self) -> bool {
        let fails_for_good = |each| self.script.failure_of(each, 0).is_some() && !self.script.is_restarted(each);
        self.script.is_job || self.script.containers.iter().any(fails_for_good)
    }
}
