//! Finds the kubelet's and the runtime's own processes, and has the tracepoints watch them.

use std::{io, os::unix::fs::MetadataExt as _};

use plegwatch_engine::{Daemon, DaemonsSeen, Pid, RunningDaemon, process_names};

use super::{Tracker, programs::Role};
use crate::sources::procfs::{ProcessId, Stat};

pub struct WatchedDaemon {
    pub id: ProcessId,
    pub was_oom_killed: bool,
}

impl Tracker {
    /// `runtime` is the process that last answered at the CRI socket.
    pub(super) fn find_daemons(&self, runtime: Option<Pid>) -> io::Result<DaemonsSeen> {
        let kubelet = self.host.borrow().kubelet;
        let mut found = Vec::new();
        for pid in self.procfs.pids()? {
            let named = self.procfs.name(pid)?.and_then(|name| process_names::daemon(&name));
            if let Some(daemon) = (Some(pid) == kubelet).then_some(Daemon::Kubelet).or(named)
                && let Some(stat) = self.procfs.stat(pid)?.filter(|stat| self.may_be_daemon(stat))
            {
                found.push((daemon, stat));
            }
        }
        let is_proven = |stat: &Stat| [kubelet, runtime].contains(&Some(stat.pid));
        found.sort_by_key(|(_, stat)| (!is_proven(stat), stat.id()));
        {
            // Another containerd, such as Docker's beside k3s's, must not pass for the node's when that has gone.
            let bystanders = &mut self.table.lock().bystanders;
            let runtimes = found.iter().filter(|(daemon, _)| *daemon == Daemon::Runtime).map(|(_, stat)| stat);
            if runtimes.clone().any(is_proven) {
                *bystanders = runtimes.filter(|stat| !is_proven(stat)).map(Stat::id).collect();
            }
            found.retain(|(_, stat)| !bystanders.contains(&stat.id()));
        }
        let mut running = Vec::new();
        for daemon in Daemon::ALL.iter().copied() {
            if let Some((_, stat)) = found.iter().find(|(its, _)| *its == daemon)
                && self.watch_daemon(daemon, stat.id())?
            {
                let unit = self.procfs.text(stat.pid, "cgroup")?.and_then(|cgroups| unit_in(&cgroups));
                running.push(RunningDaemon { daemon, process: stat.process(), unit });
            }
        }
        let host_has = |path: &str| self.procfs.path(1, format_args!("root{path}")).exists();
        let is_a_node = !running.is_empty() || !self.table.lock().shims.is_empty() || host_has("/var/lib/kubelet");
        // systemd keeps users out with this file, until it has booted and once it shuts down.
        Ok(DaemonsSeen { running, is_a_node, is_in_transition: host_has("/run/nologin") })
    }

    fn may_be_daemon(&self, stat: &Stat) -> bool {
        let is_roots = self.procfs.path(stat.pid, "").metadata().is_ok_and(|folder| folder.uid() == 0);
        is_roots && stat.has_executed() && !stat.is_dead() && self.procfs.is_in_own_pid_namespace(stat.pid)
    }

    /// Returns whether it still runs.
    fn watch_daemon(&self, daemon: Daemon, id: ProcessId) -> io::Result<bool> {
        let mut table = self.table.lock();
        if table.daemons.get(&daemon).is_none_or(|watched| watched.id != id) {
            table.daemons.insert(daemon, WatchedDaemon { id, was_oom_killed: false });
        }
        drop(table);
        self.watch_until_exit(Role::Shim, id)
    }
}

/// From `/proc/PID/cgroup`.
fn unit_in(cgroups: &str) -> Option<String> {
    let paths = cgroups.lines().filter(|line| line.starts_with("0::") || line.contains("name=systemd:"));
    paths.filter_map(|line| line.rsplit('/').next()?.strip_suffix(".service")).next().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_is_read_on_both_kinds_of_cgroup() {
        assert_eq!(unit_in("0::/system.slice/k3s.service\n").as_deref(), Some("k3s"));
        assert_eq!(unit_in("3:cpu:/a.service\n1:name=systemd:/x.slice/kubelet.service\n").as_deref(), Some("kubelet"));
        assert_eq!(unit_in("0::/user.slice/user@0.service/app.scope\n"), None);
    }
}
