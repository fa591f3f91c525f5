//! Which symptom calls for which closer look, and what each look has shown.

use std::{collections::VecDeque, path::Path, time::Duration};

use super::{
    World,
    container::Container,
    ends::{End, Reason},
    pod::Pod,
    stage::Stage,
};
use crate::{
    names::{PodUid, Source},
    observation::{Focus, Look, ProbeFailure, ProbeKind, Resource, Shortage, Usage, Verb},
    time::Instant,
    upstream::{errors, events::Meaning, statuses},
};

/// A symptom that keeps coming is looked into this often.
pub const BETWEEN_LOOKS: Duration = Duration::from_secs(20);
/// For a pod that stays unready for one reason. `explain` takes a look of its own.
const BETWEEN_RARE_LOOKS: Duration = Duration::from_secs(120);
pub(super) const AT_FIRST: Duration = Duration::from_secs(1);
/// So many failures in a minute are a probe that keeps failing.
const MANY_FAILURES: usize = 6;
const FAILURES_KEPT: usize = 32;

/// Longer than a probe's usual period.
const STILL_FAILING: Duration = Duration::from_secs(60);

/// An end is recorded without its look after this long.
const LOOK_AWAITED: Duration = Duration::from_secs(5);

/// A program makes its inotify instances and its first files as it starts, so one that ran longer did not end for those.
const START_UP: Duration = Duration::from_secs(60);

/// What is known of one run's failing probes.
#[derive(Clone, Default)]
pub struct Strain {
    /// When each of the latest failed, and for how long it had waited in vain.
    pub failures: VecDeque<(Instant, Duration)>,
    /// The latest look that followed one of those, with when it was asked for.
    pub usage: Option<(Instant, Usage)>,
}

impl Strain {
    pub fn failed(&mut self, at: Instant, waited: Duration) {
        if self.failures.len() >= FAILURES_KEPT {
            self.failures.pop_front();
        }
        self.failures.push_back((at, waited));
    }

    /// The latest failure, unless a look has followed it.
    pub fn unexamined(&self) -> Option<Instant> {
        let (last, _) = self.failures.back()?;
        self.usage.as_ref().is_none_or(|(asked, _)| asked < last).then_some(*last)
    }

    /// Within that time before the look, which may be shorter than one probe's timeout.
    pub fn time_lost(&self, over: Duration) -> Duration {
        let looked = self.usage.as_ref().map_or(Instant::default(), |(asked, _)| *asked);
        let before = self.failures.iter().filter(|(at, _)| *at <= looked);
        before.map(|(at, waited)| over.saturating_sub(looked - *at).min(*waited)).sum()
    }

    fn pause(&self, pod: &Pod, now: Instant) -> Duration {
        let times = || self.failures.iter().map(|(at, _)| *at);
        let is_unbroken = || times().zip(times().skip(1)).all(|(one, next)| next - one < STILL_FAILING);
        if self.failures.len() >= FAILURES_KEPT && is_unbroken() && is_only_unready(pod, now) {
            return BETWEEN_RARE_LOOKS;
        }
        let lately = times().filter(|at| now - *at < Duration::from_secs(60));
        if lately.count() > MANY_FAILURES { BETWEEN_LOOKS } else { AT_FIRST }
    }
}

/// One readiness probe has failed lately, always in the same way. A timeout is left out, since only looks explain it.
fn is_only_unready(pod: &Pod, now: Instant) -> bool {
    let lately = pod.progress.events.iter().filter(|(at, _)| now - *at < BETWEEN_RARE_LOOKS + STILL_FAILING);
    let mut failures = lately.filter(|(_, event)| matches!(event.meaning(), Meaning::ProbeFailed(_)));
    failures.next().is_some_and(|(_, first)| {
        first.meaning() == Meaning::ProbeFailed(ProbeKind::Readiness) && first.failure != Some(ProbeFailure::TimedOut)
    }) && failures.next().is_none()
}

impl World {
    /// The latest, unless it is from before `since`.
    pub fn look(&self, focus: &Focus, since: Instant) -> Option<&Look> {
        self.looks.get(focus).filter(|(answered, _)| answered.asked >= since).map(|(_, look)| look)
    }

    /// When to look into a symptom of time `at`. `None` once that has been done.
    pub fn look_due(&self, focus: &Focus, at: Instant, pause: Duration) -> Option<Instant> {
        match self.looks.get(focus) {
            None => Some(at),
            Some((last, _)) => (last.asked < at).then(|| at.max(last.at + pause)),
        }
    }

    /// For its failing probes, a stop that is not obeyed at once, and a start that is refused.
    pub fn pod_look_due(&self, uid: &PodUid, pod: &Pod) -> Option<Instant> {
        let (progress, running) = (&pod.progress, || self.containers_of(uid).filter(|run| run.life.is_running()));
        let probes = running().filter_map(|run| Some((run.strain.unexamined()?, run.strain.pause(pod, self.now))));
        let is_stopping = progress.stage == Stage::Stop && running().any(|run| run.name().is_some());
        let stop = is_stopping.then(|| (progress.stage_since + AT_FIRST, Duration::ZERO));
        let refused = progress.refusals.iter().filter(|run| run.method.verb() == Verb::Create);
        let symptoms = probes.chain(stop).chain(refused.map(|run| (run.last, BETWEEN_LOOKS)));
        symptoms.filter_map(|(at, pause)| self.look_due(&Focus::Pod(uid.clone()), at, pause)).min()
    }

