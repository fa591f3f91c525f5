//! The steps that tell a pod's story: its stages, its readiness, the kubelet's reasons, and the daemons' restarts.

use super::{Note, Step, Timelines};
use crate::{
    engine::Engine,
    explain::ExitView,
    input::Event,
    names::{Layer, PodName, PodUid, Source},
    observation::*,
    subject::Subject,
    time::Instant,
    world::stage::Stage,
};

impl Timelines {
    pub fn ended(&mut self, exit: &ExitView, engine: &Engine) {
        let at = engine.world.exits.0.iter().rfind(|noted| noted.id == exit.death.container_id).map(|noted| noted.at);
        let note = Note {
            at: at.unwrap_or(engine.now()),
            layer: Layer::Kernel,
            pod: &exit.pod_uid,
            id: Some(exit.death.container_id),
        };
        self.add(&note, format!("the reason for its end: {}", exit.death.reason), engine);
    }

    pub(super) fn progress(&mut self, event: &Event, at: Instant, engine: &Engine) {
        let note = |layer, pod| Note { at, layer, pod, id: None };
        match event {
            Event::Up(source) | Event::Down(source) => {
                self.daemon(*source, matches!(event, Event::Down(_)), at, engine)
            }
            Event::Kernel(KernelEvent::ShimExited { pod, .. }) => {
                let death = engine.world.pods.get(pod).and_then(|pod| pod.progress.shim_deaths.back());
                if let Some(death) = death.filter(|death| death.at == at) {
                    self.add(&note(Layer::Kernel, pod), death.to_string(), engine).trouble = true;
                }
            }
            Event::Kubelet(KubeletEvent::Raised(RaisedEvent { pod, reason, message, .. })) => {
                let text =
                    format!("Event {reason}{}", message.as_ref().map_or(String::new(), |words| format!(": {words}")));
                let is_repeat = self.steps.iter().rev().take(64).any(|step| step.pod_uid == *pod && step.event == text);
                self.add(&note(Layer::Cache, pod), text, engine).routine = is_repeat;
            }
            Event::Api(ApiEvent::Pod(ApiPod { uid, details: Some(details), .. })) => {
                self.readiness(&note(Layer::Api, uid), details, engine)
            }
            _ => {}
        }
        for pod in pods_of(event, engine) {
            let Some(progress) = engine.world.pods.get(&pod).map(|known| &known.progress) else { continue };
            if progress.stage != Stage::Unknown
                && self.stages.insert(pod.clone(), progress.stage) != Some(progress.stage)
            {
                self.add(
                    &Note { at, layer: Layer::Cache, pod: &pod, id: None },
                    format!("stage {}", progress.stage),
                    engine,
                );
            }
        }
    }

    fn readiness(&mut self, note: &Note<'_>, details: &PodDetails, engine: &Engine) {
        if self.readiness.insert(note.pod.clone(), details.ready).unwrap_or_default() != details.ready {
            let by = Some(&details.ready_writer).filter(|writer| !writer.is_empty());
            let by = by.map_or(String::new(), |writer| format!(", written by {writer}"));
            let word = if details.ready { "Ready" } else { "not Ready" };
            self.add(note, format!("pod {word}{by}"), engine);
        }
    }

    fn daemon(&mut self, source: Source, is_down: bool, at: Instant, engine: &Engine) {
        let (layer, name) = match source {
            Source::Kubelet => (Layer::Cache, "the kubelet"),
            Source::Runtime => (Layer::Runtime, "the runtime"),
            Source::Api => (Layer::Api, "the API server"),
            Source::Kernel | Source::PodResources => return,
        };
        if (self.lost.contains_key(&source) || !is_down) && self.lost.insert(source, is_down) == Some(!is_down) {
            let what = if is_down { "has stopped, or is out of the agent's reach" } else { "is back" };
            let note = Note { at, layer, pod: &PodUid::default(), id: None };
            self.daemons.push(Step::new(self.boot, &note, format!("{name} {what}"), engine));
        }
    }

    pub(super) fn daemon_steps(&self, name: &PodName, own: &[Step]) -> Vec<Step> {
        let Some((uid, _)) = self.names.iter().find(|(_, known)| *known == name) else { return Vec::new() };
        let is_new = |step: &&Step| step.event == format!("stage {}", Stage::Unseen);
        let from = own.first().filter(is_new).map(Step::order).unwrap_or_default();
        let until = own.last().filter(|_| self.stages.get(uid) == Some(&Stage::Ended)).map(Step::order);
        let is_during = |step: &&Step| from <= step.order() && until.is_none_or(|until| step.order() <= until);
        self.daemons.iter().filter(is_during).map(|step| Step { pod_uid: uid.clone(), ..step.clone() }).collect()
    }
}

/// The pods whose stage it may have changed.
fn pods_of(event: &Event, engine: &Engine) -> Vec<PodUid> {
    let of_call = |method, target: &Option<Target>| engine.world.pod_of(&Subject::Call((method, target.clone())));
    match event {
        Event::Api(ApiEvent::Pod(ApiPod { uid: pod, .. }) | ApiEvent::Deleted { pod })
        | Event::Kernel(KernelEvent::Started { pod, .. } | KernelEvent::Exited { pod, .. })
        | Event::Kubelet(
            KubeletEvent::SyncEnded { pod }
            | KubeletEvent::Raised(RaisedEvent { pod, .. })
            | KubeletEvent::Stack { of: Goroutine::Worker(pod), .. },
        ) => vec![pod.clone()],
        Event::Kubelet(KubeletEvent::CallFailed { method, target, .. }) => {
            of_call(*method, target).into_iter().collect()
        }
        Event::Kubelet(KubeletEvent::Unfinished { calls, .. }) => {
            calls.iter().filter_map(|call| of_call(call.method, &call.target)).collect()
        }
        _ => Vec::new(),
    }
}
