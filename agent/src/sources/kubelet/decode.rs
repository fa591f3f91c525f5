//! Turns the probes' records into events. Raw integers from the kubelet get their units here.

use std::{collections::BTreeMap, sync::Arc};

use goelf::{Address, GoBinary};
use parking_lot::Mutex;
use plegwatch_engine::{
    CacheWrite, ContainerStatus, CriTime, Entry, Event, Instant, KubeletEvent, Method, PodName, PodUid, Source, State,
    WallTime,
};
use plegwatch_records::kubelet::{self as record, ContainerEntry, GoTime, PodEntry, Uid};

use crate::sources::{frame::Frame, runtime::cri_event};

const MAX_CONSTANTS: usize = 64;
const MAX_CONSTANT_BYTES: usize = 128;

/// A read of the kubelet's memory failed or was cut off. This is what the engine is told instead.
pub struct Unreadable(pub Box<Event>);

/// The file of the kubelet that is being probed, from which its constants are read.
#[derive(Clone, Default)]
pub struct Probed(Arc<Mutex<Option<Constants>>>);

struct Constants {
    binary: GoBinary,
    known: BTreeMap<[u64; 2], String>,
}

impl Probed {
    pub fn set(&self, binary: GoBinary) {
        *self.0.lock() = Some(Constants { binary, known: BTreeMap::new() });
    }

    /// `None` for records of other programs.
    pub fn decode(&self, frame: Frame<'_>) -> Result<Option<Event>, Unreadable> {
        let event = if let Some((write, containers)) = frame.get_with_tail::<record::CacheWrite, _>() {
            let call = &write.call;
            KubeletEvent::CacheWrite(CacheWrite {
                pod: uid(&call.uid)?,
                time: time(call.time),
                event_time: (call.from_event != 0).then_some(CriTime(call.event_created_at)),
                accepted: write.accepted != 0,
                entry: if call.has_error == 0 { self.entry(&write.pod, containers) } else { Entry::Error },
            })
        } else if let Some((read, containers)) = frame.get_with_tail::<record::CacheRead, _>() {
            let began = Instant::from_nanos(read.call.began_ns);
            KubeletEvent::CacheRead { pod: uid(&read.call.uid)?, began, entry: self.entry(&read.pod, containers) }
        } else if let Some(event) = frame.get::<record::CriEvent>() {
            let id = event.container.get().filter(|_| event.failed == 0).ok_or_else(gap)?;
            let Some(event) = cri_event(id, event.event_type, event.created_at) else { return Ok(None) };
            KubeletEvent::CriEvent(event)
        } else if let Some(relist) = frame.get::<record::Relist>() {
            KubeletEvent::Relist { began: Instant::from_nanos(relist.began_ns), succeeded: relist.succeeded != 0 }
        } else if let Some(delete) = frame.get::<record::CacheDelete>() {
            KubeletEvent::CacheDelete { pod: uid(&delete.uid)? }
        } else if let Some(sync) = frame.get::<record::SyncEnded>() {
            KubeletEvent::SyncEnded { pod: uid(&sync.uid)? }
        } else if let Some(reconcile) = frame.get::<record::Reconcile>() {
            KubeletEvent::Reconcile { pod: uid(&reconcile.uid)?, version: reconcile.version }
        } else if let Some(call) = frame.get::<record::GrpcCall>() {
            let Some(method) = self.method(call) else { return Ok(None) };
            KubeletEvent::CallFailed { method, began: Instant::from_nanos(call.began_ns), target: None, error: None }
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

    /// `None` for a call that is not tracked.
    pub fn method(&self, call: &record::GrpcCall) -> Option<Method> {
        let path = self.constant(call.method)?;
        let name = path.strip_prefix("/runtime.v1.RuntimeService/")?;
        Method::ALL.iter().copied().find(|method| method.as_str() == name)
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
        let state = match self.constant(container.state)?.as_str() {
            "created" => State::Created,
            "running" => State::Running,
            "exited" => State::Exited,
            "unknown" => State::Unknown,
            _ => return None,
        };
        Some(ContainerStatus {
            id: container.id.get()?.parse().ok()?,
            name: container.name.get()?.to_owned(),
            state,
            created_at: time(container.created_at).as_cri_time(),
            started_at: time(container.started_at).as_cri_time(),
            finished_at: time(container.finished_at).as_cri_time(),
        })
    }

    /// The string at a link-time address, with its length.
    fn constant(&self, key @ [address, len]: [u64; 2]) -> Option<String> {
        let mut probed = self.0.lock();
        let Constants { binary, known } = probed.as_mut()?;
        if let Some(text) = known.get(&key) {
            return Some(text.clone());
        }
        let len = usize::try_from(len).ok().filter(|len| *len <= MAX_CONSTANT_BYTES)?;
        let text = String::from_utf8(binary.read_constant(Address(address), len).ok()?).ok()?;
        if known.len() < MAX_CONSTANTS {
            known.insert(key, text.clone());
        }
        Some(text)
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
