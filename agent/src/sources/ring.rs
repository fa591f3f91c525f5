//! Reads the ring buffer, and turns the kernel programs' losses into gaps.

use std::{
    io,
    os::fd::{AsFd as _, OwnedFd},
    sync::Arc,
    time::Duration,
};

use aya::maps::{MapData, RingBuf};
use plegwatch_engine::{Event, Instant, Observation, Source};
use plegwatch_metrics::catalogue::{RECORDS, TRACKED};
use plegwatch_records::{Counter, Header};

use super::{
    frame::Frame,
    handoff::{self, Reading},
    kernel::Tracker,
    kubelet::{Probed, Unreadable},
    losses::Losses,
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
/// Each entry takes a system call to count.
const TABLES_EVERY: Duration = Duration::from_secs(60);

pub struct Ring {
    buffer: RingBuf<MapData>,
    readiness: Readiness,
    bpf: Arc<Bpf>,
    tracker: Option<Arc<Tracker>>,
    kubelet: Probed,
    agent: Arc<Agent>,
    consumed: u64,
    losses: Losses,
    counters_due: Instant,
    cost_due: Instant,
    tables_due: Instant,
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
        let (counters_due, cost_due, tables_due) = Default::default();
        Ok(Self {
            buffer,
            readiness,
            bpf,
            tracker,
            kubelet,
            agent,
            consumed: 0,
            losses: Losses::default(),
            counters_due,
            cost_due,
            tables_due,
        })
    }

    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        self.buffer.as_fd().try_clone_to_owned()
    }

    /// Returns when the driver has ended.
    pub async fn read_into(mut self, driver: &handoff::Sender) {
        // After a reading that stopped at its bound, no wake-up is due.
        let mut has_more = false;
        loop {
            if !has_more {
                tokio::select! {
                    () = self.readiness.wait() => {}
                    () = driver.wanted() => {}
                    // Lazy records give no wake-up, and a full map leaves no record.
                    () = clock::next_beat() => {}
                }
            }
            let read = || {
                let reading = self.read();
                has_more = reading.has_more;
                reading
            };
            if !driver.send(read).await {
                return;
            }
            self.report(has_more);
        }
    }

    fn read(&mut self) -> Reading {
        let (began, mut newest, mut batch) = (clock::now(), Instant::default(), Vec::new());
        let mut records = 0;
        while records < MAX_BATCH
            && let Some(item) = self.buffer.next()
        {
            records += 1;
            let Some((header, body)) = item.split_first_chunk::<{ size_of::<Header>() }>() else { continue };
            let Header { tag, monotonic_ns } = bytemuck::cast(*header);
            newest = newest.max(Instant::from_nanos(monotonic_ns));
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
        self.consumed += records as u64;
        let has_more = records == MAX_BATCH;
        let until = if has_more { newest } else { newest.max(began) };
        // Last, so that a loss comes with the records that filled the ring.
        let gaps = self.losses.gaps(|counter| self.bpf.count(counter), has_more, &self.agent);
        if let Some(tracker) = self.tracker.as_ref().filter(|_| gaps.contains(&Source::Kernel)) {
            tracker.census_wanted.notify_one();
        }
        batch.extend(gaps.into_iter().map(|source| Observation { at: until, event: Event::Gap(source) }));
        Reading { observations: batch, until, has_more }
    }

    fn report(&mut self, has_more: bool) {
        let now = clock::now();
        let metrics = &self.agent.metrics;
        if now >= self.counters_due {
            self.counters_due = now + COUNTERS_EVERY;
            metrics.set(&RECORDS, &["produced"], self.bpf.count(Counter::Produced) as f64);
            metrics.set(&RECORDS, &["consumed"], self.consumed as f64);
            self.tracker.iter().filter(|_| !has_more).for_each(|tracker| tracker.sweep());
            for (table, entries) in self.tracker.iter().flat_map(|tracker| tracker.sizes()) {
                metrics.set(&TRACKED, &[table], entries as f64);
            }
        }
        if now >= self.cost_due {
            self.cost_due = now + COST_EVERY;
            self.bpf.report_cost(metrics);
        }
        if now >= self.tables_due {
            self.tables_due = now + TABLES_EVERY;
            self.bpf.tables.report(metrics);
        }
    }
}
