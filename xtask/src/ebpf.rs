//! Builds the kernel programs. The object is checked in, so that the agent itself needs only stable Rust.

mod tools;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{command, folders};
pub use tools::Tools;

const OBJECT: &str = "ebpf/plegwatch.bpf.o";
const PACKAGE: &str = "plegwatch-ebpf";
const TARGET: &str = "bpfel-unknown-none";
const PROFILE: &str = "ebpf";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if the checked-in object differs from a rebuild
    #[arg(long)]
    check: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let tools = Tools::install()?;
    if options.check { check(&tools) } else { update(&tools) }
}

pub fn check(tools: &Tools) -> Result<()> {
    ensure!(
        is_checked_in(&build(tools)?),
        "{OBJECT} does not match its sources: run `cargo xtask ebpf` and commit the result"
    );
    eprintln!("{OBJECT} matches its sources");
    Ok(())
}

fn update(tools: &Tools) -> Result<()> {
    let object = build(tools)?;
    // Rewriting the same bytes would make cargo rebuild the agent.
    if is_checked_in(&object) {
        eprintln!("{OBJECT} is up to date");
        return Ok(());
    }
    fs::write(folders::workspace().join(OBJECT), &object).with_context(|| format!("cannot write {OBJECT}"))?;
    eprintln!("wrote {OBJECT} ({} bytes)", object.len());
    Ok(())
}

pub fn clippy(tools: &Tools) -> Result<()> {
    command::run(cargo(tools, "clippy").args(["--", "-D", "warnings"]))
}

fn is_checked_in(object: &[u8]) -> bool {
    fs::read(folders::workspace().join(OBJECT)).is_ok_and(|checked_in| checked_in == object)
}

fn build(tools: &Tools) -> Result<Vec<u8>> {
    command::run(&mut cargo(tools, "build"))?;
    let linked = target_folder().join(TARGET).join(PROFILE).join(PACKAGE);
    let object = linked.with_extension("o");
    number_local_symbols(tools, &linked, &object)?;
    fs::read(&object).with_context(|| format!("cannot read {}", object.display()))
}

/// Their names hash the paths of the build. They cannot be dropped: the loader finds called functions by them.
fn number_local_symbols(tools: &Tools, from: &Path, to: &Path) -> Result<()> {
    let symbols = command::output(tools.llvm("llvm-nm").args(["--no-sort", "--portability"]).arg(from))?;
    let locals = symbols.lines().filter_map(|line| {
        let (name, kind) = line.split_once(' ')?;
        kind.starts_with(char::is_lowercase).then_some(name)
    });
    let renames = locals.enumerate().map(|(number, name)| format!("--redefine-sym={name}=local.{number}"));
    command::run(tools.llvm("llvm-objcopy").args(renames).args([from, to]))
}

/// Its own, because its compiler and flags would otherwise keep invalidating the host's build.
fn target_folder() -> PathBuf {
    folders::target().join("bpf")
}

fn cargo(tools: &Tools, subcommand: &str) -> Command {
    let flags = [
        // aya-ebpf would take the host's. The programs use nothing that depends on it.
        r#"--cfg=bpf_target_arch="x86_64""#.to_owned(),
        format!("-Clinker={}", tools.linker.display()),
        // No file names in the object.
        "-Zlocation-detail=none".to_owned(),
    ];
    let mut cargo = tools.rust.cargo_that_builds_std();
    cargo
        .current_dir(folders::workspace())
        .args([subcommand, "--package", PACKAGE, "--bin", PACKAGE, "--features", "kernel"])
        .args(["--profile", PROFILE, "--target", TARGET, "-Zbuild-std=core", "--target-dir"])
        .arg(target_folder())
        // This form overrides the user's RUSTFLAGS and cargo configuration.
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_INCREMENTAL", "0");
    cargo
}
