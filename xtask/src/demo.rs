//! Faults provoked on real nodes, and shown as the agent finds them.

mod common;
mod everyday;
mod old_bugs;
mod story;

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::{command, folders};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// A restart, a pod that is not Ready, a slow start and a drain that hangs
    Common,
    /// Three faults that a current kubelet can have with its default feature gates
    Everyday,
    /// Three bugs of kubelet 1.31 with the Evented PLEG
    OldBugs,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(default_values = ["common", "everyday", "old-bugs"])]
    parts: Vec<Part>,
    /// Save the agent's history at the end of the last part, for `plegwatch replay`
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    testbed::preflight::check()?;
    if env::var_os("PLEGWATCH_TEST_AGENT").is_none() {
        let mut cargo = command::without_package_variables(Command::new(env!("CARGO")));
        command::run(cargo.args(["build", "--package", "plegwatch"]).current_dir(folders::workspace()))?;
    }
    for part in &options.parts {
        let (agent, node) = match part {
            Part::Common => common::show()?,
            Part::Everyday => everyday::show()?,
            Part::OldBugs => old_bugs::show()?,
        };
        if let Some(file) = &options.bundle {
            fs::write(file, agent.command(&["bundle", "-"])?.success()?)?;
        }
        node.keep_quiet();
        drop((agent, node));
    }
    Ok(())
}
