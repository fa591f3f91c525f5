//! The command line. A flag that kubectl has too means the same here. Flags are public: they may be added, never changed.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::Timestamp;
use plegwatch_answers::{
    arguments::{Wanted, duration},
    period,
};

use crate::connection::Connection;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(86_400);

const AFTER_HELP: &str = "\
Examples:
  kubectl plegwatch findings -A
  kubectl plegwatch explain -n shop deploy/web
  kubectl plegwatch explain node/worker-7
  kubectl plegwatch exits -A --summary --since 7d

Exit codes:
  0 fine   1 could not ask   2 usage   3 a finding, or something unhealthy   4 a node was silent, or it is unknown";

/// Asks the plegwatch agents of a cluster what is wrong with a pod or a node, and why.
#[derive(Parser)]
#[command(name = "kubectl-plegwatch", bin_name = "kubectl plegwatch", version, after_help = AFTER_HELP)]
#[command(args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what is wrong with a pod, a workload, a node or a whole namespace, and the next step
    #[command(
        after_help = "Examples:\n  kubectl plegwatch explain -n shop web-7d4b9\n  kubectl plegwatch explain deploy/web\n  kubectl plegwatch explain -n shop"
    )]
    Explain(Subject),
    /// List what the agents have found in a namespace or the cluster, grouped by cause
    #[command(
        after_help = "Examples:\n  kubectl plegwatch findings -A\n  kubectl plegwatch findings node/worker-7 --all"
    )]
    Findings {
        #[command(flatten)]
        subject: Subject,
        /// Include the latest closed findings
        #[arg(long)]
        all: bool,
    },
    /// List the containers that have ended, and why
    #[command(
        after_help = "Examples:\n  kubectl plegwatch exits deploy/web --since 1d\n  kubectl plegwatch exits -A --summary --since-time 2026-12-21 --until-time 2026-12-28"
    )]
    Exits {
        #[command(flatten)]
        subject: Subject,
        #[command(flatten)]
        when: When,
        /// Show only this many, the latest. -1 shows all
        #[arg(long, value_name = "N", default_value_t = 1000, allow_negative_numbers = true)]
        tail: i64,
        /// Rank the workloads by their ends, with the reasons and the shortages
        #[arg(long, conflicts_with = "tail")]
        summary: bool,
    },
    /// Show where the time of pods' starts has gone, by workload and by stage
    #[command(
        after_help = "Examples:\n  kubectl plegwatch starts deploy/web\n  kubectl plegwatch starts node/worker-7 --since 1d"
    )]
    Starts {
        #[command(flatten)]
        subject: Subject,
        #[command(flatten)]
        when: When,
    },
    /// Show every event of a pod or a node on one clock, with the delay of each hop
    #[command(
        after_help = "Examples:\n  kubectl plegwatch timeline web-7d4b9 --brief\n  kubectl plegwatch timeline node/worker-7 --since 10m --html node.html"
    )]
    Timeline {
        #[command(flatten)]
        subject: Subject,
        /// How far back to look
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        since: Option<Duration>,
        #[command(flatten)]
        view: View,
    },
    /// Save the history of a pod, a workload or a node to a file that replays anywhere
    #[command(after_help = "Example:\n  kubectl plegwatch bundle node/worker-7 --since 1h --file incident.pwr")]
    Bundle {
        #[command(flatten)]
        subject: Subject,
        /// How far back to look
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        since: Option<Duration>,
        /// It must not exist yet. - is standard output [default: named after the node and the time]
        #[arg(long, short)]
        file: Option<PathBuf>,
    },
    /// Say which nodes are watched, and what each agent cannot see
    #[command(after_help = "Here, -l selects nodes.")]
    Status(Nodes),
    /// Read a bundle or a recording. Needs no cluster
    #[command(after_help = "Example:\n  kubectl plegwatch replay incident.pwr --timeline shop/web-7d4b9")]
    Replay(Replay),
    /// Print the JSON Schema of what -o json prints. Needs no cluster
    Schema,
    /// Print a completion script
    #[command(visible_alias = "completions")]
    #[command(after_help = "Example, in a folder on the PATH:\n  \
        kubectl plegwatch completion kubectl > kubectl_complete-plegwatch && chmod +x kubectl_complete-plegwatch")]
    Completion { shell: Shell },
    /// What the script for kubectl calls
    #[command(name = "complete-for-kubectl", hide = true)]
    Complete { words: Vec<String> },
}

