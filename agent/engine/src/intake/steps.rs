//! The kubelet's calls that start or stop a pod. They date its spans.

use std::time::Duration;

use super::Intake;
use crate::{
    names::PodUid,
    observation::{LifecycleCall, Method, ProbeGroup, Target, Verb},
    subject::Subject,
    time::Instant,
    world::{
        coverage::Need,
        stage::Stage,
        steps::{Cleanups, Step, StepState},
    },
};

/// A shorter wait for another pod's pull is not worth a word.
const SHORTEST_QUEUE: Duration = Duration::from_secs(1);

impl Intake<'_> {
    pub(super) fn call_began(&mut self, LifecycleCall { method, target, container }: &LifecycleCall, at: Instant) {
        if let (Method::StopContainer, Target::Container(id)) = (method, target)
            && let Some(run) = self.world.containers.get_mut(id)
            && run.life.end.is_none_or(|end| end.instant() > at)
        {
            run.stopping.get_or_insert((at, None));
            run.stop_announced.get_or_insert(at);
            run.stop_called = Some(at);
        }
        self.note_unseen_sync(*method, target, at);
        let Some(uid) = self.worker_behind(*method, target) else { return };
        let Some(progress) = self.pod(&uid).map(|pod| &mut pod.progress) else { return };
        // The kubelet has heard of the pod before the agent's watch has, and until now has waited for its volumes.
        if *method == Method::RunPodSandbox && progress.stage == Stage::Unknown && progress.spans.closed.is_empty() {
            progress.stage = Stage::Volumes;
        }
        let mut step = Step { container: container.clone(), ..Step::new(*method, StepState::UnderWay, at) };
        match progress.step.take() {
            Some(queued) if *method == Method::PullImage && queued.is(*method, StepState::Queued) => {
                let earlier = progress.spans.queued.as_ref().map_or(Duration::ZERO, |(waited, _)| *waited);
                if let Some(other) = queued.behind.clone().filter(|_| at - queued.since >= SHORTEST_QUEUE) {
                    progress.spans.queued = Some((earlier + (at - queued.since), other));
                }
                step = Step { state: StepState::UnderWay, ..queued };
            }
            Some(made) if *method == Method::StartContainer => {
                (step.container, step.since) = (made.container, made.since)
            }
            _ => {}
        }
        (progress.step, progress.cleanups) = (Some(step), Cleanups::default());
        if *method == Method::PullImage {
            // Those that wait for a pull now wait for this one.
            self.world.last_puller = Some(uid.clone());
        }
        self.touch(Subject::Pod(uid));
    }

    pub(super) fn call_ended(&mut self, method: Method, target: &Target, state: StepState, at: Instant) {
        if let Some((id, transition)) = self.world.shown_by(method, target).filter(|_| state == StepState::Done) {
            self.world.containers.modify(&id, |run| run.runtime.learned(transition).offer(at));
            self.touch(Subject::Container(id));
            self.has_news_of_container(id);
        }
        let Some(uid) = self.worker_behind(method, target) else { return };
        let Some(progress) = self.pod(&uid).map(|pod| &mut pod.progress) else { return };
        let before = progress.step.take().filter(|step| step.method == method || method == Method::StartContainer);
        let step = Step { method, state, since: at, ..before.unwrap_or_default() };
        let name = step.container.clone().filter(|_| method == Method::StartContainer);
        (progress.step, progress.last_call_ended) = (Some(step), at);
        if state == StepState::Done && matches!(method, Method::RunPodSandbox | Method::StopPodSandbox) {
            progress.refusals.take_if(|run| run.method == method);
        }
        // No layer lists a container before its postStart hook is over, and the hook may fail at once.
        if let (Some(name), Target::Container(id)) = (name, target) {
            self.world.containers.modify(id, |run| run.set_name(&name));
        }
        self.touch_pod(&uid);
    }

    pub(super) fn pull_announced(
        &mut self,
        uid: &PodUid,
        container: Option<&String>,
        image: Option<&str>,
        at: Instant,
    ) {
        let behind = self.world.pulling_pod().cloned();
        let Some(pod) = self.pod(uid) else { return };
        let (container, image) = (container.cloned(), image.map(str::to_owned));
        pod.progress.step =
            Some(Step { container, image, behind, ..Step::new(Method::PullImage, StepState::Queued, at) });
    }

    /// Only a worker makes a pod's parts, so the call shows a sync that began before the probes went on.
    fn note_unseen_sync(&mut self, method: Method, target: &Target, at: Instant) {
        if let Target::Pod(uid) = target
            && method.verb() == Verb::Create
            && self.world.coverage.has(Need::Probes(ProbeGroup::Syncs))
            && let Some(pod) = self.world.pods.get_mut(uid).filter(|pod| pod.read_at.is_none())
        {
            (pod.read_at, pod.syncing) = (Some(at), true);
        }
    }

    /// The pod whose worker makes the call. The garbage collector stops old sandboxes too, of pods that run.
    fn worker_behind(&self, method: Method, target: &Target) -> Option<PodUid> {
        let world = &self.world;
        let uid = world.pod_of(&Subject::Call((method, Some(target.clone())))).filter(|_| method.is_lifecycle())?;
        let runs = || world.containers_of(&uid).any(|run| run.name().is_some() && run.life.is_running());
        let is_collected = method == Method::StopPodSandbox && runs();
        (world.pods.get(&uid)?.syncing && !is_collected).then_some(uid)
    }
}
