//! Runs cargo-fuzz on each reader of input that the agent does not control.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use crate::{command, folders};

const CARGO_FUZZ: &str = "0.13.1";
const TARGETS: [&str; 4] = ["cgroup_path", "go_binary", "go_stacks", "recording"];

#[derive(clap::Args)]
pub struct Options {
    /// For each target
    #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    #[arg(value_parser = PossibleValuesParser::new(TARGETS), default_values = TARGETS)]
    targets: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let (cargo_fuzz, work) = (install()?, folders::target().join("fuzz"));
    for target in &options.targets {
        let corpus = work.join("corpus").join(target);
        fs::create_dir_all(&corpus)?;
        let mut fuzz = command::without_package_variables(Command::new(&cargo_fuzz));
        // Sanitizers need nightly Rust, and the readers have no unsafe code. Overflow checks are on.
        fuzz.current_dir(folders::workspace()).args(["fuzz", "run", "--sanitizer=none", "--features=libfuzzer"]);
        fuzz.env("CARGO_PROFILE_RELEASE_LTO", "false").env("CARGO_PROFILE_RELEASE_STRIP", "false");
        fuzz.arg("--target-dir").arg(&work).arg(target).arg(corpus).arg(format!("fuzz/inputs/{target}"));
        fuzz.args(["--", "-timeout=10", "-rss_limit_mb=512", "-verbosity=0", "-print_final_stats=1"]);
        command::run(fuzz.arg(format!("-max_total_time={}", options.seconds))).with_context(|| {
            format!("mend the reader, and move the input from fuzz/artifacts/ to fuzz/inputs/{target}/")
        })?;
    }
    Ok(())
}

fn install() -> Result<PathBuf> {
    let root = testbed::folders::cache().join(format!("cargo-fuzz-{CARGO_FUZZ}"));
    let program = root.join("bin/cargo-fuzz");
    if !program.exists() {
        let mut cargo = command::without_package_variables(Command::new(env!("CARGO")));
        command::run(
            cargo.args(["install", "cargo-fuzz", "--debug", "--locked", "--version", CARGO_FUZZ, "--root"]).arg(root),
        )?;
    }
    Ok(program)
}
