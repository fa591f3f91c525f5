//! The node's cgroup files. Paths are from the node's root cgroup.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::fs::{DirEntryExt as _, MetadataExt as _},
    path::PathBuf,
    time::Duration,
};

use plegwatch_engine::{Bytes, ContainerId, MilliCpus, Pid, PodUid};

use super::cgroup_path;
use crate::sources::procfs::{figure, read_text, unless_gone};

/// As in the kernel programs.
const MAX_DEPTH: usize = 16;
const MAX_ENTRIES_IN_FOLDER: usize = 131_072;
/// A workload decides how many child cgroups and processes it has, so the list of members has bounds.
const MAX_MEMBER_CGROUPS: usize = 256;
const MAX_MEMBERS: usize = 4096;
const MAX_FILE_BYTES: u64 = 65_536;

/// The inode of its folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CgroupId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub struct Cgroup {
    pub id: CgroupId,
    pub path: String,
}

#[derive(Default)]
pub struct Listing {
    pub containers: Vec<(ContainerId, PodUid, Cgroup)>,
    pub pods: Vec<String>,
}

/// Zombies are not listed.
#[derive(Default)]
pub struct Members {
    pub pids: BTreeSet<Pid>,
    /// A bound was reached, so there may be more.
    pub is_partial: bool,
}

impl Members {
    pub fn are_none(&self) -> bool {
        self.pids.is_empty() && !self.is_partial
    }
}

pub struct Cgroups {
    /// The root of the followed hierarchy.
    pub mount: PathBuf,
    /// Cgroup v2, which has every controller's files in that one.
    pub is_unified: bool,
}

impl Cgroups {
    /// The cgroups of every pod and container, or of one pod's. `root` is the kubelet's `cgroupRoot`.
    pub fn list(&self, root: Option<&str>, only: Option<&PodUid>) -> io::Result<Listing> {
        // Or a mount that has gone would pass for an empty node.
        fs::metadata(&self.mount)?;
        let is_wanted = |pod: &PodUid| only.is_none_or(|only| only == pod);
        let mut listing = Listing::default();
        let mut unread = vec![(String::new(), MAX_DEPTH)];
        while let Some((folder, depth)) = unread.pop() {
            for child in self.children(&folder, MAX_ENTRIES_IN_FOLDER)? {
                if let Some((id, pod)) = cgroup_path::parse(&child.path, root) {
                    listing.containers.extend(is_wanted(&pod).then_some((id, pod, child)));
                } else if let Some(pod) = cgroup_path::parse_pod(&child.path, root) {
                    if is_wanted(&pod) {
                        listing.pods.push(child.path.clone());
                        unread.push((child.path, 1));
                    }
                } else if depth > 1 && !cgroup_path::holds_container_id(child.name()) {
                    unread.push((child.path, depth - 1));
                }
            }
        }
        Ok(listing)
    }

    pub fn exists(&self, cgroup: &Cgroup) -> io::Result<bool> {
        Ok(unless_gone(fs::metadata(self.mount.join(&cgroup.path)))?.is_some_and(|found| found.ino() == cgroup.id.0))
    }

    /// The processes of a cgroup and of those below it.
    pub fn members(&self, path: &str) -> io::Result<Members> {
        self.members_where(path, |_| true)
    }

    /// The processes of a pod's cgroup that are in no container's.
    pub fn strays(&self, pod: &str) -> io::Result<Members> {
        self.members_where(pod, |child| !cgroup_path::holds_container_id(child.name()))
    }

    fn members_where(&self, path: &str, is_wanted: impl Fn(&Cgroup) -> bool) -> io::Result<Members> {
        let mut pids = BTreeSet::new();
        let mut unread = vec![path.to_owned()];
        for _ in 0..MAX_MEMBER_CGROUPS {
            let Some(folder) = unread.pop() else { break };
            let listing = match read_text(&self.mount.join(&folder).join("cgroup.procs"), MAX_FILE_BYTES) {
                // A threaded cgroup's processes are listed in the one above.
                Err(error) if error.kind() == io::ErrorKind::Unsupported => continue,
                listing => listing?.unwrap_or_default(),
            };
            pids.extend(listing.lines().filter_map(|pid| pid.parse().ok().map(Pid)).take(MAX_MEMBERS - pids.len()));
            let children = self.children(&folder, MAX_MEMBER_CGROUPS)?;
            unread.extend(children.into_iter().filter(&is_wanted).map(|child| child.path));
        }
        Ok(Members { pids, is_partial: !unread.is_empty() })
    }

    /// Whether it counts any task, which includes zombies and those that this PID namespace cannot see.
    pub fn is_charged(&self, path: &str) -> io::Result<bool> {
        let count = read_text(&self.mount.join(path).join("pids.current"), MAX_FILE_BYTES)?;
        Ok(count.is_some_and(|count| count.trim() != "0"))
    }

    /// One of a controller's files. On cgroup v1 each controller has a hierarchy of its own, with the same paths.
    pub fn file(&self, path: &str, name: &str) -> Option<String> {
        let controller = name.split('.').next()?;
        let beside = if name.ends_with(".pressure") { "unified" } else { controller };
        let mount = if self.is_unified || controller == "pids" {
            self.mount.clone()
        } else {
            self.mount.with_file_name(beside)
        };
        read_text(&mount.join(path).join(name), MAX_FILE_BYTES).ok()?
    }

    /// The number after `key` in that file. A limit of `max` has none.
    pub fn figure(&self, path: &str, name: &str, key: &str) -> Option<u64> {
        figure(&self.file(path, name)?, key)
    }

    /// With the period in which it is enforced.
    pub fn cpu_limit(&self, path: &str) -> Option<(MilliCpus, Duration)> {
        let (quota, period) = if self.is_unified {
            let text = self.file(path, "cpu.max")?;
            let mut micros = text.split_whitespace().map(|word| word.parse::<u64>().ok());
            (micros.next()??, micros.next()??)
        } else {
            (self.figure(path, "cpu.cfs_quota_us", "")?, self.figure(path, "cpu.cfs_period_us", "")?)
        };
        Some((MilliCpus(quota.saturating_mul(1000).checked_div(period)?), Duration::from_micros(period)))
    }

    pub fn memory_limit(&self, path: &str) -> Option<Bytes> {
        /// Cgroup v1 shows no limit as nearly the largest number.
        const NONE_FROM: u64 = 1 << 60;
        let limit = self.figure(path, "memory.max", "").or_else(|| self.figure(path, "memory.limit_in_bytes", ""));
        limit.filter(|limit| *limit < NONE_FROM).map(Bytes)
    }

    fn children(&self, path: &str, most: usize) -> io::Result<Vec<Cgroup>> {
        let mut children = Vec::new();
        for entry in unless_gone(fs::read_dir(self.mount.join(path)))?.into_iter().flatten() {
            let Some(entry) = unless_gone(entry)?.filter(|_| children.len() < most) else { break };
            if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && let Some(name) = entry.file_name().to_str()
            {
                let path = if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") };
                children.push(Cgroup { id: CgroupId(entry.ino()), path });
            }
        }
        Ok(children)
    }
}

impl Cgroup {
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
