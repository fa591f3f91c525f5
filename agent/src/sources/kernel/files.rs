//! The node's files that `explain` looks at: how full its disks are, and the static pods' manifests.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher as _, RandomState},
    path::{Path, PathBuf},
};

use plegwatch_engine::{Disk, FilesSeen, ManifestClash, PodName};
use rustix::fs::OFlags;
use serde_json::Value;

use crate::sources::{host::Host, rootfs::read_small};

const USUAL_FOLDERS: [&str; 4] =
    ["/var/lib/containerd", "/var/lib/rancher/k3s/agent/containerd", "/var/lib/containers/storage", "/var/log/pods"];
const MAX_MANIFESTS: usize = 64;

pub fn look_at(host: &Host) -> FilesSeen {
    let manifests = host.settings.as_ref().and_then(|it| it.static_pod_path.as_deref());
    let clashes = manifests.map(|folder| clashes(host, folder)).unwrap_or_default();
    FilesSeen { disks: disks(host).into_values().collect(), clashes }
}

/// By device number.
pub fn disks(host: &Host) -> BTreeMap<u64, Disk> {
    let folders = host.settings.iter().map(|it| it.root_dir.clone()).chain(USUAL_FOLDERS.map(PathBuf::from));
    let mut disks = BTreeMap::new();
    for folder in folders {
        if let Some((device, disk)) = disk_of(host, &folder) {
            disks.entry(device).or_insert(disk).folders.push(folder.display().to_string());
        }
    }
    disks
}

pub fn disk_of(host: &Host, folder: &Path) -> Option<(u64, Disk)> {
    let device_of = |path: &Path| Some(rustix::fs::fstat(host.open(path, OFlags::PATH).ok()?).ok()?.st_dev);
    let (device, room) = (device_of(folder)?, rustix::fs::fstatvfs(host.open(folder, OFlags::PATH).ok()?).ok()?);
    let top = folder.ancestors().take_while(|above| device_of(above) == Some(device)).last()?;
    let disk = Disk {
        mount_point: top.display().to_string(),
        folders: Vec::new(),
        bytes: room.f_blocks.saturating_mul(room.f_frsize),
        free_bytes: room.f_bavail.saturating_mul(room.f_frsize),
        inodes: room.f_files,
        free_inodes: room.f_ffree,
    };
    Some((device, disk))
}

/// Only a hash of each manifest is kept, and only until they have been compared.
fn clashes(host: &Host, folder: &Path) -> Vec<ManifestClash> {
    let Ok(names) = host.list(folder) else { return Vec::new() };
    let names: BTreeSet<_> =
        names.filter(|name| !name.as_encoded_bytes().starts_with(b".")).take(MAX_MANIFESTS).collect();
    let (hasher, mut pods) = (RandomState::new(), BTreeMap::<_, (Vec<_>, BTreeSet<_>)>::new());
    for path in names.into_iter().map(|name| folder.join(name)) {
        let bytes = host.open(&path, OFlags::PATH).ok().and_then(|file| read_small(file).ok()).unwrap_or_default();
        let Some(Ok::<Value, _>(manifest)) = serde_saphyr::read(&mut bytes.as_slice()).next() else { continue };
        let text = |key| manifest["metadata"][key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let Some(name) = text("name").filter(|_| manifest["kind"] == "Pod") else { continue };
        let pod = PodName { namespace: text("namespace").unwrap_or_else(|| "default".to_owned()), name };
        let (files, hashes) = pods.entry(pod).or_default();
        files.push(path.display().to_string());
        hashes.insert(hasher.hash_one(&manifest));
    }
    pods.into_iter()
        .filter(|(_, (_, hashes))| hashes.len() > 1)
        .map(|(pod, (files, _))| ManifestClash { pod, files })
        .collect()
}
