//! Each shortage's words and advice, and how large it has to be to explain a symptom. They are here and nowhere else.

use std::{fmt, time::Duration};

use crate::{
    observation::{Amount, Bytes, Holder, Lack, MilliCpus, Shortage, Whose},
    time::Elapsed,
};

/// A program that merely starts has fewer, and hardly any of those are refaults.
const THRASHING_FAULTS_A_SECOND: u64 = 20;

/// On a node that is busy and keeps up, a thread that wakes waits a small part of this.
const STARVED_WAIT_A_TURN: Duration = Duration::from_millis(100);
/// Of those that a probe waits through, the first may have had quota left, and the kernel has not counted the last yet.
const UNCOUNTED_PERIODS: u64 = 2;

impl Shortage {
    /// `lost` gives the time that probes have waited in vain within the last so long.
    pub(crate) fn explains_timeouts(&self, lost: impl Fn(Duration) -> Duration) -> bool {
        let covers = |held: Duration, over| !lost(over).is_zero() && held >= lost(over) * 3 / 4;
        match self.lack {
            // A limit further up throttles a pod that is idle too.
            Lack::Throttled { periods, throttled, period, over, .. } => {
                matches!(self.whose, Whose::Container | Whose::Pod)
                    && throttled >= periods / 2
                    && covers(times(period, throttled.saturating_add(UNCOUNTED_PERIODS)), over)
            }
            Lack::CpuWait { ran, waited, over, .. } => waited > ran && covers(waited, over),
            Lack::Busy { .. } => true,
            _ => self.explains_a_stall(),
        }
    }

    /// It has held up whatever has it for most of the time.
    pub fn explains_a_stall(&self) -> bool {
        match self.lack {
            Lack::Throttled { throttled, period, over, .. } => times(period, throttled) >= over * 2 / 3,
            Lack::CpuWait { waited, turns, over, .. } => {
                waited >= over * 2 / 3 && waited >= times(STARVED_WAIT_A_TURN, turns)
            }
            Lack::Refaults { major_faults, refaults, over, .. } => {
                major_faults / THRASHING_FAULTS_A_SECOND >= over.as_secs().max(1) && refaults >= major_faults / 2
            }
            Lack::DiskWait { .. } => true,
            _ => self.lack.is_exhausted(),
        }
    }