    /// What the node's latest error about the pod says has run out, and when it said so.
    pub fn wanted(&self, pod: &Pod) -> Option<(Instant, &'static [Resource])> {
        let refused =
            pod.progress.refusals.iter().filter_map(|run| Some((run.last, errors::lacking(run.error.as_deref()?))));
        let raised = pod.progress.events.iter().filter_map(|(at, event)| {
            let message = event.message.as_deref()?;
            match event.meaning() {
                Meaning::PodStopped(_) => Some((*at, statuses::evicted_for(message))),
                Meaning::MountFailed | Meaning::SandboxFailed | Meaning::PullFailed | Meaning::ContainerFailed => {
                    Some((*at, errors::lacking(message)))
                }
                _ => None,
            }
        });
        refused.chain(raised).filter(|(_, resources)| !resources.is_empty()).max_by_key(|(at, _)| *at)
    }

    /// The one that has started the most containers, if several could have.
    pub fn pod_that_spreads_mounts_at(&self, path: &str) -> Option<&PodUid> {
        let spreads = |pod: &Pod| pod.bidirectional_paths().iter().any(|own| Path::new(path).starts_with(own));
        let starts =
            |pod: &Pod| pod.details().map(|it| it.containers.iter().map(|it| u64::from(it.restarts)).sum::<u64>());
        self.pods.iter().filter(|(_, pod)| spreads(pod)).max_by_key(|(_, pod)| starts(pod)).map(|(uid, _)| uid)
    }

    pub fn node_short_of(&self, resources: &[Resource], since: Instant) -> Vec<Shortage> {
        let looks = resources.iter().filter_map(|resource| self.look(&Focus::Node(*resource), since));
        looks.flat_map(|look| look.shortages.clone()).collect()
    }

    /// What the kubelet says that the node is low on, each with since when.
    pub fn pressed_resources(&self) -> impl Iterator<Item = (Resource, Instant)> {
        self.api_node().into_iter().flat_map(|node| node.pressures()).flat_map(|pressure| {
            let since = pressure.since.map_or(Instant::default(), |since| self.instant_of(since));
            statuses::evicted_for(&pressure.name).iter().map(move |resource| (*resource, since))
        })
    }

    /// Those of them that someone has much of.
    pub fn short_under_pressure(&self) -> Vec<Shortage> {
        let all = self.pressed_resources().flat_map(|(resource, since)| self.node_short_of(&[resource], since));
        all.filter(|it| it.held_by.is_some()).collect()
    }

    /// The looks that may explain an end, each with the time from which one does.
    pub fn looks_at_end(&self, container: &Container, reason: Reason, at: Instant) -> Vec<(Focus, Instant)> {
        let own = (Focus::Pod(container.pod.clone()), at);
        let wanted = || {
            let wanted = self.pods.get(&container.pod).and_then(|pod| self.wanted(pod));
            wanted.into_iter().flat_map(|(said, resources)| resources.iter().map(move |it| (Focus::Node(*it), said)))
        };
        match reason {
            Reason::Failed | Reason::Crashed | Reason::PostStartHook => vec![own],
            Reason::StartFailed => wanted().chain([own]).collect(),
            Reason::Evicted => wanted().collect(),
            Reason::OomNode => vec![(Focus::Node(Resource::Memory), at)],
            _ => Vec::new(),
        }
    }

    /// After an eviction or an OOM kill, the node need no longer be as short as it was.
    pub(super) fn short_at_end(&self, container: &Container, end: &End) -> Vec<Shortage> {
        let (reason, mut found) = (end.diagnosis.reason, Vec::new());
        for (focus, since) in self.looks_at_end(container, reason, end.at) {
            let Some(look) = self.look(&focus, since) else { continue };
            let own = look.containers.iter().filter(|(id, _)| *id == container.id);
            found.extend(own.flat_map(|(_, usage)| &usage.shortages).chain(&look.shortages).cloned());
        }
        let has_run_long = end.ran.is_some_and(|ran| ran > START_UP);
        found.retain(|it| match (reason, it.lack.resource()) {
            (Reason::Evicted, _) => true,
            (Reason::OomNode, _) => it.held_by.is_some(),
            (_, Resource::Inotify | Resource::WriteAccess) if has_run_long => false,
            _ => it.lack.is_exhausted(),
        });
        found.extend(self.unready_for(container, end));
        found.sort_by_key(|it| it.lack.resource());
        found.dedup_by_key(|it| it.lack.resource());
        found
    }

    /// A rollout that stalls on a probe is rolled back or deleted, and then this end is all that is left to say why.
    fn unready_for(&self, container: &Container, end: &End) -> Vec<Shortage> {
        let pod = self.pods.get(&end.pod_uid).filter(|pod| pod.history.ready_since.is_none());
        let failed = pod.filter(|_| end.diagnosis.reason.is_ordinary()).and_then(|pod| {
            let kinds = [ProbeKind::Startup, ProbeKind::Readiness].into_iter();
            let stop = container.stopping.as_ref().map_or(end.at, |(at, _)| *at);
            kinds
                .filter_map(|kind| self.failed_probe_before(stop, pod, container.name()?, kind))
                .max_by_key(|failed| failed.at)
        });
        failed.filter(|failed| end.at - failed.at < STILL_FAILING).map(|failed| failed.short_of).unwrap_or_default()
    }

    /// When no more is to be learned of it.
    pub fn settled(&self, container: &Container, end: &End) -> Instant {
        let looks = self.looks_at_end(container, end.diagnosis.reason, end.at);
        let is_awaited = looks.iter().any(|(focus, since)| self.look(focus, *since).is_none());
        let looked = if is_awaited && self.coverage.is_up(Source::Kernel) { end.at + LOOK_AWAITED } else { end.at };
        end.reason_final_at().max(looked)
    }
}
