//! Whether a pod can write to its volumes. Only those are looked at that are mounts of their own, and have no server.

use std::{collections::BTreeSet, path::Path};

use plegwatch_engine::{Disk, Lack, PodUid, Resource, Shortage, Whose};
use rustix::fs::OFlags;

use super::node::room_on;
use crate::sources::{
    host::Host,
    kernel::{
        Tracker, files,
        mounts::{MountEntry, MountTable},
    },
    rootfs::names_in,
};

const WRITABLE_BY_GROUP_OR_ALL: u32 = 0o022;

/// The kubelet fills these itself.
const PROJECTED: [&str; 4] =
    ["kubernetes.io~projected", "kubernetes.io~secret", "kubernetes.io~configmap", "kubernetes.io~downward-api"];

pub struct Volumes {
    host: Host,
    /// Each with where the kubelet has mounted it.
    names: Vec<(String, String)>,
}

impl Tracker {
    /// The mount table takes milliseconds to read. Most pods have no such volume, and none gains one after its start.
    pub(super) fn volumes_of(&self, pod: &PodUid) -> Volumes {
        let host = self.host.borrow().clone();
        if self.earlier.without_volumes.lock().contains(pod) {
            return Volumes { host, names: Vec::new() };
        }
        let running =
            self.table.lock().containers.values().filter(|it| it.has_cgroup).map(|it| it.pod.clone()).collect();
        let table = MountTable::of_node(&self.procfs, host.kubelet);
        *self.earlier.without_volumes.lock() = without_volumes(running, &table);
        let named = |mount: MountEntry| Some((volume_at(&mount.path)?.1.to_owned(), mount.path));
        Volumes { host, names: table.local_volumes_of(pod).into_iter().filter_map(named).collect() }
    }

    /// The node's own disks hold the rest of what a pod writes.
    pub(super) fn full_disks(&self, volumes: &Volumes) -> Vec<Shortage> {
        let disks = volumes.names.iter().filter_map(|(name, path)| {
            Some(Disk { mount_point: name.clone(), ..files::disk_of(&volumes.host, Path::new(path))?.1 })
        });
        let kinds = [Resource::DiskSpace, Resource::Inodes];
        let own = disks.flat_map(|disk| kinds.map(|resource| room_on(&disk, resource))).filter(Lack::is_exhausted);
        let nodes_disks = files::disks(&volumes.host);
        let of_node =
            kinds.into_iter().filter_map(|resource| self.fullest_disk(&nodes_disks, resource, Lack::is_exhausted));
        own.map(|lack| Shortage::new(lack, Whose::Pod)).chain(of_node).collect()
    }
}

impl Volumes {
    /// One that has files may be only for reading, or have a folder for this user, so it is left out.
    pub fn closed_to(&self, user: u32) -> Option<Shortage> {
        self.names.iter().filter(|_| user != 0).find_map(|(name, path)| {
            let folder = self.host.open(Path::new(path), OFlags::PATH | OFlags::DIRECTORY).ok()?;
            let found = rustix::fs::fstat(&folder).ok()?;
            let is_closed = found.st_uid != user && found.st_mode & WRITABLE_BY_GROUP_OR_ALL == 0;
            let is_empty = is_closed && names_in(&folder).ok()?.all(|name| name == "lost+found");
            is_empty.then(|| {
                Shortage::new(Lack::Unwritable { volume: name.clone(), owner: found.st_uid }, Whose::User(user))
            })
        })
    }
}

fn without_volumes(mut pods: BTreeSet<PodUid>, table: &MountTable) -> BTreeSet<PodUid> {
    for mount in table.entries("/volumes/") {
        volume_at(&mount.path).into_iter().for_each(|(pod, _)| _ = pods.remove(&pod));
    }
    pods
}

/// The pod and the volume's name, out of `pods/UID/volumes/PLUGIN/NAME`.
fn volume_at(path: &str) -> Option<(PodUid, &str)> {
    let (above, below) = path.split_once("/volumes/")?;
    let mut below = below.split('/');
    let (plugin, name) = (below.next()?, below.next()?);
    (!PROJECTED.contains(&plugin)).then_some((PodUid::new(above.rsplit_once("/pods/")?.1), name))
}
