use std::{cell::Cell, collections::VecDeque, rc::Rc};

use futures_util::FutureExt as _;
use plegwatch_engine::{KernelEvent, KubeletEvent, Pid, PodUid, Query, Source};

use super::*;

const TICK: Event = Event::Kubelet(KubeletEvent::CacheTick);

#[derive(Clone)]
struct FakeClock {
    now: Rc<Cell<Instant>>,
    stepped_by: Rc<Cell<Duration>>,
}

impl Clock for FakeClock {
    fn now(&self) -> Instant {
        self.now.get()
    }

    fn wall(&self) -> WallTime {
        let since_boot = self.now.get() + self.stepped_by.get() - Instant::default();
        WallTime::from_unix(1_800_000_000 + since_boot.as_secs().cast_signed(), since_boot.subsec_nanos())
    }
}

struct FakeSources {
    clock: FakeClock,
    unread: VecDeque<Observation>,
    per_turn: usize,
    drain_takes: Duration,
    has_room: bool,
    asked: Vec<Query>,
}

impl Sources for FakeSources {
    async fn wait(&mut self, _: Duration) {}

    async fn wait_for_ring(&mut self, _: Duration) -> bool {
        false
    }

    fn has_backlog(&self) -> bool {
        !self.unread.is_empty()
    }

    async fn drain(&mut self, now: Instant, batch: &mut Vec<Observation>) -> Instant {
        self.clock.now.set(now + self.drain_takes);
        batch.extend(self.unread.drain(..self.per_turn.min(self.unread.len())));
        batch.last().filter(|_| self.has_backlog()).map_or(self.clock.now(), |last| last.at)
    }

    fn announce(&mut self) {}

    fn ask(&mut self, _: Instant, query: Query) -> bool {
        self.asked.push(query);
        self.has_room
    }
}

#[derive(Default)]
struct FakeSinks {
    observed: Vec<Observation>,
    times: Vec<Instant>,
    lost: Vec<&'static str>,
}

impl Sinks for FakeSinks {
    fn observation(&mut self, observation: &Observation, _: &Engine) {
        self.observed.push(observation.clone());
    }

    fn time_passed(&mut self, engine: &Engine) {
        self.times.push(engine.now());
    }

    fn sample(&mut self, _: Sample) {}

    fn finding(&mut self, _: Change, _: &Finding) {}

    fn ended(&mut self, _: &ExitView) {}

    fn started(&mut self, _: &StartView) {}

    fn turn_ended(&mut self) {}

    fn lost(&mut self, stage: Stage) {
        self.lost.push(stage.as_str());
    }
}

struct Bench {
    driver: Driver<FakeClock, FakeSources, FakeSinks>,
    start: Instant,
}

impl Bench {
    fn new() -> Self {
        let agent = Arc::new(Agent::new(Duration::from_secs(60), 1 << 20));
        agent.node.lock().name = "worker-7".into();
        let start = agent.engine.lock().now();
        let clock = FakeClock { now: Rc::new(start.into()), stepped_by: Rc::default() };
        let (unread, drain_takes, asked) = Default::default();
        let sources = FakeSources { clock: clock.clone(), unread, per_turn: 100, drain_takes, has_room: true, asked };
        Self { driver: Driver::new(agent, clock, sources, FakeSinks::default()), start }
    }

    /// After its first turn, so that the next is planned for just after second 2.
    fn running() -> Self {
        let mut bench = Self::new();
        bench.turn_at(0);
        bench
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn queue(&mut self, second: u64, event: Event) {
        self.driver.sources.unread.push_back(Observation { at: self.at(second), event });
    }

    /// What the engine was given since the turn before, by the second.
    fn turn_at(&mut self, second: u64) -> Vec<(u64, Event)> {
        self.driver.clock.now.set(self.at(second));
        self.driver.turn().now_or_never().unwrap();
        self.driver.sinks.observed.drain(..).map(|each| ((each.at - self.start).as_secs(), each.event)).collect()
    }

    fn engine_time(&self) -> Instant {
        self.driver.agent.engine.lock().now()
    }
}

#[test]
fn the_node_is_named_once_and_before_any_news() {
    let mut bench = Bench::new();
    bench.queue(0, Event::Up(Source::Kernel));
    let first =
        [Event::NodeNamed("worker-7".into()), Event::Clock(bench.driver.clock.wall()), Event::Up(Source::Kernel)];
    assert_eq!(bench.turn_at(0), first.map(|event| (0, event)));
    assert_eq!(bench.turn_at(2), []);
}

#[test]
fn a_late_turn_says_so_once_and_before_what_piled_up() {
    let mut bench = Bench::running();
    assert_eq!(bench.turn_at(4), []);
    [(20, Event::Gap(Source::Kernel)), (5, TICK), (7, TICK)].into_iter().for_each(|(at, event)| bench.queue(at, event));
    let late = Event::Late { until: bench.at(20) };
    assert_eq!(bench.turn_at(20), [(5, TICK), (6, late), (7, TICK), (20, Event::Gap(Source::Kernel))]);
    assert_eq!(bench.turn_at(22), []);
}

#[test]
fn a_freeze_in_the_middle_of_a_turn_makes_that_turn_late() {
    let mut bench = Bench::running();
    bench.driver.sources.drain_takes = Duration::from_secs(30);
    assert_eq!(bench.turn_at(1), [(2, Event::Late { until: bench.at(31) })]);
}

#[test]
fn the_engine_never_passes_news_that_is_unread() {
    let mut bench = Bench::running();
    bench.driver.sources.per_turn = 1;
    [1, 10, 20].into_iter().for_each(|second| bench.queue(second, TICK));
    bench.driver.clock.stepped_by.set(Duration::from_secs(3600));

    assert_eq!(bench.turn_at(90), [(1, Event::Late { until: bench.at(90) }), (1, TICK)]);
    assert_eq!(bench.engine_time(), bench.at(1));
    assert_eq!(bench.turn_at(90), [(10, TICK)]);
    assert_eq!(bench.engine_time(), bench.at(10));
    assert_eq!(bench.turn_at(90), [(20, TICK), (90, Event::Clock(bench.driver.clock.wall()))]);
    assert_eq!(bench.engine_time(), bench.at(90));
}

#[test]
fn the_engine_wakes_the_driver_to_ask_and_a_question_without_room_is_counted() {
    let mut bench = Bench::running();
    let (id, pod) = ("a".repeat(64).parse().unwrap(), PodUid::new("pod"));
    bench.driver.sources.has_room = false;
    [Source::Kernel, Source::Runtime].into_iter().for_each(|source| bench.queue(0, Event::Up(source)));
    bench.queue(1, Event::Kernel(KernelEvent::CgroupCreated { id, pod: pod.clone() }));
    bench.queue(1, Event::Kernel(KernelEvent::Started { id, pod, pid: Pid(7) }));
    bench.turn_at(1);
    assert!(bench.driver.planned < bench.at(1) + LONGEST_SLEEP);
    bench.turn_at(2);

    let Driver { sources, sinks, .. } = bench.driver;
    assert!(sources.asked.iter().any(|query| matches!(query, Query::Runtime { id: asked, .. } if *asked == id)));
    assert_eq!(sinks.lost, vec!["query_queue"; sources.asked.len()]);
}

#[test]
fn a_recording_of_a_silent_node_is_told_the_time_each_minute_and_at_the_end() {
    let mut bench = Bench::running();
    (2..=70).step_by(2).for_each(|second| assert_eq!(bench.turn_at(second), []));
    let expected = [bench.at(62), bench.at(70)];
    assert_eq!(bench.driver.finish().now_or_never().unwrap().times, expected);
}
