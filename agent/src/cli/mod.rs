//! The command line. Flags and their variables are public: they may be added, never changed.

mod habits;
mod questions;
mod values;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{
    Args, CommandFactory as _, FromArgMatches as _, Parser, Subcommand, ValueEnum, builder::BoolishValueParser,
};

pub use self::questions::*;
use self::values::{condition_type, listen_address, service_account, stale_after};

/// Finds the containers that Kubernetes is wrong about, and the layer that went wrong first.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    pub fn definition() -> clap::Command {
        habits::apply(Self::command())
    }

    /// Exits on a mistake, or after printing help.
    pub fn read() -> Self {
        Self::from_arg_matches(&Self::definition().get_matches()).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch this node, serve /metrics and log findings. Needs root
    Run(Box<RunOptions>),
    /// List what the running agent has found
    Findings(FindingsOptions),
    /// Say what is wrong with a pod, or with the node: what it waits for, why it ended, the evidence and the next step
    #[command(after_help = "Examples:\n  plegwatch explain -n shop web\n  plegwatch explain")]
    Explain(ExplainOptions),
    /// List the containers that have ended lately, and why
    #[command(
        after_help = "Examples:\n  plegwatch exits --since 1h\n  plegwatch exits shop/web-7d4b9\n  plegwatch exits --summary --since 7d"
    )]
    Exits(ExitsOptions),
    /// Show where the time of pods' starts has gone, and the stage that dominates
    #[command(after_help = "Examples:\n  plegwatch starts --since 1h\n  plegwatch starts -n shop")]
    Starts(PastOptions),
    /// Show every event of a pod, or of the node, on one clock, with the delay of each hop. Works for recently deleted pods too
    #[command(
        after_help = "Examples:\n  plegwatch timeline shop/web-7d4b9\n  plegwatch timeline shop/web-7d4b9 --html web.html"
    )]
    Timeline(TimelineOptions),
    /// Save the agent's history and the node's versions to a file that replays anywhere
    #[command(
        after_help = "Examples:\n  plegwatch bundle incident.pwr\n  kubectl exec POD -- /plegwatch bundle - > incident.pwr"
    )]
    Bundle(BundleOptions),
    /// Print the agent's raw reply to a request. `kubectl plegwatch` runs this where the pod proxy cannot reach
    #[command(after_help = "Example:\n  plegwatch ask /api/v1/status")]
    Ask(AskOptions),
    /// Read a bundle or a recording. Needs no root and no cluster
    #[command(
        after_help = "Examples:\n  plegwatch replay incident.pwr\n  plegwatch replay incident.pwr --timeline shop/web-7d4b9\n  cat node.pwr.1 node.pwr | plegwatch replay -"
    )]
    Replay(ReplayOptions),
    /// Say what will work on this node, what will not, and why. Needs no agent
    #[command(
        after_help = "With --kubelet-binary FILE, where no process here runs FILE, only that file is checked. That needs no \
                      node and no root.\n\nThe exit code is 1 if the kernel, the kubelet or the runtime cannot be watched, or \
                      if any probe would stay off on FILE."
    )]
    Doctor(DoctorOptions),
    /// Remove the agents' conditions from every node. The chart runs this after an uninstall
    ClearConditions(ClearOptions),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(plegwatch completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct RunOptions {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, env = "PLEGWATCH_LISTEN", value_name = "ADDR", default_value = "0.0.0.0:9877", value_parser = listen_address)]
    pub listen: SocketAddr,
    /// Also answer `kubectl plegwatch` there, if it brings a token of this service account
    #[arg(long, env = "PLEGWATCH_READER", value_name = "NAMESPACE/NAME", value_parser = service_account)]
    pub reader: Option<String>,
    #[command(flatten)]
    pub control: ControlSocket,
    /// How long a layer may be behind the kernel before a finding opens. A saturated node can lag by over 20s
    #[arg(long, env = "PLEGWATCH_STALE_AFTER", value_name = "DURATION", default_value = "60s", value_parser = stale_after)]
    pub stale_after: Duration,
    /// Subscribe to CRI events, to check them before turning the Evented PLEG on. Refused where it could do harm
    #[arg(long, env = "PLEGWATCH_CRI_EVENTS", value_parser = BoolishValueParser::new())]
    pub cri_events: bool,
    /// Create Kubernetes Events for findings, and for ends whose reason Kubernetes does not show
    #[arg(long, env = "PLEGWATCH_EVENTS", value_parser = BoolishValueParser::new())]
    pub events: bool,
    #[arg(
        long,
        env = "PLEGWATCH_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        help = "How to write the log"
    )]
    pub log_format: LogFormat,
    /// error, warn, info, or debug to log every observation
    #[arg(long, env = "PLEGWATCH_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// Keep findings, exits and history in DIR, across restarts and reboots
    #[arg(long, env = "PLEGWATCH_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// The most that is kept there
    #[arg(long, env = "PLEGWATCH_STATE_MIB", value_name = "MIB", default_value_t = 64)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub state_mib: u16,
    /// Append every observation to FILE, for `replay`. When it is full, it becomes FILE.1
    #[arg(long, env = "PLEGWATCH_RECORD", value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// The most that FILE and FILE.1 take together
    #[arg(long, env = "PLEGWATCH_RECORD_MIB", value_name = "MIB", default_value_t = 64)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub record_mib: u16,
    /// Memory for the compressed history behind `timeline` and `bundle`
    #[arg(long, env = "PLEGWATCH_HISTORY_MIB", value_name = "MIB", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=32))]
    pub history_mib: u16,
    #[command(flatten)]
    pub conditions: ConditionOptions,
    #[command(flatten)]
    pub node: NodeOptions,
    #[command(flatten)]
    pub sizes: Sizes,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Node conditions")]
