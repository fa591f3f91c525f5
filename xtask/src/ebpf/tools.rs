//! The pinned tools that make the eBPF object reproducible, installed on first use.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::{Context, Result, ensure};

use crate::{apt, command};

const RUST: &str = "1.95.0";
/// The linker must read the bitcode that this Rust writes.
const LLVM: &str = "22";
const BPF_LINKER: &str = "0.13.0";

pub struct Tools {
    pub linker: PathBuf,
    toolchain: Toolchain,
    /// The standard library's `library` folder. No `core` is shipped for the BPF target, so it is built from this.
    rust_sources: PathBuf,
}

impl Tools {
    pub fn install() -> Result<Self> {
        let cache = testbed::folders::cache();
        let _lock = lock(&cache)?;
        let toolchain = Toolchain::find()?;
        let rust_sources = rust_sources(toolchain, &cache)?;
        install_llvm()?;
        let linker = bpf_linker(toolchain, &cache)?;
        Ok(Self { linker, toolchain, rust_sources })
    }

    /// A stable cargo that accepts `-Zbuild-std`.
    pub fn cargo(&self) -> Command {
        let mut cargo = self.toolchain.command("cargo");
        cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.rust_sources);
        cargo
    }

    pub fn llvm(&self, program: &str) -> Command {
        Command::new(llvm_folder().join("bin").join(program))
    }
}

#[derive(Clone, Copy)]
enum Toolchain {
    Active,
    Rustup,
}

impl Toolchain {
    fn find() -> Result<Self> {
        if let Some(toolchain) = [Self::Active, Self::Rustup].into_iter().find(|toolchain| toolchain.is_pinned()) {
            return Ok(toolchain);
        }
        eprintln!("installing Rust {RUST} with rustup");
        let mut rustup = Command::new("rustup");
        rustup.args([
            "toolchain",
            "install",
            RUST,
            "--profile",
            "minimal",
            "--component",
            "clippy",
            "--no-self-update",
        ]);
        command::run(&mut rustup).with_context(|| {
            format!("the eBPF object is built with Rust {RUST}: install rustup, or put that Rust first on PATH")
        })?;
        Ok(Self::Rustup)
    }

    fn is_pinned(self) -> bool {
        command::output(self.command("rustc").arg("--version")).is_ok_and(|line| line.split(' ').nth(1) == Some(RUST))
    }

    fn command(self, program: &str) -> Command {
        match self {
            Self::Active => Command::new(program),
            Self::Rustup => {
                let mut rustup = Command::new("rustup");
                rustup.args(["run", RUST, program]).env_remove("CARGO").env_remove("RUSTC");
                rustup
            }
        }
    }
}

/// Keeps two checkouts from installing the same tool at once.
fn lock(cache: &Path) -> Result<File> {
    let file = fs::create_dir_all(cache)
        .and_then(|()| File::create(cache.join("ebpf-tools.lock")))
        .with_context(|| format!("cannot write to {}: name another folder in PLEGWATCH_CACHE", cache.display()))?;
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        eprintln!("waiting for another process that is installing the eBPF tools");
    }
    file.lock().with_context(|| format!("cannot lock a file in {}", cache.display()))?;
    Ok(file)
}

fn rust_sources(toolchain: Toolchain, cache: &Path) -> Result<PathBuf> {
    const LIBRARY: &str = "lib/rustlib/src/rust/library";
    let sysroot = PathBuf::from(command::output(toolchain.command("rustc").args(["--print", "sysroot"]))?);
    let prefix = cache.join(format!("rust-src-{RUST}"));
    let installed = || [&sysroot, &prefix].into_iter().map(|root| root.join(LIBRARY)).find(|library| library.is_dir());
    if let Some(library) = installed() {
        return Ok(library);
    }

    eprintln!("installing rust-src {RUST} with rustup");
    let mut rustup = Command::new("rustup");
    rustup.args(["component", "add", "rust-src"]);
    if let Toolchain::Rustup = toolchain {
        rustup.args(["--toolchain", RUST]);
    }
    if command::output(&mut rustup).is_err() || installed().is_none() {
        eprintln!("rustup could not add it; installing conda-forge's in {}", prefix.display());
        conda_rust_sources(&prefix).with_context(|| {
            format!("no rust-src for Rust {RUST}: make `rustup component add rust-src` work, or install micromamba")
        })?;
    }
    installed().with_context(|| format!("{} has no {LIBRARY}: delete it and try again", prefix.display()))
}

/// Installs beside `prefix` and renames, so that an interrupted run leaves nothing that looks complete.
fn conda_rust_sources(prefix: &Path) -> Result<()> {
    let partial = prefix.with_added_extension("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial).with_context(|| format!("cannot remove {}", partial.display()))?;
    }
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--yes", "--no-deps", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    command::run(micromamba.arg(&partial).arg(format!("rust-src={RUST}")))?;
    fs::rename(&partial, prefix).with_context(|| format!("cannot create {}", prefix.display()))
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

fn bpf_linker(toolchain: Toolchain, cache: &Path) -> Result<PathBuf> {
    let root = cache.join(format!("bpf-linker-{BPF_LINKER}"));
    let linker = root.join("bin/bpf-linker");
    if command::output(Command::new(&linker).arg("--version")).is_ok() {
        return Ok(linker);
    }
    eprintln!("building bpf-linker {BPF_LINKER} in {} (about two minutes, once)", root.display());
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(llvm_folder().join("bin")).chain(env::split_paths(&inherited)))?;
    let mut cargo = toolchain.command("cargo");
    cargo.env("PATH", path).args(["install", "bpf-linker", "--version", BPF_LINKER, "--locked", "--force"]);
    command::run(cargo.args(["--no-default-features", "--features", &format!("llvm-{LLVM}"), "--root"]).arg(&root))?;
    Ok(linker)
}
