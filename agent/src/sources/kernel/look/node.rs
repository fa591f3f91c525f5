//! How much the whole node has left of something.

use std::{collections::BTreeMap, net::IpAddr, path::Path};

use plegwatch_engine::{Bytes, ContainerId, Daemon, Disk, Lack, Resource, Shortage, Whose};
use rustix::fs::OFlags;

use super::{holders::Measure, limits::inotify_is_used_up};
use crate::sources::{
    kernel::{Tracker, files, mounts::MountTable},
    procfs::figure,
    rootfs::read_small,
};

/// A node's own mounts repeat a few times. So many come only of doubling.
const PILED_MOUNTS: u64 = 512;

/// Where host-local keeps its leases, by default and in the two places that a `dataDir` often names.
const LEASE_FOLDERS: [&str; 3] = ["/var/lib/cni/networks", "/run/cni/networks", "/run/cni-ipam-state"];
const MAX_NETWORKS: usize = 8;
const MAX_LEASES: usize = 4096;

impl Tracker {
    pub(super) fn node_short_of(&self, resource: Resource) -> Vec<Shortage> {
        let held = |lack, measure| Shortage { lack, whose: Whose::Node, held_by: self.holder(measure, "") };
        let found = match resource {
            Resource::Memory => self.memory_left().map(|(free, all)| held(Lack::Memory { free, all }, Measure::Memory)),
            Resource::Pids => {
                let pods = self.cgroups.list(self.cgroup_root().as_deref(), None).unwrap_or_default().pods;
                let above_pods = pods.first().and_then(|pod| pod.rsplit_once('/')).map_or("", |(above, _)| above);
                let machine = || {
                    self.threads_of_machine()
                        .map(|(used, limit)| held(Lack::Pids { used, limit, zombies: 0 }, Measure::Threads))
                };
                self.at_pid_limit(above_pods, false).or_else(machine)
            }
            Resource::DiskSpace | Resource::Inodes => {
                let host = self.host.borrow().clone();
                self.fullest_disk(&files::disks(&host), resource, |_| true)
            }
            Resource::Descriptors => {
                Daemon::ALL.iter().find_map(|daemon| self.out_of_descriptors(self.daemon(*daemon)?.pid))
            }
            Resource::Inotify => self.roots_inotify(),
            Resource::Mounts => self.piled_mounts(),
            Resource::Addresses => self.leases(),
            Resource::Cpu | Resource::DiskSpeed | Resource::WriteAccess => None,
        };
        found.into_iter().collect()
    }

    /// With all that there is.
    pub(super) fn memory_left(&self) -> Option<(Bytes, Bytes)> {
        let text = self.procfs.of_machine("meminfo")?;
        Some((Bytes(figure(&text, "MemAvailable:")? << 10), Bytes(figure(&text, "MemTotal:")? << 10)))
    }

    /// The kubelet has a threshold for each disk. So of those that are about as full, one that someone has filled counts.
    pub(super) fn fullest_disk(
        &self,
        disks: &BTreeMap<u64, Disk>,
        resource: Resource,
        is_worth_telling: fn(&Lack) -> bool,
    ) -> Option<Shortage> {
        let free_share = |disk: &Disk| {
            let (free, all) = if resource == Resource::Inodes {
                (disk.free_inodes, disk.inodes)
            } else {
                (disk.free_bytes, disk.bytes)
            };
            (u128::from(free) << 32).checked_div(all.into()).unwrap_or(u128::MAX)
        };
        let mut disks: Vec<_> = disks.iter().collect();
        disks.sort_by_key(|(_, disk)| free_share(disk));
        let about_as_full = free_share(disks.first()?.1).saturating_mul(2);
        let shortages =
            disks.into_iter().filter(|(_, disk)| free_share(disk) <= about_as_full).filter_map(|(device, disk)| {
                let lack = Some(room_on(disk, resource)).filter(is_worth_telling)?;
                let used = Bytes(disk.bytes.saturating_sub(disk.free_bytes));
                let held_by = (resource == Resource::DiskSpace).then(|| self.filler_of(*device, used)).flatten();
                Some(Shortage { lack, whose: Whose::Node, held_by })
            });
        shortages.min_by_key(|it| it.held_by.is_none())
    }

    /// The daemons and the shims are root's. The kernel shows no count, so this one is of what processes hold.
    fn roots_inotify(&self) -> Option<Shortage> {
        let limit = figure(&self.procfs.of_machine("sys/fs/inotify/max_user_instances")?, "")?;
        let used: u64 = self.survey(Measure::InotifyInstances(0)).iter().map(|share| share.amount).sum();
        inotify_is_used_up(used, limit).then(|| Shortage {
            lack: Lack::InotifyInstances { limit },
            whose: Whose::User(0),
            held_by: self.holder(Measure::InotifyInstances(0), ""),
        })
    }

    fn piled_mounts(&self) -> Option<Shortage> {
        let kubelet = self.host.borrow().kubelet;
        let mut at = BTreeMap::<_, u64>::new();
        MountTable::of_node(&self.procfs, kubelet)
            .entries("")
            .for_each(|mount| *at.entry(mount.path).or_default() += 1);
        let count = at.values().sum();
        let repeats = count - at.len() as u64;
        let (path, _) = at.into_iter().max_by_key(|(_, times)| *times).filter(|_| repeats >= PILED_MOUNTS)?;
        Some(Shortage::new(Lack::Mounts { count, repeats, path }, Whose::Node))
    }

    /// Of the network that has the most. Each is a file that is named for its address, and begins with its sandbox's ID.
    fn leases(&self) -> Option<Shortage> {
        let host = self.host.borrow().clone();
        let entries = |folder: &Path, most| {
            host.list(folder).into_iter().flatten().take(most).map(|name| folder.join(name)).collect::<Vec<_>>()
        };
        let is_lease = |file: &Path| file.file_name().and_then(|name| name.to_str()?.parse::<IpAddr>().ok()).is_some();
        let networks =
            LEASE_FOLDERS.iter().flat_map(|folder| entries(Path::new(folder), MAX_NETWORKS)).map(|network| {
                let leases: Vec<_> = entries(&network, MAX_LEASES).into_iter().filter(|file| is_lease(file)).collect();
                (network, leases)
            });
        let (network, leases) =
            networks.max_by_key(|(_, leases)| leases.len()).filter(|(_, leases)| !leases.is_empty())?;
        let owner = |lease: &Path| {
            let bytes = read_small(host.open(lease, OFlags::PATH).ok()?).ok()?;
            String::from_utf8_lossy(&bytes).lines().next()?.trim().parse::<ContainerId>().ok()
        };
        let exists = |id: &ContainerId| self.table.lock().containers.get(id).is_some_and(|sandbox| sandbox.has_cgroup);
        let in_use = leases.iter().filter_map(|lease| owner(lease)).filter(exists).count() as u64;
        Some(Shortage::new(
            Lack::Addresses { leases: leases.len() as u64, in_use, folder: network.display().to_string() },
            Whose::Node,
        ))
    }
}

pub fn room_on(disk: &Disk, resource: Resource) -> Lack {
    let place = disk.mount_point.clone();
    match resource {
        Resource::Inodes => Lack::Inodes { place, free: disk.free_inodes, all: disk.inodes },
        _ => Lack::DiskSpace { place, free: Bytes(disk.free_bytes), all: Bytes(disk.bytes) },
    }
}
