//! Which pod, or which of the host's processes, has a large share of something.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use plegwatch_engine::{Amount, Bytes, Holder, Instant, MilliCpus, Pid, PodUid, Process};

use super::party::{Membership, Party, levels};
use crate::{
    clock,
    sources::{kernel::Tracker, procfs::figure},
};

/// A survey reads a file of every process, so the pods that suffer together share one.
const KEPT_FOR: Duration = Duration::from_secs(3);
/// A slow disk completes few requests, so its traffic is the change since the last survey, unless that is older than this.
const COMPARED_WITHIN: Duration = Duration::from_secs(30);
const RATE_OVER: Duration = Duration::from_millis(500);
const MAX_SHARES: usize = 256;
const MAX_LINKS_READ: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Cpu,
    DiskTraffic,
    Memory,
    Threads,
    /// To disks, in its whole life and those of the children that it has reaped.
    Written,
    /// Of this user.
    InotifyInstances(u32),
}

pub type Surveys = BTreeMap<Measure, Survey>;

pub struct Survey {
    at: Instant,
    shares: Arc<[Share]>,
    /// For disk traffic: what each process had counted up to.
    counts: Option<BTreeMap<Pid, u64>>,
}

pub struct Share {
    pub pid: Pid,
    pub amount: u64,
    pod: Option<PodUid>,
    /// In the hierarchy of the measure's controller.
    cgroup: String,
}

/// A pod's processes count together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Pod(PodUid),
    Process(Pid),
}

impl Share {
    pub fn owner(&self) -> Owner {
        self.pod.clone().map_or(Owner::Process(self.pid), Owner::Pod)
    }
}

impl Measure {
    fn controller(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::DiskTraffic => "blkio",
            Self::Memory => "memory",
            _ => "pids",
        }
    }

    /// `None` for so little that it cannot be why another went short.
    fn amount(self, amount: u64) -> Option<Amount> {
        match self {
            Self::Cpu => (amount >= 50).then_some(Amount::Cpu(MilliCpus(amount))),
            Self::DiskTraffic => (amount >= 128 << 10).then_some(Amount::EachSecond(Bytes(amount))),
            Self::Memory | Self::Written => Some(Amount::Size(Bytes(amount))),
            Self::Threads | Self::InotifyInstances(_) => Some(Amount::Count(amount)),
        }
    }
}

impl Tracker {
    /// Whoever has a third or more of what is used in a cgroup, unless that is the party itself.
    pub(super) fn rival(&self, measure: Measure, within: &str, party: &Party) -> Option<Holder> {
        let is_party =
            |it: &Holder| it.pod == party.pod && it.process.as_ref().is_none_or(|it| it.pid == Some(party.leader.pid));
        self.holder(measure, within).filter(|holder| !is_party(holder))
    }

    pub(super) fn holder(&self, measure: Measure, within: &str) -> Option<Holder> {
        let mut totals = BTreeMap::<_, u64>::new();
        for share in &*self.survey(measure) {
            if levels(&share.cgroup).any(|level| level == within) {
                *totals.entry(share.owner()).or_default() += share.amount;
            }
        }
        let all: u64 = totals.values().sum();
        let (owner, amount) =
            totals.into_iter().max_by_key(|(_, amount)| *amount).filter(|(_, amount)| *amount >= all / 3)?;
        self.named(owner, Some(measure.amount(amount)?))
    }

    pub(super) fn owner_of(&self, pid: Pid) -> Owner {
        self.pod_at(Membership::of(&self.procfs, pid).path("pids")).map_or(Owner::Process(pid), Owner::Pod)
    }

    pub(super) fn named(&self, owner: Owner, amount: Option<Amount>) -> Option<Holder> {
        let (process, pod) = match owner {
            Owner::Pod(pod) => (None, Some(pod)),
            Owner::Process(pid) => (Some(Process { pid: Some(pid), name: self.procfs.name(pid).ok()?? }), None),
        };
        Some(Holder { process, pod, name: None, amount })
    }

    /// The largest first.
    pub(super) fn survey(&self, measure: Measure) -> Arc<[Share]> {
        let earlier = {
            let (mut surveys, now) = (self.earlier.shares.lock(), clock::now());
            surveys.retain(|_, survey| now - survey.at < COMPARED_WITHIN);
            if let Some(survey) = surveys.get(&measure).filter(|survey| now - survey.at < KEPT_FOR) {
                return Arc::clone(&survey.shares);
            }
            surveys.remove(&measure).and_then(|survey| Some((survey.at, survey.counts?)))
        };
        let before = matches!(measure, Measure::Cpu | Measure::DiskTraffic).then(|| {
            earlier.unwrap_or_else(|| {
                let first = (clock::now(), self.read_all(measure));
                std::thread::sleep(RATE_OVER);
                first
            })
        });
        let (at, counts) = (clock::now(), self.read_all(measure));
        let amounts = counts.iter().map(|(pid, count)| match &before {
            None => (*pid, *count),
            Some((began, before)) => {
                let millis = u64::try_from((at - *began).as_millis()).unwrap_or(u64::MAX).max(1);
                (*pid, count.saturating_sub(before.get(pid).copied().unwrap_or(0)).saturating_mul(1000) / millis)
            }
        });
        let mut largest: Vec<_> = amounts.filter(|(_, amount)| *amount > 0).collect();
        largest.sort_by_key(|(_, amount)| Reverse(*amount));
        let share = |(pid, amount)| {
            let cgroups = Membership::of(&self.procfs, pid);
            Share {
                pid,
                amount,
                pod: self.pod_at(cgroups.path("pids")),
                cgroup: cgroups.path(measure.controller()).to_owned(),
            }
        };
        let shares: Arc<[_]> = largest.into_iter().take(MAX_SHARES).map(share).collect();
        self.earlier.shares.lock().insert(
            measure,
            Survey { at, shares: Arc::clone(&shares), counts: (measure == Measure::DiskTraffic).then_some(counts) },
        );
        shares
    }

    fn read_all(&self, measure: Measure) -> BTreeMap<Pid, u64> {
        let (procfs, mut links_left) = (&self.procfs, MAX_LINKS_READ);
        let sum = |pid, file, keys: &[&str]| {
            let text = procfs.text(pid, file).ok()??;
            keys.iter().map(|key| figure(&text, key)).sum::<Option<u64>>()
        };
        let mut read = |pid| match measure {
            Measure::Cpu => procfs.stat(pid).ok()??.cpu_time.as_millis().try_into().ok(),
            Measure::DiskTraffic => sum(pid, "io", &["read_bytes:", "write_bytes:"]),
            Measure::Written => sum(pid, "io", &["write_bytes:"]),
            Measure::Memory => sum(pid, "status", &["RssAnon:", "RssShmem:"]).map(|kib| kib << 10),
            Measure::Threads => sum(pid, "status", &["Threads:"]),
            Measure::InotifyInstances(user) => (sum(pid, "status", &["Uid:"])? == u64::from(user)).then(|| {
                let files = procfs.open_files(pid).take(links_left).inspect(|_| links_left -= 1);
                files.filter(|(_, target)| target.as_os_str() == "anon_inode:inotify").count() as u64
            }),
        };
        procfs.pids().unwrap_or_default().into_iter().filter_map(|pid| Some((pid, read(pid)?))).collect()
    }
}
