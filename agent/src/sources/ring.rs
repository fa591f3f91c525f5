//! Reads the ring buffer, and turns the kernel programs' losses into gaps.

use std::{io, sync::Arc, time::Duration};

use aya::maps::{MapData, RingBuf};
use plegwatch_engine::{Event, Instant, Observation, Source};
use plegwatch_metrics::catalogue::{RECORDS, TRACKED};
use plegwatch_records::{Counter, Header};

use super::{
    frame::Frame,
    kernel::Tracker,
    kubelet::{Probed, Unreadable},
    readiness::Readiness,
};
use crate::{
    bpf::Bpf,
    clock,
    state::{Agent, Stage},
};

/// Bounds a turn of the driver.
const MAX_BATCH: usize = 4096;
const COUNTERS_EVERY: Duration = Duration::from_secs(1);
const COST_EVERY: Duration = Duration::from_secs(10);

const LOSSES: [(Counter, Stage, Source); 4] = [
    (Counter::KernelRingFull, Stage::KernelRing, Source::Kernel),
    (Counter::KernelMapFull, Stage::KernelMap, Source::Kernel),
    (Counter::KubeletRingFull, Stage::KubeletRing, Source::Kubelet),
    (Counter::KubeletMapFull, Stage::KubeletMap, Source::Kubelet),
];

pub struct Ring {
    buffer: RingBuf<MapData>,
    readiness: Readiness,
    /// The last drain stopped at its bound, so no wake-up is due.
    has_more: bool,
    bpf: Arc<Bpf>,
    tracker: Option<Arc<Tracker>>,
    kubelet: Probed,
    agent: Arc<Agent>,
    consumed: u64,
    lost: [u64; LOSSES.len()],
    counters_due: Instant,
    cost_due: Instant,
}

impl Ring {
    pub fn new(
        buffer: RingBuf<MapData>,
        bpf: Arc<Bpf>,
        tracker: Option<Arc<Tracker>>,
        kubelet: Probed,
        agent: Arc<Agent>,
    ) -> io::Result<Self> {
        let readiness = Readiness::of(&buffer)?;
        let (counters_due, cost_due) = Default::default();
        Ok(Self {
            buffer,
            readiness,
            has_more: false,
            bpf,
            tracker,
            kubelet,
            agent,
            consumed: 0,
            lost: [0; _],
            counters_due,
            cost_due,
        })
    }

    pub fn has_more(&self) -> bool {
        self.has_more
    }

    pub async fn readable(&mut self) {
        if self.has_more {
            tokio::task::yield_now().await;
        } else {
            self.readiness.wait().await;
        }
    }

    pub fn drain(&mut self, batch: &mut Vec<Observation>) {
        let mut records = 0;
        while records < MAX_BATCH
            && let Some(item) = self.buffer.next()
        {
            records += 1;
            let Some((header, body)) = item.split_first_chunk::<{ size_of::<Header>() }>() else { continue };
            let Header { tag, monotonic_ns } = bytemuck::cast(*header);
            let frame = Frame { tag, body };
            let kernel = self.tracker.as_ref().and_then(|tracker| tracker.decode(frame)).map(Event::Kernel);
            let event = kernel.or_else(|| {
                self.kubelet.decode(frame).unwrap_or_else(|Unreadable(instead)| {
                    self.agent.lost(Stage::KubeletRead, 1);
                    Some(*instead)
                })
            });
            batch.extend(event.map(|event| Observation { at: Instant::from_nanos(monotonic_ns), event }));
        }
        self.has_more = records == MAX_BATCH;
        self.consumed += records as u64;
        self.keep_house(batch);
    }

    fn keep_house(&mut self, batch: &mut Vec<Observation>) {
        let now = clock::now();
        let metrics = &self.agent.metrics;
        if now >= self.counters_due {
            self.counters_due = now + COUNTERS_EVERY;
            for ((counter, stage, source), seen) in LOSSES.into_iter().zip(&mut self.lost) {
                let total = self.bpf.count(counter);
                if total > *seen {
                    self.agent.lost(stage, total - std::mem::replace(seen, total));
                    batch.push(Observation { at: now, event: Event::Gap(source) });
                    if let Some(tracker) = self.tracker.as_ref().filter(|_| source == Source::Kernel) {
                        tracker.census_wanted.notify_one();
                    }
                }
            }
            metrics.set(&RECORDS, &["produced"], self.bpf.count(Counter::Produced) as f64);
            metrics.set(&RECORDS, &["consumed"], self.consumed as f64);
            metrics.set(&TRACKED, &["cgroups"], self.tracker.as_ref().map_or(0, |tracker| tracker.len()) as f64);
        }
        if now >= self.cost_due {
            self.cost_due = now + COST_EVERY;
            self.bpf.report_cost(metrics);
        }
    }
}
