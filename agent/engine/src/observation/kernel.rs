//! What the kernel shows.

use serde::{Deserialize, Serialize};

use crate::{
    names::{ContainerId, Pid, PodUid, vocabulary},
    time::Instant,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelEvent {
    CgroupCreated {
        id: ContainerId,
        pod: PodUid,
    },
    Started {
        id: ContainerId,
        pod: PodUid,
        pid: Pid,
    },
    Exited {
        id: ContainerId,
        pod: PodUid,
        status: ExitStatus,
        last_signal: Option<SignalSent>,
    },
    OomKill {
        id: ContainerId,
        pod: PodUid,
        victim: Process,
    },
    CgroupRemoved {
        id: ContainerId,
        pod: PodUid,
    },
    /// Every container cgroup, read at the start and after a loss.
    Census {
        asked: Instant,
        containers: Vec<Resident>,
    },
    /// The answer to [`crate::Query::Kernel`].
    Checked {
        asked: Instant,
        id: ContainerId,
        presence: Presence,
    },
    /// The answer to [`crate::Query::Inspect`].
    Inspected {
        asked: Instant,
        id: Option<ContainerId>,
        inspection: Inspection,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resident {
    pub id: ContainerId,
    pub pod: PodUid,
    pub presence: Presence,
}

/// What `/proc` and the cgroup files say of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Its init exists and is no zombie. It may be in the middle of exiting.
    Alive(Pid),
    Dead,
    /// A cgroup with no init: not started yet, long over, or run by a sandboxing runtime such as gVisor.
    Empty,
    NoCgroup,
}

/// Threads that a stuck container or call may be waiting for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub frozen: bool,
    pub threads: Vec<Threads>,
}

/// Those of one process that are in the same state at the same place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threads {
    pub part: Part,
    pub process: Process,
    /// As `ps` shows it.
    pub state: char,
    /// The kernel function, where the kernel tells.
    pub waiting_in: Option<String>,
    pub count: u32,
}

vocabulary! {
    /// What a process is to the container.
    Part {
        Init = "init",
        Container = "container",
        Shim = "shim",
        OciRuntime = "oci_runtime",
        Hook = "hook",
        Daemon = "daemon",
        /// A zombie in the PID namespace of an exiting init, with a parent outside. Init cannot end until it is reaped.
        Unreaped = "unreaped",
        /// That parent, unless it is the shim.
        Reaper = "reaper",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// `None` outside the node's PID namespace.
    pub pid: Option<Pid>,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalSent {
    pub signal: u8,
    /// `None` for the kernel itself.
    pub sender: Option<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitStatus {
    Code(u8),
    Signal(u8),
}

impl ExitStatus {
    pub const fn from_wait_status(status: u64) -> Self {
        match status.to_le_bytes() {
            [signal, code, ..] if signal & 0x7f == 0 => Self::Code(code),
            [signal, ..] => Self::Signal(signal & 0x7f),
        }
    }

    /// As runtimes and Kubernetes report it.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Code(code) => code.into(),
            Self::Signal(signal) => 128 + i32::from(signal),
        }
    }
}
