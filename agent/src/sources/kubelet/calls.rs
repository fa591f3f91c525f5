//! Looks each second at the kubelet's unfinished relist and CRI calls, and finds out what the slow ones are about.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use goelf::Memory;
use plegwatch_engine::{Call, Event, Instant, KubeletEvent, Method};
use plegwatch_records::kubelet::GrpcCall;
use tokio::time;

use super::{
    reader::Reader,
    requests::{self, Request, Requests},
    under_way::UnderWay,
};
use crate::{clock, sources::feed::Feed, state::Stage};

const SLOW: Duration = Duration::from_secs(1);

pub struct CallReader<T, M> {
    tables: T,
    memory: Reader<M>,
    requests: Requests,
    patience: Duration,
    /// By goroutine and start.
    known: BTreeMap<(u64, u64), Request>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Unfinished {
    relist_began: Option<Instant>,
    calls: Vec<Call>,
}

impl<T: UnderWay, M: Memory + Send + 'static> CallReader<T, M> {
    pub fn new(tables: T, memory: Reader<M>, requests: &Requests) -> Self {
        Self { tables, memory, requests: *requests, patience: SLOW, known: BTreeMap::new() }
    }

    /// Never returns.
    pub async fn watch(mut self, feed: &Feed) {
        let mut told = Unfinished::default();
        let mut looks = time::interval(SLOW);
        looks.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
        loop {
            looks.tick().await;
            let unfinished = self.look(clock::now()).await;
            let unread = unfinished.calls.iter().filter(|call| call.grace.is_none()).count();
            if unread > 0 {
                feed.agent.lost(Stage::KubeletRead, unread as u64);
            }
            if unfinished != told {
                told = unfinished.clone();
                let Unfinished { relist_began, calls } = unfinished;
                feed.send(Event::Kubelet(KubeletEvent::Unfinished { relist_began, calls })).await;
            }
        }
    }

    async fn look(&mut self, now: Instant) -> Unfinished {
        let is_slow = |began_ns| now - Instant::from_nanos(began_ns) >= SLOW;
        let mut slow: BTreeMap<_, _> = (self.tables.calls().into_iter())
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
        let relists = self.tables.relists().into_iter().map(|relist| relist.began_ns);
        Unfinished { relist_began: relists.filter(|began| is_slow(*began)).min().map(Instant::from_nanos), calls }
    }

    async fn read(&self, calls: Vec<((u64, u64), GrpcCall)>) -> Vec<((u64, u64), Request)> {
        let layouts = self.requests;
        let read = move |memory: &mut M| {
            calls.iter().filter_map(|(key, call)| Some((*key, requests::read(memory, &layouts, call)?))).collect()
        };
        self.memory.read(self.patience, read).await.unwrap_or_default()
    }
}
