//! The closer looks that a symptom calls for. Nothing here runs on a node that has none.
//!
//! Each measures and reports. Whether a figure explains the symptom is the engine's to say.

mod counters;
mod disk_wait;
mod drivers;
mod filler;
mod handlers;
mod holders;
mod limits;
mod listeners;
mod node;
mod party;
mod stop_signal;
mod transfer;
mod volumes;

use std::{collections::BTreeSet, io, time::Duration};

use parking_lot::Mutex;
use plegwatch_engine::{Daemon, Focus, Look, PodUid, Sockets, Usage};

use self::party::Party;
use super::Tracker;
use crate::sources::procfs::Stat;

const MAX_CONTAINERS: usize = 32;

/// What earlier looks have read, against which the next ones measure.
#[derive(Default)]
pub struct Earlier {
    counters: Mutex<counters::Baselines>,
    disks: Mutex<disk_wait::Progress>,
    shares: Mutex<holders::Surveys>,
    without_volumes: Mutex<BTreeSet<PodUid>>,
}

impl Tracker {
    pub(super) fn look(&self, focus: &Focus) -> io::Result<Look> {
        let mut look = Look::default();
        match focus {
            Focus::Pod(pod) => return self.look_at_pod(pod),
            Focus::Daemons => look.daemons = self.look_at_daemons(),
            Focus::Node(resource) => look.shortages = self.node_short_of(*resource),
            Focus::Drivers(pod) => look.drivers = self.drivers_of(pod),
            Focus::Pulls => {
                look.transfer = self.daemon(Daemon::Runtime).and_then(|it| transfer::of(&self.procfs, it.pid))
            }
            Focus::Runtime => look.handlers = handlers::of(&self.procfs, self.daemon(Daemon::Runtime)),
            Focus::Shims(pod) => {
                let shims = self.table.lock().shims_of(pod);
                look.handlers =
                    handlers::of(&self.procfs, shims.iter().filter_map(|shim| self.procfs.stat_of(*shim).ok()?));
            }
        }
        Ok(look)
    }

    fn look_at_pod(&self, pod: &PodUid) -> io::Result<Look> {
        let own: Vec<_> = self.table.lock().containers.values().filter(|each| each.pod == *pod).cloned().collect();
        let (mut look, pod_cgroup) = (Look::default(), self.pod_cgroup(pod)?);
        let volumes = self.volumes_of(pod);
        // Its containers share one network.
        let mut network = None;
        for container in own.iter().take(MAX_CONTAINERS) {
            let usage = match (&container.limits_at_exit, self.party_of_container(container)?) {
                (Some(limits), _) => {
                    let mut shortages = self.short_at_exit(limits, pod, pod_cgroup.as_deref());
                    shortages.extend(volumes.closed_to(limits.user));
                    Usage { shortages, ..Usage::default() }
                }
                (None, Some(party)) => {
                    let (usage, unvisited_for) = self.usage(&party);
                    network = network.or_else(|| listeners::of(&self.procfs, party.leader.pid));
                    let sockets = network.clone().map(|sockets| Sockets { unvisited_for, ..sockets });
                    Usage { sockets, unheeded_stop: stop_signal::unheeded_by(&self.procfs, &party.leader), ..usage }
                }
                (None, None) => continue,
            };
            look.containers.push((container.id, usage));
        }
        look.shortages.extend(pod_cgroup.and_then(|path| self.at_pid_limit(&path, true)));
        look.shortages.extend(self.full_disks(&volumes));
        Ok(look)
    }

    fn look_at_daemons(&self) -> Vec<(Daemon, Usage)> {
        self.take_first_counts(Daemon::ALL.iter().filter_map(|daemon| self.daemon(*daemon)));
        let usage = |daemon: &Daemon| {
            let party = self.party_of_daemon(self.daemon(*daemon)?);
            let (mut usage, _) = self.usage(&party);
            usage.shortages.extend(self.at_pid_limit(party.cgroup("pids"), false));
            Some((*daemon, usage))
        };
        Daemon::ALL.iter().filter_map(usage).collect()
    }

    /// With it comes for how long no connection has come in.
    fn usage(&self, party: &Party) -> (Usage, Duration) {
        let (mut usage, unvisited_for) = self.change_in_counters(party);
        usage.shortages.extend(self.disk_wait(party));
        usage.shortages.extend(party.processes.iter().find_map(|pid| self.out_of_descriptors(*pid)));
        (usage, unvisited_for)
    }

    fn daemon(&self, daemon: Daemon) -> Option<Stat> {
        let id = self.table.lock().daemons.get(&daemon)?.id;
        self.procfs.stat_of(id).ok()?
    }
}
