//! Disks and cgroups of the node's own, with which to make something scarce. All go with the node.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Node;

/// One cgroup, which on cgroup v1 is a folder in each controller's hierarchy.
pub struct Cgroup {
    root: PathBuf,
    path: String,
    is_v2: bool,
}

impl Node {
    /// Puts a new ext4 file system, which is held in memory, in place of a folder and with its contents. Returns the
    /// device's `MAJOR:MINOR`.
    pub fn mount_disk(&self, folder: &str, mebibytes: u32) -> Result<String> {
        let script = "mkdir -p $0; image=$(mktemp -p /run); truncate -s $1M $image; \
                      mkfs.ext4 -q -m0 -E lazy_itable_init=0 -d $0 $image; mount -o loop $image $0; mountpoint -d $0";
        Ok(self.run(&["sh", "-ec", script, folder, &mebibytes.to_string()])?.trim().to_owned())
    }

    /// It is made if need be, for the controllers that are written to.
    pub fn cgroup(&self, path: &str) -> Cgroup {
        let root = self.host_path("/sys/fs/cgroup");
        Cgroup { is_v2: root.join("cgroup.controllers").exists(), root, path: path.to_owned() }
    }
}

impl Cgroup {
    /// Takes a PID of the test's own.
    pub fn adopt(&self, controller: &str, host_pid: u32) -> Result<()> {
        self.write(controller, "cgroup.procs", &host_pid.to_string())
    }

    /// As the node sees it.
    pub fn list_of_processes(&self, controller: &str) -> Result<String> {
        fs::create_dir_all(self.folder(controller))?;
        Ok(format!("/sys/fs/cgroup/{}/{}/cgroup.procs", if self.is_v2 { "" } else { controller }, self.path))
    }

    pub fn limit_cpu(&self, millis: Option<u32>) -> Result<()> {
        let (file, none) = if self.is_v2 { ("cpu.max", "max") } else { ("cpu.cfs_quota_us", "-1") };
        self.write("cpu", file, &millis.map_or(none.to_owned(), |millis| (millis * 100).to_string()))
    }

    /// `direction` is `read` or `write`.
    pub fn limit_requests(&self, device: &str, direction: &str, each_second: Option<u32>) -> Result<()> {
        if self.is_v2 {
            let limit = each_second.map_or("max".to_owned(), |limit| limit.to_string());
            return self.write("blkio", "io.max", &format!("{device} {}iops={limit}", &direction[..1]));
        }
        self.write(
            "blkio",
            &format!("blkio.throttle.{direction}_iops_device"),
            &format!("{device} {}", each_second.unwrap_or(0)),
        )
    }

    /// Leaves this much above what cannot be reclaimed. At the limit, its processes wait and are never killed.
    pub fn leave_memory_for_files(&self, bytes: u64) -> Result<()> {
        let read = |file: &str| fs::read_to_string(self.folder("memory").join(file));
        let (used, limit) = if self.is_v2 {
            ("memory.current", "memory.high")
        } else {
            ("memory.usage_in_bytes", "memory.limit_in_bytes")
        };
        let (used, stat) = (read(used)?.trim().parse::<u64>()?, read("memory.stat")?);
        let is_of_files = |(key, _): &(&str, &str)| matches!(*key, "active_file" | "inactive_file");
        let files: u64 = stat
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(is_of_files)
            .flat_map(|(_, bytes)| bytes.parse::<u64>())
            .sum();
        if !self.is_v2 {
            self.write("memory", "memory.oom_control", "1")?;
        }
        self.write("memory", limit, &(used.saturating_sub(files) + bytes).to_string())
    }

    fn folder(&self, controller: &str) -> PathBuf {
        self.root.join(if self.is_v2 { "" } else { controller }).join(&self.path)
    }

    fn write(&self, controller: &str, file: &str, value: &str) -> Result<()> {
        fs::create_dir_all(self.folder(controller))?;
        fs::write(self.folder(controller).join(file), value).with_context(|| format!("cannot write {value} to {file}"))
    }
}
