//! Boots other kernels in QEMU, and runs the `vm` test in each.

mod boot_script;
mod initramfs;
mod qemu;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use testbed::vm::{Cgroups, KUBERNETES, MACHINES, Machine};
use testbed::{Agent, Containerd, OciRuntime, programs};

use crate::{apt, command, folders};

const SYSTEMD: &str = "/usr/lib/systemd/systemd";
/// The guest makes this file among its logs if the test succeeds.
const PASSED: &str = "passed";

/// One boot of one machine.
struct Guest {
    machine: Machine,
    /// Holds the test and the agent, copied so that a build on the host does not replace them in mid-run.
    bin: PathBuf,
    bundles: PathBuf,
    logs: Share,
}

/// A folder of the host that the guest mounts.
#[derive(Clone)]
struct Share {
    host: PathBuf,
    guest: PathBuf,
    is_writable: bool,
}

pub fn machines(filter: Option<&str>) -> Result<Vec<Machine>> {
    let filter = filter.unwrap_or_default();
    let chosen: Vec<_> = MACHINES.into_iter().filter(|machine| machine.name().contains(filter)).collect();
    let names = MACHINES.map(Machine::name).join(", ");
    ensure!(!chosen.is_empty(), "no machine's name contains `{filter}`. There are: {names}");
    Ok(chosen)
}

/// Builds the agent, unless one is named, and the test. Returns the test's executable.
pub fn build(cargo: impl Fn() -> Command) -> Result<PathBuf> {
    if env::var_os("PLEGWATCH_TEST_AGENT").is_none() {
        command::run(cargo().args(["build", "--package=plegwatch"]))?;
    }
    let build = ["test", "--package=testbed", "--test=vm", "--no-run", "--message-format=json-render-diagnostics"];
    let messages = command::output(cargo().args(build))?;
    let mut messages = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let test = messages.find(|message| message["target"]["name"] == "vm");
    test.and_then(|test| test["executable"].as_str().map(PathBuf::from)).context("cargo built no `vm` test")
}

pub fn run(machine: Machine, test: &Path) -> Result<()> {
    ensure!(cfg!(target_arch = "x86_64"), "the guests are amd64, and run this host's own programs");
    install_tools(machine)?;
    let folder = folders::target().join("vm").join(machine.name());
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let kept_logs = testbed::folders::profile().with_file_name("testbed-logs");
    let guest = Guest {
        machine,
        bin: folder.join("bin"),
        bundles: fetch_node_programs()?,
        logs: Share { host: folder.join("logs"), guest: kept_logs, is_writable: true },
    };
    fs::create_dir_all(&guest.bin)?;
    fs::create_dir_all(&guest.logs.host)?;
    fs::copy(test, guest.bin.join("test"))?;
    let agent = Agent::program();
    fs::copy(&agent, guest.bin.join("plegwatch")).with_context(|| format!("no agent at {}", agent.display()))?;

    let kernel = initramfs::Kernel::unpacked_in(&machine.kernel_bundle().folder()?)?;
    qemu::boot(&guest, &kernel.image, &initramfs::build(&guest, &kernel, &folder)?)?;
    fs::remove_dir_all(&guest.bin)?;
    ensure!(guest.logs.host.join(PASSED).exists(), "the node's logs are in {}", guest.logs.host.display());
    Ok(())
}

impl Guest {
    fn shares(&self) -> Vec<Share> {
        // The keeper and the workload lie in the profile's folder.
        let read_only = ["/usr".into(), testbed::folders::profile(), self.bundles.clone(), self.bin.clone()];
        let read_only = read_only.map(|path| Share { host: path.clone(), guest: path, is_writable: false });
        read_only.into_iter().chain([self.logs.clone()]).collect()
    }
}

fn install_tools(machine: Machine) -> Result<()> {
    let mut tools = vec![("qemu-system-x86", "/usr/bin/qemu-system-x86_64"), ("kmod", "/sbin/depmod")];
    if machine.cgroups == Cgroups::V2UnderSystemd {
        tools.push(("systemd", SYSTEMD));
    }
    apt::install_missing(&tools)
}

/// The guest has no network. Returns the folder that holds the bundles.
fn fetch_node_programs() -> Result<PathBuf> {
    programs::containerd(Containerd::V2).folder()?;
    OciRuntime::Runc.bundle().folder()?;
    programs::etcd()?;
    programs::cni_plugins()?;
    programs::busybox()?;
    Ok(programs::kubernetes(KUBERNETES).folder()?.parent().context("a bundle has no parent folder")?.to_owned())
}
