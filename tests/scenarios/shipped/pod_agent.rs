//! The agent that the DaemonSet runs on one node.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Component, Node, NodePid, Signal, probes, wait};

use super::release::NAMESPACE;

pub const AGENT_PORT: u16 = 9877;
const OF_THE_RELEASE: &str = "app.kubernetes.io/instance=plegwatch";

pub const SYS_PTRACE: u32 = 19;
pub const SYS_ADMIN: u32 = 21;

pub struct PodAgent<'node> {
    node: &'node Node,
    pub pod: String,
    pub image: String,
    pid: NodePid,
}

impl<'node> PodAgent<'node> {
    /// Waits until its pod is ready.
    pub fn on(node: &'node Node) -> Result<Self> {
        let pods = format!("/api/v1/pods?labelSelector={OF_THE_RELEASE}&fieldSelector=spec.nodeName={}", node.name());
        let (pod, image) = wait::until("the agent's pod to be ready", || {
            let pod = node.api(&pods)?["items"][0].take();
            ensure!(pod["status"]["containerStatuses"][0]["ready"] == true, "{}", pod["status"]);
            let text = |value: &Value| value.as_str().map(str::to_owned).context("the pod is incomplete");
            Ok((text(&pod["metadata"]["name"])?, text(&pod["spec"]["containers"][0]["image"])?))
        })?;
        let pid = NodePid(node.run(&["pgrep", "--exact", "--oldest", "plegwatch"])?.trim().parse()?);
        Ok(Self { node, pod, image, pid })
    }

    /// Deletes its pod, and waits for the next.
    pub fn replace(self) -> Result<()> {
        self.node.kubectl(&["delete", "pod", NAMESPACE, &self.pod])?;
        ensure!(Self::on(self.node)?.pid != self.pid, "the old agent still runs");
        Ok(())
    }

    /// With the kubelet gone first, nothing restarts it, and the API goes on calling it ready.
    pub fn kill_unnoticed(self) -> Result<()> {
        self.node.stop(Component::Kubelet)?;
        self.node.signal(self.pid, Signal::KILL)?;
        wait::until("the agent to die", || {
            ensure!(!self.node.is_alive(self.pid), "it lives");
            Ok(())
        })
    }

    /// On the host, with neither the runtime nor an installed binary.
    pub fn command(&self, arguments: &[&str]) -> Result<String> {
        self.node.run(&[&[&format!("/proc/{}/exe", self.pid.0)[..]], arguments].concat())
    }

    pub fn programs(&self) -> Result<BTreeSet<u32>> {
        let programs = probes::programs_of(&self.proc_folder())?;
        ensure!(!probes::still_loaded(&programs).is_empty(), "the agent holds no kernel program");
        Ok(programs)
    }

    pub fn check_capabilities(&self, expected: &[u32]) -> Result<()> {
        let status = fs::read_to_string(self.proc_folder().join("status"))?;
        let bounding = status.lines().find_map(|line| line.strip_prefix("CapBnd:")).context("no CapBnd")?.trim();
        let expected: u64 = expected.iter().map(|bit| 1 << bit).sum();
        ensure!(u64::from_str_radix(bounding, 16)? == expected, "the agent has the capabilities {bounding}");
        Ok(())
    }

    fn proc_folder(&self) -> PathBuf {
        self.node.host_path(&format!("/proc/{}", self.pid.0))
    }
}
