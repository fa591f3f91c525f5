//! Packages of any Debian suite, through an apt that has its own state and leaves the host's alone.
//! apt checks the archive's signature and each package's checksum.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::cache;
use crate::process::run_on_host;
use crate::{Cpu, folders};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub fn unpack(suite: &str, cpu: Cpu, packages: &[String], folder: &Path) -> Result<()> {
    let state = folders::cache().join("apt").join(format!("{suite}-{}", cpu.name()));
    let _lock = cache::lock(&state)?;
    configure(&state, suite, cpu)?;
    let apt = |verb| {
        let mut command = Command::new("apt-get");
        command.arg("--config-file").arg(state.join("apt.conf")).args(["--quiet", verb]);
        command
    };
    cache::download(&format!("the package list of Debian {suite}"), apt("update"))?;

    let archives = folder.join("archives");
    fs::create_dir_all(&archives)?;
    let mut download = apt("download");
    download.args(packages).current_dir(&archives);
    cache::download(&format!("{} from Debian {suite}", packages.join(" and ")), download)?;
    for archive in fs::read_dir(&archives)? {
        let mut extract = Command::new("dpkg-deb");
        extract.arg("--extract").arg(archive?.path()).arg(folder);
        run_on_host(extract)?;
    }
    Ok(fs::remove_dir_all(archives)?)
}

fn configure(state: &Path, suite: &str, cpu: Cpu) -> Result<()> {
    fs::create_dir_all(state.join("lists/partial"))?;
    fs::create_dir_all(state.join("empty"))?;
    fs::write(state.join("status"), "")?;
    fs::write(state.join("sources.list"), format!("deb [signed-by={KEYRING}] {} {suite} main\n", mirror()?))?;
    // The host's proxy settings still apply. Its hooks, which tidy the host's own apt folders, do not.
    let configuration = format!(
        r#"#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear APT::Architectures;
APT::Architectures "{cpu}";
APT::Architecture "{cpu}";
Acquire::Languages "none";
Acquire::GzipIndexes "false";
APT::Update::Error-Mode "any";
Dir::Cache "{state}";
Dir::State::Lists "{state}/lists";
Dir::State::status "{state}/status";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "{state}/empty";
"#,
        state = state.display(),
        cpu = cpu.name()
    );
    Ok(fs::write(state.join("apt.conf"), configuration)?)
}

fn mirror() -> Result<String> {
    if let Ok(named) = env::var("PLEGWATCH_DEBIAN_MIRROR") {
        return Ok(named);
    }
    let mut sources = Command::new("apt-get");
    sources.args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]);
    let sources = run_on_host(sources).context("apt fetches Debian's packages, and it does not run")?;
    let mirror = sources.lines().find(|uri| uri.ends_with("/debian/") || uri.ends_with("/debian.list/"));
    mirror
        .map(str::to_owned)
        .context("apt has no Debian mirror: name one in PLEGWATCH_DEBIAN_MIRROR, and install debian-archive-keyring")
}
