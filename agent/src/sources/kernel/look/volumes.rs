//! Whether a pod can write to its volumes. Only those are looked at that are mounts of their own, and have no server.

use std::path::Path;

use plegwatch_engine::{Disk, Lack, PodUid, Resource, Shortage, Whose};
use rustix::fs::OFlags;

use super::node::room_on;
use crate::sources::{
    host::Host,
    kernel::{Tracker, files, mounts::MountTable},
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
    pub(super) fn volumes_of(&self, pod: &PodUid) -> Volumes {
        let host = self.host.borrow().clone();
        let mounts = MountTable::of_node(&self.procfs, host.kubelet).local_volumes_of(pod);
        let named = mounts.into_iter().filter_map(|mount| {
            let mut below = mount.path.split_once("/volumes/")?.1.split('/');
            let (plugin, name) = (below.next()?, below.next()?.to_owned());
            (!PROJECTED.contains(&plugin)).then(|| (name, mount.path.clone()))
        });
        Volumes { names: named.collect(), host }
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
