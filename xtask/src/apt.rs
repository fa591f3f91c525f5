//! Installs Debian packages on the host.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command;

/// Takes each package with a file that it brings, and installs those whose file is absent.
pub fn install_missing(packages: &[(&str, &str)]) -> Result<()> {
    let missing = packages.iter().filter(|(_, file)| !Path::new(file).exists());
    let missing: Vec<_> = missing.map(|(package, _)| package.to_string()).collect();
    if missing.is_empty() { Ok(()) } else { install(&missing) }
}

pub fn install(packages: &[String]) -> Result<()> {
    let names = packages.join(" ");
    eprintln!("installing {names} with apt");
    let apt = || {
        let mut apt = Command::new("apt-get");
        apt.env("DEBIAN_FRONTEND", "noninteractive").args(["-o", "DPkg::Lock::Timeout=300"]);
        apt
    };
    // One unreachable source fails the update, though the others may have the packages.
    if let Err(error) = command::run(apt().arg("update")) {
        eprintln!("warning: {error:#}");
    }
    // Whether a package in the way may go is for the machine's owner to say.
    command::run(apt().args(["install", "--yes", "--no-remove", "--no-install-recommends"]).args(packages))
        .with_context(|| format!("as root, run `apt-get install {names}`"))
}
