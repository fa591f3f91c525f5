//! Packages of conda-forge, which has a build of every Kubernetes release in use here.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::cache;
use crate::process::run_on_host;

pub fn install(packages: &[String], folder: &Path) -> Result<()> {
    let mut version = Command::new("micromamba");
    version.arg("--version");
    run_on_host(version).context("micromamba fetches conda-forge's packages: install it and put it on the PATH")?;

    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    create.arg(folder).args(packages);
    // All installs share micromamba's own package cache.
    let _lock = cache::lock(&folder.with_file_name("micromamba"))?;
    cache::download(&format!("{} from conda-forge", packages.join(" and ")), create)
}
