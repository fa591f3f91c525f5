//! Who has filled a disk: one who has written much, and has that much on it. Only sizes are read, and no name is kept.

use std::{
    collections::BTreeMap,
    fs,
    os::{fd::OwnedFd, unix::fs::MetadataExt as _},
    path::Path,
};

use plegwatch_engine::{Amount, Bytes, Holder, Pid};
use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};

use super::holders::{Measure, Owner};
use crate::sources::{
    kernel::{Tracker, mounts::MountTable},
    rootfs::{names_in, open_folder, open_in},
};

const MAX_WRITERS: usize = 8;
const MAX_MOUNTS: usize = 16;
const MAX_OPEN_FILES: usize = 256;
const MAX_FILES_WALKED: usize = 4096;
const MAX_DEPTH: usize = 16;
const BLOCK_BYTES: u64 = 512;

/// By inode, since a file may be both open and in a folder.
type Sizes = BTreeMap<u64, u64>;

impl Tracker {
    pub(super) fn filler_of(&self, device: u64, used: Bytes) -> Option<Holder> {
        let least = used.0 / 5;
        let mut found = BTreeMap::<Owner, (u64, Sizes)>::new();
        for share in self.survey(Measure::Written).iter().take(MAX_WRITERS).filter(|share| share.amount >= least / 4) {
            let (written, sizes) = found.entry(share.owner()).or_default();
            *written += share.amount;
            self.measure_files(share.pid, matches!(share.owner(), Owner::Pod(_)), device, sizes);
        }
        // A log shipper sees much that it has not written, and a database has written much that is gone.
        let held = found.into_iter().map(|(owner, (written, sizes))| (owner, written.min(sizes.values().sum())));
        let (owner, bytes) = held.max_by_key(|(_, bytes)| *bytes).filter(|(_, bytes)| *bytes >= least)?;
        self.named(owner, Some(Amount::Size(Bytes(bytes))))
    }

    fn measure_files(&self, pid: Pid, is_a_pods: bool, device: u64, sizes: &mut Sizes) {
        let (mounts, device) =
            (MountTable::of(&self.procfs, pid), format!("{}:{}", rustix::fs::major(device), rustix::fs::minor(device)));
        let is_on_disk = |path: &Path| mounts.local_mount_over(path).is_some_and(|mount| mount.device == device);
        let open = self.procfs.open_files(pid).filter(|(_, file)| file.is_absolute()).take(MAX_OPEN_FILES);
        let open = open.filter(|(_, file)| is_on_disk(file)).filter_map(|(link, _)| fs::metadata(link).ok());
        sizes.extend(open.map(|file| (file.ino(), file.blocks() * BLOCK_BYTES)));

        let Some(root) = open_folder(&self.procfs.path(pid, "root")).ok().filter(|_| is_a_pods) else { return };
        let volumes = mounts.entries(&device).filter(|mount| mount.is_writable).take(MAX_MOUNTS);
        let mut files_left = MAX_FILES_WALKED;
        for volume in volumes.filter(|mount| is_on_disk(Path::new(&mount.path))) {
            if let Ok(folder) = open_in(&root, Path::new(&volume.path), OFlags::PATH | OFlags::DIRECTORY) {
                walk(&folder, MAX_DEPTH, &mut files_left, sizes);
            }
        }
    }
}

/// It follows no link and enters no other mount, which might hang.
fn walk(folder: &OwnedFd, depth: usize, files_left: &mut usize, sizes: &mut Sizes) {
    for name in names_in(folder).into_iter().flatten() {
        let Some(left) = files_left.checked_sub(1) else { return };
        *files_left = left;
        let (flags, staying) =
            (OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, ResolveFlags::NO_XDEV | ResolveFlags::NO_SYMLINKS);
        let Ok(file) = rustix::fs::openat2(folder, name, flags, Mode::empty(), staying) else { continue };
        let Ok(stat) = rustix::fs::fstat(&file) else { continue };
        sizes.insert(stat.st_ino, u64::try_from(stat.st_blocks).unwrap_or(0) * BLOCK_BYTES);
        if depth > 0 && FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
            walk(&file, depth - 1, files_left, sizes);
        }
    }
}
