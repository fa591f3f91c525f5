//! The kernel programs' hash maps.

use anyhow::Result;
use aya::{
    Ebpf, Pod,
    maps::{HashMap, IterableMap as _, MapData},
};
use parking_lot::Mutex;
use plegwatch_metrics::{Store, catalogue::*};
use plegwatch_records::kubelet::{ReadCall, Relist, Uid, WriteCall};

use super::take;

pub type Table<K, V> = Mutex<HashMap<MapData, K, V>>;

pub struct Tables {
    /// Init's PID by cgroup ID.
    pub cgroups: Table<u64, u32>,
    /// Cgroup ID by init's PID.
    pub inits: Table<u32, u64>,
    /// Calls that are under way in the kubelet, which the agent never reads.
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
        // A walk starts again when its key is deleted under it, so it needs a bound.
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
    pub const SIZED_BY_CONTAINERS: [&str; 4] = ["CGROUPS", "INITS", "READS", "DIFFERING"];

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
            "RELISTS": u64 => Relist,
            "COMPARING": u64 => Uid,
            "DIFFERING": Uid => u8,
        };
        Ok(Self {
            cgroups: Mutex::new(take(programs, "CGROUPS")?),
            inits: Mutex::new(take(programs, "INITS")?),
            kubelet,
        })
    }

    pub fn forget_kubelet(&self) {
        self.kubelet.iter().for_each(|(_, table)| table.clear());
    }

    pub fn report(&self, metrics: &Store) {
        let kernel: [(_, &dyn Entries); 2] = [("CGROUPS", &self.cgroups), ("INITS", &self.inits)];
        for (name, table) in kernel.into_iter().chain(self.kubelet.iter().map(|(name, table)| (*name, &**table))) {
            let (entries, capacity) = table.fill();
            metrics.set(&MAP_ENTRIES, &[&name.to_lowercase()], entries as f64);
            metrics.set(&MAP_CAPACITY, &[&name.to_lowercase()], capacity.into());
        }
    }
}
