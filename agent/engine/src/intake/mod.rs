//! The only code that changes the world. It takes in observations and the passing of time, and notes what they touch.

mod api;
mod kernel;
mod kubelet;
mod looks;
mod measure;
mod news;
mod node;
mod past;
mod progress;
mod runtime;
mod spans;
mod steps;
mod upkeep;

use std::collections::VecDeque;

use crate::{
    input::{Event, Observation},
    names::{ContainerId, Layer, PodUid, Source},
    observation::Target,
    output::{Output, Sample},
    subject::{CallKey, NodePart, Subject},
    time::{Instant, WallClock, WallTime},
    world::{
        Answered, ClockStep, World,
        container::Container,
        pleg::PlegState,
        pod::{CacheHistory, Pod},
        relists::Relists,
    },
};

/// Far above any real node, which has 110 pods by default.
const MAX_CONTAINERS: usize = 16_384;
const MAX_PODS: usize = 8192;

/// Below a leap second, and above the steps that NTP daemons make in normal work (128 ms).
const SMALLEST_STEP_SECONDS: f64 = 0.5;

pub struct Intake<'a> {
    pub world: &'a mut World,
    pub outputs: &'a mut Vec<Output>,
    /// The subjects that need another look.
    pub touched: &'a mut VecDeque<Subject>,
}

