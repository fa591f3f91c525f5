//! The steps that tell a pod's story: its stages, its readiness, the kubelet's reasons, and the daemons' restarts.

use super::{Note, Repeated, Step, Timelines};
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
            Event::Kernel(KernelEvent::DaemonExited { daemon, exit })
                if engine.world.daemons.of(*daemon).ends.back().is_some_and(|end| end.at == at) =>
            {
                self.of_the_node(Layer::Kernel, format!("the {daemon} {exit}"), at, engine).trouble =
                    !exit.was_asked_for();
            }
            Event::Kubelet(KubeletEvent::Heartbeat { beat, outcome }) => {
                let is_failing = *outcome != BeatOutcome::Renewed;
                if self.failing_beats.insert(*beat, is_failing).unwrap_or_default() != is_failing {
                    let what = if is_failing { "fails to renew" } else { "renews" };
                    self.of_the_node(Layer::Api, format!("the kubelet {what} its {beat}"), at, engine).trouble =
                        is_failing;
                }
            }
            Event::Api(ApiEvent::Node(NodeReading::Found(node))) => {
                let unready = node.unready();
                if std::mem::replace(&mut self.node_is_unready, unready.is_some()) != unready.is_some() {
                    let text =
                        unready.map_or("node Ready".to_owned(), |ready| format!("node NotReady: {}", ready.message));
                    self.of_the_node(Layer::Api, text, at, engine).trouble = unready.is_some();
                }
            }
            Event::Kubelet(KubeletEvent::Raised(RaisedEvent { pod, reason, message, .. })) => {
                let text =
                    format!("Event {reason}{}", message.as_ref().map_or(String::new(), |words| format!(": {words}")));
                self.add_or_count(&note(Layer::Cache, pod), Repeated::Event(text), engine);
            }
            Event::Api(ApiEvent::Pod(ApiPod { uid, details: Some(details), .. })) => {
                self.readiness(&note(Layer::Api, uid), details, engine)
            }
            _ => {}
        }
        let mut pods = pods_of(event, engine);
        // A stop can end with no news of its own.
        if matches!(event, Event::Kubelet(KubeletEvent::Relist { .. } | KubeletEvent::CacheTick)) {
            let is_stopping = |uid: &&PodUid| self.stages.get(*uid).is_some_and(|(stage, ..)| stage.is_stop());
            pods.extend(engine.world.pods.keys().filter(is_stopping).cloned());
        }
        for pod in pods {
            self.spans(&pod, at, engine);
        }
    }

    /// Adds those that have begun since the last. Of a pod that was found on its way, only the open one is news.
    pub(super) fn spans(&mut self, pod: &PodUid, at: Instant, engine: &Engine) {
        let Some(progress) = engine.world.pods.get(pod).map(|known| &known.progress) else { return };
        let last = self.stages.get(pod).copied();
        if last.is_some_and(|(stage, ..)| stage == progress.stage) {
            return;
        }
        let (is_whole, spans) = (progress.spans.is_whole, progress.spans(engine.now()));
        let is_first = last.is_none() && is_whole && spans.len() <= 2;
        let is_new = |began: Instant| last.map_or(is_first, |(_, told, _)| began > told);
        let closed =
            spans.iter().rev().skip(1).rev().filter(|(span, _)| is_new(span.began) && span.stage != Stage::Probes);
        let open = (progress.stage, if is_new(progress.stage_since) { progress.stage_since } else { at });
        for (stage, began) in closed.map(|(span, _)| (span.stage, span.began)).chain([open]) {
            if stage != Stage::Unknown {
                self.stages.insert(pod.clone(), (stage, began, last.map_or(is_first, |(.., arrived)| arrived)));
                self.add(&Note { at: began, layer: Layer::Cache, pod, id: None }, format!("stage {stage}"), engine);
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
            self.of_the_node(layer, format!("{name} {what}"), at, engine);
        }
    }

    fn of_the_node(&mut self, layer: Layer, text: String, at: Instant, engine: &Engine) -> &mut Step {
        let note = Note { at, layer, pod: &PodUid::default(), id: None };
        self.daemons.push_mut(Step::new(self.boot, &note, text, engine))
    }

    pub(super) fn daemon_steps(&self, name: &PodName, own: &[Step]) -> Vec<Step> {
        let Some((uid, _)) = self.names.iter().find(|(_, known)| *known == name) else { return Vec::new() };
        let (stage, _, was_seen_to_arrive) = self.stages.get(uid).copied().unwrap_or_default();
        let from = own.iter().map(Step::order).min().filter(|_| was_seen_to_arrive).unwrap_or_default();
        let until = own.iter().map(Step::order).max().filter(|_| stage == Stage::Ended);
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
        Event::Kubelet(KubeletEvent::CallBegan(call) | KubeletEvent::CallEnded(call)) => {
            of_call(call.method, &Some(call.target.clone())).into_iter().collect()
        }
        Event::Kubelet(KubeletEvent::CallFailed { method, target, .. }) => {
            of_call(*method, target).into_iter().collect()
        }
        Event::Kubelet(KubeletEvent::Unfinished { calls, .. }) => {
            calls.iter().filter_map(|call| of_call(call.method, &call.target)).collect()
        }
        _ => Vec::new(),
    }
}
