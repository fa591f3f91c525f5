use std::{
    io::{self, PipeReader, PipeWriter, Read as _, Write as _},
    sync::mpsc as sync,
    thread,
};

use futures_util::FutureExt as _;

use super::*;
use crate::{
    sources::{handoff::Reading, health::Watched},
    state::Agent,
    worker::Activity,
};

const RECORD: Event = Event::Kubelet(KubeletEvent::CacheTick);
const UNFINISHED: Event = Event::Kubelet(KubeletEvent::Unfinished { relist_began: None, calls: Vec::new() });

fn at(second: u64) -> Instant {
    Instant::default() + Duration::from_secs(second)
}

fn reading(second: u64, has_more: bool) -> Reading {
    Reading { observations: vec![Observation { at: at(second), event: RECORD }], until: at(second), has_more }
}

/// A pipe stands for the ring: each of its bytes is an unread record.
struct Bench {
    inbox: Inbox,
    outbox: mpsc::Sender<(Instant, News)>,
    reader: std::sync::Arc<handoff::Sender>,
    ring: (PipeReader, PipeWriter),
    ring_thread: Activity,
    runtime_thread: Activity,
}

impl Bench {
    /// With every source up at second 0.
    async fn new() -> Self {
        let ((outbox, news), (reader, readings), ring) = (mpsc::channel(8), handoff::channel(), io::pipe().unwrap());
        reader.connect(ring.0.try_clone().unwrap().into());
        let (ring_thread, runtime_thread) = <(Activity, Activity)>::default();
        let health = Health::new(vec![
            Watched::new(RING, ring_thread.clone(), &[Source::Kernel, Source::Kubelet]),
            Watched::new("runtime", runtime_thread.clone(), &[Source::Runtime]),
        ]);
        let inbox = Inbox::new(news, readings, health);
        let mut bench = Self { inbox, outbox, reader: reader.into(), ring, ring_thread, runtime_thread };
        Source::ALL.iter().for_each(|source| bench.send(0, News::Status(*source, Status::Up("fine".into()))));
        assert_eq!(bench.drain(0).await.1.len(), Source::ALL.len());
        bench
    }

    fn send(&self, second: u64, news: News) {
        assert!(self.outbox.try_send((at(second), news)).is_ok());
    }

    async fn read_record(&mut self, second: u64, has_more: bool) {
        self.ring.0.read_exact(&mut [0]).unwrap();
        assert!(self.reader.send(|| reading(second, has_more)).await);
    }

    /// How far it has been read, and what was, by the second.
    async fn drain(&mut self, second: u64) -> (u64, Vec<(u64, Event)>) {
        let mut batch = Vec::new();
        let until = self.inbox.drain(at(second), &mut batch).await;
        ((until - at(0)).as_secs(), batch.into_iter().map(|each| ((each.at - at(0)).as_secs(), each.event)).collect())
    }
}

#[tokio::test]
async fn news_and_time_wait_for_the_backlog_of_the_ring() {
    let mut bench = Bench::new().await;
    bench.ring.1.write_all(&[0; 2]).unwrap();
    bench.send(1, News::Event(UNFINISHED));
    bench.send(5, News::Event(UNFINISHED));
    assert_eq!(bench.drain(9).await, (0, vec![]));
    assert!(bench.reader.wanted().now_or_never().is_some());

    bench.read_record(2, true).await;
    assert_eq!(bench.drain(9).await, (2, vec![(2, RECORD), (1, UNFINISHED)]));
    assert!(bench.inbox.has_backlog());
    bench.read_record(4, false).await;
    assert_eq!(bench.drain(9).await, (9, vec![(4, RECORD), (5, UNFINISHED)]));
}

#[tokio::test]
async fn a_record_that_is_being_decoded_is_unread_until_its_thread_is_given_up_on() {
    let mut bench = Bench::new().await;
    let ((began, beginning), (release, released), reader) =
        (sync::channel(), sync::channel::<()>(), bench.reader.clone());
    let hang = move || {
        began.send(()).unwrap();
        _ = released.recv();
        reading(1, false)
    };
    let thread = thread::spawn(move || reader.send(hang).now_or_never());
    beginning.recv().unwrap();
    bench.ring_thread.wake();
    bench.send(3, News::Event(UNFINISHED));
    for second in (3..24).step_by(3) {
        assert_eq!(bench.drain(second).await, (0, vec![]));
    }
    let both = |event: fn(Source) -> Event, at| [Source::Kernel, Source::Kubelet].map(|source| (at, event(source)));
    assert_eq!(bench.drain(24).await, (24, [&both(Event::Down, 0)[..], &[(3, UNFINISHED)]].concat()));

    drop(release);
    assert_eq!(thread.join().unwrap(), Some(true));
    bench.ring_thread.sleep();
    assert_eq!(bench.drain(26).await, (26, [&both(Event::Up, 24)[..], &[(24, UNFINISHED), (1, RECORD)]].concat()));
}

#[tokio::test]
async fn a_stuck_source_alone_goes_down_and_says_why() {
    let (mut bench, agent) = (Bench::new().await, Agent::new(Duration::from_secs(60), 1 << 20));
    bench.runtime_thread.wake();
    for second in (2..22).step_by(2) {
        assert_eq!(bench.drain(second).await, (second, vec![]));
    }
    assert_eq!(bench.drain(22).await, (22, vec![(20, Event::Down(Source::Runtime))]));
    bench.inbox.health.announce(&agent);
    let sources = agent.node.lock().sources.clone();
    let down: Vec<_> = sources.values().filter(|status| !status.up).map(|status| &status.detail).collect();
    assert!(matches!(down[..], [only] if only.contains("runtime thread has been stuck for 20")), "{sources:?}");
}

#[tokio::test]
async fn neither_a_frozen_agent_nor_a_busy_source_is_stuck() {
    let mut bench = Bench::new().await;
    bench.runtime_thread.wake();
    for second in [1, 600, 601] {
        assert_eq!(bench.drain(second).await, (second, vec![]));
    }
    for second in 602..700 {
        bench.runtime_thread.sleep();
        bench.runtime_thread.wake();
        assert_eq!(bench.drain(second).await, (second, vec![]));
    }
}

#[test]
fn a_source_that_never_starts_is_reported() {
    let (mut health, agent) = (Health::default(), Agent::new(Duration::from_secs(60), 1 << 20));
    for second in 0..=60 {
        assert!(!agent.is_ready());
        assert_eq!(health.look(at(second)), []);
        health.announce(&agent);
    }
    assert!(agent.is_ready() && agent.node.lock().sources[&Source::Kubelet].detail.contains("has been starting"));
}
