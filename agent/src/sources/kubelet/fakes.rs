//! Stand-ins for the probes' tables and for the kubelet's goroutines.

use std::{collections::BTreeMap, sync::Arc};

use goelf::{Goroutine, NoStack};
use parking_lot::Mutex;
use plegwatch_engine::{PodUid, VolumeOperation};
use plegwatch_records::kubelet::{GrpcCall, Relist};

use super::{
    goroutines::{Goroutines, Work},
    under_way::UnderWay,
};

#[derive(Clone, Default)]
pub struct Tables {
    pub calls: Arc<Mutex<BTreeMap<u64, GrpcCall>>>,
    pub relists: Arc<Mutex<BTreeMap<u64, Relist>>>,
}

fn add<T>(table: &Mutex<BTreeMap<u64, T>>, key: u64, value: T) -> bool {
    let mut table = table.lock();
    !table.contains_key(&key) && table.insert(key, value).is_none()
}

impl UnderWay for Tables {
    fn calls(&self) -> Vec<(u64, GrpcCall)> {
        self.calls.lock().clone().into_iter().collect()
    }

    fn call(&self, goroutine: u64) -> Option<GrpcCall> {
        self.calls.lock().get(&goroutine).copied()
    }

    fn relists(&self) -> Vec<(u64, Relist)> {
        self.relists.lock().clone().into_iter().collect()
    }

    fn add_call(&self, goroutine: u64, call: GrpcCall) -> bool {
        add(&self.calls, goroutine, call)
    }

    fn add_relist(&self, goroutine: u64, relist: Relist) -> bool {
        add(&self.relists, goroutine, relist)
    }

    fn remove_call(&self, goroutine: u64) {
        self.calls.lock().remove(&goroutine);
    }

    fn remove_relist(&self, goroutine: u64) {
        self.relists.lock().remove(&goroutine);
    }
}

/// By ID, which is also the address.
#[derive(Default)]
pub struct Kubelet(pub BTreeMap<u64, Routine>);

#[derive(Default)]
pub struct Routine {
    pub parent: u64,
    pub creator: &'static str,
    /// Empty while it is running.
    pub frames: Vec<&'static str>,
    pub pod: Option<&'static str>,
    /// What each look finds, in turn.
    pub work: Vec<Result<Work, NoStack>>,
}

impl Goroutines for Kubelet {
    fn list(&mut self) -> Option<Vec<Goroutine>> {
        self.0.keys().map(|id| self.at(*id)).collect()
    }

    fn at(&self, id: u64) -> Option<Goroutine> {
        Some(Goroutine { address: id, id, parent_id: self.0.get(&id)?.parent, ..Goroutine::default() })
    }

    fn was_started_by(&mut self, goroutine: &Goroutine, functions: &[impl AsRef<str>]) -> bool {
        functions.iter().any(|function| function.as_ref() == self.0[&goroutine.id].creator)
    }

    fn frames(&mut self, goroutine: &Goroutine) -> Result<Vec<String>, NoStack> {
        let frames = &self.0[&goroutine.id].frames;
        if frames.is_empty() { Err(NoStack::Unknown) } else { Ok(frames.iter().map(ToString::to_string).collect()) }
    }

    fn pod(&mut self, goroutine: &Goroutine) -> Option<PodUid> {
        self.0[&goroutine.id].pod.map(PodUid::new)
    }

    fn work(&mut self, goroutine: &Goroutine) -> Result<Work, NoStack> {
        self.0.get_mut(&goroutine.id).unwrap().work.remove(0)
    }

    fn may_be_in_sampled_call(&self, goroutine: &Goroutine) -> bool {
        !self.0[&goroutine.id].work.is_empty()
    }

    fn volume_operation(&mut self, goroutine: &Goroutine) -> Option<(PodUid, VolumeOperation)> {
        Some((self.pod(goroutine)?, VolumeOperation { volume: None, frames: self.frames(goroutine).ok()? }))
    }
}
