//! The limits at which a request is refused: PIDs, descriptors and inotify.

use plegwatch_engine::{Lack, Pid, PodUid, Shortage, Whose};
use plegwatch_records::kernel::LimitsAtExit;

use super::{holders::Measure, party::levels};
use crate::sources::kernel::Tracker;

/// Of the last 32 that a process may open. One that has met its limit often closes a few before anyone looks.
const OPEN_WHEN_OUT: u32 = 24;
const MAX_PROCESSES_SEARCHED: usize = 16_384;

/// A program may give back the few that it got before anyone looks.
pub fn inotify_is_used_up(used: u64, limit: u64) -> bool {
    used >= limit - limit / 64
}

impl Tracker {
    /// The nearest that has been reached, of a cgroup's and those above it.
    pub(super) fn at_pid_limit(&self, path: &str, is_a_pods: bool) -> Option<Shortage> {
        let machine = self.threads_of_machine().map(|(used, limit)| ("", used, limit));
        let is_reached = |&(_, used, limit): &_| Lack::Pids { used, limit, zombies: 0 }.is_exhausted();
        let (level, used, limit) = self.pid_limits(path).chain(machine).find(is_reached)?;
        let whose = self.whose(level);
        let held_by = (whose != Whose::Pod).then(|| self.holder(Measure::Threads, level)).flatten();
        let zombies = if is_a_pods { self.zombies_in(path) } else { 0 };
        Some(Shortage { lack: Lack::Pids { used, limit, zombies }, whose, held_by })
    }

    /// Each cgroup from there up that has one, with how many are in use and how many may be.
    fn pid_limits<'a>(&self, path: &'a str) -> impl Iterator<Item = (&'a str, u64, u64)> {
        let figure = |level, file| self.cgroups.figure(level, file, "");
        levels(path).filter_map(move |level| Some((level, figure(level, "pids.current")?, figure(level, "pids.max")?)))
    }

    /// With the most that there may be.
    pub(super) fn threads_of_machine(&self) -> Option<(u64, u64)> {
        let number = |file| self.procfs.of_machine(file)?.trim().parse::<u64>().ok();
        let used = self.procfs.of_machine("loadavg")?.split(['/', ' ']).nth(4)?.parse().ok()?;
        Some((used, number("sys/kernel/pid_max")?.min(number("sys/kernel/threads-max")?)))
    }

    /// A cgroup counts its zombies and does not list them.
    fn zombies_in(&self, path: &str) -> u64 {
        let living = self.cgroups.members(path).unwrap_or_default().pids;
        let pids = self.procfs.pids().unwrap_or_default().into_iter().take(MAX_PROCESSES_SEARCHED);
        let stats = pids.filter_map(|pid| self.procfs.stat(pid).ok()?);
        stats.filter(|stat| stat.is_dead() && living.contains(&stat.parent)).count() as u64
    }

    pub(super) fn out_of_descriptors(&self, pid: Pid) -> Option<Shortage> {
        let limit = self.procfs.figure(pid, "limits", "Max open files")?;
        let is_open = |number: &u64| self.procfs.path(pid, format_args!("fd/{number}")).symlink_metadata().is_ok();
        let mut closed = (limit.checked_sub(32)?..limit).filter(|number| !is_open(number));
        if closed.nth((32 - OPEN_WHEN_OUT) as usize).is_some() {
            return None;
        }
        Some(Shortage::new(Lack::Descriptors { limit }, Whose::Process(self.procfs.stat(pid).ok()??.process())))
    }

    pub(super) fn short_at_exit(&self, limits: &LimitsAtExit, pod: &PodUid, pod_cgroup: Option<&str>) -> Vec<Shortage> {
        let LimitsAtExit { max_descriptors, last_descriptors, user, inotify, max_inotify, forks_refused } = *limits;
        let descriptors = (last_descriptors.count_ones() >= OPEN_WHEN_OUT)
            .then(|| Shortage::new(Lack::Descriptors { limit: max_descriptors }, Whose::Container));
        let used_up = |kind: usize| {
            Some(max_inotify[kind]).filter(|limit| *limit > 0 && inotify_is_used_up(inotify[kind], *limit))
        };
        let instances = used_up(0).map(|limit| Shortage {
            lack: Lack::InotifyInstances { limit },
            whose: Whose::User(user),
            held_by: self.holder(Measure::InotifyInstances(user), "").filter(|holder| holder.pod.as_ref() != Some(pod)),
        });
        let watches = used_up(1).map(|limit| Shortage::new(Lack::InotifyWatches { limit }, Whose::User(user)));
        let forks = pod_cgroup.filter(|_| forks_refused > 0).and_then(|path| {
            // The limit may have been the container's own, which has gone. One far above that has room did not refuse.
            let may_have_refused = |&(level, used, limit): &(&str, u64, u64)| level == path || used >= limit / 2;
            let (level, _, limit) = self.pid_limits(path).find(may_have_refused)?;
            Some(Shortage::new(Lack::ForksRefused { times: forks_refused, limit }, self.whose(level)))
        });
        [descriptors, instances, watches, forks].into_iter().flatten().collect()
    }
}
