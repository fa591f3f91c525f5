//! The few facts that are read from `/proc`. What has gone is `None`, and a read that fails is an error.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Read as _},
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    time::Duration,
};

use plegwatch_engine::{Pid, Process};
use plegwatch_records::kernel::TICKS_PER_SECOND;
use rustix::io::Errno;

const PF_EXITING: u64 = 0x4;
const PF_FORKNOEXEC: u64 = 0x40;
const MAX_PROCESSES: usize = 131_072;
const MAX_DESCRIPTORS: usize = 8192;
const MAX_FILE_BYTES: u64 = 65_536;

/// One process, which a later one with the same PID cannot be taken for. Older ones sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessId {
    pub started: Ticks,
    pub pid: Pid,
}

/// A time since boot, in clock ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticks(pub u64);

impl Ticks {
    pub fn since_boot(self) -> Duration {
        Duration::from_millis(self.0.saturating_mul(1000 / TICKS_PER_SECOND))
    }
}

#[derive(Debug, PartialEq)]
pub struct Stat {
    pub pid: Pid,
    pub name: String,
    pub state: char,
    pub parent: Pid,
    flags: u64,
    pub major_faults: u64,
    pub cpu_time: Duration,
    threads: u64,
    pub started: Ticks,
}

impl Stat {
    pub fn of(pid: Pid) -> Option<Self> {
        Procfs::default().stat(pid).ok()?
    }

    fn parse(line: &str) -> Option<Self> {
        // The name is the process's own choice, and may hold spaces and brackets.
        let (pid, rest) = line.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split(' ').take(20).collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        Some(Self {
            pid: Pid(pid.parse().ok()?),
            name: name.to_owned(),
            state: fields.first()?.chars().next()?,
            parent: Pid(fields.get(1)?.parse().ok()?),
            flags: number(6)?,
            major_faults: number(9)?,
            cpu_time: Ticks(number(11)?.saturating_add(number(12)?)).since_boot(),
            threads: number(17)?,
            started: Ticks(number(19)?),
        })
    }

    pub fn id(&self) -> ProcessId {
        ProcessId { started: self.started, pid: self.pid }
    }

    pub fn process(&self) -> Process {
        Process { pid: Some(self.pid), name: self.name.clone() }
    }

    /// A leader that exits before its other threads shows as a zombie too.
    pub fn is_dead(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads <= 1
    }

    pub fn has_executed(&self) -> bool {
        self.flags & PF_FORKNOEXEC == 0
    }
}

/// `/proc`, or a folder laid out like it.
pub struct Procfs(pub PathBuf);

impl Default for Procfs {
    fn default() -> Self {
        Self("/proc".into())
    }
}

impl Procfs {
    pub fn path(&self, process: impl Display, file: impl Display) -> PathBuf {
        self.0.join(format!("{process}/{file}"))
    }

    pub fn text(&self, process: impl Display, file: impl Display) -> io::Result<Option<String>> {
        read_text(&self.path(process, file), MAX_FILE_BYTES)
    }

    pub fn pids(&self) -> io::Result<Vec<Pid>> {
        let names = fs::read_dir(&self.0)?.take(MAX_PROCESSES).map(|entry| Ok(entry?.file_name()));
        names.filter_map(|name| name.map(|name| name.to_str()?.parse().ok().map(Pid)).transpose()).collect()
    }

    pub fn threads(&self, pid: Pid) -> impl Iterator<Item = Pid> + use<> {
        pids_in(self.path(pid, "task"))
    }

    pub fn stat(&self, pid: Pid) -> io::Result<Option<Stat>> {
        self.stat_in(pid, "stat")
    }

    /// `None` also where its PID has gone to another process.
    pub fn stat_of(&self, process: ProcessId) -> io::Result<Option<Stat>> {
        Ok(self.stat(process.pid)?.filter(|stat| stat.id() == process))
    }

    pub fn thread_stat(&self, pid: Pid, thread: Pid) -> io::Result<Option<Stat>> {
        self.stat_in(pid, format_args!("task/{thread}/stat"))
    }

    fn stat_in(&self, pid: Pid, file: impl Display) -> io::Result<Option<Stat>> {
        let parse = |line: String| Stat::parse(&line).ok_or(io::ErrorKind::InvalidData.into());
        self.text(pid, file)?.map(parse).transpose()
    }

