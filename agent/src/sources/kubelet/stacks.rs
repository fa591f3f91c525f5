//! Answers the engine's questions for the stack of one of the kubelet's loops.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use goelf::{Goroutine, NoStack};
use plegwatch_engine::{self as engine, Beat, Event, Instant, KubeletEvent, PodUid, Stack, VolumeOperation};
use tokio::sync::{mpsc, watch};

use super::{
    code::*,
    goroutines::{Goroutines, KubeletGoroutines},
    reader::Reader,
};
use crate::{
    clock,
    sources::feed::{Asked, Feed},
    state::Stage,
};

/// Counted from the question, so that a queue behind a read that hangs is answered as soon as that is.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_CHILDREN: usize = 16;
const MAX_OPERATIONS: usize = 128;

/// Empty while no kubelet's stacks can be read.
pub type CurrentStacks = watch::Sender<Option<Reader<Stacks<KubeletGoroutines>>>>;

/// Every question gets an answer from now on, with or without a kubelet.
pub fn answer(feed: &Feed, questions: mpsc::Receiver<Asked<engine::Goroutine>>) -> CurrentStacks {
    let current = CurrentStacks::new(None);
    tokio::spawn(keep_answering(feed.clone(), current.subscribe(), questions));
    current
}

async fn keep_answering(
    feed: Feed,
    current: watch::Receiver<Option<Reader<Stacks<KubeletGoroutines>>>>,
    mut questions: mpsc::Receiver<Asked<engine::Goroutine>>,
) {
    while let Some((asked, of)) = questions.recv().await {
        let (reader, wanted, is_last) = (current.borrow().clone(), of.clone(), questions.is_empty());
        let read = move |stacks: &mut Stacks<KubeletGoroutines>| {
            let stack = stacks.of(&wanted, asked);
            if is_last {
                stacks.listing = None;
                stacks.kubelet.rest();
            }
            stack
        };
        let answer = match reader {
            Some(reader) => reader.read(PATIENCE.saturating_sub(clock::now() - asked), read).await,
            None => Some(None),
        };
        if answer.is_none() {
            feed.agent.lost(Stage::KubeletRead, 1);
        }
        feed.send(Event::Kubelet(KubeletEvent::Stack { asked, of, stack: answer.flatten() })).await;
    }
}

pub struct Stacks<K> {
    pub kubelet: K,
    /// By goroutine ID, for the workers that were alive at the last question.
    pods: BTreeMap<u64, PodUid>,
    listing: Option<(Instant, Arc<[Goroutine]>)>,
}

impl<K: Goroutines> Stacks<K> {
    pub fn new(kubelet: K) -> Self {
        Self { kubelet, pods: BTreeMap::new(), listing: None }
    }

    fn of(&mut self, wanted: &engine::Goroutine, asked: Instant) -> Option<Stack> {
        // One listing serves every question that came before it.
        if self.listing.as_ref().is_none_or(|(listed, _)| *listed <= asked) {
            self.listing = Some((clock::now(), self.kubelet.list()?.into()));
        }
        let (_, all) = self.listing.clone()?;
        let (creator, main_loop) = match wanted {
            engine::Goroutine::Worker(_) => (UPDATE_POD, WORKER_LOOP),
            engine::Goroutine::SyncLoop => (START_KUBELET, RUN),
            engine::Goroutine::StatusWorker => (START_STATUS, STATUS_LOOP),
            engine::Goroutine::Heartbeat(Beat::Lease) => (RUN, RENEW_LEASE),
            engine::Goroutine::Heartbeat(Beat::Status) => (RUN, RENEW_STATUS),
        };
        let mut candidates: Vec<_> = all.iter().filter(|each| self.kubelet.was_started_by(each, &[creator])).collect();
        if let engine::Goroutine::Worker(pod) = wanted {
            candidates = self.worker_of(pod, &candidates).into_iter().collect();
        }
        let found = candidates.into_iter().find_map(|goroutine| {
            let frames = self.kubelet.frames(goroutine).ok()?;
            let depth = frames.iter().position(|function| function == main_loop)?;
            Some((goroutine, frames, depth))
        });
        // Between two beats its goroutine is in no function of its own.
        let Some((goroutine, frames, depth)) = found else {
            return matches!(wanted, engine::Goroutine::Heartbeat(_)).then(Stack::default);
        };
        let children = self.awaited_by(goroutine, &frames[..depth], &all)?;
        let mut stack = Stack { frames, children, operations: Vec::new() };
        if let engine::Goroutine::Worker(pod) = wanted
            && stack.waits_for_volumes()
        {
            stack.operations = self.operations_for(pod, &all);
        }
        Some(stack)
    }

    fn operations_for(&mut self, pod: &PodUid, all: &[Goroutine]) -> Vec<VolumeOperation> {
        let running: Vec<_> =
            all.iter().filter(|each| self.kubelet.was_started_by(each, &[START_VOLUME_OPERATION])).collect();
        let read = running.into_iter().take(MAX_OPERATIONS).filter_map(|each| self.kubelet.volume_operation(each));
        read.filter(|(its, _)| its == pod).map(|(_, operation)| operation).take(MAX_CHILDREN).collect()
    }

    fn worker_of<'a>(&mut self, pod: &PodUid, workers: &[&'a Goroutine]) -> Option<&'a Goroutine> {
        let mut before = std::mem::take(&mut self.pods);
        let mut pod_of =
            |worker: &&Goroutine| Some((worker.id, before.remove(&worker.id).or_else(|| self.kubelet.pod(worker))?));
        self.pods = workers.iter().filter_map(&mut pod_of).collect();
        workers.iter().copied().find(|worker| self.pods.get(&worker.id) == Some(pod))
    }

    /// The descendants that were started by a function that has not returned, which leaves out those that outlive their
    /// start, such as a pod's probers. `None` if one cannot be read, since the rest alone could mislead.
    fn awaited_by(&mut self, root: &Goroutine, frames: &[String], all: &[Goroutine]) -> Option<Vec<Vec<String>>> {
        let (mut found, mut parents) = (Vec::new(), vec![(root.id, frames.to_vec())]);
        while let Some((parent, frames)) = parents.pop() {
            for child in all.iter().filter(|child| child.parent_id == parent) {
                if found.len() < MAX_CHILDREN && self.kubelet.was_started_by(child, &frames) {
                    match self.kubelet.frames(child) {
                        Ok(frames) => {
                            parents.push((child.id, frames.clone()));
                            found.push(frames);
                        }
                        Err(NoStack::Ended) => {}
                        Err(NoStack::Unknown) => return None,
                    }
                }
            }
        }
        Some(found)
    }
}
