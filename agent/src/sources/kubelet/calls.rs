//! Looks each second at the kubelet's unfinished relist and CRI calls, and finds out what the slow ones are about.

use std::{collections::BTreeMap, fs::File, os::unix::fs::FileExt as _, time::Duration};

use plegwatch_engine::{Call, Event, Instant, KubeletEvent, Method, Pid, PodUid, Target};
use plegwatch_records::kubelet::GrpcCall;
use tokio::{task::spawn_blocking, time};

use super::Probed;
use crate::{bpf::Bpf, clock, sources::feed::Feed, state::Stage};

const SLOW: Duration = Duration::from_secs(1);
const MAX_ID_BYTES: usize = 64;

/// Where a request holds what it is about. Nothing else of it is ever read.
#[derive(Clone)]
pub enum Field {
    Container {
        id: u64,
        grace_seconds: Option<u64>,
    },
    /// The offsets of pointers to follow, and last of the UID.
    Pod {
        path: Vec<u64>,
    },
}

pub type Requests = BTreeMap<Method, Field>;

/// Never returns.
pub async fn watch(feed: &Feed, bpf: &Bpf, probed: &Probed, requests: &Requests, kubelet: Pid) {
    let mut told = (None, Vec::new());
    let mut known = BTreeMap::<Instant, Call>::new();
    let mut looks = time::interval(SLOW);
    looks.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
    loop {
        looks.tick().await;
        let now = clock::now();
        let slow = |began_ns| Some(Instant::from_nanos(began_ns)).filter(|began| now - *began >= SLOW);
        let relist_began = bpf.tables.relists().into_iter().filter_map(|relist| slow(relist.began_ns)).min();
        let mut calls = Vec::new();
        for (goroutine, raw) in bpf.tables.calls() {
            let (Some(began), Some(method)) = (slow(raw.began_ns), probed.method(&raw)) else { continue };
            if let Some(call) = known.get(&began).filter(|call| call.method == method) {
                calls.push(call.clone());
                continue;
            }
            let field = requests.get(&method);
            let about = describe(kubelet, raw, field.cloned()).await;
            // Once the call is over, its request's memory may be anything.
            if bpf.tables.call(goroutine).is_some_and(|still| still.began_ns == raw.began_ns) {
                if field.is_some() && about.is_none() {
                    feed.agent.lost(Stage::KubeletRead, 1);
                }
                let (target, grace) = about.unzip();
                calls.push(Call { method, began, target, grace });
            }
        }
        calls.sort_by_key(|call| call.began);
        known = calls.iter().map(|call| (call.began, call.clone())).collect();
        if (relist_began, &calls) != (told.0, &told.1) {
            told = (relist_began, calls.clone());
            feed.send(Event::Kubelet(KubeletEvent::Unfinished { relist_began, calls })).await;
        }
    }
}

async fn describe(kubelet: Pid, call: GrpcCall, field: Option<Field>) -> Option<(Target, Duration)> {
    let field = field?;
    let read =
        spawn_blocking(move || Memory(File::open(format!("/proc/{kubelet}/mem")).ok()?).about(call.request, &field));
    time::timeout(SLOW, read).await.ok()?.ok()?
}

struct Memory(File);

impl Memory {
    fn about(&self, request: u64, field: &Field) -> Option<(Target, Duration)> {
        match field {
            Field::Container { id, grace_seconds } => {
                let grace = grace_seconds.map_or(Some(0), |offset| self.word(request, offset))?.cast_signed();
                let id = self.string(request, *id)?.parse().ok()?;
                Some((Target::Container(id), Duration::from_secs(grace.try_into().unwrap_or(0))))
            }
            Field::Pod { path } => {
                let (uid, pointers) = path.split_last()?;
                let holder = pointers.iter().try_fold(request, |base, offset| self.word(base, *offset))?;
                Some((Target::Pod(PodUid::new(&self.string(holder, *uid)?)), Duration::ZERO))
            }
        }
    }

    fn word(&self, base: u64, offset: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, base.checked_add(offset)?).ok()?;
        Some(u64::from_ne_bytes(bytes))
    }

    fn string(&self, base: u64, offset: u64) -> Option<String> {
        let len = usize::try_from(self.word(base, offset + 8)?).ok().filter(|len| *len <= MAX_ID_BYTES)?;
        let mut bytes = vec![0; len];
        self.0.read_exact_at(&mut bytes, self.word(base, offset)?).ok()?;
        String::from_utf8(bytes).ok()
    }
}
