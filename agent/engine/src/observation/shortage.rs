//! What something has run short of, as the kernel measures it. Whether that explains a symptom is the engine's to say.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Process;
use crate::names::{PodName, PodUid, vocabulary};

vocabulary! {
    Resource {
        Memory = "memory",
        Pids = "pids",
        Cpu = "cpu",
        DiskSpeed = "disk_speed",
        DiskSpace = "disk_space",
        Inodes = "inodes",
        Descriptors = "descriptors",
        Inotify = "inotify",
        Mounts = "mounts",
        Addresses = "addresses",
        WriteAccess = "write_access",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortage {
    pub lack: Lack,
    pub whose: Whose,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_by: Option<Holder>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    /// A cgroup counts only the `periods` in which it had work.
    Throttled {
        limit: MilliCpus,
        periods: u64,
        throttled: u64,
        period: Duration,
        over: Duration,
    },
    /// Summed over its threads, which got a CPU `turns` times.
    CpuWait {
        ran: Duration,
        waited: Duration,
        turns: u64,
        over: Duration,
        limit: Option<MilliCpus>,
    },
    /// It has had most of a CPU or more, and nothing held it back.
    Busy {
        used: MilliCpus,
    },
    /// A refault is of a page that was dropped only a short while before.
    Refaults {
        major_faults: u64,
        refaults: u64,
        over: Duration,
        limit: Option<Bytes>,
    },
    /// At nearly every look, a thread was waiting for that disk. Only a daemon's file is named.
    DiskWait {
        disk: String,
        file: Option<String>,
        is_sync: bool,
        is_dead: bool,
    },
    Pids {
        used: u64,
        limit: u64,
        zombies: u64,
    },
    /// In the whole of a run that has ended. Its threads have gone by then.
    ForksRefused {
        times: u64,
        limit: u64,
    },
    Descriptors {
        limit: u64,
    },
    InotifyInstances {
        limit: u64,
    },
    InotifyWatches {
        limit: u64,
    },
    Memory {
        free: Bytes,
        all: Bytes,
    },
    DiskSpace {
        place: String,
        free: Bytes,
        all: Bytes,
    },
    Inodes {
        place: String,
        free: u64,
        all: u64,
    },
    /// `repeats` lie on top of another, and no path has more of them than this one.
    Mounts {
        count: u64,
        repeats: u64,
        path: String,
    },
    Addresses {
        leases: u64,
        in_use: u64,
        folder: String,
    },
    /// The volume is empty, so the user has nothing there to read either.
    Unwritable {
        volume: String,
        owner: u32,
    },
}

/// Whose limit it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Whose {
    Process(Process),
    User(u32),
    Container,
    Pod,
    Cgroup(String),
    Node,
}

/// The pod or the host's process that has a large share of something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// `None` for a pod's, whose name is its own affair.
    pub process: Option<Process>,
    pub pod: Option<PodUid>,
    /// The engine adds it, so that it outlasts the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<PodName>,
    pub amount: Option<Amount>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amount {
    Cpu(MilliCpus),
    Size(Bytes),
    EachSecond(Bytes),
    Count(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MilliCpus(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bytes(pub u64);

impl Shortage {
    pub fn new(lack: Lack, whose: Whose) -> Self {
        Self { lack, whose, held_by: None }
    }
}

impl Lack {
    pub fn resource(&self) -> Resource {
        match self {
            Self::Throttled { .. } | Self::CpuWait { .. } | Self::Busy { .. } => Resource::Cpu,
            Self::Unwritable { .. } => Resource::WriteAccess,
            Self::Refaults { .. } | Self::Memory { .. } => Resource::Memory,
            Self::DiskWait { .. } => Resource::DiskSpeed,
            Self::Pids { .. } | Self::ForksRefused { .. } => Resource::Pids,
            Self::Descriptors { .. } => Resource::Descriptors,
            Self::InotifyInstances { .. } | Self::InotifyWatches { .. } => Resource::Inotify,
            Self::DiskSpace { .. } => Resource::DiskSpace,
            Self::Inodes { .. } => Resource::Inodes,
            Self::Mounts { .. } => Resource::Mounts,
            Self::Addresses { .. } => Resource::Addresses,
        }
    }

    pub(crate) fn is_dead_disk(&self) -> bool {
        matches!(self, Self::DiskWait { is_dead: true, .. })
    }

    /// So little is left that a request for more fails. Never true of what only makes things slow.
    pub fn is_exhausted(&self) -> bool {
        /// An exec takes about this many threads before its command runs.
        const PIDS_OF_AN_EXEC: u64 = 8;
        const LEAST_BYTES: u64 = 1 << 20;
        match *self {
            Self::Throttled { .. } | Self::CpuWait { .. } | Self::Busy { .. } => false,
            Self::Refaults { .. } | Self::DiskWait { .. } => false,
            Self::Pids { used, limit, .. } => limit.saturating_sub(used) <= PIDS_OF_AN_EXEC.min(limit / 4),
            Self::Memory { free, all } => free.0 < all.0 / 50,
            Self::DiskSpace { free, all, .. } => free.0 < LEAST_BYTES.min(all.0 / 50),
            Self::Inodes { free, all, .. } => free < 8.min(all / 50),
            Self::Descriptors { .. } | Self::InotifyInstances { .. } | Self::InotifyWatches { .. } => true,
            Self::ForksRefused { .. } | Self::Mounts { .. } | Self::Addresses { .. } | Self::Unwritable { .. } => true,
        }
    }
}
