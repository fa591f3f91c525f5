//! Every event of a pod on the kernel's clock, with the delay of each hop. It is built while replaying, so a running
//! agent pays nothing for it. [`Step`] is public JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    Engine,
    death::Death,
    finding::Finding,
    names::{ContainerId, Layer, PodName, PodUid, Transition},
    observation::*,
    output::Change,
    time::{Instant, Span},
    world::container::Role,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub time: String,
    pub monotonic_ns: Instant,
    pub layer: Layer,
    pub pod_uid: PodUid,
    pub container: Option<String>,
    pub container_id: Option<ContainerId>,
    pub event: String,
    /// A refused write, a stuck call, an OOM kill or a finding.
    pub trouble: bool,
    /// Set where this is how the layer learned of a start or an exit.
    pub transition: Option<Transition>,
    pub after_kernel_seconds: Option<f64>,
    pub after_previous_layer_seconds: Option<f64>,
}

/// Where the pod of a container that is no longer tracked, and its name, are remembered.
struct Known {
    pod: PodUid,
    role: Role,
}

/// Collects every pod's steps, since a pod's name may be learned after its first events.
#[derive(Default)]
pub struct Timelines {
    steps: Vec<Step>,
    names: BTreeMap<PodUid, PodName>,
    containers: BTreeMap<ContainerId, Known>,
    states: BTreeMap<(ContainerId, Layer), State>,
    phases: BTreeMap<PodUid, String>,
    calls: BTreeSet<Instant>,
    /// The step of a pod's latest refused write, and how many in a row it stands for.
    refusals: BTreeMap<PodUid, (usize, u64)>,
}

struct Note<'a> {
    at: Instant,
    layer: Layer,
    pod: &'a PodUid,
    id: Option<ContainerId>,
}

impl Timelines {
    /// Takes the pods that were there when the recording began, or resumed.
    pub fn start_from(&mut self, engine: &Engine) {
        for uid in engine.world.pods.keys() {
            self.learn(uid, engine);
        }
        for container in engine.world.containers.values() {
            for layer in Layer::BELIEVERS {
                self.states.extend(container.belief(layer).state.map(|state| ((container.id, layer), state)));
            }
        }
    }

    /// After the engine has taken it in.
    pub fn observe(&mut self, Observation { at, event }: &Observation, engine: &Engine) {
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
    }

    pub fn finding(&mut self, change: Change, finding: &Finding, engine: &Engine) {
        if let Some(pod) = finding.pod_uid.as_ref().filter(|_| change != Change::Updated) {
            let note = Note { at: engine.now(), layer: finding.layer, pod, id: finding.container_id };
            self.add(&note, format!("finding #{} {} {change}", finding.id.0, finding.kind), engine).trouble =
                change == Change::Opened;
        }
    }

    pub fn pods(&self) -> BTreeSet<&PodName> {
        self.names.values().collect()
    }

    /// Covers every pod that has had the name.
    pub fn of(&self, name: &PodName) -> Vec<Step> {
        let mut steps: Vec<_> =
            self.steps.iter().filter(|step| self.names.get(&step.pod_uid) == Some(name)).cloned().collect();
        steps.sort_by_key(|step| step.monotonic_ns);
        let learned: BTreeMap<_, _> = steps
            .iter()
            .rev()
            .filter_map(|step| Some(((step.container_id?, step.transition?, step.layer), step.monotonic_ns)))
            .collect();
        for step in &mut steps {
            let Some(id) = step.container_id else { continue };
            step.container = self.containers.get(&id).and_then(|known| match &known.role {
                Role::Named(name) => Some(name.clone()),
                Role::Sandbox => Some("(sandbox)".to_owned()),
                Role::Unknown => None,
            });
            let Some(transition) = step.transition.filter(|_| step.layer != Layer::Kernel) else { continue };
            let at = step.monotonic_ns;
            let delay = |layer: &Layer| {
                learned.get(&(id, transition, *layer)).map(|earlier| (at - *earlier).as_micros() as f64 / 1e6)
            };
            step.after_kernel_seconds = Layer::ALL.first().and_then(delay);
            step.after_previous_layer_seconds =
                Layer::ALL.iter().rev().filter(|layer| **layer < step.layer).find_map(delay);
        }
        steps
    }

