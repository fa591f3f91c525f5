//! The steps that provoke known bugs of the kubelet. Each is harmless on a version that has the fix.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::process::Signal;

use crate::{Component, MAIN, Node, NodePid, Phase, Pleg, Pod, wait};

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
    match node.pleg() {
        Pleg::Evented => fall_back_to_relisting(node)?,
        Pleg::Generic => node.restart(Component::Containerd)?,
    }
    node.signal_container(pod, MAIN, Signal::KILL)
}

/// From 1.32, a pod worker that an event wakes waits for the Evented PLEG's next 5 s tick. How long depends on where
/// in the period it begins, so pods are started, and then deleted, all through one period.
pub fn blocked_workers(node: &Node) -> Result<()> {
    const STAGGER: Duration = Duration::from_millis(500);
    let pods: Vec<_> = (0..10).map(|number| Pod::new(&format!("passing-{number}"))).collect();
    let staggered =
        |step: &dyn Fn(&Pod) -> Result<()>| pods.iter().try_for_each(|pod| step(pod).map(|()| thread::sleep(STAGGER)));
    staggered(&|pod| node.apply(pod))?;
    pods.iter().try_for_each(|pod| node.wait_until_running(pod.name()))?;
    staggered(&|pod| node.delete(pod.name()))?;
    pods.iter().try_for_each(|pod| node.wait_until_gone(pod.name()))
}

/// Up to 1.33, podresources lists the CPU of a pod that has completed, until the next pod is admitted.
/// The node needs [`crate::NodeBuilder::with_exclusive_cpus`].
pub fn stale_pod_resources(node: &Node, pod: &str) -> Result<()> {
    node.run_pod(&Pod::new(pod).with_exclusive_cpu().once())?;
    node.signal_container(pod, MAIN, Signal::TERM)?;
    node.wait_for_phase(pod, Phase::Succeeded)
}

/// Restarts containerd, and keeps it down until the Evented PLEG has used up its retries.
pub fn fall_back_to_relisting(node: &Node) -> Result<()> {
    node.stop(Component::Containerd)?;
    wait::for_count("the Evented PLEG's stream errors", STREAM_ERRORS_BEFORE_FALLBACK, || {
        node.kubelet_metrics()?.sum("kubelet_evented_pleg_connection_error_count", &[])
    })?;
    node.start(Component::Containerd)
}
