//! Boots other kernels, and another CPU, in QEMU, and runs tests in each.

mod arm64;
mod boot_script;
mod initramfs;
mod qemu;
mod suites;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use testbed::Cpu;
use testbed::vm::{MACHINES, Machine};

use crate::{apt, folders};

const SYSTEMD: &str = "/usr/lib/systemd/systemd";
/// The guest makes this file among its logs if its commands succeed.
const PASSED: &str = "passed";

/// One boot of one machine.
struct Guest {
    machine: Machine,
    folder: PathBuf,
    shares: Vec<Share>,
}

/// A folder of the host that the guest mounts.
struct Share {
    host: PathBuf,
    guest: PathBuf,
    is_writable: bool,
}

/// `filter` picks machines, and `scenarios` what runs on them in place of their usual tests.
pub fn run(filter: Option<&str>, scenarios: &[String]) -> Result<()> {
    ensure!(Cpu::HOST == Cpu::Amd64, "the guests need an amd64 host, since most run its own programs");
    let filter = filter.unwrap_or_default();
    let chosen = MACHINES.into_iter().filter(|machine| machine.name().contains(filter));
    let chosen: Vec<_> = chosen.filter(|machine| scenarios.is_empty() || machine.cpu == Cpu::HOST).collect();
    let names = MACHINES.map(Machine::name).join(", ");
    ensure!(!chosen.is_empty(), "no machine fits `{filter}`. There are {names}, and scenarios run on all but the last");
    apt::install_missing(&[("kmod", "/sbin/depmod")])?;
    chosen.into_iter().try_for_each(|machine| match machine.cpu {
        Cpu::Amd64 => suites::run(machine, scenarios),
        Cpu::Arm64 => arm64::run(machine),
    })
}

impl Guest {
    /// `usr` becomes the guest's `/usr`. Nothing stays of an earlier boot for the same `purpose`.
    fn new(machine: Machine, purpose: &str, usr: PathBuf) -> Result<Self> {
        let folder = folders::target().join("vm").join(machine.name()).join(purpose);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        let mut guest = Self { machine, folder, shares: Vec::new() };
        [guest.bin(), guest.logs()].iter().try_for_each(fs::create_dir_all)?;
        guest.shares = vec![
            Share { host: usr, guest: "/usr".into(), is_writable: false },
            Share { host: guest.bin(), guest: "/given".into(), is_writable: false },
            Share { host: guest.logs(), guest: Self::logs_inside(), is_writable: true },
        ];
        Ok(guest)
    }

    /// The guest's `/given`.
    fn bin(&self) -> PathBuf {
        self.folder.join("given")
    }

    fn logs(&self) -> PathBuf {
        self.folder.join("logs")
    }

    /// Where the testbed leaves them.
    fn logs_inside() -> PathBuf {
        testbed::folders::profile().with_file_name("testbed-logs")
    }

    /// A copy, so that a build on the host does not replace it in mid-run.
    fn give(&self, file: &Path, name: &str) -> Result<()> {
        fs::copy(file, self.bin().join(name)).map(drop).with_context(|| format!("cannot copy {}", file.display()))
    }

    /// At the same path, for reading.
    fn share(&mut self, folder: PathBuf) {
        self.shares.push(Share { host: folder.clone(), guest: folder, is_writable: false });
    }

    /// Runs a shell's `commands` in the folder of the logs, and returns that folder if they all succeed.
    fn run(self, commands: &str) -> Result<PathBuf> {
        let kernel = initramfs::Kernel::unpacked_in(&self.machine.kernel_bundle().folder()?)?;
        let initramfs = initramfs::build(&self, &kernel, commands)?;
        qemu::boot(&self, &kernel.image, &initramfs)?;
        fs::remove_dir_all(self.bin())?;
        fs::remove_file(initramfs)?;
        ensure!(self.logs().join(PASSED).exists(), "the guest's logs are in {}", self.logs().display());
        Ok(self.logs())
    }
}
