//! Which observations become steps, and in what words.

use super::{Note, Repeated, Timelines};
use crate::{
    engine::Engine,
    input::{Event, Observation},
    names::{ContainerId, Layer, PodUid, Transition},
    observation::*,
    time::{Elapsed, Instant},
    world::{exits::Exit, life::OomKill, pod::NOTABLE_WAIT, stage::Stage},
};

impl Timelines {
    /// After the engine has taken it in.
    pub fn observe(&mut self, Observation { at, event }: &Observation, engine: &Engine) {
        self.latest = engine.now();
        self.keep_within_limit(engine);
        match event {
            Event::Kernel(event) => self.kernel(event, *at, engine),
            Event::Kubelet(event) => self.kubelet(event, *at, engine),
            Event::Runtime(RuntimeEvent::CriEvent(event)) => {
                self.runtime(event.id, event.state, "by event", *at, engine)
            }
            Event::Runtime(RuntimeEvent::Answer { id, answer, .. }) => {
                if let Some(container) = engine.world.containers.get(id) {
                    self.learn(&container.pod, engine);
                }
                if let RuntimeAnswer::Container { status, .. } = answer {
                    self.runtime(*id, status.state, "when asked", *at, engine);
                }
            }
            Event::Api(ApiEvent::Pod(pod)) => self.api(pod, *at, engine),
            Event::Api(ApiEvent::Deleted { pod }) => {
                _ = self.add(&Note { at: *at, layer: Layer::Api, pod, id: None }, "pod deleted", engine)
            }
            _ => {}
        }
        self.progress(event, *at, engine);
    }

    fn kernel(&mut self, event: &KernelEvent, at: Instant, engine: &Engine) {
        let (id, pod, text, transition) = match event {
            KernelEvent::CgroupCreated { id, pod } => (id, pod, "cgroup made".to_owned(), None),
            KernelEvent::Started { id, pod, pid } => (id, pod, format!("exec, pid {pid}"), Some(Transition::Start)),
            KernelEvent::Exited { id, pod, .. } => {
                let death = engine.world.containers.get(id).and_then(|container| Exit::of(&container.life));
                (id, pod, death.map_or("exited".to_owned(), |death| death.to_string()), Some(Transition::Exit))
            }
            KernelEvent::OomKill { id, pod, victim, limit } => {
                let kill = OomKill { at, victim: victim.clone(), limit: limit.clone() };
                (id, pod, format!("the OOM killer takes {victim}{}", kill.limit_text()), None)
            }
            KernelEvent::CgroupRemoved { id, pod } => (id, pod, "cgroup removed".to_owned(), None),
            _ => return,
        };
        self.learn(pod, engine);
        let step = self.add(&Note { at, layer: Layer::Kernel, pod, id: Some(*id) }, text, engine);
        step.transition = transition;
        step.trouble = matches!(event, KernelEvent::OomKill { .. });
        step.routine = transition.is_none() && !step.trouble;
    }

    fn kubelet(&mut self, event: &KubeletEvent, at: Instant, engine: &Engine) {
        let note = |pod| Note { at, layer: Layer::Cache, pod, id: None };
        match event {
            KubeletEvent::CriEvent(event) => self.runtime(event.id, event.state, "by event", at, engine),
            KubeletEvent::CacheWrite(write) if write.accepted => {
                self.end_run(&write.pod, &Repeated::RefusedWrite);
                self.cache(&write.pod, &write.entry, at, engine);
            }
            KubeletEvent::CacheWrite(write) => {
                self.runtime_view(&write.pod, &write.entry, at, engine);
                self.add_or_count(&note(&write.pod), Repeated::RefusedWrite, engine);
            }
            KubeletEvent::CacheRead { pod, began, entry } => {
                self.cache(pod, entry, at, engine);
                if at - *began >= NOTABLE_WAIT {
                    self.add(&note(pod), format!("the pod's worker has waited {}", Elapsed(at - *began)), engine);
                }
            }
            KubeletEvent::CacheDelete { pod } => self.add(&note(pod), "entry deleted", engine).routine = true,
            KubeletEvent::Reconcile { pod, version } => {
                self.add(
                    &Note { layer: Layer::Api, ..note(pod) },
                    format!("the kubelet reconciles status version {version}"),
                    engine,
                );
            }
            KubeletEvent::CallEnded(call) => {
                if let Some((id, transition)) = engine.world.shown_by(call.method, &call.target) {
                    let state = if transition == Transition::Start { State::Running } else { State::Exited };
                    self.runtime(id, state, "to the kubelet", at, engine);
                }
            }
            KubeletEvent::Unfinished { calls, .. } => calls.iter().for_each(|call| self.call(call, engine)),
            _ => {}
        }
    }

