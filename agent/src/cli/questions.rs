//! The flags of the commands that ask an agent or a recording.

use std::{path::PathBuf, time::Duration};

use anyhow::{Error, Result};
use clap::Args;
use jiff::Timestamp;
use plegwatch_answers::{
    arguments::{Wanted, duration},
    period,
};
use plegwatch_wire::Period;

use super::values::namespace;

const POD_HELP: &str =
    "NAMESPACE/POD, POD, pod/POD, the start of its name, its UID or a container's ID. Without one, the node";

#[derive(Args)]
pub struct ControlSocket {
    /// The agent's command socket, for root only
    #[arg(long, env = "PLEGWATCH_SOCKET", value_name = "PATH", default_value = "/run/plegwatch/agent.sock")]
    pub socket: PathBuf,
}

#[derive(Args)]
pub struct Json {
    /// Print JSON
    #[arg(long, env = "PLEGWATCH_JSON")]
    json: bool,
    /// `-o json` is the same as --json
    #[arg(short, long, env = "PLEGWATCH_OUTPUT", value_name = "FORMAT", value_parser = ["json"], ignore_case = true)]
    output: Option<String>,
}

impl Json {
    pub fn is_json(&self) -> bool {
        self.json || self.output.is_some()
    }
}

#[derive(Args)]
pub struct Scope {
    /// Only this namespace's pods
    #[arg(short, long, env = "PLEGWATCH_NAMESPACE", value_name = "NAMESPACE", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Every namespace's, as without --namespace
    #[arg(short = 'A', long, env = "PLEGWATCH_ALL_NAMESPACES", conflicts_with = "namespace")]
    all_namespaces: bool,
}

impl Scope {
    pub fn apply(&self, pod: Option<&Wanted>) -> Result<Option<Wanted>> {
        pod.map(|pod| pod.clone().within(self.namespace.as_deref()).map_err(Error::msg)).transpose()
    }
}

#[derive(Args)]
pub struct FindingsOptions {
    /// Include the latest closed findings
    #[arg(long, env = "PLEGWATCH_ALL")]
    pub all: bool,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub output: Json,
    #[command(flatten)]
    pub control: ControlSocket,
}

#[derive(Args)]
pub struct ExplainOptions {
    #[arg(help = POD_HELP)]
    pub pod: Option<Wanted>,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub output: Json,
    #[command(flatten)]
    pub control: ControlSocket,
}

#[derive(Args)]
pub struct PastOptions {
    #[arg(help = POD_HELP)]
    pub pod: Option<Wanted>,
    /// Only those of the last DURATION, such as 15m or 7d
    #[arg(long, env = "PLEGWATCH_SINCE", value_name = "DURATION", value_parser = period::since)]
    since: Option<Duration>,
    /// Only those from this time on, such as 2026-12-24T18:00:00Z or 2026-12-24
    #[arg(long, env = "PLEGWATCH_SINCE_TIME", value_name = "TIME", value_parser = period::time, conflicts_with = "since")]
    since_time: Option<Timestamp>,
    /// Only those before this time
    #[arg(long, alias = "until", env = "PLEGWATCH_UNTIL_TIME", value_name = "TIME", value_parser = period::time)]
    until_time: Option<Timestamp>,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub output: Json,
    #[command(flatten)]
    pub control: ControlSocket,
}

impl PastOptions {
    pub fn period(&self) -> Result<Period> {
        period::of(self.since, self.since_time, self.until_time, None).map_err(Error::msg)
    }
}

#[derive(Args)]
pub struct ExitsOptions {
    /// Rank the workloads by their ends, with the reasons and the shortages
    #[arg(long, env = "PLEGWATCH_SUMMARY")]
    pub summary: bool,
    #[command(flatten)]
    pub past: PastOptions,
}

#[derive(Args)]
pub struct TimelineOptions {
    #[arg(help = POD_HELP)]
    pub pod: Option<Wanted>,
    /// Only the last DURATION [default: all of a pod's, 15m of the node's]
    #[arg(long, env = "PLEGWATCH_SINCE", value_name = "DURATION", value_parser = duration)]
    pub since: Option<Duration>,
    /// Leave out the routine rows
    #[arg(long, env = "PLEGWATCH_BRIEF")]
    pub brief: bool,
    /// Write it as one self-contained page of swimlanes; - is standard output
    #[arg(long, env = "PLEGWATCH_HTML", value_name = "FILE", num_args = 0..=1, default_missing_value = "timeline.html")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub output: Json,
    #[command(flatten)]
    pub control: ControlSocket,
}

#[derive(Args)]
pub struct BundleOptions {
    /// A new file, or - for standard output [default: plegwatch-NODE-TIME.pwr]
    pub file: Option<PathBuf>,
    /// Only this pod and the node's own facts [default: every pod]
    #[arg(long, env = "PLEGWATCH_POD", value_name = "NAMESPACE/POD")]
    pub pod: Option<Wanted>,
    /// Only the last DURATION
    #[arg(long, env = "PLEGWATCH_SINCE", value_name = "DURATION", value_parser = duration)]
    pub since: Option<Duration>,
    #[command(flatten)]
    pub output: Json,
    #[command(flatten)]
    pub control: ControlSocket,
}

#[derive(Args)]
pub struct AskOptions {
    /// The request, such as /api/v1/findings?all=true
    pub path: String,
    #[command(flatten)]
    pub control: ControlSocket,
}

#[derive(Args)]
pub struct ReplayOptions {
    /// A bundle or a recording, or - for standard input
    pub file: PathBuf,
    /// Show this pod's timeline, or the node's, in place of the findings
    #[arg(long, env = "PLEGWATCH_TIMELINE", value_name = "POD")]
    pub timeline: Option<Option<Wanted>>,
    /// Write that timeline as a page
    #[arg(long, env = "PLEGWATCH_HTML", value_name = "FILE", num_args = 0..=1, default_missing_value = "timeline.html")]
    #[arg(requires = "timeline")]
    pub html: Option<PathBuf>,
    /// Leave that timeline's routine rows out
    #[arg(long, env = "PLEGWATCH_BRIEF", requires = "timeline")]
    pub brief: bool,
    /// Explain this pod, or the node, as it was at the end
    #[arg(long, env = "PLEGWATCH_EXPLAIN", value_name = "POD", conflicts_with = "timeline")]
    pub explain: Option<Option<Wanted>>,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub output: Json,
}