pub struct ConditionOptions {
    /// Give the Node a condition while its runtime or its kubelet has a lasting fault, for a repair system to act on
    #[arg(long, env = "PLEGWATCH_NODE_CONDITIONS", value_parser = BoolishValueParser::new())]
    pub node_conditions: bool,
    /// The type of the runtime's. It is True, or False if it ends in Ready
    #[arg(long, env = "PLEGWATCH_RUNTIME_CONDITION", value_name = "TYPE", default_value = "ContainerRuntimeProblem", value_parser = condition_type)]
    pub runtime_condition: String,
    /// The type of the kubelet's
    #[arg(long, env = "PLEGWATCH_KUBELET_CONDITION", value_name = "TYPE", default_value = "KubeletProblem", value_parser = condition_type)]
    pub kubelet_condition: String,
    /// How long its finding must have been open
    #[arg(long, env = "PLEGWATCH_CONDITIONS_AFTER", value_name = "DURATION", default_value = "2m", value_parser = stale_after)]
    pub conditions_after: Duration,
}

#[derive(Args)]
pub struct ClearOptions {
    /// Credentials for the API. Without it, a pod's own are used
    #[arg(long, env = "PLEGWATCH_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

impl From<ClearOptions> for NodeOptions {
    fn from(ClearOptions { kubeconfig }: ClearOptions) -> Self {
        Self { kubeconfig, ..Self::default() }
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "The node (found from the kubelet unless given)")]
pub struct NodeOptions {
    /// Credentials for the API. Without it, a pod's own are used, or else the API is not watched
    #[arg(long, env = "PLEGWATCH_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Do not watch the API, even with credentials at hand
    #[arg(long, env = "PLEGWATCH_NO_API", value_parser = BoolishValueParser::new())]
    pub no_api: bool,
    /// This node's name in the API
    #[arg(long, env = "PLEGWATCH_NODE_NAME", value_name = "NAME")]
    pub node_name: Option<String>,
    /// Take only a process that runs this file for the kubelet
    #[arg(long, env = "PLEGWATCH_KUBELET_BINARY", value_name = "PATH")]
    pub kubelet_binary: Option<PathBuf>,
    /// The container runtime's socket, as the host sees it
    #[arg(long, env = "PLEGWATCH_CRI_SOCKET", value_name = "PATH")]
    pub cri_socket: Option<String>,
    /// The kubelet's podresources socket, as the host sees it
    #[arg(long, env = "PLEGWATCH_POD_RESOURCES_SOCKET", value_name = "PATH")]
    pub pod_resources_socket: Option<PathBuf>,
    /// The node's cgroup2 mount, or its cgroup v1 pids mount
    #[arg(long, env = "PLEGWATCH_CGROUP_MOUNT", value_name = "DIR")]
    pub cgroup_mount: Option<PathBuf>,
    /// The kernel's type information
    #[arg(long, env = "PLEGWATCH_BTF", value_name = "FILE", default_value = "/sys/kernel/btf/vmlinux")]
    pub btf: PathBuf,
}

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Kernel memory")]
pub struct Sizes {
    /// The most containers and sandboxes that are followed at once
    #[arg(long, env = "PLEGWATCH_MAX_CONTAINERS", value_name = "N", default_value_t = Sizes::DEFAULT.max_containers)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=16_384))]
    pub max_containers: u32,
    /// The size of the ring buffer, rounded up to a power of two
    #[arg(long, env = "PLEGWATCH_RING_KIB", value_name = "KIB", default_value_t = Sizes::DEFAULT.ring_kib)]
    #[arg(value_parser = clap::value_parser!(u32).range(4..=65_536))]
    pub ring_kib: u32,
}

impl Sizes {
    pub const DEFAULT: Self = Self { max_containers: 2048, ring_kib: 512 };
}

#[derive(Args)]
pub struct DoctorOptions {
    #[command(flatten)]
    pub output: Json,
    #[command(flatten)]
    pub node: NodeOptions,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_has_a_variable_of_its_name() {
        for command in Cli::command().get_subcommands() {
            for (flag, long) in command.get_arguments().filter_map(|flag| Some((flag, flag.get_long()?))) {
                let expected = format!("PLEGWATCH_{}", long.to_uppercase().replace('-', "_"));
                assert_eq!(flag.get_env().and_then(|name| name.to_str()), Some(expected.as_str()));
            }
        }
    }
}
