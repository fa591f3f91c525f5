//! Finds in the kubelet's stacks the calls that begin no stage, such as execs and listings. They are too many to probe.
//!
//! A call counts from when it is found. It is entered in the probes' table, where the probe on its failure finds it.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use goelf::{Goroutine, NoStack};
use parking_lot::Mutex;
use plegwatch_engine::Instant;
use plegwatch_records::kubelet::{GrpcCall, RequestLayout};

use super::{
    goroutines::{FoundCall, Goroutines},
    reader::Reader,
    stacks::Stacks,
    under_way::UnderWay,
};
use crate::clock;

/// The engine waits 30 s for a call that was given up on to be made again.
const SLOWEST_SWEEP: Duration = Duration::from_secs(20);
const SWEEPS_BEFORE_OVERDUE: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(5);
/// This leaves the table's room to the calls that are probed.
const MAX_FOLLOWED: usize = 512;
/// One that cannot be read so often is not waiting.
const MAX_MISSES: u8 = 2;

pub struct Sampler<K> {
    stacks: Reader<Stacks<K>>,
    followed: Arc<Mutex<Followed>>,
    is_following: bool,
    between_sweeps: Duration,
    sweep_due: Instant,
}

impl<K: Goroutines + Send + 'static> Sampler<K> {
    pub fn new(stacks: Reader<Stacks<K>>, stale_after: Duration) -> Self {
        let between_sweeps = SLOWEST_SWEEP.min(stale_after / SWEEPS_BEFORE_OVERDUE);
        Self { stacks, followed: Arc::default(), is_following: false, between_sweeps, sweep_due: Instant::default() }
    }

    /// Brings the sampled calls in the table up to date, and says whether it could. `suspects` are the addresses of
    /// goroutines that are known to be at work, which need not wait for a sweep.
    pub async fn look(
        &mut self,
        tables: &(impl UnderWay + Clone + Send + 'static),
        suspects: Vec<u64>,
        now: Instant,
    ) -> bool {
        let sweeps = now >= self.sweep_due;
        if !sweeps && !self.is_following && suspects.is_empty() {
            return true;
        }
        if sweeps {
            self.sweep_due = now + self.between_sweeps;
        }
        let (followed, tables) = (Arc::clone(&self.followed), tables.clone());
        let look = move |Stacks { kubelet, .. }: &mut Stacks<K>| {
            let mut candidates = sweeps.then(|| kubelet.list()).flatten().unwrap_or_default();
            candidates.retain(|goroutine| kubelet.may_be_in_sampled_call(goroutine));
            candidates.extend(suspects.iter().filter_map(|address| kubelet.at(*address)));
            let mut followed = followed.lock();
            followed.update(kubelet, &tables, candidates);
            kubelet.rest();
            !followed.0.is_empty()
        };
        let outcome = self.stacks.read(PATIENCE, look).await;
        self.is_following = outcome.unwrap_or(true);
        outcome.is_some()
    }
}

/// By goroutine ID.
#[derive(Default)]
struct Followed(BTreeMap<u64, Sighting>);

struct Sighting {
    goroutine: Goroutine,
    call: FoundCall,
    misses: u8,
}

impl Followed {
    fn update(&mut self, kubelet: &mut impl Goroutines, tables: &impl UnderWay, candidates: Vec<Goroutine>) {
        self.0.retain(|_, Sighting { goroutine, call, misses }| {
            // The probe on its failure has taken it out.
            let goes_on = tables.call(call.key).is_some()
                && match kubelet.work(goroutine) {
                    Ok(work) => {
                        *misses = 0;
                        work.call == Some(*call)
                    }
                    Err(NoStack::Unknown) => {
                        *misses += 1;
                        *misses <= MAX_MISSES
                    }
                    Err(NoStack::Ended) => false,
                };
            if !goes_on {
                tables.remove_call(call.key);
            }
            goes_on
        });
        for goroutine in candidates {
            if self.0.len() < MAX_FOLLOWED
                && !self.0.contains_key(&goroutine.id)
                && let Some(call) = kubelet.work(&goroutine).ok().and_then(|work| work.call)
                && RequestLayout::is_sampled_key(call.key)
            {
                let began_ns = clock::now().as_nanos();
                tables.add_call(call.key, GrpcCall { began_ns, method: call.method, request: call.request });
                self.0.insert(goroutine.id, Sighting { goroutine, call, misses: 0 });
            }
        }
    }
}