    pub(crate) fn advice(&self) -> String {
        let holder = self.held_by.as_ref().map_or("what else uses it".to_owned(), ToString::to_string);
        let is_own = matches!(self.whose, Whose::Container | Whose::Pod);
        match &self.lack {
            Lack::Throttled { .. } if is_own => "Raise its resources.limits.cpu, or take that limit away.".into(),
            Lack::Throttled { .. } => format!("Raise that cgroup's CPU limit, or move {holder}."),
            Lack::CpuWait { .. } => format!("Raise its share of the CPU, which for a pod is resources.requests.cpu, or move {holder}."),
            Lack::Busy { .. } => "More CPU may not help. Have the program answer probes apart from its work, or raise the probe's timeoutSeconds.".into(),
            Lack::Unwritable { .. } => "Set the pod's securityContext.fsGroup, or change the volume's owner.".into(),
            Lack::Refaults { .. } if is_own => {
                "Raise its resources.limits.memory: the limit leaves no room for its own code and files.".into()
            }
            Lack::Refaults { limit: Some(_), .. } => "Raise that cgroup's memory limit.".into(),
            Lack::Refaults { .. } | Lack::Memory { .. } => format!("Give {holder} a memory limit, or a request that matches its use."),
            Lack::DiskWait { is_dead: true, .. } => "Look at the disk and its path in `dmesg`. If it is lost, replace the node.".into(),
            Lack::DiskWait { .. } if matches!(self.whose, Whose::Cgroup(_)) => "Raise that cgroup's limit on I/O.".into(),
            Lack::DiskWait { .. } => format!("The disk is slow, not dead, and a restart will not help. Give it more IOPS, or move {holder}."),
            Lack::Pids { used, zombies, .. } if *zombies > used / 2 => {
                "Their parent does not reap them. Run the program under an init such as tini, or set shareProcessNamespace: true.".into()
            }
            Lack::Pids { .. } | Lack::ForksRefused { .. } if is_own => "Find out why it makes so many threads, or raise the kubelet's podPidsLimit.".into(),
            Lack::Pids { .. } | Lack::ForksRefused { .. } => format!("Look at {holder}, and set the kubelet's podPidsLimit."),
            Lack::Descriptors { .. } => "Find what it does not close, or raise its limit on open files.".into(),
            Lack::InotifyInstances { .. } => format!("Look at {holder}, or raise fs.inotify.max_user_instances on the node. All pods of one user ID share it."),
            Lack::InotifyWatches { .. } => "Raise fs.inotify.max_user_watches on the node. All pods of one user ID share it.".into(),
            Lack::DiskSpace { .. } | Lack::Inodes { .. } if is_own => "Free some of that volume, or make it larger.".into(),
            Lack::DiskSpace { .. } | Lack::Inodes { .. } if self.held_by.is_some() => {
                format!("Free what {holder} has written, and give it a disk of its own. The kubelet does not count a hostPath against a pod.")
            }
            Lack::DiskSpace { .. } | Lack::Inodes { .. } => "Find what fills it, with `du -x` on the node.".into(),
            Lack::Mounts { .. } => "Bidirectional mounts that overlap double at each start. Make them apart, or HostToContainer, and then unmount the copies or reboot.".into(),
            Lack::Addresses { leases, in_use, .. } if leases > in_use => {
                "Each lease there is a file with its sandbox's ID. Remove those of sandboxes that `crictl pods` does not list.".into()
            }
            Lack::Addresses { .. } => "The range is really full. Lower the kubelet's maxPods, or give the node a larger pod CIDR.".into(),
        }
    }

    /// Goes on from the words on the shortage.
    pub(crate) fn holder_text(&self) -> Option<String> {
        let holder = self.held_by.as_ref()?;
        Some(match holder.amount {
            Some(Amount::Cpu(cpu)) => format!(", while {holder} used {cpu}"),
            Some(Amount::EachSecond(bytes)) => format!(", while {holder} read and wrote {bytes} a second"),
            Some(Amount::Size(bytes)) => format!(", and {holder} held {bytes}"),
            Some(Amount::Count(count)) => format!(", and {holder} held {count}"),
            None => format!(", where {holder} has a Bidirectional mount"),
        })
    }

    /// Such as "the pod's CPU limit".
    fn limit(&self, what: &str) -> String {
        match &self.whose {
            Whose::Process(_) | Whose::Container => format!("its {what} limit"),
            Whose::User(id) => format!("user {id}'s {what} limit"),
            Whose::Pod => format!("the pod's {what} limit"),
            Whose::Cgroup(path) => format!("cgroup /{path}'s {what} limit"),
            Whose::Node => format!("the node's {what} limit"),
        }
    }

