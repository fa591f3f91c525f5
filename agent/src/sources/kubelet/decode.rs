//! Turns the probes' records into events. Raw integers from the kubelet get their units here.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use plegwatch_engine::{
    CacheWrite, ContainerStatus, CriTime, Entry, Event, Instant, KubeletEvent, LifecycleCall, PodName, PodUid,
    RuntimeEvent, Source, State, WallTime,
};
use plegwatch_records::kubelet::{self as record, ContainerEntry, GoTime, PodEntry, Uid};
use tokio::sync::mpsc;

use super::{
    heartbeat::{self, GoError},
    reasons, requests,
};
use crate::sources::{frame::Frame, redact, runtime::cri_event};

const MAX_UNFINISHED_EVENTS: usize = 64;

/// What the records of one kubelet mean.
#[derive(Clone, Default)]
pub struct Dialect {
    /// By the link-time address and length of each constant that spells one.
    pub states: BTreeMap<[u64; 2], State>,
    /// By the run-time address of its `Error` method.
    pub errors: BTreeMap<u64, GoError>,
    /// `Set` has no result, so what the probe finds in its place is noise.
    pub accepts_every_write: bool,
    /// The Evented PLEG is no PLEG, and the Generic one does all the work:
    /// <https://github.com/kubernetes/kubernetes/pull/139262>
    pub events_only_request_relists: bool,
}

/// A read of the kubelet's memory failed or was cut off. This is what the engine is told instead.
pub struct Unreadable(pub Box<Event>);

/// What it takes to decode the records of the kubelet that is being probed. Decoding reads no file and no memory.
#[derive(Clone, Default)]
pub struct Probed(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    dialect: Dialect,
    unfinished_events: Option<mpsc::Sender<Box<record::Raised>>>,
}

impl Probed {
    /// Returns the queue of the Events whose reason the probe could not read.
    pub fn set(&self, dialect: Dialect) -> mpsc::Receiver<Box<record::Raised>> {
        let (sender, receiver) = mpsc::channel(MAX_UNFINISHED_EVENTS);
        *self.0.lock() = Known { dialect, unfinished_events: Some(sender) };
        receiver
    }

    /// `None` for records of other programs.
    pub fn decode(&self, frame: Frame<'_>) -> Result<Option<Event>, Unreadable> {
        let event = if let Some((write, containers)) = frame.get_with_tail::<record::CacheWrite, _>() {
            let call = &write.call;
            let accepted = write.accepted != 0 || self.0.lock().dialect.accepts_every_write;
            KubeletEvent::CacheWrite(CacheWrite {
                pod: uid(&call.uid)?,
                time: time(call.time),
                event_time: (call.from_event != 0).then_some(CriTime(call.event_created_at)),
                accepted,
                entry: if call.has_error == 0 { self.entry(&write.pod, containers) } else { Entry::Error },
            })
        } else if let Some((read, containers)) = frame.get_with_tail::<record::CacheRead, _>() {
            let began = Instant::from_nanos(read.call.began_ns);
            KubeletEvent::CacheRead { pod: uid(&read.call.uid)?, began, entry: self.entry(&read.pod, containers) }
        } else if let Some(event) = frame.get::<record::CriEvent>() {
            let id = event.container.get().filter(|_| event.failed == 0).ok_or_else(gap)?;
            let Some(event) = cri_event(id, event.event_type, event.created_at) else { return Ok(None) };
            if self.0.lock().dialect.events_only_request_relists {
                return Ok(Some(Event::Runtime(RuntimeEvent::CriEvent(event))));
            }
            KubeletEvent::CriEvent(event)
        } else if let Some(relist) = frame.get::<record::Relist>() {
            KubeletEvent::Relist { began: Instant::from_nanos(relist.began_ns), succeeded: relist.succeeded != 0 }
        } else if let Some(delete) = frame.get::<record::CacheDelete>() {
            KubeletEvent::CacheDelete { pod: uid(&delete.uid)? }
        } else if let Some(sync) = frame.get::<record::SyncEnded>() {
            KubeletEvent::SyncEnded { pod: uid(&sync.uid)? }
        } else if let Some(reconcile) = frame.get::<record::Reconcile>() {
            KubeletEvent::Reconcile { pod: uid(&reconcile.uid)?, version: reconcile.version }
        } else if let Some(step) = frame.get::<record::CallStep>() {
            let method = requests::method(&step.call).ok_or_else(gap)?;
            let Some(target) = step.subject.get().and_then(|id| requests::target(method, id)) else { return Ok(None) };
            let container = step.container.get().filter(|name| !name.is_empty()).map(str::to_owned);
            let call = LifecycleCall { method, target, container };
            if step.has_ended == 0 { KubeletEvent::CallBegan(call) } else { KubeletEvent::CallEnded(call) }
        } else if let Some(failed) = frame.get::<record::CallFailed>() {
            let method = requests::method(&failed.call).ok_or_else(gap)?;
            KubeletEvent::CallFailed {
                method,
                began: Instant::from_nanos(failed.call.began_ns),
                target: failed.subject.get().and_then(|id| requests::target(method, id)),
                error: redact::call_error(method, &String::from_utf8_lossy(failed.error.start())),
            }
        } else if let Some(raised) = frame.get::<record::Raised>() {
            return self.raised(raised);
        } else if let Some(request) = frame.get::<record::RequestEnded>() {
            return Ok(heartbeat::event(request, &self.0.lock().dialect.errors).map(Event::Kubelet));
        } else if frame.get::<record::CacheTick>().is_some() {
            KubeletEvent::CacheTick
        } else {
            return Ok(None);
        };
        match event {
            KubeletEvent::CacheWrite(CacheWrite { entry: Entry::Unreadable, .. })
            | KubeletEvent::CacheRead { entry: Entry::Unreadable, .. } => {
                Err(Unreadable(Box::new(Event::Kubelet(event))))
            }
            event => Ok(Some(Event::Kubelet(event))),
        }
    }

