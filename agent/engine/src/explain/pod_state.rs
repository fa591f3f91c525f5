//! What a pod's stage means to its owner. The layers may all agree on a pod that is not well.

use std::time::Duration;

use super::{DeathView, StageView, Verdict, seconds};
use crate::{
    engine::Engine,
    names::{Layer, PodUid},
    observation::{Method, Phase, State},
    time::{Elapsed, Instant},
    world::obstacle::Obstacle,
    world::{container::Container, pod::Pod, stage::Stage},
};

/// An older inspection was made for something else than this answer.
pub const FRESH: Duration = Duration::from_secs(30);

const DESCRIBE: &str = "`kubectl describe pod` has its events.";

fn advice(stage: Stage, is_failing: bool) -> &'static str {
    match (stage, is_failing) {
        (Stage::Volumes | Stage::Create, true) => {
            "Create or mend what the error names. The kubelet tries again by itself."
        }
        (Stage::Image, true) => {
            "Check the image's name, the pull secret and the registry. The kubelet tries again by itself."
        }
        (Stage::BackOff, _) => "`kubectl logs --previous` shows what it printed before its last end.",
        (Stage::Init, _) => "`kubectl logs -c` with that container's name shows what it is doing.",
        (Stage::PostStart, _) => {
            "Until the hook returns, the kubelet does nothing else for the pod, and publishes no status."
        }
        (Stage::Finalizer, _) => "The node is done with it. Look at the controller that owns the finalizer.",
        (_, true) => "Mend what the error names. The kubelet tries again by itself.",
        _ => "",
    }
}

impl Engine {
    pub(super) fn stage_view(&self, pod: Option<(&PodUid, &Pod)>, deaths: &[DeathView], now: Instant) -> StageView {
        let Some((uid, pod)) = pod else {
            let age_seconds = deaths.last().map_or(0.0, |last| last.age_seconds);
            return StageView { name: Stage::Ended, age_seconds, waiting_for: None, stack: Vec::new() };
        };
        let position = self.world.position(uid, pod);
        let since = if position.stage == pod.progress.stage { Some(pod.progress.stage_since) } else { position.since };
        StageView {
            name: position.stage,
            age_seconds: since.map_or(0.0, |since| seconds(now - since)),
            waiting_for: position.waiting_for,
            stack: self.world.worker_stack(uid).map(|stack| stack.evidence()).unwrap_or_default(),
        }
    }

    /// For a pod that is waiting for something, unless the runtime or the cache is behind on it, which comes first.
    pub(super) fn held_up(
        &self,
        (uid, pod): (&PodUid, &Pod),
        containers: &[&Container],
        now: Instant,
    ) -> Option<Verdict> {
        let world = &self.world;
        let is_behind = |container: &&Container| {
            [Layer::Runtime, Layer::Cache].into_iter().any(|layer| world.seen_behind_since(container, layer).is_some())
        };
        let position = world.position(uid, pod);
        let stage = position.stage;
        let waits = !stage.is_rest() && (stage != Stage::Unknown || world.worker_stack(uid).is_some());
        let what = position.waiting_for.filter(|_| waits && !containers.iter().any(is_behind))?;
        let age = now - pod.progress.stage_since;
        let mut summary = format!("it is in its {stage} stage, waiting for {what}");
        if let Some(last) =
            pod.name.as_ref().and_then(|name| self.last_deaths(name, now).pop()).filter(|_| stage == Stage::BackOff)
        {
            summary = format!("{summary}. Container {} last {}", last.container, last.description);
        }
        let is_wrong =
            position.is_failing || (matches!(stage, Stage::Unseen | Stage::PostStart) && age > world.stale_after);
        let healthy = is_wrong.then_some(false);
        // A helper that is merely at work is no obstacle yet.
        let seen = self.fresh_inspection(uid, now).filter(|_| age > Duration::from_secs(3));
        Some(match (seen.and_then(|seen| Obstacle::in_stage(seen, stage)), self.node_wide_root()) {
            (_, Some(root)) if !position.is_failing => Verdict::new(
                Some(false),
                format!("{summary}, and its node has a fault: {}", root.summary),
                &root.next_step,
            ),
            (Some(obstacle), _) if !position.is_failing && stage != Stage::PostStart && stage != Stage::PreStop => {
                Verdict::new(healthy, format!("{summary}: {}", obstacle.what), obstacle.next_step)
            }
            _ if matches!(stage, Stage::PreStop | Stage::Stop)
                && !position.is_failing
                && world.grace_ends(uid, pod) > Some(now) =>
            {
                Verdict::new(
                    healthy,
                    summary,
                    "Nothing is overdue. What still runs when the grace period ends is killed.",
                )
            }
            _ => Verdict::new(healthy, summary, advice(stage, position.is_failing)),
        })
    }

