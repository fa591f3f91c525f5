//! Which process is a container's init, for a container whose start no tracepoint saw.

use std::{io, time::Duration};

use plegwatch_engine::Pid;

use super::{
    Tracker,
    bundles::{InitRecord, Store},
    process_names,
    table::Container,
};
use crate::sources::procfs::Stat;

/// A file's time may be rounded down.
const FILE_TIME_SLACK: Duration = Duration::from_secs(2);

pub enum Init {
    /// It may be a zombie.
    Exists(Stat),
    Reaped,
    /// Something runs that may be init, or may become it.
    Unidentified,
    NoTrace,
}

impl Tracker {
    /// The runtime's record comes first, since it alone tells init from a process that was started beside it.
    /// `stores` is `None` where they could not be found out.
    pub(super) fn find_init(&self, container: &Container, stores: Option<&[Store]>) -> io::Result<Init> {
        let read = |store: &Store| store.init_of(&self.procfs, container.id).transpose();
        let recorded = match stores.map(|stores| stores.iter().find_map(read)) {
            Some(Some(Ok(record))) if container.init.is_none_or(|known| known.pid != record.pid) => {
                self.check_record(&record, container)?
            }
            Some(Some(Ok(_)) | None) => Init::NoTrace,
            Some(Some(Err(_))) | None => Init::Unidentified,
        };
        Ok(match (recorded, container.init) {
            (Init::Exists(stat), _) => Init::Exists(stat),
            (_, Some(known)) => self.procfs.stat_of(known)?.map_or(Init::Reaped, Init::Exists),
            (Init::Reaped, None) => Init::Reaped,
            (Init::NoTrace, None) if self.has_no_process(container)? => Init::NoTrace,
            (_, None) => self.oldest_member(container)?.map_or(Init::Unidentified, Init::Exists),
        })
    }

    /// The PID may have gone to a stranger since. Its start time and its place each tell, and must agree.
    fn check_record(&self, record: &InitRecord, container: &Container) -> io::Result<Init> {
        let Some(stat) = self.procfs.stat(record.pid)? else { return Ok(Init::Reaped) };
        let is_older = stat.started.since_boot() <= record.written + FILE_TIME_SLACK;
        let is_in_place = self.procfs.name(stat.parent)?.is_some_and(|parent| process_names::is_shim(&parent))
            || self.member_pids(container)?.contains(&stat.pid);
        Ok(match (is_older, is_in_place) {
            (true, true) if stat.is_dead() || !awaits_start(&stat) => Init::Exists(stat),
            (false, false) => Init::Reaped,
            _ if stat.is_dead() => Init::Reaped,
            _ => Init::Unidentified,
        })
    }

    /// Only if it leads a PID namespace. In a shared one, the oldest may be a child that has outlived init.
    fn oldest_member(&self, container: &Container) -> io::Result<Option<Stat>> {
        let stats = self.member_pids(container)?.into_iter().filter_map(|pid| self.procfs.stat(pid).transpose());
        let oldest = stats.collect::<io::Result<Vec<_>>>()?.into_iter().min_by_key(Stat::id);
        Ok(oldest.filter(|stat| !awaits_start(stat) && self.procfs.leads_pid_namespace(stat.pid)))
    }

    fn member_pids(&self, container: &Container) -> io::Result<Vec<Pid>> {
        let members = container.live_cgroup().map(|cgroup| self.cgroups.members(&cgroup.path)).transpose()?;
        Ok(members.into_iter().flat_map(|members| members.pids).collect())
    }

    /// A process elsewhere in the pod's cgroup may be an init that has moved.
    fn has_no_process(&self, container: &Container) -> io::Result<bool> {
        if let Some(cgroup) = container.live_cgroup()
            && (self.cgroups.is_charged(&cgroup.path)? || !self.cgroups.members(&cgroup.path)?.are_none())
        {
            return Ok(false);
        }
        let strays = self.pod_cgroup(&container.pod)?.map(|pod| self.cgroups.strays(&pod)).transpose()?;
        Ok(strays.is_none_or(|strays| strays.are_none()))
    }
}

/// An init that was restored from a checkpoint has not run an exec either, but it has its own name.
fn awaits_start(stat: &Stat) -> bool {
    !stat.has_executed() && process_names::is_oci_runtime(&stat.name)
}
