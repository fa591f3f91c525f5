//! Containers: what the API says of them, and their real processes.

use std::fs::{self, File};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use rustix::process::{Signal, pidfd_send_signal};
use serde_json::Value;

use super::Node;
use crate::{MAIN, wait};

/// A PID as the node's own `/proc` shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodePid(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    /// `CLOCK_MONOTONIC`.
    pub monotonic: Duration,
    pub wall: SystemTime,
}

/// What the workload's own clocks said as it began and ended.
#[derive(Clone, Copy, Debug)]
pub struct WorkloadTimes {
    pub start: ClockReading,
    pub exit: ClockReading,
}

impl Node {
    /// Its `ContainerStatus` in the API, be it an ordinary, init or ephemeral container.
    pub fn container_status(&self, pod: &str, container: &str) -> Result<Value> {
        let status = &self.pod(pod)?["status"];
        let lists = ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"];
        let mut all = lists.iter().filter_map(|list| status[list].as_array()).flatten();
        all.find(|each| each["name"] == container).cloned().with_context(|| format!("no {container} in {status}"))
    }

    /// Waits until `holds` is true of its `ContainerStatus`, and returns that.
    pub fn wait_for_container(
        &self,
        pod: &str,
        container: &str,
        awaited: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        wait::until(&format!("container {container} of pod {pod} {awaited}"), || {
            let status = self.container_status(pod, container)?;
            ensure!(holds(&status), "{status}");
            Ok(status)
        })
    }

    /// Waits until the API shows at least this many restarts.
    pub fn wait_for_restarts(&self, pod: &str, container: &str, least: u64) -> Result<()> {
        let restarted = |status: &Value| status["restartCount"].as_u64() >= Some(least);
        self.wait_for_container(pod, container, "to restart", restarted).map(drop)
    }

    /// The ID that the API gives, without `containerd://`.
    pub fn container_id(&self, pod: &str, container: &str) -> Result<String> {
        let status = self.container_status(pod, container)?;
        let id = status["containerID"].as_str().and_then(|id| Some(id.split_once("://")?.1));
        id.map(str::to_owned).with_context(|| format!("container {container} of pod {pod} has no ID: {status}"))
    }

    pub fn container_pid(&self, pod: &str, container: &str) -> Result<NodePid> {
        let name = if self.is_crio() { "pidfile" } else { "init.pid" };
        Ok(NodePid(self.task_file(&self.container_id(pod, container)?, name)?.trim().parse()?))
    }

    /// Its conmon, or the one shim that serves all the containers of its pod.
    pub fn shim_pid(&self, pod: &str, container: &str) -> Result<NodePid> {
        Ok(NodePid(self.process_status(self.container_pid(pod, container)?, "PPid")?.parse()?))
    }

    pub fn signal(&self, pid: NodePid, signal: Signal) -> Result<()> {
        // A process's folder in /proc serves as a pidfd, which spares translating the PID.
        let process = File::open(self.host_path(&format!("/proc/{}", pid.0)));
        pidfd_send_signal(process.with_context(|| format!("the node has no process {}", pid.0))?, signal)?;
        Ok(())
    }

    /// Signals the container's process behind the runtime's back, and returns its PID.
    pub fn signal_container(&self, pod: &str, container: &str, signal: Signal) -> Result<NodePid> {
        let pid = self.container_pid(pod, container)?;
        self.signal(pid, signal).map(|()| pid)
    }

    /// Ends the container's wait in [`crate::AWAIT_CUE`].
    pub fn cue(&self, pod: &str, container: &str) -> Result<()> {
        let fifo = format!("/proc/{}/root/tmp/cue", self.container_pid(pod, container)?.0);
        wait::until("the container to listen", || Ok(fs::metadata(self.host_path(&fifo))?))?;
        self.run(&["sh", "-c", &format!("echo >{fifo}")]).map(drop)
    }

    /// Returns the shim's PID, for a later signal when the container may be gone.
    pub fn signal_shim(&self, pod: &str, container: &str, signal: Signal) -> Result<NodePid> {
        let pid = self.shim_pid(pod, container)?;
        self.signal(pid, signal).map(|()| pid)
    }

    /// A zombie counts as dead.
    pub fn is_alive(&self, pid: NodePid) -> bool {
        self.process_status(pid, "State").is_ok_and(|state| !state.starts_with('Z'))
    }

    /// Reads the log of an ended [`crate::Pod::timed`] or [`crate::Pod::leader_exits_first`].
    pub fn workload_times(&self, pod: &str) -> Result<WorkloadTimes> {
        let log = self.api_text(&format!("/api/v1/namespaces/default/pods/{pod}/log?container={MAIN}"))?;
        let reading = |moment: &str| {
            let (monotonic, wall) = log.lines().find_map(|line| line.strip_prefix(moment))?.split_once(' ')?;
            let nanoseconds = |text: &str| text.parse().ok().map(Duration::from_nanos);
            Some(ClockReading { monotonic: nanoseconds(monotonic)?, wall: UNIX_EPOCH + nanoseconds(wall)? })
        };
        let times = reading("start ").zip(reading("exit ")).map(|(start, exit)| WorkloadTimes { start, exit });
        times.with_context(|| format!("the log of pod {pod} lacks the workload's clocks: {log:?}"))
    }

    /// From the disk, since a frozen shim answers no question.
    pub(super) fn task_file(&self, container_id: &str, name: &str) -> Result<String> {
        let file = format!("{}/{name}", self.bundle(container_id));
        fs::read_to_string(self.host_path(&file)).with_context(|| format!("container {container_id} is not running"))
    }

    fn process_status(&self, pid: NodePid, field: &str) -> Result<String> {
        let status = fs::read_to_string(self.host_path(&format!("/proc/{}/status", pid.0)))?;
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(value.with_context(|| format!("no {field} for process {}", pid.0))?.trim().to_owned())
    }
}
