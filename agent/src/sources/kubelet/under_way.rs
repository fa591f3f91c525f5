//! The probes' tables of what is under way in the kubelet, by goroutine.

use std::sync::Arc;

use plegwatch_records::kubelet::{GrpcCall, Relist};

use crate::bpf::Bpf;

pub trait UnderWay {
    fn calls(&self) -> Vec<(u64, GrpcCall)>;
    fn call(&self, goroutine: u64) -> Option<GrpcCall>;
    fn relists(&self) -> Vec<(u64, Relist)>;
    /// These two leave an entry that a probe has made, and say whether they added one.
    fn add_call(&self, goroutine: u64, call: GrpcCall) -> bool;
    fn add_relist(&self, goroutine: u64, relist: Relist) -> bool;
    fn remove_call(&self, goroutine: u64);
    fn remove_relist(&self, goroutine: u64);
}

/// `BPF_NOEXIST`
const ONLY_IF_ABSENT: u64 = 1;
/// A walk starts again when its key is deleted under it, so it needs a bound.
const MAX_READ: usize = 16_384;

impl UnderWay for Arc<Bpf> {
    fn calls(&self) -> Vec<(u64, GrpcCall)> {
        let calls = self.tables.calls.lock();
        calls.iter().take(MAX_READ).flatten().map(|(goroutine, call)| (goroutine, bytemuck::cast(call))).collect()
    }

    fn call(&self, goroutine: u64) -> Option<GrpcCall> {
        self.tables.calls.lock().get(&goroutine, 0).ok().map(bytemuck::cast)
    }

    fn relists(&self) -> Vec<(u64, Relist)> {
        let relists = self.tables.relists.lock();
        relists.iter().take(MAX_READ).flatten().map(|(goroutine, relist)| (goroutine, bytemuck::cast(relist))).collect()
    }

    fn add_call(&self, goroutine: u64, call: GrpcCall) -> bool {
        let call: [u8; size_of::<GrpcCall>()] = bytemuck::cast(call);
        self.tables.calls.lock().insert(goroutine, call, ONLY_IF_ABSENT).is_ok()
    }

    fn add_relist(&self, goroutine: u64, relist: Relist) -> bool {
        let relist: [u8; size_of::<Relist>()] = bytemuck::cast(relist);
        self.tables.relists.lock().insert(goroutine, relist, ONLY_IF_ABSENT).is_ok()
    }

    fn remove_call(&self, goroutine: u64) {
        _ = self.tables.calls.lock().remove(&goroutine);
    }

    fn remove_relist(&self, goroutine: u64) {
        _ = self.tables.relists.lock().remove(&goroutine);
    }
}
