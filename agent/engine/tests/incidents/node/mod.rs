//! A node in simulated time. It steps the engine as the agent does, and answers its queries from the node's state.
//!
//! News moves only when a test moves it, so a fault is a step that the test leaves out.

mod answers;
mod delivery;
mod disturbances;
mod expectations;
pub mod frames;
mod kubelet;
mod workloads;

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use plegwatch_engine::*;

use self::{
    delivery::Due,
    workloads::{Pod, Run},
};
pub use self::{
    delivery::Fate,
    disturbances::Disturbance,
    workloads::{api_pod, pod_name},
};

pub const STALE_AFTER: Duration = Duration::from_secs(60);
const BOOT: WallTime = WallTime::from_unix(1_790_000_000, 0);

pub struct Node {
    pub engine: Engine,
    pub now: Instant,
    /// Each observation, with the time at which it reached the engine.
    pub delivered: Vec<(Instant, Observation)>,
    pub outputs: Vec<Output>,
    /// The PLEG that relists or ticks by itself. `None` while it hangs.
    pub pleg: Option<Pleg>,
    /// The unit of the runtime's timestamps.
    pub runtime_unit: Unit,
    pub inspection: Inspection,
    /// For these pods, in place of `inspection`.
    pub inspections: BTreeMap<PodUid, Inspection>,
    /// Any other shows nothing.
    pub looks: BTreeMap<Focus, Look>,
    pub holdings: Vec<Holding>,
    pub daemons: DaemonsSeen,
    pub api_node: ApiNode,
    /// The goroutines that are not idle.
    pub stacks: BTreeMap<Goroutine, Stack>,
    /// What becomes of the next observations. After those, all arrive at once.
    pub fates: VecDeque<Fate>,
    /// How long after a loss the engine is told of it.
    pub loss_noticed: Duration,
    /// The runtime handler of every pod.
    pub handler: Option<String>,
    /// While the agent is frozen, what waits for it.
    backlog: Option<Vec<Observation>>,
    /// The sources whose news goes nowhere.
    cut_off: Vec<Source>,
    clock: WallClock,
    runs: BTreeMap<ContainerId, Run>,
    pods: BTreeMap<PodUid, Pod>,
    calls: Vec<Call>,
    pub relist_began: Option<Instant>,
    queue: BTreeMap<Instant, VecDeque<Due>>,
    /// When the latest observation in the ring buffer, and in the API's watch, arrives.
    tails: [Instant; 2],
}

impl Node {
    /// A healthy node whose every source is up.
    pub fn with(pleg: Pleg) -> Self {
        let mut node = Self {
            engine: Engine::new(STALE_AFTER),
            now: Instant::default(),
            delivered: Vec::new(),
            outputs: Vec::new(),
            pleg: Some(pleg),
            runtime_unit: Unit::Nanoseconds,
            inspection: Inspection::default(),
            inspections: BTreeMap::new(),
            looks: BTreeMap::new(),
            holdings: Vec::new(),
            daemons: DaemonsSeen::default(),
            api_node: ApiNode::default(),
            stacks: BTreeMap::new(),
            fates: VecDeque::new(),
            loss_noticed: Duration::from_secs(1),
            handler: Some(String::new()),
            backlog: None,
            cut_off: Vec::new(),
            clock: WallClock::reading(BOOT, Instant::default()),
            runs: BTreeMap::new(),
            pods: BTreeMap::new(),
            calls: Vec::new(),
            relist_began: None,
            queue: BTreeMap::new(),
            tails: Default::default(),
        };
        node.emit(Event::Clock(BOOT));
        node.attach_agent();
        node.schedule(Duration::from_secs(1), Due::Heartbeat);
        node.wait(10);
        node
    }

    pub fn new() -> Self {
        Self::with(Pleg::Generic)
    }

    pub fn wait(&mut self, seconds: u64) {
        self.wait_ms(seconds * 1000);
    }

    pub fn wait_ms(&mut self, millis: u64) {
        let end = self.now + Duration::from_millis(millis);
        for _ in 0..1_000_000 {
            let queued = self.queue.keys().next().copied();
            let deadline = self.engine.next_deadline().filter(|_| self.backlog.is_none());
            let next = queued.into_iter().chain(deadline).min().filter(|next| *next <= end);
            self.now = next.unwrap_or(end);
            if self.backlog.is_none() {
                self.engine.advance(self.now);
                self.carry_out();
            }
            if next.is_none() {
                return;
            }
            for due in self.queue.remove(&self.now).unwrap_or_default() {
                self.perform(due);
            }
        }
        panic!("the engine's timers spin at {:?}", self.now);
    }

    pub fn wall(&self) -> WallTime {
        self.wall_in(Duration::ZERO)
    }

    pub fn wall_in(&self, span: Duration) -> WallTime {
        self.clock.at(self.now + span)
    }

    /// The present, as the runtime would stamp it.
    pub fn stamp(&self) -> CriTime {
        CriTime((self.wall().as_nanos() / self.runtime_unit.nanos()).try_into().unwrap())
    }

    pub fn step_clock_ms(&mut self, millis: i64) {
        let wall = CriTime(self.wall().as_cri_time().0 + millis * 1_000_000).read_as(Unit::Nanoseconds);
        self.clock = WallClock::reading(wall, self.now);
        self.emit(Event::Clock(wall));
    }

    /// A new agent, which knows nothing of what has happened.
    pub fn restart_agent(&mut self) {
        self.engine = Engine::new(STALE_AFTER);
        self.delivered.clear();
        self.outputs.clear();
        self.queue.values_mut().for_each(|due| due.retain(|due| matches!(due, Due::Heartbeat)));
        self.emit(Event::Clock(self.wall()));
        self.attach_agent();
    }

    /// With what the source does first.
    pub fn source_up(&mut self, source: Source) {
        if source == Source::Kubelet {
            let evented_gate = Some(self.pleg == Some(Pleg::Evented));
            self.kubelet(KubeletEvent::Attached { probes: ProbeGroup::ALL.to_vec(), evented_gate });
        }
        if source == Source::Api {
            self.list_pods();
        }
        self.emit(Event::Up(source));
        match source {
            Source::Kernel => self.take_census(),
            Source::Kubelet => self.find_unfinished(),
            Source::Runtime => self.list_containers(),
            Source::Api | Source::PodResources => {}
        }
    }

    fn attach_agent(&mut self) {
        for source in Source::ALL {
            self.source_up(*source);
        }
    }

    fn carry_out(&mut self) {
        for output in self.engine.take_outputs() {
            if let Output::Ask(query) = &output {
                self.answer(query);
            }
            self.outputs.push(output);
        }
    }
}
