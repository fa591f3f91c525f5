//! Whether a party keeps waiting for a disk, and whether that disk is slow or dead.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use plegwatch_engine::{Instant, Lack, Pid, Shortage, Whose};

use super::{
    holders::Measure,
    party::{Party, Thread, levels},
};
use crate::{
    clock,
    sources::kernel::{Tracker, mounts::MountTable, syscall},
};

const SAMPLES: usize = 5;
const BETWEEN_SAMPLES: Duration = Duration::from_millis(60);
const MAX_WAITS_TRACED: usize = 8;

/// No disk that works takes this long over every request that it has.
const DEAD_AFTER: Duration = Duration::from_secs(10);

const LIMIT_FILES: [&str; 5] = [
    "io.max",
    "blkio.throttle.write_iops_device",
    "blkio.throttle.write_bps_device",
    "blkio.throttle.read_iops_device",
    "blkio.throttle.read_bps_device",
];

/// For each disk that has been waited for: how many requests it had completed, and since when.
pub type Progress = BTreeMap<String, (u64, Instant)>;

struct Wait {
    /// `MAJOR:MINOR`
    device: String,
    path: PathBuf,
    is_sync: bool,
}

/// A line of `/proc/diskstats`.
struct Disk {
    device: String,
    name: String,
    completed: u64,
    in_flight: u64,
    busy: Duration,
}

impl Tracker {
    pub(super) fn disk_wait(&self, party: &Party) -> Option<Shortage> {
        let mut tables = BTreeMap::new();
        let mut waits = vec![self.wait_among(party.threads.iter().copied(), &mut tables)?];
        let (began, before) = (clock::now(), self.disks());
        for _ in 1..SAMPLES {
            std::thread::sleep(BETWEEN_SAMPLES);
            let threads = party.threads.iter().filter_map(|it| Thread::read(&self.procfs, it.process, it.id));
            waits.extend(self.wait_among(threads, &mut tables));
        }
        let (disks, over) = (self.disks(), clock::now() - began);
        let wait =
            waits.iter().rfind(|wait| waits.iter().filter(|it| it.device == wait.device).count() >= SAMPLES - 1)?;
        // An overlay, or btrfs, has a number of its own, which leads to no disk.
        let is_saturated = |disk: &&Disk| {
            before.iter().any(|it| it.device == disk.device && disk.busy.saturating_sub(it.busy) >= over * 9 / 10)
        };
        let disk = disks.iter().find(|disk| disk.device == wait.device).or_else(|| disks.iter().find(is_saturated))?;
        let major = disk.device.split_inclusive(':').next()?;
        let limits = |level: &&str| {
            LIMIT_FILES
                .iter()
                .filter_map(|file| self.cgroups.file(level, file))
                .any(|text| text.lines().any(|line| line.starts_with(major)))
        };
        let limited = levels(party.cgroup("blkio")).find(limits);
        let file = party.pod.is_none().then(|| wait.path.display().to_string());
        let is_dead = self.is_dead(disk);
        Some(Shortage {
            lack: Lack::DiskWait { disk: disk.name.clone(), file, is_sync: wait.is_sync, is_dead },
            whose: limited.map_or(Whose::Node, |level| Whose::Cgroup(level.to_owned())),
            held_by: (!is_dead).then(|| self.rival(Measure::DiskTraffic, limited.unwrap_or(""), party)).flatten(),
        })
    }

    fn wait_among(
        &self,
        threads: impl Iterator<Item = Thread>,
        tables: &mut BTreeMap<Pid, MountTable>,
    ) -> Option<Wait> {
        let procfs = &self.procfs;
        let blocked = threads.filter(|thread| thread.state == 'D').take(MAX_WAITS_TRACED);
        let waits = blocked.filter_map(|Thread { process: pid, id: thread, .. }| {
            let path = syscall::path_in_use(procfs, pid, thread)?;
            let mount = tables.entry(pid).or_insert_with(|| MountTable::of(procfs, pid)).local_mount_over(&path)?;
            Some(Wait { device: mount.device, path, is_sync: syscall::is_syncing(procfs, pid, thread) })
        });
        waits.max_by_key(|wait| wait.is_sync)
    }

    fn is_dead(&self, disk: &Disk) -> bool {
        let (mut progress, now) = (self.earlier.disks.lock(), clock::now());
        let (completed, since) = progress.entry(disk.device.clone()).or_insert((disk.completed, now));
        if *completed != disk.completed || disk.in_flight == 0 {
            (*completed, *since) = (disk.completed, now);
        }
        now - *since >= DEAD_AFTER
    }

    /// <https://docs.kernel.org/admin-guide/iostats.html>
    fn disks(&self) -> Vec<Disk> {
        let parse = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            let (number, [major, minor, name]) =
                (|index: usize| words.get(index)?.parse::<u64>().ok(), words.first_chunk()?);
            Some(Disk {
                device: format!("{major}:{minor}"),
                name: (*name).to_owned(),
                completed: number(3)?.saturating_add(number(7)?),
                in_flight: number(11)?,
                busy: Duration::from_millis(number(12)?),
            })
        };
        self.procfs.of_machine("diskstats").unwrap_or_default().lines().filter_map(parse).collect()
    }
}
