//! A process's mounts, from its `mountinfo`. To stat or open one could hang.

use std::{
    cell::OnceCell,
    path::{Path, PathBuf},
};

use plegwatch_engine::{Mount, MountTrouble, Pid, PodUid};

use crate::sources::procfs::{Procfs, read_text};

const MAX_TABLE_BYTES: u64 = 8 << 20;
const MAX_FOREIGN: usize = 8;
const MAX_VOLUMES: usize = 16;

/// How the types of file system begin that wait for a server, which may be gone.
const SERVED: [&str; 10] = ["fuse", "nfs", "cifs", "smb", "ceph", "9p", "virtiofs", "lustre", "afs", "autofs"];

#[derive(Clone, Debug, PartialEq)]
pub struct MountEntry {
    /// The same in every mount of one file system.
    pub device: String,
    pub path: String,
    filesystem: String,
    pub is_writable: bool,
}

/// It is read when it is first needed.
pub struct MountTable {
    /// The first that can be read counts.
    files: Vec<PathBuf>,
    text: OnceCell<String>,
}

impl MountTable {
    pub fn of(procfs: &Procfs, pid: Pid) -> Self {
        Self { files: vec![procfs.path(pid, "mountinfo")], text: OnceCell::new() }
    }

    pub fn of_node(procfs: &Procfs, kubelet: Option<Pid>) -> Self {
        let files = kubelet.into_iter().chain([Pid(1)]).map(|pid| procfs.path(pid, "mountinfo")).collect();
        Self { files, text: OnceCell::new() }
    }

    /// The innermost mount over a path that has a server. The way to any mount inside it leads through it too.
    pub fn served_mount_over(&self, path: &Path) -> Option<MountEntry> {
        self.mounts_over(path).filter(MountEntry::is_served).max_by_key(|mount| mount.path.len())
    }

    /// The mount that a path is on, unless the way to it leads through one that has a server.
    pub fn local_mount_over(&self, path: &Path) -> Option<MountEntry> {
        let over: Vec<_> = self.mounts_over(path).collect();
        let is_local = !over.iter().any(MountEntry::is_served);
        over.into_iter().max_by_key(|mount| mount.path.len()).filter(|_| is_local)
    }

    /// Those that are mounts of their own, and have no server.
    pub fn local_volumes_of(&self, pod: &PodUid) -> Vec<MountEntry> {
        let is_local = |mount: &MountEntry| self.local_mount_over(Path::new(&mount.path)).is_some();
        self.entries(&volumes_of(pod)).filter(|mount| mount.is_writable).take(MAX_VOLUMES).filter(is_local).collect()
    }

    fn mounts_over(&self, path: &Path) -> impl Iterator<Item = MountEntry> {
        self.entries("").filter(move |mount| path.starts_with(&mount.path))
    }

    /// A container has its own path for a volume, and the node's is the one to act on.
    pub fn name_dead(&self, seen: &MountEntry, is_a_daemons: bool, pod: Option<&PodUid>) -> Mount {
        let volumes = pod.map(volumes_of);
        let rank = |mount: &MountEntry| {
            (mount.path != seen.path, !volumes.as_ref().is_some_and(|volumes| mount.path.contains(volumes)))
        };
        let same = self.entries(&seen.device).filter(|mount| mount.device == seen.device);
        let same: Vec<_> = same.collect();
        let is_a_volume = same.iter().any(|mount| volumes.as_ref().is_some_and(|volumes| mount.path.contains(volumes)));
        let named = same.into_iter().min_by_key(rank).unwrap_or_else(|| seen.clone());
        Mount { is_only_a_daemons: is_a_daemons && !is_a_volume, ..named.with(MountTrouble::Dead) }
    }

    /// The kubelet mounts a volume at `volumes/PLUGIN/NAME`, or for CSI at `mount` below that. Anything deeper is not its.
    pub fn foreign_in(&self, pod: &PodUid) -> Vec<Mount> {
        let volumes = volumes_of(pod);
        let is_foreign = |mount: &MountEntry| {
            let below = mount.path.split_once(&volumes).map_or("", |(_, below)| below);
            let own_depth = if below.starts_with("kubernetes.io~csi/") { 3 } else { 2 };
            below.split('/').count() > own_depth
        };
        let mut foreign: Vec<_> = self.entries(&volumes).filter(is_foreign).take(MAX_FOREIGN).collect();
        foreign.dedup();
        foreign.into_iter().map(|mount| mount.with(MountTrouble::Foreign)).collect()
    }

    /// Those whose line holds `text`.
    pub fn entries(&self, text: &str) -> impl Iterator<Item = MountEntry> {
        let read = || self.files.iter().find_map(|file| read_text(file, MAX_TABLE_BYTES).ok()?).unwrap_or_default();
        self.text.get_or_init(read).lines().filter(move |line| line.contains(text)).filter_map(MountEntry::parse)
    }
}

impl MountEntry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(' ');
        let (device, path) = (fields.nth(2)?, fields.nth(1)?);
        let is_writable = fields.next()?.starts_with("rw");
        let filesystem = fields.skip_while(|field| *field != "-").nth(1)?;
        Some(Self { device: device.to_owned(), path: unescape(path), filesystem: unescape(filesystem), is_writable })
    }

    fn is_served(&self) -> bool {
        SERVED.iter().any(|start| self.filesystem.starts_with(start))
    }

    fn with(self, trouble: MountTrouble) -> Mount {
        Mount { path: self.path, filesystem: self.filesystem, trouble, is_only_a_daemons: false }
    }
}

fn volumes_of(pod: &PodUid) -> String {
    format!("/pods/{pod}/volumes/")
}

fn unescape(field: &str) -> String {
    field.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", r"\")
}
