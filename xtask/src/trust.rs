//! The seeded simulation of `agent/engine/tests/incidents/trust/`, at full size and with optimised code.

use std::process::Command;

use anyhow::{Context, Result};

use crate::{command, folders};

#[derive(clap::Args)]
pub struct Options {
    /// Container lives on healthy nodes
    #[arg(long, default_value_t = 1_000_000)]
    lives: u32,
    /// Faults, each on a node of its own
    #[arg(long, default_value_t = 10_000)]
    faults: u32,
    /// The first node's seed. Each further node has the next
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let mut cargo = command::without_package_variables(Command::new(env!("CARGO")));
    cargo.current_dir(folders::workspace());
    cargo.args(["test", "--profile=simulation", "--package=plegwatch-engine", "--test=incidents"]);
    cargo.args(["--", "trust::", "--test-threads=1", "--nocapture"]);
    for (name, value) in [("LIVES", options.lives), ("FAULTS", options.faults), ("SEED", options.seed)] {
        cargo.env(format!("PLEGWATCH_TRUST_{name}"), value.to_string());
    }
    command::run(&mut cargo).context("to run one node again, pass `--seed SEED --lives 1 --faults 1`")
}