    fn call(&mut self, call: &Call, engine: &Engine) {
        let (pod, id) = match &call.target {
            Some(Target::Pod(pod)) => (Some(pod.clone()), None),
            Some(Target::Container(id)) => (self.containers.get(id).map(|known| known.pod.clone()), Some(*id)),
            None => (None, None),
        };
        // A hook's time is a span of its own.
        let is_hook = |uid: &PodUid| {
            let stage = engine.world.pods.get(uid).map(|pod| pod.progress.stage_at(call.began));
            call.method == Method::ExecSync && matches!(stage, Some(Stage::PostStart | Stage::PreStop))
        };
        if let Some(pod) = pod.filter(|pod| self.calls.insert(call.began) && !is_hook(pod)) {
            let note = Note { at: call.began, layer: Layer::Runtime, pod: &pod, id };
            // A slow probe is slow every time.
            let is_repeat = call.method == Method::ExecSync && id.is_some_and(|id| !self.slow_execs.insert(id));
            self.add(&note, format!("the kubelet calls {}, which takes over a second", call.method), engine).routine =
                is_repeat;
        }
    }

    /// Even an entry that the cache refuses shows what the runtime has said.
    fn runtime_view(&mut self, pod: &PodUid, entry: &Entry, at: Instant, engine: &Engine) {
        self.learn(pod, engine);
        for status in entry.containers() {
            self.runtime(status.id, status.state, "to the kubelet", at, engine);
        }
    }

    fn cache(&mut self, pod: &PodUid, entry: &Entry, at: Instant, engine: &Engine) {
        self.runtime_view(pod, entry, at, engine);
        for status in entry.containers() {
            self.says(&Note { at, layer: Layer::Cache, pod, id: Some(status.id) }, status.state, "", engine);
        }
    }

    fn runtime(&mut self, id: ContainerId, state: State, how: &str, at: Instant, engine: &Engine) {
        let is_news = self.states.get(&(id, Layer::Runtime)).is_none_or(|known| *known < state);
        if let Some(pod) = self.containers.get(&id).filter(|_| is_news).map(|known| known.pod.clone()) {
            self.says(&Note { at, layer: Layer::Runtime, pod: &pod, id: Some(id) }, state, how, engine);
        }
    }

    fn api(&mut self, pod: &ApiPod, at: Instant, engine: &Engine) {
        self.learn(&pod.uid, engine);
        let note = Note { at, layer: Layer::Api, pod: &pod.uid, id: None };
        for run in &pod.containers {
            let end = run.end.as_ref().map(|end| format!("with code {} ({})", end.exit_code, end.reason));
            self.says(&Note { id: Some(run.id), ..note }, run.state, &end.unwrap_or_default(), engine);
        }
        let words = [
            "pod",
            pod.summary.phase.as_str(),
            &pod.summary.reason,
            if pod.terminating { "(terminating)" } else { "" },
        ];
        let phase = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        if self.phases.insert(pod.uid.clone(), phase.clone()).as_ref() != Some(&phase) {
            self.add(&note, phase, engine);
        }
    }

    /// Adds a step if the layer has changed its mind about a container that the kernel knows.
    fn says(&mut self, note: &Note<'_>, state: State, detail: &str, engine: &Engine) {
        let Some(id) = note.id.filter(|id| self.containers.contains_key(id)) else { return };
        if self.states.insert((id, note.layer), state) != Some(state) {
            let word = if state == State::Absent { "removed" } else { state.as_str() };
            let step = self.add(note, format!("says {word} {detail}").trim_end(), engine);
            step.routine = true;
            step.transition = match state {
                State::Running => Some(Transition::Start),
                State::Exited => Some(Transition::Exit),
                _ => None,
            };
        }
    }
}
