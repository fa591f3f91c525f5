//! What the kernel shows.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, Daemon, DaemonExit, DaemonsSeen, FilesSeen, Focus, Look, MilliCpus, Resource};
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
    /// A second one, with another PID, means that the first was not init, and takes back its exit.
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        limit: Option<MemoryLimit>,
    },
    /// The process that reports on a pod's containers has ended: containerd's shim, or a conmon.
    ShimExited {
        pod: PodUid,
        /// The one container that a conmon served.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        container: Option<ContainerId>,
        shim: Process,
        status: ExitStatus,
        last_signal: Option<SignalSent>,
    },
    /// Not an end: init may have moved to another cgroup.
    CgroupRemoved {
        id: ContainerId,
        pod: PodUid,
    },
    /// Every container that has a cgroup or a known process, read at the start and after a loss.
    Census {
        asked: Instant,
        containers: Vec<Resident>,
        /// The pods that have a shim, and none of those containers.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        shims_alone: Vec<PodUid>,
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
    /// The answer to [`crate::Query::InspectPod`].
    PodInspected {
        asked: Instant,
        pod: PodUid,
        inspection: Inspection,
    },
    DaemonExited {
        daemon: Daemon,
        exit: DaemonExit,
    },
    /// The answer to [`crate::Query::Daemons`].
    Daemons {
        asked: Instant,
        seen: DaemonsSeen,
    },
    /// The answer to [`crate::Query::Files`].
    Files {
        asked: Instant,
        seen: FilesSeen,
    },
    /// The answer to [`crate::Query::Look`].
    Looked {
        asked: Instant,
        focus: Focus,
        look: Look,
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
    /// Its init exists, in whatever cgroup, and is no zombie. It may be in the middle of exiting.
    Alive(Pid),
    Dead,
    /// A cgroup with no process: not started yet, long over, or run by a sandboxing runtime such as gVisor.
    Empty,
    /// Its cgroup has processes, and none can be told to be its init.
    Unidentified,
    /// Neither a cgroup nor a process.
    NoCgroup,
}

/// Threads that a stuck container or call may be waiting for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    pub frozen: bool,
    pub threads: Vec<Threads>,
    /// Mounts that a thread is blocked on, and those that keep a pod's volumes from being removed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mounts: Vec<Mount>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits_hit: Vec<LimitHit>,
    /// The pod's own cgroup, below the node's root, if a pod was inspected and has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_cgroup: Option<String>,
    /// The processes of an inspected pod that hold the output of an exec open.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exec_holders: Vec<Process>,
    /// Those that wait for room in the pipe that leads to their container's log.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_writers: Vec<Process>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<LimitsInForce>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub path: String,
    pub filesystem: String,
    pub trouble: MountTrouble,
    /// Only a daemon waits for it, and it is none of the pod's volumes, so the wait may be for another pod's sake.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_only_a_daemons: bool,
}

vocabulary! {
    MountTrouble {
        /// A thread waits for it in the kernel.
        Dead = "dead",
        /// It lies inside one of the pod's volumes, where the kubelet did not put it.
        Foreign = "foreign",
    }
}

/// A cgroup's count of the times that it has run into one of its limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitHit {
    /// `None` for the pod's own cgroup.
    pub container: Option<ContainerId>,
    pub resource: Resource,
    pub times: u64,
}

/// A container's limits, as its cgroup has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitsInForce {
    pub container: ContainerId,
    pub cpu: Option<MilliCpus>,
    pub memory: Option<Bytes>,
}

/// The limit that made the OOM killer act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryLimit {
    pub owner: LimitOwner,
    /// `None` where the whole machine ran out.
    pub bytes: Option<u64>,
    /// What filled it, the largest first: `anon`, `shmem`, `file` and `kernel`, with their bytes.
    pub usage: Vec<(String, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitOwner {
    /// A cgroup that the workload made inside its container, by name.
    Inner(String),
    Container,
    Pod,
    /// The machine, or a cgroup above the pod's.
    Node,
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
        /// A CNI plugin that the runtime has started for the pod, or a child of one.
        NetworkPlugin = "network_plugin",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// `None` outside the node's PID namespace.
    pub pid: Option<Pid>,
    pub name: String,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid {
            Some(pid) => write!(f, "{} (pid {pid})", self.name),
            None => write!(f, "{} (outside this node's PID namespace)", self.name),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SignalSent {
    pub signal: u8,
    /// `None` for the kernel itself.
    pub sender: Option<Process>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Instant>,
    /// The sender is in the same container.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_from_inside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitStatus {
    Code(u8),
    Signal(u8),
}

impl Default for ExitStatus {
    fn default() -> Self {
        Self::Code(0)
    }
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
