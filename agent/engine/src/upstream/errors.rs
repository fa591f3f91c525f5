//! The errors of the kubelet's calls to the runtime.
//!
//! containerd's are in <https://github.com/containerd/containerd/tree/v2.1.4/internal/cri/server>, CRI-O's in
//! <https://github.com/cri-o/cri-o/tree/v1.34.0/server>, and runc's in
//! <https://github.com/opencontainers/runc/blob/v1.3.0/libcontainer/standard_init_linux.go>.

use crate::observation::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallError {
    /// gRPC's own, as when the runtime restarts. The runtime has not answered at all.
    NoConnection,
    /// An earlier attempt, which the kubelet has given up on, still goes on in the runtime.
    NameInUse,
    /// The node has run out of something, or its disk fails.
    NodeFault,
    Sysctl,
    Bandwidth,
    Network,
    /// The kubelet gave up on the attempt.
    NoAnswer,
    Other,
}

const NO_CONNECTION: [&str; 3] = ["connection error", "error reading from server", "transport is closing"];

/// The first that fits counts: an error about bandwidth is wrapped in one about the network.
const PHRASES: &[(CallError, &[&str])] = &[
    (CallError::NameInUse, &["is reserved", "failed to reserve"]),
    (CallError::Sysctl, &["/proc/sys/", "sysctl"]),
    (CallError::Bandwidth, &["bandwidth annotation", "bandwidth info", "pod bandwidth", "gress bandwidth"]),
    (CallError::Network, &["plugin type=", "network"]),
    (CallError::NodeFault, &["no space left", "too many open files", "input/output error"]),
    (CallError::NoAnswer, &["deadline exceeded", "canceled", "timed out"]),
];

/// The size of a reply that gRPC has refused, and its limit: "… message larger than max (17000000 vs. 16777216)".
pub fn oversized_reply(error: &str) -> Option<(u64, u64)> {
    let (size, limit) = error.split_once("larger than max (")?.1.split_once(')')?.0.split_once(" vs. ")?;
    size.parse().ok().zip(limit.parse().ok())
}

/// What the node may have run out of. The kernel has one error for several things, and host-local's is in
/// <https://github.com/containernetworking/plugins/blob/v1.1.1/plugins/ipam/host-local/backend/allocator/allocator.go>.
pub fn lacking(error: &str) -> &'static [Resource] {
    const PHRASES: [(&str, &[Resource]); 6] = [
        ("no space left", &[Resource::DiskSpace, Resource::Inodes, Resource::Mounts]),
        ("no IP addresses available", &[Resource::Addresses]),
        ("too many open files", &[Resource::Descriptors, Resource::Inotify]),
        ("esource temporarily unavailable", &[Resource::Pids]),
        ("failed to create new OS thread", &[Resource::Pids]),
        ("cannot allocate memory", &[Resource::Memory]),
    ];
    PHRASES.iter().find(|(phrase, _)| error.contains(phrase)).map_or(&[], |(_, resources)| resources)
}

pub fn is_out_of_space(error: &str) -> bool {
    error.contains("no space left")
}

impl CallError {
    pub fn of(error: Option<&str>) -> Self {
        let error = error.unwrap_or_default();
        // A CNI plugin sets sysctls too, and that is no fault of the pod's.
        let is_a_plugins = |kind| kind == Self::Sysctl && error.contains("plugin type=");
        let fits = |(kind, phrases): &&(Self, &[&str])| {
            !is_a_plugins(*kind) && phrases.iter().any(|phrase| error.contains(phrase))
        };
        if NO_CONNECTION.iter().any(|start| error.starts_with(start)) {
            return Self::NoConnection;
        }
        PHRASES.iter().find(fits).map_or(Self::Other, |(kind, _)| *kind)
    }
}

#[cfg(test)]
mod tests {
    use super::{CallError::*, *};

    #[test]
    fn an_error_goes_to_whoever_can_mend_it() {
        let network = "failed to setup network for sandbox \"3d70ef7ae79b0\"";
        for (error, kind) in [
            (format!("{network}: plugin type=\"ptp\" failed (add): no addresses"), Network),
            (format!("{network}: plugin type=\"tuning\" failed (add): open /proc/sys/net/x: no such file"), Network),
            (format!("{network}: failed to get bandwidth info from annotations: unreasonably small"), Bandwidth),
            ("error during container init: write /proc/sys/kernel/shm_rmid_forced: invalid argument".into(), Sysctl),
            ("failed to reserve container name: is reserved for".into(), NameInUse),
            ("connection error: desc = \"transport: dial unix: network is down\"".into(), NoConnection),
            ("kill is out of order".into(), Other),
        ] {
            assert_eq!(CallError::of(Some(&error)), kind, "{error}");
        }
    }
}
