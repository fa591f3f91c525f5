//! The pinned tools that make the eBPF object reproducible, installed on first use.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::{Context, Result, ensure};

use crate::pinned_rust::{self, PinnedRust};
use crate::{apt, command};

/// The linker must read the bitcode that the pinned Rust writes.
const LLVM: &str = "22";
const BPF_LINKER: &str = "0.13.0";

pub struct Tools {
    pub linker: PathBuf,
    pub rust: PinnedRust,
}

impl Tools {
    pub fn install() -> Result<Self> {
        let (rust, cache) = (PinnedRust::install()?, testbed::folders::cache());
        let _lock = pinned_rust::lock(&cache)?;
        install_llvm()?;
        Ok(Self { linker: bpf_linker(&rust, &cache)?, rust })
    }

    pub fn llvm(&self, program: &str) -> Command {
        Command::new(llvm_folder().join("bin").join(program))
    }
}

fn llvm_folder() -> PathBuf {
    format!("/usr/lib/llvm-{LLVM}").into()
}

fn install_llvm() -> Result<()> {
    let needed = ["bin/llvm-config", "bin/llvm-nm", "bin/llvm-objcopy", "lib/libLLVM.so", "lib/libPolly.a"];
    let is_installed = || needed.iter().all(|file| llvm_folder().join(file).exists());
    if is_installed() {
        return Ok(());
    }
    let packages = [format!("llvm-{LLVM}-dev"), format!("libpolly-{LLVM}-dev")];
    apt::install(&packages).with_context(|| format!("bpf-linker needs LLVM {LLVM}"))?;
    ensure!(is_installed(), "{} is incomplete: reinstall {}", llvm_folder().display(), packages.join(" and "));
    Ok(())
}

fn bpf_linker(rust: &PinnedRust, cache: &Path) -> Result<PathBuf> {
    let root = cache.join(format!("bpf-linker-{BPF_LINKER}"));
    let linker = root.join("bin/bpf-linker");
    if command::output(Command::new(&linker).arg("--version")).is_ok() {
        return Ok(linker);
    }
    eprintln!("building bpf-linker {BPF_LINKER} in {} (about a minute, once)", root.display());
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(llvm_folder().join("bin")).chain(env::split_paths(&inherited)))?;
    let mut cargo = rust.cargo();
    cargo.env("PATH", path).args(["install", "bpf-linker", "--version", BPF_LINKER, "--locked", "--force"]);
    // LLVM does its work, so an optimised build would only take longer to make.
    cargo.arg("--debug");
    command::run(cargo.args(["--no-default-features", "--features", &format!("llvm-{LLVM}"), "--root"]).arg(&root))?;
    Ok(linker)
}
