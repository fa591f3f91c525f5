//! What every way of running the tests shares.

use std::env;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::{command, folders};

/// Parts of the names of the scenarios that every kind of node must pass: a stuck runtime, zombies, OOM kills, the
/// stages, and a healthy node.
pub const CORE_SCENARIOS: [&str; 6] = [
    "stale_runtime::",
    "why::stuck::",
    "why::zombies::",
    "why::deaths::each_death",
    "stages::",
    "healthy_node::odd_pods",
];

/// Each scenario runs a whole node, and spends most of its time waiting for it.
const PARALLEL_SCENARIOS: &str = "5";

pub fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {name}");
    let started = Instant::now();
    let outcome = work();
    let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
    eprintln!("<== {name}: {verdict} in {:.1} s", started.elapsed().as_secs_f64());
    outcome.context(name.to_owned())
}

pub fn suite_command(suite: &str) -> Command {
    let mut cargo = workspace("test");
    cargo.args(["--test", suite, "--", "--test-threads", PARALLEL_SCENARIOS]);
    cargo
}

/// Selecting fewer packages would unify features differently, and compile the dependencies again.
pub fn workspace(subcommand: &str) -> Command {
    let mut cargo = cargo();
    cargo.args([subcommand, "--workspace"]);
    cargo
}

pub fn cargo() -> Command {
    let program = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let mut cargo = command::without_package_variables(Command::new(program));
    cargo.current_dir(folders::workspace());
    cargo
}
