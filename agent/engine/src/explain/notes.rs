//! What is worth knowing of a pod, and decides nothing.

use super::{Told, Verdict, pod_state::FRESH};
use crate::{
    engine::Engine,
    names::{PodUid, Source},
    observation::{Bytes, Daemon, LimitHit, LimitsInForce, ProbeGroup, Resource},
    time::{Elapsed, Instant},
    world::obstacle::Obstacle,
    world::{container::Container, coverage::Need, ends::Reason, pod::Pod, probes::PROBED_AGAIN_WITHIN, stage::Stage},
};

impl Engine {
    pub(super) fn notes(
        &self,
        pod: Option<(&PodUid, &Pod)>,
        containers: &[&Container],
        has_finding: bool,
        verdict: &Verdict,
        now: Instant,
    ) -> Vec<String> {
        let mut notes: Vec<_> = containers.iter().filter_map(|container| inner_oom(container, now)).collect();
        notes.extend(self.node_wide_root().map(|root| match verdict.tells == Some(Told::Finding(root.id)) {
            true => format!("Its node's fault is finding #{}.", root.id.0),
            false => format!("Its node has a fault, finding #{}: {}.", root.id.0, root.summary),
        }));
        let lag = self.unusual_lag(containers, now).filter(|lag| !has_finding && lag.summary != verdict.summary);
        notes.extend(lag.map(|lag| format!("Meanwhile {}.", lag.summary)));
        let Some((uid, pod @ Pod { progress, .. })) = pod else { return notes };
        notes.extend(self.daemon_notes(Some(pod), now));
        notes.extend(progress.shim_deaths.iter().map(|death| format!("{} ago {death}.", Elapsed(now - death.at))));
        if let Some(seen) = self.fresh_inspection(uid, now).filter(|_| progress.stage == Stage::Running) {
            let is_told = |obstacle: &Obstacle| match verdict.tells {
                Some(Told::Finding(id)) => {
                    self.open_finding(id).is_some_and(|open| open.finding.cause == obstacle.cause.word)
                }
                told => told == Some(Told::Obstacle),
            };
            let obstacle = Obstacle::of(seen).filter(|obstacle| !is_told(obstacle));
            notes.extend(obstacle.map(|obstacle| format!("At this moment {}.", obstacle.what)));
            notes.extend(seen.limits_hit.iter().filter_map(|hit| self.refused_forks(hit)));
            notes.extend(seen.limits.iter().flat_map(|limits| self.limits_astray(pod, limits)));
            notes.extend(containers.iter().filter_map(|container| unmeasured(container)));
        }
        if !progress.stage.is_rest() && !has_finding {
            let unseen = [
                (Need::Probes(ProbeGroup::Stacks), "the kubelet's stacks"),
                (Need::Probes(ProbeGroup::PodEvents), "the kubelet's Events"),
                (Need::Probes(ProbeGroup::Calls), "the kubelet's calls"),
                (Need::Source(Source::Api), "the API"),
            ];
            let unseen: Vec<_> =
                unseen.into_iter().filter(|(need, _)| !self.world.coverage.has(*need)).map(|(_, what)| what).collect();
            if !unseen.is_empty() {
                notes.push(format!("The stage may be wrong or missing. The agent cannot see: {}.", unseen.join(", ")));
            }
        }
        notes
    }

    /// The latest restart of each daemon that has disturbed this pod, or else the latest of all.
    pub(super) fn daemon_notes(&self, pod: Option<&Pod>, now: Instant) -> Vec<String> {
        let note = |daemon: &Daemon| {
            self.world.daemons.of(*daemon).ends.iter().rev().find_map(|end| {
                let back = end.back?;
                let during = pod.map_or(Some(String::new()), |pod| disturbance(pod, end.at, back, now))?;
                let (ago, away) = (Elapsed(now - end.at), Elapsed(back - end.at));
                Some(format!("{ago} ago the {daemon} {}, and was away for {away}{during}.", end.exit))
            })
        };
        Daemon::ALL.iter().filter_map(note).collect()
    }

