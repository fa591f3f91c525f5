//! Runs a guest to its end, with its console on the terminal and no network.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use testbed::Cpu;

use super::Guest;
use crate::{apt, command};

/// Only a hung kernel lasts this long: the test gives up by itself.
const DEADLINE: &str = "40m";
/// Mitigations cost much under emulation, and the guest holds nothing to protect.
const KERNEL_PARAMETERS: &str = "loglevel=3 panic=-1 mitigations=off systemd.show_status=error";

pub fn is_emulated(cpu: Cpu) -> bool {
    cpu != Cpu::HOST || !has_kvm()
}

/// Without the CPU's flag, `/dev/kvm` is a paravirtual kind that boots only kernels built for it.
fn has_kvm() -> bool {
    let cpu = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    cpu.split_whitespace().any(|flag| matches!(flag, "vmx" | "svm"))
        && File::options().read(true).write(true).open("/dev/kvm").is_ok()
}

pub fn boot(guest: &Guest, kernel: &Path, initramfs: &Path) -> Result<()> {
    let cpu = guest.machine.cpu;
    let (package, board, emulated_cpu, console) = match cpu {
        Cpu::Amd64 => ("qemu-system-x86", "pc", "max,la57=off", "ttyS0"),
        Cpu::Arm64 => ("qemu-system-arm", "virt", "neoverse-n1", "ttyAMA0"),
    };
    let program = format!("qemu-system-{}", cpu.machine());
    if Command::new(&program).arg("--version").output().is_err() {
        apt::install(&[package.to_owned()])?;
    }
    // With two emulated CPUs, QEMU can run a stale translation of code that the kernel has patched, and the guest panics.
    let (accelerator, cpu, cpus) = if is_emulated(cpu) { ("tcg", emulated_cpu, "1") } else { ("kvm", "host", "2") };
    let mut qemu = Command::new("timeout");
    qemu.args(["--foreground", DEADLINE, &program, "-machine", board, "-accel", accelerator, "-cpu", cpu]);
    qemu.args(["-smp", cpus, "-m", "4G", "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio"]);
    qemu.arg("-no-reboot").arg("-kernel").arg(kernel).arg("-initrd").arg(initramfs);
    qemu.arg("-append").arg(format!("console={console} {KERNEL_PARAMETERS} {}", guest.machine.kernel_parameter()));
    for (number, share) in guest.shares.iter().enumerate() {
        let path = share.host.display().to_string().replace(',', ",,");
        let access = if share.is_writable { "" } else { ",readonly=on" };
        qemu.arg("-virtfs");
        qemu.arg(format!("local,path={path},mount_tag=share{number},security_model=none,multidevs=remap{access}"));
    }
    command::run(&mut qemu)
}