#[derive(Args)]
pub struct Subject {
    /// A pod's name or its start, a pod's UID, a container's ID, node/NAME, or a workload such as deploy/NAME
    #[arg(value_name = "[TYPE/]NAME")]
    pub words: Vec<String>,
    /// Look only on this node, as for a pod whose name has since been used on another
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
}

#[derive(Args)]
pub struct When {
    /// How far back to look [default: all that is kept of a pod, otherwise 1h]
    #[arg(long, value_name = "DURATION", value_parser = period::since)]
    pub since: Option<Duration>,
    /// Look from this time on, such as 2026-12-24T18:00:00Z or 2026-12-24
    #[arg(long, value_name = "TIME", value_parser = period::time, conflicts_with = "since")]
    pub since_time: Option<Timestamp>,
    /// Look only before this time
    #[arg(long, alias = "until", value_name = "TIME", value_parser = period::time)]
    pub until_time: Option<Timestamp>,
}

#[derive(Args)]
pub struct Nodes {
    /// Without one, every node
    #[arg(value_name = "[node/]NAME")]
    pub words: Vec<String>,
}

#[derive(Args)]
pub struct View {
    /// Leave the routine rows of the timeline out
    #[arg(long)]
    pub brief: bool,
    /// Write the timeline as one self-contained page
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "timeline.html")]
    pub html: Option<PathBuf>,
}

#[derive(Args)]
pub struct Replay {
    /// - is standard input
    pub file: PathBuf,
    /// Show the timeline of this pod, or of the node, in place of the findings
    #[arg(long, value_name = "POD")]
    pub timeline: Option<Option<Wanted>>,
    /// Explain this pod, or the node, as it was at the end
    #[arg(long, value_name = "POD", conflicts_with_all = ["timeline", "brief", "html"])]
    pub explain: Option<Option<Wanted>>,
    #[command(flatten)]
    pub view: View,
}

#[derive(Args)]
pub struct Options {
    /// [default: the context's]
    #[arg(long, short, global = true)]
    pub namespace: Option<String>,
    /// Look in every namespace
    #[arg(long, short = 'A', global = true, num_args = 0..=1, require_equals = true, action = clap::ArgAction::Set)]
    #[arg(default_value_t = false, default_missing_value = "true", value_name = "BOOL")]
    #[arg(hide_default_value = true, hide_possible_values = true)]
    pub all_namespaces: bool,
    /// Choose pods by their labels
    #[arg(long, short = 'l', global = true)]
    pub selector: Option<String>,
    /// How to print the answer
    #[arg(long, short, global = true, value_name = "FORMAT", ignore_case = true)]
    output: Option<Format>,
    /// As the agent's commands spell it
    #[arg(long, global = true, hide = true)]
    json: bool,
    #[command(flatten)]
    pub asking: Asking,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Reaching the agents")]
pub struct Asking {
    /// Where the chart is installed [default: wherever its pods are]
    #[arg(long, global = true, env = "PLEGWATCH_AGENT_NAMESPACE", value_name = "NAMESPACE")]
    pub agent_namespace: Option<String>,
    /// Use only this way in [default: the proxy, then exec]
    #[arg(long, global = true, value_name = "WAY", ignore_case = true)]
    pub via: Option<Route>,
    /// How many nodes to ask at once
    #[arg(long, global = true, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub parallel: u16,
    /// How long each request may take [default: 10s for an agent, 2m for its history, 30s for the API server]
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout)]
    request_timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "wide")]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Route {
    Proxy,
    Exec,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Kubectl,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

impl Options {
    pub fn wants_json(&self) -> bool {
        self.json || self.output == Some(Format::Json)
    }
}

impl Asking {
    /// 0 is kubectl's default, so it is the same as none.
    pub fn timeout(&self) -> Option<Duration> {
        self.request_timeout.filter(|timeout| !timeout.is_zero())
    }
}

/// As for kubectl, a bare number is seconds.
fn timeout(text: &str) -> Result<Duration, String> {
    Ok(text.trim().parse().map(Duration::from_secs).or_else(|_| duration(text))?.min(LONGEST_TIMEOUT))
}
