//! The kernel programs' hash maps.

use anyhow::Result;
use aya::{
    Ebpf, Pod,
    maps::{HashMap, IterableMap as _, MapData},
};
use parking_lot::Mutex;
use plegwatch_metrics::{Store, catalogue::*};
use plegwatch_records::kernel::{ProcessKey, SignalSent};
use plegwatch_records::kubelet::{GrpcCall, ReadCall, Relist, Uid, WriteCall};

use super::take;

pub type Table<K, V> = Mutex<HashMap<MapData, K, V>>;
/// The last signal of each process.
pub type ProcessTable = Table<[u8; size_of::<ProcessKey>()], [u8; size_of::<SignalSent>()]>;

pub struct Tables {
    /// Whether it has started, by cgroup ID.
    pub cgroups: Table<u64, u32>,
    pub inits: ProcessTable,
    pub shims: ProcessTable,
    /// By goroutine, as is the next.
    pub calls: Table<u64, [u8; size_of::<GrpcCall>()]>,
    pub relists: Table<u64, [u8; size_of::<Relist>()]>,
    /// The rest of what is under way in the kubelet, which the agent never reads.
    kubelet: Vec<(&'static str, Box<dyn Entries>)>,
}

trait Entries: Send + Sync {
    /// How many there are, and how many would fit.
    fn fill(&self) -> (usize, u32);
    fn clear(&self);
}

impl<K: Pod + Send, V: Pod + Send> Entries for Table<K, V> {
    fn fill(&self) -> (usize, u32) {
        let map = self.lock();
        let capacity = map.map().info().map_or(0, |info| info.max_entries());
        (map.keys().take(capacity as usize).count(), capacity)
    }

    fn clear(&self) {
        let mut map = self.lock();
        for key in map.keys().flatten().collect::<Vec<_>>() {
            _ = map.remove(&key);
        }
    }
}

impl Tables {
    pub const SIZED_BY_CONTAINERS: [&str; 6] = ["CGROUPS", "INITS", "SHIMS", "CALLS", "READS", "DIFFERING"];

    pub fn take(programs: &mut Ebpf) -> Result<Self> {
        macro_rules! opaque {
            ($($name:literal: $key:ty => $value:ty,)*) => {
                vec![$({
                    let map: Table<[u8; size_of::<$key>()], [u8; size_of::<$value>()]> = Mutex::new(take(programs, $name)?);
                    ($name, Box::new(map) as Box<dyn Entries>)
                }),*]
            };
        }
        let kubelet = opaque! {
            "WRITES": u64 => WriteCall,
            "READS": u64 => ReadCall,
            "EVENTS": u64 => i64,
            "DIFFERING": Uid => u8,
        };
        Ok(Self {
            cgroups: Mutex::new(take(programs, "CGROUPS")?),
            inits: Mutex::new(take(programs, "INITS")?),
            shims: Mutex::new(take(programs, "SHIMS")?),
            calls: Mutex::new(take(programs, "CALLS")?),
            relists: Mutex::new(take(programs, "RELISTS")?),
            kubelet,
        })
    }

    pub fn forget_kubelet(&self) {
        self.of_kubelet().for_each(|(_, table)| table.clear());
    }

    fn of_kubelet(&self) -> impl Iterator<Item = (&str, &dyn Entries)> {
        let read: [(_, &dyn Entries); 2] = [("CALLS", &self.calls), ("RELISTS", &self.relists)];
        read.into_iter().chain(self.kubelet.iter().map(|(name, table)| (*name, &**table)))
    }

    pub fn report(&self, metrics: &Store) {
        let kernel: [(_, &dyn Entries); 3] =
            [("CGROUPS", &self.cgroups), ("INITS", &self.inits), ("SHIMS", &self.shims)];
        for (name, table) in kernel.into_iter().chain(self.of_kubelet()) {
            let (entries, capacity) = table.fill();
            metrics.set(&MAP_ENTRIES, &[&name.to_lowercase()], entries as f64);
            metrics.set(&MAP_CAPACITY, &[&name.to_lowercase()], capacity.into());
        }
    }
}
