//! Real Kubernetes nodes, each confined to namespaces and cgroups of its own, and the agent that watches them.
//!
//! A scenario starts a [`Node`] and an [`Agent`], runs a [`Pod`], does something to it, and waits for a [`Finding`].

pub mod advice;
mod agent;
mod alertmanager;
pub mod churn;
pub mod cni;
mod cpu;
pub mod cri;
pub mod csi;
mod enclosure;
pub mod faults;
pub mod folders;
pub mod image;
mod json;
mod laptop;
mod metrics;
mod node;
mod pod;
pub mod preflight;
pub mod probes;
mod process;
pub mod programs;
mod prometheus;
pub mod registry;
pub mod trial;
pub mod vm;
pub mod wait;
pub mod waiting_pods;

pub use agent::{Agent, AgentBuilder, Finding, LAYERS, Socket, observations_in};
pub use alertmanager::{Alert, Alertmanager};
pub use cpu::Cpu;
pub use enclosure::Response;
pub use laptop::Laptop;
pub use metrics::{Labels, Metrics, Sample};
pub use node::{
    Capture, Cgroup, ClockReading, Component, IMAGE, NODE_NAME, Node, NodeBuilder, NodePid, Phase, Pleg, USERS,
    WorkloadTimes,
};
pub use pod::{AWAIT_CUE, MAIN, Pod, RestartPolicy};
pub use process::{Output, Process};
pub use programs::{Containerd, OciRuntime, Supplied};
pub use prometheus::{Prometheus, Series};
pub use rustix::process::Signal;
