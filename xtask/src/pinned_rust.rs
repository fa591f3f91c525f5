//! One release of Rust with its library's sources, installed on first use. It builds for targets that have no library
//! on this machine: the kernel's, and the other CPU.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::command;

const RUST: &str = "1.95.0";

pub struct PinnedRust {
    toolchain: Toolchain,
    /// The standard library's `library` folder.
    pub sources: PathBuf,
}

impl PinnedRust {
    pub fn install() -> Result<Self> {
        let cache = testbed::folders::cache();
        let _lock = lock(&cache)?;
        let toolchain = Toolchain::find()?;
        Ok(Self { toolchain, sources: rust_sources(toolchain, &cache)? })
    }

    pub fn cargo(&self) -> Command {
        self.toolchain.command("cargo")
    }

    /// A stable cargo that accepts `-Zbuild-std`.
    pub fn cargo_that_builds_std(&self) -> Command {
        let mut cargo = self.cargo();
        cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.sources);
        cargo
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
            format!("this is built with Rust {RUST}: install rustup, or put that Rust first on PATH")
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
pub fn lock(cache: &Path) -> Result<File> {
    let file = fs::create_dir_all(cache)
        .and_then(|()| File::create(cache.join("build-tools.lock")))
        .with_context(|| format!("cannot write to {}: name another folder in PLEGWATCH_CACHE", cache.display()))?;
    if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        eprintln!("waiting for another process that is installing build tools");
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
