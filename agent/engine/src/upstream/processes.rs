//! What the node's own programs are called. The kernel cuts a name off after 15 bytes.

use crate::observation::Daemon;

const OCI_RUNTIMES: [&str; 4] = ["runc", "crun", "youki", "runsc"];
const RUNTIME_DAEMONS: [&str; 4] = ["containerd", "crio", "dockerd", "cri-dockerd"];

pub fn is_shim(name: &str) -> bool {
    name.starts_with("containerd-shim") || name.starts_with("conmon")
}

/// The other shims serve a whole pod.
pub fn is_shim_of_one_container(name: &str) -> bool {
    name == "conmon"
}

/// runc's child is called `runc:[2:INIT]` until it becomes the container. A runtime that runs a sealed copy of itself
/// is named after that copy, or after its descriptor.
pub fn is_oci_runtime(name: &str) -> bool {
    let own = name.strip_prefix("memfd:").unwrap_or(name).split([':', '_', '.', '-']).next().unwrap_or(name);
    OCI_RUNTIMES.contains(&own) || own.parse::<u16>().is_ok()
}

pub fn is_runtime_daemon(name: &str) -> bool {
    RUNTIME_DAEMONS.contains(&name)
}

/// It is the kubelet, or holds one.
pub fn is_kubelet(name: &str) -> bool {
    ["kubelet", "kubelite", "k3s"].iter().any(|start| name.starts_with(start))
}

/// One of the programs through which a stop of the kubelet's reaches a container.
pub fn passes_stops_on(name: &str) -> bool {
    is_kubelet(name) || is_runtime_daemon(name) || is_shim(name) || is_oci_runtime(name)
}

/// The daemon that goes by this name. k3s gives its other commands other names.
pub fn daemon(name: &str) -> Option<Daemon> {
    match name {
        "kubelet" | "kubelite" | "k3s-server" | "k3s-agent" => Some(Daemon::Kubelet),
        "containerd" | "crio" | "cri-dockerd" => Some(Daemon::Runtime),
        _ => None,
    }
}
