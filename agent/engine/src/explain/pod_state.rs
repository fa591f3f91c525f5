//! What a pod's wait means to its owner. The words, the advice and the time that it may take are the wait's own.

use std::time::Duration;

use super::{Verdict, troubles::Account};
use crate::{
    detectors::Kind,
    engine::Engine,
    finding::Finding,
    names::{Layer, PodUid},
    observation::{Focus, Method, Phase, Shortage},
    time::{Elapsed, Instant},
    world::{
        obstacle::Obstacle,
        pod::Pod,
        position::Position,
        stage::Stage,
        wait::{Owner, Wait},
    },
};

/// An older inspection was made for something else than this answer.
pub const FRESH: Duration = Duration::from_secs(30);

/// A helper that is merely at work is no obstacle yet.
const OBSTACLE_AFTER: Duration = Duration::from_secs(3);

impl Engine {
    /// What is wrong with the pod itself, and else what it waits for.
    pub(super) fn own_state(&self, uid: &PodUid, pod: &Pod, now: Instant) -> Option<Verdict> {
        let (account, position) = (Account::of(&self.world, uid, pod, now), self.world.position(uid, pod));
        let waiting = self.waiting(uid, pod, &position, now);
        if pod.progress.deleted.is_some() {
            return waiting;
        }
        let is_wrong = |verdict: &Verdict| verdict.healthy == Some(false);
        // The next try of a container that has ended changes nothing for its owner.
        let is_retried = matches!(position.wait, Wait::Restart { .. } | Wait::Next) || position.description.is_a_try;
        let between_runs = account.between_runs();
        let (first, second) = if is_retried { (between_runs, waiting) } else { (waiting, between_runs) };
        // A probe fails at each start, so the ends say more.
        let unsteady = account.unsteadiness();
        let in_order = match position.wait {
            Wait::Probe { .. } | Wait::Sidecar { .. } if account.has_restarts() => {
                [account.final_failure(), second, unsteady, first]
            }
            _ => [account.final_failure(), first, second, unsteady],
        };
        in_order.into_iter().flatten().min_by_key(|verdict| !is_wrong(verdict))
    }

    fn waiting(&self, uid: &PodUid, pod: &Pod, position: &Position, now: Instant) -> Option<Verdict> {
        let (stage, description) = (position.stage, &position.description);
        let what = description.what.as_ref()?;
        let healthy = (description.is_failing || now >= self.world.overdue_at(pod, position)).then_some(false);
        let summary = match &description.headline {
            _ if pod.progress.deleted.is_some() && matches!(position.wait, Wait::Next) => {
                "it is being deleted".to_owned()
            }
            _ if pod.progress.deleted.is_some() && !stage.is_stop() => {
                format!("it is deleted, and held in its {stage} stage, waiting for {what}")
            }
            Some(headline) => headline.clone(),
            None if pod.progress.deleted.is_some() && healthy.is_some() => {
                format!("it is stuck terminating in its {stage} stage, waiting for {what}")
            }
            None if stage == Stage::Running => format!("it is not Ready, and is waiting for {what}"),
            None if stage == Stage::Unknown => format!("it is waiting for {what}"),
            None => format!("it is in its {stage} stage, waiting for {what}"),
        };
        let is_the_nodes = description.owner == Owner::Node;
        let seen = self.fresh_inspection(uid, now).filter(|_| now - pod.progress.stage_since > OBSTACLE_AFTER);
        let obstacle = seen.and_then(|seen| position.obstacle(seen));
        // What fails while a daemon is down fails for that reason.
        let explains = |root: &&Finding| is_the_nodes && (!description.is_failing || root.kind == Kind::DaemonDown);
        let brief = description.in_brief(stage);
        Some(match (self.node_wide_root().filter(explains), obstacle) {
            (Some(root), _) if description.is_failing => {
                Verdict::of_the_node(Some(false), &format!("it is held in its {stage} stage, and"), root)
            }
            (Some(root), _) => Verdict::of_the_node(Some(false), &format!("{summary}, and"), root),
            (None, Some(obstacle)) => Verdict::held_up(healthy, &format!("{summary}:"), obstacle).in_brief(brief),
            (None, None) => Verdict::new(healthy, summary, &description.advice).in_brief(brief),
        })
    }

    /// No probe need notice that a pod can no longer fork, open a file or write one.
    fn exhausted_now(&self, uid: &PodUid, now: Instant) -> Option<&Shortage> {
        let (_, look) =
            self.world.looks.get(&Focus::Pod(uid.clone())).filter(|(answered, _)| now - answered.asked < FRESH)?;
        let runs = |id| self.world.containers.get(id).is_some_and(|run| run.life.is_running());
        let running: Vec<_> = look.containers.iter().filter(|(id, _)| runs(id)).map(|(_, usage)| usage).collect();
        let mut all = running.iter().flat_map(|usage| &usage.shortages).chain(&look.shortages);
        all.find(|it| it.lack.is_exhausted()).filter(|_| !running.is_empty())
    }

    /// What keeps a pod that waits for nothing from being called healthy.
    pub(super) fn doubt(&self, pod: Option<(&PodUid, &Pod)>, now: Instant) -> Option<Verdict> {
        let Some((uid, pod, api)) = pod.and_then(|(uid, pod)| Some((uid, pod, pod.api.as_ref()?))) else {
            let is_gone = self.is_up(Layer::Api.source());
            return is_gone.then(|| Verdict::new(None, "the API has no such pod on this node", ""));
        };
        if api.terminating {
            return Some(Verdict::new(None, "it is being deleted", ""));
        }
        let calls = self.world.calls_for(uid);
        let mut execs = calls.iter().filter(|(key, attempts)| key.0 == Method::ExecSync && attempts.current.is_some());
        if let Some((_, exec)) =
            execs.find(|(_, exec)| exec.timeout().is_some_and(|timeout| now > exec.first + timeout * 2))
        {
            let summary = format!(
                "an exec probe has been running for {}, past its own timeout, so its result is stale",
                Elapsed(now - exec.first)
            );
            return Some(Verdict::new(None, summary, "A child of the probe may be holding its output open."));
        }
        if let Some(obstacle) = self.fresh_inspection(uid, now).and_then(Obstacle::of_what_runs) {
            return Some(Verdict::held_up(None, "it runs, but at this moment", obstacle));
        }
        if let Some(shortage) = self.exhausted_now(uid, now) {
            return Some(Verdict::new(None, format!("it runs, but a moment ago {shortage}"), shortage.advice()));
        }
        if let Some(doubt) = self.world.unproven_ready(pod).filter(|_| !api.summary.phase.is_terminal()) {
            return Some(Verdict::new(None, doubt.to_string(), "Ask again in half a minute."));
        }
        match &api.details {
            _ if api.summary.phase == Phase::Succeeded => None,
            Some(details) => (!details.ready).then(|| Verdict::new(None, "it is not Ready", "")),
            None => Some(Verdict::new(None, "no layer is behind, but the recording does not say if it is Ready", "")),
        }
    }
}