    pub(super) fn pod_trouble(
        &self,
        pod: Option<(&PodUid, &Pod)>,
        containers: &[&Container],
        now: Instant,
    ) -> Option<Verdict> {
        let world = &self.world;
        let Some((uid, pod, api)) = pod.and_then(|(uid, pod)| Some((uid, pod, pod.api.as_ref()?))) else {
            let is_gone = self.is_up(Layer::Api.source());
            return is_gone.then(|| Verdict::new(None, "the API has no such pod on this node", ""));
        };
        if api.terminating {
            let shown_running = |container: &&&Container| container.api.state == Some(State::Running);
            let ends = containers.iter().filter(shown_running).filter_map(|container| container.life.end);
            let dead_for = ends.map(|end| now - end.instant()).max().filter(|age| *age > world.stale_after);
            return Some(match dead_for {
                Some(age) => {
                    let summary = format!(
                        "it is stuck terminating: its container ended {} ago, and is shown running",
                        Elapsed(age)
                    );
                    Verdict::new(Some(false), summary, DESCRIBE)
                }
                None => Verdict::new(None, "it is being deleted", ""),
            });
        }
        let execs = world
            .calls_for(uid)
            .into_iter()
            .filter(|(key, attempts)| key.0 == Method::ExecSync && attempts.current.is_some());
        if let Some((_, exec)) =
            execs.into_iter().find(|(_, exec)| exec.timeout().is_some_and(|timeout| now > exec.first + timeout * 2))
        {
            let summary = format!(
                "an exec probe has been running for {}, past its own timeout, so its result is stale",
                Elapsed(now - exec.first)
            );
            return Some(Verdict::new(None, summary, "A child of the probe may be holding its output open."));
        }
        let dead_mount = self.fresh_inspection(uid, now).filter(|seen| seen.frozen || seen.has_dead_mount());
        if let Some(obstacle) = dead_mount.and_then(Obstacle::of) {
            return Some(Verdict::new(
                None,
                format!("it runs, but at this moment {}", obstacle.what),
                obstacle.next_step,
            ));
        }
        match (api.summary.phase, &api.details) {
            (Phase::Succeeded, _) => None,
            (Phase::Failed, _) => {
                let last = self.last_deaths(&api.name, now).pop();
                let why = match last {
                    Some(last) => format!(": container {} {}", last.container, last.description),
                    None => [&api.summary.reason, &api.summary.message]
                        .iter()
                        .filter(|words| !words.is_empty())
                        .flat_map(|words| [": ", words])
                        .collect(),
                };
                Some(Verdict::new(Some(false), format!("it has failed{why}"), DESCRIBE))
            }
            (_, Some(details)) if details.ready => None,
            (_, Some(_)) => {
                let what = world
                    .position(uid, pod)
                    .waiting_for
                    .map_or(String::new(), |what| format!(", and is waiting for {what}"));
                let probe_fails = pod.progress.last_event(|event| event.reason == "Unhealthy");
                let is_wrong = probe_fails.is_some() && now - pod.progress.stage_since > world.stale_after;
                Some(Verdict::new(is_wrong.then_some(false), format!("it is not Ready{what}"), DESCRIBE))
            }
            (_, None) => {
                Some(Verdict::new(None, "no layer is behind, but the recording does not say if it is Ready", ""))
            }
        }
    }
}
