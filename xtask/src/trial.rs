//! The trial of `tests/src/trial/`, at any size.

use std::env;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use testbed::trial::Trial;

use crate::{command, suites};

#[derive(clap::Args)]
pub struct Options {
    /// Draws the pods and the restarts. By default it is taken from the clock
    #[arg(long)]
    seed: Option<u64>,
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pods: u32,
    /// Run nothing but the seed's pod of this number
    #[arg(long, value_name = "NUMBER", requires = "seed", conflicts_with = "pods")]
    only: Option<u32>,
    /// Restart neither the kubelet, the runtime nor the agent
    #[arg(long)]
    no_restarts: bool,
    /// The kubelet's version
    #[arg(long, value_name = "VERSION", default_value = "1.34.3")]
    kubernetes: String,
}

pub fn run(options: &Options) -> Result<()> {
    testbed::preflight::check()?;
    if env::var_os("PLEGWATCH_TEST_AGENT").is_none() {
        command::run(suites::workspace("build").arg("--all-targets"))?;
    }
    let seed = options.seed.unwrap_or(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() % 1_000_000);
    let pods = options.only.map_or(0..=options.pods - 1, |number| number..=number);
    let trial = Trial { seed, pods, has_restarts: !options.no_restarts, kubernetes: options.kubernetes.clone() };
    let report = trial.run()?;
    println!("{report}");
    report.outcome()
}
