//! The few facts that are read from `/proc`.

use std::{fs, os::unix::fs::MetadataExt as _, path::Path};

use plegwatch_engine::Pid;

const PF_EXITING: u64 = 0x4;
const PF_FORKNOEXEC: u64 = 0x40;

#[derive(Debug, PartialEq)]
pub struct Stat {
    pub name: String,
    pub state: char,
    pub parent: Pid,
    flags: u64,
    threads: u64,
    /// In clock ticks since boot.
    pub started: u64,
}

impl Stat {
    pub fn of(pid: Pid) -> Option<Self> {
        Self::read(&format!("/proc/{pid}/stat"))
    }

    pub fn of_thread(pid: Pid, thread: Pid) -> Option<Self> {
        Self::read(&format!("/proc/{pid}/task/{thread}/stat"))
    }

    fn read(path: &str) -> Option<Self> {
        Self::parse(&String::from_utf8_lossy(&fs::read(path).ok()?))
    }

    fn parse(line: &str) -> Option<Self> {
        // The name is the process's own choice, and may hold spaces and brackets.
        let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').collect();
        Some(Self {
            name: name.to_owned(),
            state: fields.first()?.chars().next()?,
            parent: Pid(fields.get(1)?.parse().ok()?),
            flags: fields.get(6)?.parse().ok()?,
            threads: fields.get(17)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
        })
    }

    /// A leader that exits before its other threads shows as a zombie too.
    pub fn is_dead(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads <= 1
    }

    pub fn has_executed(&self) -> bool {
        self.flags & PF_FORKNOEXEC == 0
    }
}

/// Whether every thread has begun to exit. Any of them may be the last, so the leader's state can only rule that out.
pub fn is_exiting(pid: Pid, leader: &Stat) -> bool {
    let has_begun = |thread: &Stat| thread.flags & PF_EXITING != 0;
    has_begun(leader)
        && pids_in(format!("/proc/{pid}/task"))
            .filter_map(|id| Stat::of_thread(pid, id))
            .all(|thread| has_begun(&thread))
}

/// The numbered entries of `/proc`, or of a process's `task` folder.
pub fn pids_in(folder: impl AsRef<Path>) -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid))
}

/// The inode that stands for one of a process's namespaces.
pub fn namespace(process: impl std::fmt::Display, kind: &str) -> Option<u64> {
    Some(fs::metadata(format!("/proc/{process}/ns/{kind}")).ok()?.ino())
}

/// Whether it is PID 1 in its own namespace, which a container's init is not where the namespace is shared.
pub fn leads_pid_namespace(pid: Pid) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    String::from_utf8_lossy(&status).lines().any(|line| line.starts_with("NSpid:") && line.ends_with("\t1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = Stat::parse("7 (a) Z 1 (b) S 42 7 7 0 -1 4194368 1 0 0 0 0 0 0 0 20 0 3 0 9001 5 6\n").unwrap();
        assert_eq!((stat.name.as_str(), stat.state, stat.parent), ("a) Z 1 (b", 'S', Pid(42)));
        assert_eq!((stat.threads, stat.started, stat.has_executed()), (3, 9001, false));
    }
}