    fn raised(&self, record: &record::Raised) -> Result<Option<Event>, Unreadable> {
        if let Some(reason) = record.reason.get().filter(|reason| !reason.is_empty()) {
            return Ok(reasons::event(record, reason));
        }
        let queued = self.0.lock().unfinished_events.as_ref().and_then(|queue| queue.try_send(Box::new(*record)).ok());
        queued.map(|()| None).ok_or_else(gap)
    }

    fn entry(&self, pod: &PodEntry, containers: &[ContainerEntry]) -> Entry {
        let read = || {
            let containers = containers.get(..pod.containers.try_into().ok()?).filter(|_| pod.failed == 0)?;
            let (namespace, name) = (pod.namespace.get()?.to_owned(), pod.name.get()?.to_owned());
            Some(Entry::Status {
                name: (!name.is_empty()).then_some(PodName { namespace, name }),
                containers: containers.iter().map(|container| self.container(container)).collect::<Option<_>>()?,
            })
        };
        if pod.present == 0 { Entry::Error } else { read().unwrap_or(Entry::Unreadable) }
    }

    fn container(&self, container: &ContainerEntry) -> Option<ContainerStatus> {
        let state = *self.0.lock().dialect.states.get(&container.state)?;
        Some(ContainerStatus {
            id: container.id.get()?.parse().ok()?,
            name: container.name.get()?.to_owned(),
            state,
            created_at: time(container.created_at).as_cri_time(),
            started_at: time(container.started_at).as_cri_time(),
            finished_at: time(container.finished_at).as_cri_time(),
        })
    }
}

/// With no telling which pod it was about, every belief is in doubt.
fn gap() -> Unreadable {
    Unreadable(Box::new(Event::Gap(Source::Kubelet)))
}

fn uid(text: &Uid) -> Result<PodUid, Unreadable> {
    text.get().map(PodUid::new).ok_or_else(gap)
}

fn time(time: GoTime) -> WallTime {
    WallTime::from_go(time.wall, time.ext)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_whose_reason_was_paged_out_is_queued_and_a_full_queue_is_a_gap() {
        let probed = Probed::default();
        let mut queue = probed.set(Dialect::default());
        let paged_out = record::Raised { reason_header: [0x40_0000, 7], ..bytemuck::zeroed() };
        for _ in 0..MAX_UNFINISHED_EVENTS {
            assert!(matches!(probed.raised(&paged_out), Ok(None)));
        }
        assert!(probed.raised(&paged_out).is_err_and(|instead| *instead.0 == Event::Gap(Source::Kubelet)));
        assert_eq!(queue.try_recv().unwrap().reason_header, paged_out.reason_header);
    }
}
