//! What the tracker tells the tracepoint programs. None of it waits for anything but a map's own lock.

use anyhow::Result;
use aya::maps::MapError;
use plegwatch_records::kernel::{NOT_STARTED, ProcessKey, STARTED};
use rustix::io::Errno;

use super::cgroups::CgroupId;
use crate::{
    bpf::{Bpf, ProcessTable},
    sources::procfs::ProcessId,
};

const BPF_NOEXIST: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Init,
    /// Or a daemon.
    Shim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Added,
    AlreadyThere,
    /// No tracepoint will tell what becomes of it.
    NoRoom,
}

pub trait Programs: Send + Sync {
    fn attach(&self, tracepoint: &str) -> Result<()>;
    /// A cgroup that is known to have started stays so.
    fn watch_cgroup(&self, cgroup: CgroupId, has_started: bool) -> Watch;
    fn unwatch_cgroup(&self, cgroup: CgroupId);
    fn watch_process(&self, role: Role, process: ProcessId) -> Watch;
    fn unwatch_process(&self, role: Role, process: ProcessId);
}

impl Programs for Bpf {
    fn attach(&self, tracepoint: &str) -> Result<()> {
        self.attach_tracepoint(tracepoint)
    }

    fn watch_cgroup(&self, cgroup: CgroupId, has_started: bool) -> Watch {
        let (state, flags) = if has_started { (STARTED, 0) } else { (NOT_STARTED, BPF_NOEXIST) };
        outcome(self.tables.cgroups.lock().insert(cgroup.0, state, flags))
    }

    fn unwatch_cgroup(&self, cgroup: CgroupId) {
        _ = self.tables.cgroups.lock().remove(&cgroup.0);
    }

    fn watch_process(&self, role: Role, process: ProcessId) -> Watch {
        outcome(table(self, role).lock().insert(key(process), [0; _], BPF_NOEXIST))
    }

    fn unwatch_process(&self, role: Role, process: ProcessId) {
        _ = table(self, role).lock().remove(&key(process));
    }
}

fn table(bpf: &Bpf, role: Role) -> &ProcessTable {
    match role {
        Role::Init => &bpf.tables.inits,
        Role::Shim => &bpf.tables.shims,
    }
}

fn key(process: ProcessId) -> [u8; size_of::<ProcessKey>()] {
    bytemuck::cast(ProcessKey { pid: process.pid.0.into(), start_ticks: process.started.0 })
}

fn outcome(inserted: Result<(), MapError>) -> Watch {
    match inserted {
        Ok(()) => Watch::Added,
        Err(MapError::SyscallError(error)) if Errno::from_io_error(&error.io_error) == Some(Errno::EXIST) => {
            Watch::AlreadyThere
        }
        Err(_) => Watch::NoRoom,
    }
}
