//! The node itself: its daemons, its heartbeat, its object in the API and its files.

use serde::{Deserialize, Serialize};

use super::{ExitStatus, Process, SignalSent};
use crate::{
    names::{PodName, vocabulary},
    time::WallTime,
};

vocabulary! {
    Daemon {
        Kubelet = "kubelet",
        Runtime = "runtime",
    }
}

/// What `/proc` shows of the daemons.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DaemonsSeen {
    pub running: Vec<RunningDaemon>,
    /// Where nothing shows that, as outside the host's PID namespace, no daemon is missed.
    pub is_a_node: bool,
    /// The init system says that the machine is booting or shutting down.
    pub is_in_transition: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningDaemon {
    pub daemon: Daemon,
    pub process: Process,
    /// Its systemd unit, without `.service`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

/// Of a daemon, or of another process of its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DaemonExit {
    pub process: Process,
    pub status: ExitStatus,
    pub last_signal: Option<SignalSent>,
    pub was_oom_killed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FilesSeen {
    pub disks: Vec<Disk>,
    pub clashes: Vec<ManifestClash>,
}

/// A file system that holds a folder of the kubelet's or the runtime's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disk {
    pub mount_point: String,
    pub folders: Vec<String>,
    pub bytes: u64,
    pub free_bytes: u64,
    pub inodes: u64,
    pub free_inodes: u64,
}

/// Files that define the same static pod, and differ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestClash {
    /// As they name it. The kubelet adds the node's name.
    pub pod: PodName,
    pub files: Vec<String>,
}

impl ManifestClash {
    pub fn mirror_on(&self, node: &str) -> PodName {
        PodName { name: format!("{}-{node}", self.pod.name), ..self.pod.clone() }
    }
}

vocabulary! {
    /// What the kubelet writes to show that it lives.
    Beat {
        Lease = "lease",
        Status = "status",
    }
}

/// What one attempt at that has met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BeatOutcome {
    Renewed,
    /// With the HTTP status.
    Refused(u16),
    TimedOut,
    ConnectionRefused,
    NoRoute,
    NameUnresolved,
    BadCertificate,
    #[default]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeReading {
    Found(ApiNode),
    Absent,
    Unreadable,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiNode {
    pub created_at: Option<WallTime>,
    pub is_cordoned: bool,
    pub conditions: Vec<NodeCondition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeCondition {
    pub name: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub since: Option<WallTime>,
}