    /// Unlike `stat`, this does not wait for a process that is stuck in an exec.
    pub fn name(&self, pid: Pid) -> io::Result<Option<String>> {
        Ok(self.text(pid, "comm")?.map(|name| name.trim_end_matches('\n').to_owned()))
    }

    /// Whether every thread has begun to exit. Any of them may be the last, so the leader's state can only rule that out.
    pub fn is_exiting(&self, leader: &Stat) -> bool {
        let has_begun = |thread: &Stat| thread.flags & PF_EXITING != 0;
        let mut threads = self.threads(leader.pid).filter_map(|thread| self.thread_stat(leader.pid, thread).ok()?);
        has_begun(leader) && threads.all(|thread| has_begun(&thread))
    }

    /// The inode that stands for one of a process's namespaces.
    pub fn namespace(&self, process: impl Display, kind: &str) -> Option<u64> {
        Some(fs::metadata(self.path(process, format_args!("ns/{kind}"))).ok()?.ino())
    }

    /// Whether it is one of the node's own processes, and not a namesake in a container or in a nested node.
    pub fn is_in_own_pid_namespace(&self, pid: Pid) -> bool {
        self.namespace(pid, "pid").is_some_and(|its| Some(its) == self.namespace("self", "pid"))
    }

    /// Whether it is PID 1 in its own namespace, which a container's init is not where the namespace is shared.
    pub fn leads_pid_namespace(&self, pid: Pid) -> bool {
        let status = self.text(pid, "status").ok().flatten().unwrap_or_default();
        status.lines().any(|line| line.starts_with("NSpid:") && line.ends_with("\t1"))
    }

    /// The number after `key` in one of a process's files.
    pub fn figure(&self, pid: Pid, file: impl Display, key: &str) -> Option<u64> {
        figure(&self.text(pid, file).ok()??, key)
    }

    /// One of the files that are about the whole machine.
    pub fn of_machine(&self, file: &str) -> Option<String> {
        read_text(&self.0.join(file), MAX_FILE_BYTES).ok()?
    }

    /// What its descriptors lead to, by their links' own paths. The files themselves are not touched.
    pub fn open_files(&self, pid: Pid) -> impl Iterator<Item = (PathBuf, PathBuf)> + use<> {
        let descriptors = fs::read_dir(self.path(pid, "fd")).into_iter().flatten().flatten().take(MAX_DESCRIPTORS);
        descriptors.filter_map(|descriptor| Some((descriptor.path(), fs::read_link(descriptor.path()).ok()?)))
    }

    /// The address at which its program began to run.
    pub fn entry_point(&self, pid: Pid) -> io::Result<u64> {
        const AT_ENTRY: u64 = 9;
        let vector = fs::read(self.path(pid, "auxv"))?;
        let mut pairs = vector.as_chunks::<16>().0.iter().map(|pair| bytemuck::cast::<_, [u64; 2]>(*pair));
        pairs.find_map(|[key, value]| (key == AT_ENTRY).then_some(value)).ok_or(io::ErrorKind::InvalidData.into())
    }

    pub fn uptime(&self) -> io::Result<Duration> {
        let text = read_text(&self.0.join("uptime"), MAX_FILE_BYTES)?.unwrap_or_default();
        let seconds = text.split(' ').next().and_then(|seconds| seconds.parse().ok());
        seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or(io::ErrorKind::InvalidData.into())
    }
}

/// Turns the errors by which the kernel says that a process, a cgroup or a file has gone into `None`.
pub fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::SRCH | Errno::NODEV)) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<Option<String>> {
    let mut bytes = Vec::with_capacity(512);
    let read = unless_gone(File::open(path).and_then(|file| file.take(max_bytes).read_to_end(&mut bytes)))?;
    Ok(read.map(|_| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The number after `key`, on the first line that begins with it and has one.
pub fn figure(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// The numbered entries of `/proc`, or of a process's `task` folder.
pub fn pids_in<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = Pid> + use<P> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid))
}

pub fn namespace(process: impl Display, kind: &str) -> Option<u64> {
    Procfs::default().namespace(process, kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = Stat::parse("7 (a) Z 1 (b) S 42 7 7 0 -1 4194368 1 0 0 0 0 0 0 0 20 0 3 0 9001 5 6\n").unwrap();
        assert_eq!((stat.name.as_str(), stat.state, stat.parent), ("a) Z 1 (b", 'S', Pid(42)));
        assert_eq!((stat.threads, stat.started, stat.has_executed()), (3, Ticks(9001), false));
    }
}
