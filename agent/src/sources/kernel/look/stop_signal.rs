//! Whether SIGTERM does anything to a container's init.

use plegwatch_engine::UnheededStop;

use crate::sources::procfs::{Procfs, Stat};

const SIGTERM: u64 = 1 << (libc::SIGTERM - 1);

pub fn unheeded_by(procfs: &Procfs, init: &Stat) -> Option<UnheededStop> {
    let status = procfs.text(init.pid, "status").ok()??;
    let is_in = |set: &str| {
        let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix(set)?.trim(), 16).ok())?;
        Some(mask & SIGTERM != 0)
    };
    // An init such as tini blocks the signal and asks for it. While it waits so, the kernel shows it as not blocked.
    let awaits_it = || procfs.text(init.pid, "wchan").ok().flatten().is_none_or(|place| place.contains("sigtimedwait"));
    let is_ignored = is_in("SigIgn:")?;
    let is_dropped = !is_in("SigCgt:")? && procfs.leads_pid_namespace(init.pid);
    ((is_ignored || is_dropped) && !is_in("SigBlk:")? && !awaits_it())
        .then(|| UnheededStop { name: init.name.clone(), is_ignored })
}
