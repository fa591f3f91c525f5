//! A closer look, which only a symptom calls for.

use std::{net::SocketAddr, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Bytes, Daemon, Holder, Process, Resource, Shortage};
use crate::names::{ContainerId, PodUid};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Focus {
    /// What its containers are short of, what listens in it, and whether they hear a stop.
    Pod(PodUid),
    /// What the kubelet and the runtime are short of.
    Daemons,
    /// How much the node has left of it, and who has the rest.
    Node(Resource),
    /// The CSI drivers of its volumes.
    Drivers(PodUid),
    /// What the runtime receives from registries.
    Pulls,
    /// Where the runtime is in each call that it serves.
    Runtime,
    /// The same for a pod's shims.
    Shims(PodUid),
}

impl Focus {
    pub fn pod(&self) -> Option<&PodUid> {
        match self {
            Self::Pod(uid) | Self::Drivers(uid) | Self::Shims(uid) => Some(uid),
            Self::Daemons | Self::Node(_) | Self::Pulls | Self::Runtime => None,
        }
    }
}

/// Each focus fills its own part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Look {
    /// Of the whole pod, or of the node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shortages: Vec<Shortage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<(ContainerId, Usage)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub daemons: Vec<(Daemon, Usage)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drivers: Vec<Driver>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Transfer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub handlers: Vec<Handler>,
}

/// Of one container or daemon.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shortages: Vec<Shortage>,
    /// This kernel does not count these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<Resource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sockets: Option<Sockets>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unheeded_stop: Option<UnheededStop>,
}

/// The TCP sockets of a container's network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sockets {
    pub listeners: Vec<Listener>,
    /// There are more listeners, or they are the whole node's.
    pub is_partial: bool,
    /// No connection has come in for this long, at least.
    pub unvisited_for: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listener {
    pub port: u16,
    pub is_loopback: bool,
    /// Connections that the program has not accepted yet.
    pub queued: u32,
}

/// SIGTERM does nothing to this init.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnheededStop {
    pub name: String,
    /// It has asked for that. Otherwise it is PID 1, for which the kernel drops a signal that has no handler.
    pub is_ignored: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Driver {
    pub volume: String,
    pub name: String,
    /// Whoever listens at its socket.
    pub server: Option<Holder>,
}

/// The runtime's own TCP connections, taken together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    /// That of the connection that was heard from last.
    pub peer: SocketAddr,
    pub is_connected: bool,
    pub received: Bytes,
    pub each_second: Bytes,
    pub silent_for: Duration,
    /// It writes much more than it receives.
    pub is_unpacking: bool,
}

/// A goroutine that serves a call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handler {
    pub process: Process,
    /// Whole function names, the innermost first.
    pub frames: Vec<String>,
}

impl Look {
    pub fn holders_mut(&mut self) -> impl Iterator<Item = &mut Holder> {
        let containers = self.containers.iter_mut().map(|(_, usage)| usage);
        let usages = containers.chain(self.daemons.iter_mut().map(|(_, usage)| usage));
        let shortages = usages.flat_map(|usage| &mut usage.shortages).chain(&mut self.shortages);
        let servers = self.drivers.iter_mut().flat_map(|driver| &mut driver.server);
        shortages.flat_map(|shortage| &mut shortage.held_by).chain(servers)
    }
}
