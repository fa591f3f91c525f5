//! Every event of a pod on the kernel's clock, with the delay of each hop. It is built while replaying, so a running
//! agent pays for it only when asked. [`Step`] is public JSON.

mod events;
mod limit;
mod progress;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    engine::Engine,
    explain::KnownPod,
    finding::Finding,
    names::{ContainerId, Layer, PodName, PodUid, Source, Transition},
    observation::{Beat, State},
    output::Change,
    time::{Elapsed, Instant},
    world::{container::Role, stage::Stage},
};

const SLOW_HOP_SECONDS: f64 = 5.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub time: String,
    /// Counts the times that the kernel's clock has started again.
    #[serde(skip)]
    boot: u32,
    /// Its place among all the steps that were made.
    #[serde(skip)]
    number: u64,
    pub monotonic_ns: Instant,
    pub layer: Layer,
    pub pod_uid: PodUid,
    pub container: Option<String>,
    pub container_id: Option<ContainerId>,
    pub event: String,
    /// A refused write, a stuck call, an OOM kill or a finding.
    pub trouble: bool,
    /// It only passes on in good time what another step has said.
    pub routine: bool,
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
    /// The latest span of each pod that has a step, and whether the pod was seen to arrive.
    stages: BTreeMap<PodUid, (Stage, Instant, bool)>,
    readiness: BTreeMap<PodUid, bool>,
    /// For each source that has been up, whether it is down.
    lost: BTreeMap<Source, bool>,
    /// What has happened to the node's daemons. It is part of the timeline of every pod that was there.
    daemons: Vec<Step>,
    failing_beats: BTreeMap<Beat, bool>,
    node_is_unready: bool,
    calls: BTreeSet<Instant>,
    slow_execs: BTreeSet<ContainerId>,
    /// What each pod is repeating.
    runs: BTreeMap<PodUid, BTreeMap<Repeated, Run>>,
    steps_made: u64,
    boot: u32,
    latest: Instant,
    limit: Option<limit::Limit>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Repeated {
    /// Until one is accepted.
    RefusedWrite,
    /// Until something else than an Event happens to the pod.
    Event(String),
}

struct Run {
    first_step: u64,
    count: u64,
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
        self.boot += u32::from(engine.now() < std::mem::replace(&mut self.latest, engine.now()));
        for uid in engine.world.pods.keys() {
            self.learn(uid, engine);
            // A stage that began with no event of its own would have been told at the next sync.
            if self.stages.contains_key(uid) {
                self.spans(uid, engine.now(), engine);
            }
        }
        for container in engine.world.containers.values() {
            for layer in Layer::ABOVE_KERNEL {
                self.states.extend(container.belief(layer).current().map(|state| ((container.id, layer), state)));
            }
        }
    }

    pub fn finding(&mut self, change: Change, finding: &Finding, engine: &Engine) {
        if change != Change::Updated {
            let pod = &finding.pod_uid.clone().unwrap_or_default();
            let note = Note { at: engine.now(), layer: finding.layer, pod, id: finding.container_id };
            self.add(&note, format!("finding #{} {} {change}", finding.id.0, finding.kind), engine).trouble =
                change == Change::Opened;
        }
    }

    pub fn pods(&self) -> BTreeSet<&PodName> {
        self.names.values().collect()
    }

    pub fn known_pods(&self) -> Vec<KnownPod> {
        let known = |(uid, name): (&PodUid, &PodName)| {
            let pod = KnownPod {
                name: name.clone(),
                uid: uid.clone(),
                containers: Vec::new(),
                present: false,
                last_seen: None,
            };
            (uid.clone(), pod)
        };
        let mut pods: BTreeMap<_, _> = self.names.iter().map(known).collect();
        for (id, known) in &self.containers {
            pods.entry(known.pod.clone()).and_modify(|pod| pod.containers.push(*id));
        }
        pods.into_values().collect()
    }

    pub fn name_of(&self, uid: &PodUid) -> Option<&PodName> {
        self.names.get(uid)
    }

    /// Every pod's steps, and the node's own, which have an empty `pod_uid`.
    pub fn of_node(&self) -> Vec<Step> {
        self.in_order([&self.steps[..], &self.daemons].concat())
    }

    /// Covers every pod that has had the name.
    pub fn of(&self, name: &PodName) -> Vec<Step> {
        let mut steps: Vec<_> =
            self.steps.iter().filter(|step| self.names.get(&step.pod_uid) == Some(name)).cloned().collect();
        steps.extend(self.daemon_steps(name, &steps));
        self.in_order(steps)
    }

    /// Also names the containers, and works out each hop's delay.
    fn in_order(&self, mut steps: Vec<Step>) -> Vec<Step> {
        steps.sort_by_key(Step::order);
        let learned: BTreeMap<_, _> = steps
            .iter()
            .rev()
            .filter_map(|step| Some(((step.container_id?, step.transition?, step.layer), step.monotonic_ns)))
            .collect();
        for step in &mut steps {
            // It counts other pods' steps too, which a limit may have dropped.
            step.number = 0;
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
            step.routine = step.after_previous_layer_seconds.is_none_or(|delay| delay < SLOW_HOP_SECONDS);
        }
        steps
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
        self.end_runs_of_events(note.pod);
        self.push(note, event.into(), engine)
    }

    fn push(&mut self, note: &Note<'_>, event: String, engine: &Engine) -> &mut Step {
        self.steps_made += 1;
        self.steps.push_mut(Step { number: self.steps_made, ..Step::new(self.boot, note, event, engine) })
    }

    /// One step stands for a run of the same, which would otherwise push the pod's start out of its timeline.
    fn add_or_count(&mut self, note: &Note<'_>, what: Repeated, engine: &Engine) {
        if let Some(run) = self.runs.get_mut(note.pod).and_then(|runs| runs.get_mut(&what))
            && let Ok(index) = self.steps.binary_search_by_key(&run.first_step, |step| step.number)
            && self.steps[index].boot == self.boot
        {
            run.count += 1;
            let (count, over) = (run.count, Elapsed(note.at - self.steps[index].monotonic_ns));
            self.steps[index].event = match what {
                Repeated::RefusedWrite => format!("refuses {count} writes over {over}"),
                Repeated::Event(text) => format!("{text} ({count} times over {over})"),
            };
            return;
        }
        match &what {
            Repeated::RefusedWrite => self.push(note, "refuses a write".to_owned(), engine).trouble = true,
            Repeated::Event(text) => _ = self.push(note, text.clone(), engine),
        }
        self.runs.entry(note.pod.clone()).or_default().insert(what, Run { first_step: self.steps_made, count: 1 });
    }

    fn end_run(&mut self, pod: &PodUid, what: &Repeated) {
        self.runs.get_mut(pod).and_then(|runs| runs.remove(what));
    }

    fn end_runs_of_events(&mut self, pod: &PodUid) {
        self.runs.get_mut(pod).into_iter().for_each(|runs| runs.retain(|what, _| *what == Repeated::RefusedWrite));
    }
}

impl Step {
    fn order(&self) -> (u32, Instant) {
        (self.boot, self.monotonic_ns)
    }

    fn new(boot: u32, note: &Note<'_>, event: String, engine: &Engine) -> Self {
        Self {
            time: engine.world.date(note.at),
            boot,
            number: 0,
            monotonic_ns: note.at,
            layer: note.layer,
            pod_uid: note.pod.clone(),
            container: None,
            container_id: note.id,
            event,
            trouble: false,
            routine: false,
            transition: None,
            after_kernel_seconds: None,
            after_previous_layer_seconds: None,
        }
    }
}
