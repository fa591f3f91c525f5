//! What a privileged workload may do to its cgroups, done here from the node.

use anyhow::Result;
use testbed::{MAIN, Node};

/// The cgroups of a best-effort or burstable pod's main container.
pub struct Cgroups<'node> {
    node: &'node Node,
    /// From the node's root.
    pub path: String,
}

impl<'node> Cgroups<'node> {
    pub fn of(node: &'node Node, pod: &str) -> Result<Self> {
        let class = node.pod(pod)?["status"]["qosClass"].as_str().unwrap_or_default().to_lowercase();
        Ok(Self { node, path: format!("kubepods/{class}/pod{}/{}", node.pod_uid(pod)?, node.container_id(pod, MAIN)?) })
    }

    /// Its folder in the hierarchy that has this controller.
    pub fn folder(&self, controller: &str) -> String {
        format!("/sys/fs/cgroup/{}/{}", if is_v2(self.node) { "" } else { controller }, self.path)
    }

    /// Moves all its processes to a new cgroup, at a path from its own.
    pub fn move_to(&self, target: &str) -> Result<()> {
        let script =
            format!("mkdir {target}; for pid in $(cat cgroup.procs); do echo $pid >{target}/cgroup.procs; done");
        self.in_each(&script)
    }

    pub fn remove(&self) -> Result<()> {
        testbed::wait::until("the cgroup to be empty", || self.in_each("rmdir \"$PWD\""))
    }

    /// Runs a script in its folder for one controller.
    pub fn run(&self, controller: &str, script: &str) -> Result<String> {
        self.node.run(&["sh", "-ec", &format!("cd {}; {script}", self.folder(controller))])
    }

    /// A new cpuset of cgroup v1 takes no process, so that hierarchy is left alone.
    fn in_each(&self, script: &str) -> Result<()> {
        let folders = self.folder("*");
        let each =
            format!("for own in {folders}; do case $own in */cpuset/*) continue;; esac; cd $own; {script}; done");
        self.node.run(&["sh", "-ec", &each]).map(drop)
    }
}

pub fn is_v2(node: &Node) -> bool {
    node.host_path("/sys/fs/cgroup/cgroup.controllers").exists()
}