    fn kernel(&mut self, event: &KernelEvent, at: Instant, engine: &Engine) {
        let (id, pod, text, transition) = match event {
            KernelEvent::CgroupCreated { id, pod } => (id, pod, "cgroup made".to_owned(), None),
            KernelEvent::Started { id, pod, pid } => (id, pod, format!("exec, pid {pid}"), Some(Transition::Start)),
            KernelEvent::Exited { id, pod, .. } => {
                let death = engine.world.containers.get(id).and_then(|container| Death::of(&container.life));
                (id, pod, death.map_or("exited".to_owned(), |death| death.to_string()), Some(Transition::Exit))
            }
            KernelEvent::OomKill { id, pod, victim } => (id, pod, format!("the OOM killer takes {victim}"), None),
            KernelEvent::CgroupRemoved { id, pod } => (id, pod, "cgroup removed".to_owned(), None),
            _ => return,
        };
        self.learn(pod, engine);
        let step = self.add(&Note { at, layer: Layer::Kernel, pod, id: Some(*id) }, text, engine);
        step.transition = transition;
        step.trouble = matches!(event, KernelEvent::OomKill { .. });
    }

    fn kubelet(&mut self, event: &KubeletEvent, at: Instant, engine: &Engine) {
        let note = |pod| Note { at, layer: Layer::Cache, pod, id: None };
        match event {
            KubeletEvent::CriEvent(event) => self.runtime(event.id, event.state, "by event", at, engine),
            KubeletEvent::CacheWrite(write) if write.accepted => {
                self.refusals.remove(&write.pod);
                self.cache(&write.pod, &write.entry, at, engine);
            }
            KubeletEvent::CacheWrite(write) => {
                self.overhear(&write.pod, &write.entry, at, engine);
                self.refusal(&note(&write.pod), engine);
            }
            KubeletEvent::CacheRead { pod, began, entry } => {
                self.cache(pod, entry, at, engine);
                if (at - *began).as_secs() >= 2 {
                    self.add(&note(pod), format!("the pod's worker has waited {}", Span(at - *began)), engine);
                }
            }
            KubeletEvent::CacheDelete { pod } => _ = self.add(&note(pod), "entry deleted", engine),
            KubeletEvent::Reconcile { pod, version } => {
                self.add(
                    &Note { layer: Layer::Api, ..note(pod) },
                    format!("the kubelet reconciles status version {version}"),
                    engine,
                );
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
        if let Some(pod) = pod.filter(|_| self.calls.insert(call.began)) {
            let note = Note { at: call.began, layer: Layer::Runtime, pod: &pod, id };
            self.add(&note, format!("the kubelet calls {}, which takes over a second", call.method), engine);
        }
    }

    fn refusal(&mut self, note: &Note<'_>, engine: &Engine) {
        if let Some((index, count)) = self.refusals.get_mut(note.pod) {
            *count += 1;
            let first = &mut self.steps[*index];
            first.event = format!("refuses {count} writes over {}", Span(note.at - first.monotonic_ns));
        } else {
            self.refusals.insert(note.pod.clone(), (self.steps.len(), 1));
            self.add(note, "refuses a write", engine).trouble = true;
        }
    }

    /// Even an entry that the cache refuses shows what the runtime has said.
    fn overhear(&mut self, pod: &PodUid, entry: &Entry, at: Instant, engine: &Engine) {
        self.learn(pod, engine);
        for status in entry.containers() {
            self.runtime(status.id, status.state, "to the kubelet", at, engine);
        }
    }

    fn cache(&mut self, pod: &PodUid, entry: &Entry, at: Instant, engine: &Engine) {
        self.overhear(pod, entry, at, engine);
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
            self.add(note, format!("says {word} {detail}").trim_end(), engine).transition = match state {
                State::Running => Some(Transition::Start),
                State::Exited => Some(Transition::Exit),
                _ => None,
            };
        }
    }

    fn learn(&mut self, uid: &PodUid, engine: &Engine) {
        if let Some(name) = engine.world.pods.get(uid).and_then(|pod| pod.name.clone()) {
            self.names.insert(uid.clone(), name);
        }
        for container in engine.world.containers_of(uid) {
            self.containers.insert(container.id, Known { pod: uid.clone(), role: container.role.clone() });
        }
    }

    fn add(&mut self, note: &Note<'_>, event: impl Into<String>, engine: &Engine) -> &mut Step {
        self.steps.push_mut(Step {
            time: engine.cx.date(note.at),
            monotonic_ns: note.at,
            layer: note.layer,
            pod_uid: note.pod.clone(),
            container: None,
            container_id: note.id,
            event: event.into(),
            trouble: false,
            transition: None,
            after_kernel_seconds: None,
            after_previous_layer_seconds: None,
        })
    }
}
