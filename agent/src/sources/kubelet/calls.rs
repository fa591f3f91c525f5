//! Looks at the kubelet's unfinished relist and CRI calls, and finds out what the slow ones are about.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use goelf::Memory;
use plegwatch_engine::{Call, Event, Instant, KubeletEvent, Method};
use plegwatch_records::kubelet::{GrpcCall, RequestLayout};
use tokio::time;

use super::{
    goroutines::KubeletGoroutines,
    reader::Reader,
    requests::{self, Request, Requests},
    sampler::Sampler,
    under_way::UnderWay,
};
use crate::{clock, sources::feed::Feed, state::Stage};

const SLOW: Duration = Duration::from_secs(1);
/// On a busy node many a look catches a healthy relist, whose stack is not worth reading.
const USUAL_RELIST: Duration = Duration::from_millis(250);

pub struct CallReader<T, M> {
    tables: T,
    memory: Reader<M>,
    requests: Requests,
    patience: Duration,
    /// By goroutine and start.
    known: BTreeMap<(u64, u64), Request>,
    sampler: Option<Sampler<KubeletGoroutines>>,
    /// The last look found a call or a relist.
    is_busy: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Unfinished {
    relist_began: Option<Instant>,
    calls: Vec<Call>,
}

impl<T: UnderWay + Clone + Send + 'static, M: Memory + Send + 'static> CallReader<T, M> {
    pub fn new(tables: T, memory: Reader<M>, requests: &Requests, sampler: Option<Sampler<KubeletGoroutines>>) -> Self {
        Self { tables, memory, requests: *requests, patience: SLOW, known: BTreeMap::new(), sampler, is_busy: true }
    }

    /// Never returns.
    pub async fn watch(mut self, feed: &Feed) {
        let mut told = Unfinished::default();
        loop {
            let unfinished = self.look(clock::now()).await;
            let unread = unfinished.calls.iter().filter(|call| call.grace.is_none()).count();
            if unread > 0 {
                feed.agent.lost(Stage::KubeletRead, unread as u64);
            }
            // A runtime that was slow in one relist is slow in the next, which begins a second later.
            let is_busy = self.is_busy || told.relist_began.is_some();
            if unfinished != told {
                told = unfinished.clone();
                let Unfinished { relist_began, calls } = unfinished;
                feed.send(Event::Kubelet(KubeletEvent::Unfinished { relist_began, calls })).await;
            }
            if is_busy { time::sleep(SLOW).await } else { clock::next_beat().await }
        }
    }

    async fn look(&mut self, now: Instant) -> Unfinished {
        let is_slow = |began_ns| now - Instant::from_nanos(began_ns) >= SLOW;
        let mut relists = self.tables.relists();
        self.is_busy = !relists.is_empty();
        relists.retain(|(_, relist)| now - Instant::from_nanos(relist.began_ns) >= USUAL_RELIST);
        let relisting = relists.iter().map(|(goroutine, _)| *goroutine).collect();
        relists.retain(|(_, relist)| is_slow(relist.began_ns));
        let is_sampled_anew = match &mut self.sampler {
            Some(sampler) => sampler.look(&self.tables, relisting, now).await,
            None => true,
        };
        let under_way = self.tables.calls();
        self.is_busy |= !under_way.is_empty();
        let mut slow: BTreeMap<_, _> = (under_way.into_iter())
            // Nothing else would tell that a sampled call has succeeded.
            .filter(|(key, _)| is_sampled_anew || !RequestLayout::is_sampled_key(*key))
            .filter(|(_, call)| is_slow(call.began_ns) && requests::method(call) != Some(Method::PullImage))
            .map(|(goroutine, call)| ((goroutine, call.began_ns), call))
            .collect();
        let unread: Vec<_> =
            slow.iter().filter(|(key, _)| !self.known.contains_key(key)).map(|(k, v)| (*k, *v)).collect();
        if !unread.is_empty() {
            let read = self.read(unread).await;
            self.known.extend(read);
            // Once a call is over, its request's memory may be anything.
            slow.retain(|(goroutine, began), _| {
                self.tables.call(*goroutine).is_some_and(|call| call.began_ns == *began)
            });
        }
        self.known.retain(|key, _| slow.contains_key(key));

        let describe = |(key, call): (&_, &GrpcCall)| {
            let request = self.known.get(key);
            Some(Call {
                method: requests::method(call)?,
                began: Instant::from_nanos(call.began_ns),
                target: request.and_then(|request| request.target.clone()),
                grace: request.map(|request| request.grace),
            })
        };
        let mut calls: Vec<_> = slow.iter().filter_map(describe).collect();
        calls.sort_by_key(|call| call.began);
        Unfinished { relist_began: relists.iter().map(|(_, relist)| Instant::from_nanos(relist.began_ns)).min(), calls }
    }

    async fn read(&self, calls: Vec<((u64, u64), GrpcCall)>) -> Vec<((u64, u64), Request)> {
        let layouts = self.requests;
        let read = move |memory: &mut M| {
            calls.iter().filter_map(|(key, call)| Some((*key, requests::read(memory, &layouts, call)?))).collect()
        };
        self.memory.read(self.patience, read).await.unwrap_or_default()
    }
}
