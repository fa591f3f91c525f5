//! The steps that provoke known bugs of the kubelet. Each is harmless on a version that has the fix.

use anyhow::Result;
use rustix::process::Signal;

use crate::{Component, MAIN, Node, NodePid, Pod, wait};

/// The Evented PLEG gives up after this many stream errors.
const STREAM_ERRORS_BEFORE_FALLBACK: f64 = 5.0;

/// Up to 1.31, the Evented PLEG reads each event's nanoseconds as seconds. Any pod will do.
pub fn unit_mismatch(node: &Node, pod: &str) -> Result<()> {
    node.run_pod(&Pod::new(pod))
}

/// Up to 1.31, the status of a pod with an ephemeral container never equals the API's copy,
/// and is synced again every 10 s. `pod` must be running.
pub fn status_resync_loop(node: &Node, pod: &str) -> Result<()> {
    node.debug(pod, "debugger")
}

/// Up to 1.31, once the Evented PLEG has fallen back to relisting, every write loses to the future-dated entry
/// that an event left. The kubelet then never learns that the process has died. `pod` must be running.
pub fn stale_cache(node: &Node, pod: &str) -> Result<NodePid> {
    fall_back_to_relisting(node)?;
    node.signal_container(pod, MAIN, Signal::KILL)
}

/// Restarts containerd, and keeps it down until the Evented PLEG has used up its retries.
pub fn fall_back_to_relisting(node: &Node) -> Result<()> {
    node.stop(Component::Containerd)?;
    wait::for_count("the Evented PLEG's stream errors", STREAM_ERRORS_BEFORE_FALLBACK, || {
        node.kubelet_metrics()?.sum("kubelet_evented_pleg_connection_error_count", &[])
    })?;
    node.start(Component::Containerd)
}