    pub(super) fn fresh_inspection(&self, uid: &PodUid, now: Instant) -> Option<&crate::observation::Inspection> {
        let seen = self.world.pods.get(uid)?.progress.inspection.as_ref()?;
        (now - seen.answered.asked < FRESH).then_some(&seen.inspection)
    }

    /// Throttling and page cache at the limit are no news by themselves. A fork that was refused always is.
    fn refused_forks(&self, LimitHit { container, resource, times }: &LimitHit) -> Option<String> {
        let name = container.and_then(|id| self.world.containers.get(&id)?.name());
        let whose = name.map_or("The pod".to_owned(), |name| format!("Container {name}"));
        (*resource == Resource::Pids)
            .then(|| format!("{whose} has been refused a new process or thread {times} times, at its limit on PIDs."))
    }

    /// Another agent on the node, or a resize that is still to come, can leave them apart from the spec's.
    fn limits_astray(&self, pod: &Pod, in_force: &LimitsInForce) -> Vec<String> {
        /// The kernel takes no smaller quota, and rounds memory to pages.
        const CPU_ROUNDING: u64 = 10;
        const MEMORY_ROUNDING: u64 = 1 << 20;
        let name = self.world.containers.get(&in_force.container).and_then(|container| container.name());
        let Some(spec) = name.and_then(|name| pod.spec_of(name)) else { return Vec::new() };
        let cpu = in_force.cpu.filter(|it| spec.cpu_limit.is_none_or(|asked| asked.0.abs_diff(it.0) >= CPU_ROUNDING));
        let asked_memory = spec.memory_limit_bytes.map(Bytes);
        let memory =
            in_force.memory.filter(|it| asked_memory.is_none_or(|asked| asked.0.abs_diff(it.0) >= MEMORY_ROUNDING));
        let note = |what, actual: String, asked: Option<String>| {
            let asked = asked.unwrap_or_else(|| "none".to_owned());
            format!("The {what} limit in force for container {} is {actual}, and its spec has {asked}.", spec.name)
        };
        let cpu = cpu.map(|it| note("CPU", it.to_string(), spec.cpu_limit.map(|it| it.to_string())));
        cpu.into_iter()
            .chain(memory.map(|it| note("memory", it.to_string(), asked_memory.map(|it| it.to_string()))))
            .collect()
    }
}

fn unmeasured(container: &Container) -> Option<String> {
    let (_, usage) = container.strain.usage.as_ref().filter(|(_, usage)| !usage.unknown.is_empty())?;
    let resources: Vec<_> = usage.unknown.iter().map(|resource| resource.as_str()).collect();
    Some(format!(
        "Whether container {} is short of {} is unknown: this kernel does not count it.",
        container.name()?,
        resources.join(" or ")
    ))
}

fn inner_oom(container: &Container, now: Instant) -> Option<String> {
    let kill = container.life.child_oom.as_ref().filter(|kill| kill.inner_cgroup().is_some())?;
    Some(format!(
        "{} ago the OOM killer took {} of container {}{}. The workload set that limit itself, and Kubernetes did not.",
        Elapsed(now - kill.at),
        kill.victim,
        container.name()?,
        kill.limit_text()
    ))
}

/// What an outage has fallen into, if it can have made a difference to the pod.
fn disturbance(pod: &Pod, from: Instant, until: Instant, now: Instant) -> Option<String> {
    let follows = |at: Instant| (from..until + PROBED_AGAIN_WITHIN).contains(&at);
    let may_follow = |reason| {
        use Reason::*;
        matches!(
            reason,
            StartFailed | LivenessProbe | StartupProbe | PostStartHook | SandboxDied | ShimDied | Readmission | Unknown
        )
    };
    let ended = pod.history.ends.iter().find(|end| follows(end.at) && may_follow(end.diagnosis.reason));
    let spans = pod.progress.spans(now);
    let held = spans
        .iter()
        .find(|(span, end)| span.began < until && *end > from && !span.stage.is_rest() && span.stage != Stage::Unknown);
    let ended = ended.map(|end| format!(", around an end of container {}", end.container));
    ended.or(held.map(|(span, _)| format!(", during this pod's {} stage", span.stage)))
}
