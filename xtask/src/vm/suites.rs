//! The testbed's own suites in an amd64 guest, which runs the host's programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::vm::{Cgroups, KUBERNETES, Machine};
use testbed::{Containerd, OciRuntime, programs};

use super::boot_script::quoted;
use super::{Guest, SYSTEMD, qemu};
use crate::suites::{CORE_SCENARIOS, step, workspace};
use crate::{apt, command, image};

/// The one that most scenarios ask for.
const NEWEST_KUBERNETES: &str = "1.34.3";
/// Emulation makes a node some ten times slower, and the testbed's times are generous to begin with.
const EMULATED_SLOWDOWN: u32 = 6;

/// A node under systemd is the whole machine, and only a boot cleans up after it. So each test has its own.
pub fn run(machine: Machine, scenarios: &[String]) -> Result<()> {
    if matches!(machine.cgroups, Cgroups::V2UnderSystemd | Cgroups::V2BesideSystemd) {
        apt::install_missing(&[("systemd", SYSTEMD)])?;
    }
    let agent = image::release_agent()?;
    let mut tests = Vec::new();
    if scenarios.is_empty() {
        tests.extend(find("vm", &[""])?);
    }
    if scenarios.is_empty() && machine.cgroups == Cgroups::V2UnderSystemd {
        tests.extend(find("scenarios", &CORE_SCENARIOS)?);
    }
    if !scenarios.is_empty() {
        tests.extend(find("scenarios", scenarios)?);
    }
    // It goes on after a failure, so that one long run tells all that is wrong.
    let mut failures = Vec::new();
    for (suite, test) in tests {
        let outcome = step(&format!("{test} on {}", machine.name()), || boot(machine, &agent, &suite, &test));
        failures.extend(outcome.err().map(|error| format!("{error:#}")));
    }
    ensure!(failures.is_empty(), "these failed:\n  {}", failures.join("\n  "));
    Ok(())
}

/// Builds the suite. Returns its executable with each test whose name contains one of `parts`.
fn find(suite: &str, parts: &[impl AsRef<str>]) -> Result<Vec<(PathBuf, String)>> {
    let build = ["--test", suite, "--no-run", "--message-format=json-render-diagnostics"];
    let messages = command::output(workspace("test").args(build))?;
    let mut messages = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let built = messages.find(|message| message["target"]["name"] == suite);
    let program = built.and_then(|built| built["executable"].as_str().map(PathBuf::from));
    let program = program.with_context(|| format!("cargo built no suite `{suite}`"))?;

    let listing = command::output(Command::new(&program).args(["--list", "--format=terse"]))?;
    let names = || listing.lines().filter_map(|line| line.strip_suffix(": test"));
    for part in parts.iter().map(AsRef::as_ref) {
        ensure!(names().any(|name| name.contains(part)), "no scenario's name contains `{part}`. There are:\n{listing}");
    }
    let chosen = names().filter(|name| parts.iter().any(|part| name.contains(part.as_ref())));
    Ok(chosen.map(|name| (program.clone(), name.to_owned())).collect())
}

fn boot(machine: Machine, agent: &Path, suite: &Path, test: &str) -> Result<()> {
    let mut guest = Guest::new(machine, &test.replace("::", "."), "/usr".into())?;
    guest.give(suite, "test")?;
    guest.give(agent, "plegwatch")?;
    let bundles = fetch_node_programs()?;
    // The keeper and the workload lie in the profile's folder.
    guest.share(testbed::folders::profile());
    guest.share(bundles.clone());
    let slowdown = if qemu::is_emulated(machine.cpu) { EMULATED_SLOWDOWN } else { 1 };
    let commands = format!(
        "export PLEGWATCH_PROGRAMS={} PLEGWATCH_TEST_AGENT=/given/plegwatch PLEGWATCH_TEST_SLOWDOWN={slowdown}
/given/test --exact {test} --color=never {}",
        quoted(&bundles),
        // The checks say how far they are. A scenario's output is wanted only if it fails.
        if test.contains("::") { "" } else { "--nocapture" },
    );
    guest.run(&commands).map(drop)
}

/// The guest has no network. Returns the folder that holds the bundles.
fn fetch_node_programs() -> Result<PathBuf> {
    programs::containerd(Containerd::V2).folder()?;
    OciRuntime::Runc.bundle().folder()?;
    programs::etcd()?;
    programs::cni_plugins()?;
    programs::busybox()?;
    programs::kubernetes(NEWEST_KUBERNETES).folder()?;
    Ok(programs::kubernetes(KUBERNETES).folder()?.parent().context("a bundle has no parent folder")?.to_owned())
}