    fn lack_text(&self) -> String {
        let volume = |place: &str| {
            format!("{} {place}", if self.whose == Whose::Pod { "its volume" } else { "the file system" })
        };
        match &self.lack {
            Lack::Throttled { limit, periods, throttled, .. } => {
                format!(
                    "it was throttled at {} of {limit} in {} % of periods",
                    self.limit("CPU"),
                    percent(*throttled, *periods)
                )
            }
            Lack::CpuWait { ran, waited, limit, .. } => {
                let under = limit.map_or(String::new(), |limit| format!(", under {} of {limit}", self.limit("CPU")));
                format!("its threads waited {} for a CPU and ran for {}{under}", Elapsed(*waited), Elapsed(*ran))
            }
            Lack::Busy { used } => format!("it was busy, and used {used} of CPU with no limit in the way"),
            Lack::Unwritable { volume, owner } => {
                let user =
                    if let Whose::User(user) = self.whose { format!("its user, {user},") } else { "it".to_owned() };
                format!("{user} could not write to its volume {volume}, which is empty and belongs to user {owner}")
            }
            Lack::Refaults { major_faults, over, limit, .. } => {
                let at = limit.map_or("as the node ran low on memory".to_owned(), |limit| {
                    format!("at {} of {limit}", self.limit("memory"))
                });
                format!(
                    "it thrashed {at}, with {major_faults} major faults in {} on pages that it had just lost",
                    Elapsed(*over)
                )
            }
            Lack::DiskWait { disk, file, is_sync, is_dead } => {
                let file = file.as_deref().unwrap_or("a file");
                let state = match (&self.whose, is_dead) {
                    (_, true) => ", which has stopped completing requests".to_owned(),
                    (Whose::Cgroup(_), _) => format!(", under {}", self.limit("I/O")),
                    _ => ", which is slow and still works".to_owned(),
                };
                format!("it was waiting {} {file} on disk {disk}{state}", if *is_sync { "to sync" } else { "for" })
            }
            Lack::Pids { used, limit, zombies } => {
                let zombies = if *zombies > 0 { format!(", {zombies} of them zombies") } else { String::new() };
                format!("it was at {} of {limit}, with {used} in use{zombies}", self.limit("PID"))
            }
            Lack::ForksRefused { times, limit } => {
                let times = if *times == 1 { "once".to_owned() } else { format!("{times} times") };
                format!("it had been refused a new process or thread {times}, at {} of {limit}", self.limit("PID"))
            }
            Lack::Descriptors { limit } => {
                let who = if let Whose::Process(process) = &self.whose { process.to_string() } else { "it".to_owned() };
                format!("{who} was out of file descriptors, at its limit of {limit}")
            }
            Lack::InotifyInstances { limit } => format!("{} of {limit} was used up", self.limit("inotify instance")),
            Lack::InotifyWatches { limit } => format!("{} of {limit} was used up", self.limit("inotify watch")),
            Lack::Memory { free, all } => format!("the node had {free} of its {all} of memory left"),
            Lack::DiskSpace { place, free, all } => format!("{} had {free} of its {all} free", volume(place)),
            Lack::Inodes { place, free, all } => format!("{} had {free} of its {all} inodes free", volume(place)),
            Lack::Mounts { count, repeats, path } => {
                format!(
                    "the node's mount table has {count} entries, of which {repeats} lie on top of another, most of all at {path}"
                )
            }
            Lack::Addresses { leases, in_use, folder } => {
                format!("host-local has {leases} leases in {folder}, and the sandboxes that exist own {in_use} of them")
            }
        }
    }
}

fn times(each: Duration, count: u64) -> Duration {
    each.saturating_mul(count.try_into().unwrap_or(u32::MAX))
}

fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).checked_div(whole).unwrap_or(0).min(100)
}

/// A clause, in which "it" is whatever ran short.
impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.lack_text(), self.holder_text().unwrap_or_default())
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.pod, &self.process) {
            (Some(name), ..) => write!(f, "pod {name}"),
            (_, Some(uid), _) => write!(f, "the pod with UID {uid}"),
            (.., Some(process)) => write!(f, "the host's process {process}"),
            _ => f.write_str("another process"),
        }
    }
}

impl fmt::Display for MilliCpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}m", self.0)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes @ ..0x400 => write!(f, "{bytes} B"),
            bytes @ ..0x20_0000 => write!(f, "{} KiB", bytes >> 10),
            bytes @ ..0x8000_0000 => write!(f, "{} MiB", bytes >> 20),
            bytes => write!(f, "{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
        }
    }
}

/// Such as ", because it was throttled…". Empty if there is none.
pub fn because(short_of: &[Shortage]) -> String {
    joined(", because ", short_of)
}

/// The same, where the shortage was there and may not be the cause.
pub fn meanwhile(short_of: &[Shortage]) -> String {
    joined(". At that time ", short_of)
}

fn joined(opening: &str, short_of: &[Shortage]) -> String {
    let clauses: Vec<_> = short_of.iter().map(ToString::to_string).collect();
    if clauses.is_empty() { String::new() } else { format!("{opening}{}", clauses.join(", and ")) }
}
