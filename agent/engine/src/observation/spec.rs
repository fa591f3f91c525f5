//! What is kept of a pod's spec: names, ports, numbers and words from closed lists. Never a command, a path inside a
//! container or a variable.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::MilliCpus;
use crate::names::vocabulary;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodSpec {
    /// In the order in which they start.
    pub containers: Vec<ContainerSpec>,
    /// Those of its `hostPath` volumes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub host_paths: Vec<String>,
    /// Those of them from which a container's mounts spread to the node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bidirectional_paths: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContainerSpec {
    pub name: String,
    pub purpose: Purpose,
    pub restart: Restart,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<Probe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_start: Option<Hook>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pre_stop: Option<Hook>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_limit_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_limit: Option<MilliCpus>,
}

impl ContainerSpec {
    pub fn probe(&self, kind: ProbeKind) -> Option<&Probe> {
        self.probes.iter().find(|probe| probe.kind == kind)
    }

    pub fn must_pass_a_probe(&self) -> bool {
        self.probes.iter().any(|probe| probe.kind != ProbeKind::Liveness)
    }
}

vocabulary! {
    #[derive(Default)]
    Purpose {
        Init = "init",
        /// An init container that keeps running.
        Sidecar = "sidecar",
        #[default]
        App = "app",
    }
}

vocabulary! {
    /// After which ends a container is started again, by its own policy or else by its pod's.
    #[derive(Default)]
    Restart {
        #[default]
        Always = "always",
        OnFailure = "on_failure",
        Never = "never",
        /// It has `restartPolicyRules`, so only its status tells.
        ByRules = "by_rules",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub kind: ProbeKind,
    pub runs_command: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// It dials a `host` of its own, and not the pod's address.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_host: bool,
    pub timeout_seconds: u32,
    /// Its initial delay and its period together, by when it has run once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_run_seconds: Option<u32>,
}

vocabulary! {
    ProbeKind {
        Startup = "startup",
        Liveness = "liveness",
        Readiness = "readiness",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hook {
    Command,
    Request,
    Sleep(Duration),
}

/// Why a probe failed. Its own words can hold a workload's output, so the source keeps only this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProbeFailure {
    /// The HTTP status that it got.
    Status(u16),
    TimedOut,
    Refused,
    /// No route leads to the pod.
    Unreachable,
    /// The connection was closed or reset before an answer.
    Dropped,
    /// One side speaks TLS and the other does not, or the answer is not HTTP.
    WrongProtocol,
    /// gRPC's health service says so, or is missing.
    NotServing,
    /// Its command ended with another code than 0.
    Command,
    /// The kubelet could not run it, and counts that as neither a pass nor a failure.
    NotRun,
    Other,
}
