//! What the guest has before it can mount the host's folders: busybox, a few modules, and its own `/etc`.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use testbed::programs;

use super::{Guest, boot_script};
use crate::command;

const MODULES: [&str; 8] = ["virtio_pci", "9pnet_virtio", "9p", "overlay", "veth", "loop", "crc32c_generic", "ext4"];

pub struct Kernel {
    pub image: PathBuf,
    /// Each after those that it needs.
    modules: Vec<PathBuf>,
}

impl Kernel {
    pub fn unpacked_in(package: &Path) -> Result<Self> {
        let base = if package.join("lib").exists() { package.to_owned() } else { package.join("usr") };
        let tree = fs::read_dir(base.join("lib/modules"))?.next().context("the kernel's package has no modules")??;
        let release = tree.file_name();
        if !tree.path().join("modules.dep.bin").exists() {
            command::run(Command::new("/sbin/depmod").arg("--basedir").arg(&base).arg(&release))?;
        }
        let mut modprobe = Command::new("/sbin/modprobe");
        modprobe.args(["--config=/dev/null", "--show-depends", "--dirname"]).arg(&base);
        let plan = command::output(modprobe.arg("--set-version").arg(&release).arg("--all").args(MODULES))?;
        let mut seen = HashSet::new();
        let modules = plan.lines().filter_map(|line| line.trim().strip_prefix("insmod "));
        Ok(Self {
            image: package.join(format!("boot/vmlinuz-{}", release.display())),
            modules: modules.filter(|module| seen.insert(*module)).map(PathBuf::from).collect(),
        })
    }
}

/// Returns the archive.
pub fn build(guest: &Guest, kernel: &Kernel, commands: &str) -> Result<PathBuf> {
    let (root, busybox) = (guest.folder.join("root"), programs::busybox()?);
    fs::create_dir_all(root.join("etc/systemd/system"))?;
    fs::copy(programs::busybox_for(guest.machine.cpu)?, root.join("busybox"))?;
    let mut modules = Vec::new();
    for module in &kernel.modules {
        let name = module.file_name().context("a module has no name")?;
        fs::copy(module, root.join(name))?;
        modules.push(format!("/{}", name.display()));
    }
    for (name, script) in
        [("init", &boot_script::init(guest, &modules)[..]), ("test", &boot_script::test()), ("commands", commands)]
    {
        fs::write(root.join(name), script)?;
        fs::set_permissions(root.join(name), Permissions::from_mode(0o755))?;
    }
    // Not the host's own, from which systemd would start the host's services.
    for (name, text) in [
        ("passwd", "root:x:0:0::/root:/bin/sh\n"),
        ("group", "root:x:0:\n"),
        ("hosts", "127.0.0.1 localhost\n"),
        ("resolv.conf", ""),
        ("machine-id", "0123456789abcdef0123456789abcdef\n"),
        ("systemd/system/test.service", boot_script::TEST_SERVICE),
    ] {
        fs::write(root.join("etc").join(name), text)?;
    }
    let pack = "$0 find . | $0 cpio -o -H newc >../initramfs";
    command::output(Command::new(&busybox).args(["sh", "-c", pack]).arg(&busybox).current_dir(&root))?;
    fs::remove_dir_all(root)?;
    Ok(guest.folder.join("initramfs"))
}
