//! What kind of node to start.

use anyhow::Result;
use serde_json::{Value, json};

use super::Node;
use super::cluster::Role;
use crate::json::merge;
use crate::programs::{Containerd, OciRuntime, Supplied};
use crate::vm::{Cgroups, Machine};
use crate::wait;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pleg {
    Generic,
    Evented,
}

/// Unless told otherwise: the Generic PLEG, containerd 2 and runc. A supplied CRI-O takes containerd's place.
#[derive(Clone, Debug)]
#[must_use]
pub struct NodeBuilder {
    pub(super) kubernetes: String,
    pub(super) pleg: Pleg,
    pub(super) containerd: Containerd,
    pub(super) is_crio: bool,
    pub(super) oci_runtime: OciRuntime,
    pub(super) kubelet_config: Value,
    pub(super) kubelet_flags: Vec<String>,
    pub(super) api_server_flags: Vec<String>,
    pub(super) has_cri_proxy: bool,
    pub(super) has_controllers: bool,
    pub(super) starts_kubelet: bool,
}

impl Node {
    /// `kubernetes` is a version such as `1.31.4`.
    pub fn builder(kubernetes: &str) -> NodeBuilder {
        let is_under_systemd = Machine::current().is_ok_and(|machine| machine.cgroups == Cgroups::V2UnderSystemd);
        NodeBuilder {
            kubernetes: kubernetes.to_owned(),
            pleg: Pleg::Generic,
            containerd: Containerd::V2,
            is_crio: Supplied::Crio.is_given(),
            oci_runtime: OciRuntime::Runc,
            kubelet_config: json!({
                "cgroupDriver": if is_under_systemd { "systemd" } else { "cgroupfs" },
                // The default, stretched so that a call that hangs lasts until an emulated test has looked at it.
                "runtimeRequestTimeout": format!("{}m", 2 * wait::slowdown()),
            }),
            kubelet_flags: Vec::new(),
            api_server_flags: Vec::new(),
            has_cri_proxy: false,
            has_controllers: false,
            starts_kubelet: true,
        }
    }
}

impl NodeBuilder {
    pub fn pleg(self, pleg: Pleg) -> Self {
        Self { pleg, ..self }
    }

    /// Even where a CRI-O is supplied.
    pub fn containerd(self, containerd: Containerd) -> Self {
        Self { containerd, is_crio: false, ..self }
    }

    /// The node does not start unless one is supplied.
    pub fn crio(self) -> Self {
        Self { is_crio: true, ..self }
    }

    pub fn oci_runtime(self, oci_runtime: OciRuntime) -> Self {
        Self { oci_runtime, ..self }
    }

    /// Merged into the `KubeletConfiguration`.
    pub fn kubelet_config(mut self, patch: Value) -> Self {
        merge(&mut self.kubelet_config, patch);
        self
    }

    /// Gives Guaranteed pods CPUs of their own, and leaves the clean-up after an ended one to the next admission.
    pub fn with_exclusive_cpus(self) -> Self {
        self.kubelet_config(json!({
            "cpuManagerPolicy": "static",
            "cpuManagerReconcilePeriod": "10m",
            "reservedSystemCPUs": "0",
            // From 1.33 such a pod's quota is -1, which crun 1.8 cannot write on cgroup v1.
            "cpuCFSQuota": false,
        }))
    }

    /// One word, such as `-v=4`. It comes last, so it overrides the testbed's own.
    pub fn kubelet_flag(mut self, flag: &str) -> Self {
        self.kubelet_flags.push(flag.to_owned());
        self
    }

    pub fn api_server_flag(mut self, flag: &str) -> Self {
        self.api_server_flags.push(flag.to_owned());
        self
    }

    /// Puts a fault injector between containerd and its clients: see [`Node::cri_proxy`].
    pub fn with_cri_proxy(self) -> Self {
        Self { has_cri_proxy: true, ..self }
    }

    /// Adds the controller manager and the scheduler, and gives pods their service account tokens.
    pub fn with_controllers(self) -> Self {
        Self { has_controllers: true, ..self }
    }

    /// Leaves the kubelet to [`Node::start`].
    pub fn without_kubelet(self) -> Self {
        Self { starts_kubelet: false, ..self }
    }

    /// Returns once the node is Ready.
    pub fn start(self) -> Result<Node> {
        Node::boot(self, Role::control_plane())
    }
}
