//! Whether this machine can run a node and the agent, and if not, exactly what it lacks.

use std::path::Path;
use std::{env, fs};

use anyhow::{Result, ensure};
use rustix::thread::CapabilitySet;

use crate::folders;

const CAPABILITIES: [(CapabilitySet, &str); 5] = [
    (CapabilitySet::SYS_ADMIN, "CAP_SYS_ADMIN, for namespaces, mounts and probes"),
    (CapabilitySet::NET_ADMIN, "CAP_NET_ADMIN, for the node's network"),
    (CapabilitySet::SYS_PTRACE, "CAP_SYS_PTRACE, to reach into the node's processes"),
    (CapabilitySet::SYS_CHROOT, "CAP_SYS_CHROOT, to enter the node"),
    (CapabilitySet::MKNOD, "CAP_MKNOD, for the devices of containers"),
];
const KERNEL_FILES: [(&str, &str); 6] = [
    ("/sys/kernel/btf/vmlinux", "BTF (CONFIG_DEBUG_INFO_BTF)"),
    ("/sys/bus/event_source/devices/uprobe", "uprobes (CONFIG_UPROBE_EVENTS)"),
    ("/proc/sys/kernel/unprivileged_bpf_disabled", "eBPF (CONFIG_BPF_SYSCALL)"),
    ("/proc/self/ns/pid", "PID namespaces (CONFIG_PID_NS)"),
    ("/proc/self/ns/net", "network namespaces (CONFIG_NET_NS)"),
    ("/proc/self/ns/cgroup", "cgroup namespaces (CONFIG_CGROUPS)"),
];
/// Each with its Debian package.
const TOOLS: [(&str, &str); 8] = [
    ("unshare", "util-linux"),
    ("nsenter", "util-linux"),
    ("mount", "mount"),
    ("hostname", "hostname"),
    ("ip", "iproute2"),
    ("openssl", "openssl"),
    ("tar", "tar"),
    ("sha256sum", "coreutils"),
];
const CONTROLLERS: [&str; 4] = ["cpu", "cpuset", "memory", "pids"];

/// The error lists everything that is missing, not only the first thing.
pub fn check() -> Result<()> {
    let missing = [privileges()?, kernel_features(), cgroups(), overlayfs(), tools()].concat();
    ensure!(missing.is_empty(), "this machine cannot run a test node. It lacks:\n  - {}", missing.join("\n  - "));
    Ok(())
}

fn privileges() -> Result<Vec<String>> {
    if !rustix::process::geteuid().is_root() {
        return Ok(vec!["root: run the command again under sudo".to_owned()]);
    }
    let held = rustix::thread::capabilities(None)?.effective;
    let lacking = CAPABILITIES.iter().filter(|(capability, _)| !held.contains(*capability));
    Ok(lacking.map(|(_, name)| format!("{name} (a container must be privileged)")).collect())
}

fn kernel_features() -> Vec<String> {
    let absent = KERNEL_FILES.iter().filter(|(file, _)| fs::symlink_metadata(file).is_err());
    let mut missing: Vec<_> = absent.map(|(file, feature)| format!("a kernel with {feature}: no {file}")).collect();
    if read("/sys/kernel/security/lockdown").contains("[confidentiality]") {
        missing.push("leave to read kernel memory: the kernel is locked down in confidentiality mode".to_owned());
    }
    missing
}

/// On cgroup v2, systemd enables a controller only while some unit wants it, and few want `cpuset`.
pub(crate) fn asks_systemd() -> bool {
    ["/run/systemd/system", "/sys/fs/cgroup/cgroup.controllers"].iter().all(|path| Path::new(path).exists())
}

fn cgroups() -> Vec<String> {
    let root = Path::new("/sys/fs/cgroup");
    let is_v2 = root.join("cgroup.controllers").exists();
    let enabled =
        read(&format!("/sys/fs/cgroup/cgroup.{}", if asks_systemd() { "controllers" } else { "subtree_control" }));
    let lack = |controller: &&str| {
        if is_v2 {
            let remedy = match asks_systemd() {
                true => format!("boot with cgroup_enable={controller}"),
                false => format!("write +{controller} to /sys/fs/cgroup/cgroup.subtree_control"),
            };
            let is_enabled = enabled.split_whitespace().any(|name| name == *controller);
            (!is_enabled).then(|| format!("the {controller} cgroup controller: {remedy}"))
        } else {
            let is_mounted = root.join(controller).join("cgroup.procs").exists();
            (!is_mounted).then(|| format!("the {controller} cgroup controller, at /sys/fs/cgroup/{controller}"))
        }
    };
    CONTROLLERS.iter().filter_map(lack).collect()
}

fn overlayfs() -> Vec<String> {
    const OVERLAYFS_MAGIC: rustix::fs::FsWord = 0x794c_7630;
    let mut missing = Vec::new();
    if !read("/proc/filesystems").contains("\toverlay\n") {
        missing.push("overlayfs: run `modprobe overlay`".to_owned());
    }
    let cache = folders::cache();
    let filesystem = cache.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok());
    if filesystem.is_some_and(|filesystem| filesystem.f_type == OVERLAYFS_MAGIC) {
        missing.push(format!("a disk for overlayfs: {} is itself on one; set PLEGWATCH_CACHE", cache.display()));
    }
    missing
}

fn tools() -> Vec<String> {
    let is_present = |tool| env::split_paths(folders::SYSTEM_PATH).any(|folder| folder.join(tool).is_file());
    let absent = TOOLS.iter().filter(|(tool, _)| !is_present(tool));
    absent.map(|(tool, package)| format!("the program {tool}: install the package {package}")).collect()
}

fn read(file: &str) -> String {
    fs::read_to_string(file).unwrap_or_default()
}
