//! The steps that provoke known bugs of the kubelet, and other faults. A bug's steps are harmless on a version with the fix.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, ensure};
use rustix::process::Signal;

use crate::{Component, MAIN, Node, NodePid, Phase, Pleg, Pod, Process, folders, wait};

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
        Pleg::Generic => node.restart(Component::Runtime)?,
    }
    node.signal_container(pod, MAIN, Signal::KILL)
}

/// From 1.32, a pod worker that is woken soon after a sync waits for the Evented PLEG's next 5 s tick. A pod's start
/// does that at a random point of the period. Touching pods all through two periods does it right after a tick.
///
/// No pod is deleted: 1.29 and 1.30 panic when they stop a container that they have started twice.
pub fn blocked_workers(node: &Node) -> Result<()> {
    const TOUCHES: u32 = 44;
    const BETWEEN_TOUCHES: Duration = Duration::from_millis(250);
    let pods: Vec<_> = (0..4).map(|number| Pod::new(&format!("touched-{number}"))).collect();
    node.run_pods(&pods)?;
    for _ in 0..TOUCHES {
        pods.iter().try_for_each(|pod| node.touch(pod.name()))?;
        thread::sleep(BETWEEN_TOUCHES);
    }
    Ok(())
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
    node.stop(Component::Runtime)?;
    wait::for_count("the Evented PLEG's stream errors", STREAM_ERRORS_BEFORE_FALLBACK, || {
        node.kubelet_metrics()?.sum("kubelet_evented_pleg_connection_error_count", &[])
    })?;
    node.start(Component::Runtime)
}

/// A FUSE mount whose server answers the kernel's greeting, and then nothing.
pub fn dead_mount(node: &Node, path: &str) -> Result<Process> {
    let options = "fd=3,rootmode=40000,user_id=0,group_id=0,allow_other";
    let workload = folders::built("workload").display().to_string();
    let script = format!(
        "mkdir -p {path}; exec 3<>/dev/fuse; mount -cin -t fuse.dead -o {options} dead {path}; \
         exec {workload} deaf-fuse-server <&3"
    );
    let server = node.spawn("fuse", &["sh", "-ec", &script])?;
    server.wait_until("the mount", || {
        ensure!(fs::read_to_string(format!("/proc/{}/cmdline", server.host_pid()))?.starts_with(&workload), "not yet");
        Ok(())
    })?;
    Ok(server)
}