impl Intake<'_> {
    pub fn pass_time(&mut self, until: Instant) {
        self.world.now = self.world.now.max(until);
    }

    pub fn take(&mut self, Observation { at, event }: &Observation) {
        let at = *at;
        self.note_news_of_node(event);
        match event {
            Event::Clock(wall) => self.clock_read(*wall, at),
            Event::NodeNamed(name) => self.world.node.clone_from(name),
            Event::Inherited(inheritance) => self.take_pasts(inheritance),
            Event::Late { until } => {
                self.world.coverage.resumed = Some(*until);
                [Source::Runtime, Source::Api].into_iter().for_each(|source| self.world.coverage.gap(source, *until));
                self.touch_everything();
            }
            Event::Up(source) => {
                if *source == Source::Kubelet {
                    self.world.relists.attached = at;
                }
                self.world.coverage.up(*source, at);
                self.touch_everything();
            }
            Event::Down(source) => self.source_down(*source, at),
            Event::Gap(source) => {
                self.world.coverage.gap(*source, at);
                // The API's watch resumes where it stopped, so a gap there delays news and loses none.
                if *source == Source::Kubelet {
                    self.doubt(Layer::Cache, at);
                }
                self.touch_everything();
            }
            Event::Kernel(event) => self.take_kernel(event, at),
            Event::Kubelet(event) => self.take_kubelet(event, at),
            Event::Runtime(event) => self.take_runtime(event, at),
            Event::Api(event) => self.take_api(event, at),
            Event::PodResources { asked, holdings } => {
                self.world.holdings = Some((Answered { asked: *asked, at }, holdings.clone()));
                self.touched.extend(self.world.pods.keys().cloned().map(Subject::Pod));
            }
        }
        self.note_news_of_pods(event, at);
    }

    fn clock_read(&mut self, wall: WallTime, at: Instant) {
        let before = std::mem::replace(&mut self.world.clock, WallClock::reading(wall, at));
        if before.is_set() && wall.seconds_after(before.at(at)).abs() >= SMALLEST_STEP_SECONDS {
            self.world.clock_step = Some(ClockStep { at: self.world.now, from: before.at(at), to: wall });
            self.touch(Subject::Node(NodePart::Clock));
        }
    }

    fn source_down(&mut self, source: Source, at: Instant) {
        if source == Source::Kubelet {
            self.kubelet_stopped(at);
        }
        self.world.coverage.down(source, at);
        match source {
            Source::Kubelet => self.doubt(Layer::Cache, at),
            Source::Api => {
                self.world.coverage.reads_node = false;
                self.doubt(Layer::Api, at);
            }
            // These are asked again before anything rests on them.
            Source::Kernel | Source::Runtime | Source::PodResources => {}
        }
        self.touch_everything();
    }

    fn kubelet_stopped(&mut self, at: Instant) {
        let world = &mut *self.world;
        if world.coverage.is_up(Source::Kubelet) {
            let owed = Some(world.relist_owed_since()).filter(|owed| *owed <= at);
            world.relists = Relists { inherited: owed, ..Relists::default() };
        }
        world.pleg = PlegState::new(world.pleg.gate, at);
        world.calls.interrupt(at, world.stale_after);
        (world.loops.sync, world.loops.status) = Default::default();
        (world.node_state.lease.samples, world.node_state.status.samples) = Default::default();
        world.units.forget(Layer::Cache);
        for pod in world.pods.values_mut() {
            (pod.cache, pod.read_at, pod.syncing) = (CacheHistory::default(), None, false);
            (pod.progress.worker, pod.progress.cleanups) = Default::default();
        }
        world.containers.values_mut().for_each(|run| (run.stop_announced, run.stop_called) = (None, None));
    }

    fn doubt(&mut self, layer: Layer, at: Instant) {
        self.world.containers.values_mut().for_each(|container| container.belief_mut(layer).doubt(at));
    }

    /// The pod's record, made if need be. `None` if the table is full.
    fn pod(&mut self, uid: &PodUid) -> Option<&mut Pod> {
        let pods = &mut self.world.pods;
        if pods.len() >= MAX_PODS && !pods.contains_key(uid) {
            self.outputs.push(Output::Overflow);
            return None;
        }
        let pod = pods.get_or_insert_with(uid.clone(), Pod::default);
        pod.touched = self.world.now;
        Some(pod)
    }

    /// The container's record, made if need be. `None` if a table is full.
    fn container(&mut self, id: ContainerId, pod: &PodUid) -> Option<&mut Container> {
        if !self.world.containers.contains_key(&id) {
            if self.world.containers.len() >= MAX_CONTAINERS {
                self.outputs.push(Output::Overflow);
                return None;
            }
            self.pod(pod)?.containers.insert(id);
        }
        let changed = self.world.now;
        let new = || Container { id, pod: pod.clone(), changed, ..Container::default() };
        Some(self.world.containers.get_or_insert_with(id, new))
    }

    fn sample(&mut self, sample: Sample) {
        self.outputs.push(Output::Sample(sample));
    }

    fn touch(&mut self, subject: Subject) {
        self.touched.push_back(subject);
    }

    /// The sync loop pauses while the PLEG is unhealthy.
    fn touch_pleg(&mut self) {
        self.touched.extend([NodePart::Pleg, NodePart::SyncLoop].map(Subject::Node));
        if self.world.node_state.unready_since.is_some() {
            self.touch(Subject::Node(NodePart::Heartbeat));
        }
    }

    /// A pod, its containers, and any that they may be copies of.
    fn touch_pod(&mut self, uid: &PodUid) {
        let containers =
            std::iter::once(uid).chain(self.world.other_versions(uid)).flat_map(|uid| self.world.containers_of(uid));
        self.touched.extend(containers.map(|container| Subject::Container(container.id)));
        self.touch(Subject::Pod(uid.clone()));
    }

    fn touch_calls(&mut self) {
        self.touch_these_calls(self.world.calls.0.keys().cloned().collect());
    }

    /// A sick node has a call for each pod, so news of one pod must not cost a look at them all.
    fn touch_calls_near(&mut self, target: Option<Target>) {
        self.touch_these_calls(self.world.calls_near(target));
    }

    /// With their pods, and the node, whose relists wait for them.
    fn touch_these_calls(&mut self, calls: Vec<CallKey>) {
        if calls.is_empty() {
            return;
        }
        if self.world.has_call_backlog() {
            self.world.calls_crowded_at = Some(self.world.now);
        }
        self.touch(Subject::Node(NodePart::Runtime));
        for call in calls.into_iter().map(Subject::Call) {
            let pod = self.world.pod_of(&call).map(Subject::Pod);
            self.touched.extend(std::iter::once(call).chain(pod));
        }
        self.touch_pleg();
    }

    /// What can explain comes before what it can explain.
    pub fn touch_everything(&mut self) {
        self.touch_calls();
        self.touched.extend(NodePart::ALL.map(Subject::Node));
        for uid in self.world.pods.keys().cloned().collect::<Vec<_>>() {
            self.touch_pod(&uid);
        }
    }
}
