//! Finds the node's kubelet.

use std::{
    collections::BTreeSet,
    fs::{self, File, Metadata},
    os::{fd::OwnedFd, unix::fs::MetadataExt as _},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context as _, Result};
use parking_lot::Mutex;
use plegwatch_engine::Pid;
use rustix::process::{PidfdFlags, pidfd_open};

use super::Code;
use crate::sources::{
    host::Host,
    procfs::{self, Stat},
    readiness::Readiness,
    settings::Settings,
};

/// No smaller file holds a kubelet, so none is opened to look for one.
const SMALLEST_KUBELET_BYTES: u64 = 30 << 20;
const MAX_REMEMBERED_FILES: usize = 256;
const EXEC_CHECK: Duration = Duration::from_secs(2);
const AT_ENTRY: u64 = 9;

pub struct Process {
    pub pid: Pid,
    pub executable: File,
    pub settings: Settings,
    path: PathBuf,
    pidfd: OwnedFd,
    /// What the search has read already.
    code: Mutex<Option<Code>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FileIdentity(u64, u64, i64);

impl FileIdentity {
    fn of(file: &Metadata) -> Self {
        Self(file.dev(), file.ino(), file.ctime())
    }
}

impl Process {
    fn open(pid: Pid) -> Option<Self> {
        let pidfd = pidfd_open(rustix::process::Pid::from_raw(pid.0.try_into().ok()?)?, PidfdFlags::empty()).ok()?;
        let executable = File::open(exe(pid)).ok()?;
        let path = fs::read_link(exe(pid)).ok()?;
        Some(Self { pid, executable, settings: Settings::of(pid), path, pidfd, code: Mutex::new(None) })
    }

    pub fn host(&self) -> Host {
        Host { kubelet: Some(self.pid), settings: Some(self.settings.clone()) }
    }

    pub fn code(&self) -> Result<Code> {
        self.code.lock().take().map_or_else(|| Code::read(self.executable.try_clone()?), Ok)
    }

    pub fn describe(&self, version: &str) -> String {
        format!("{} ({}, pid {})", format!("kubelet {version}").trim_end(), self.path.display(), self.pid)
    }

    /// Where the program's entry point lies in memory.
    pub fn entry_point(&self) -> Result<u64> {
        let vector = fs::read(format!("/proc/{}/auxv", self.pid)).context("cannot read its auxiliary vector")?;
        let mut pairs = vector.as_chunks::<16>().0.iter().map(|pair| bytemuck::cast::<_, [u64; 2]>(*pair));
        pairs.find(|[key, _]| *key == AT_ENTRY).map(|[_, address]| address).context("it has no entry point")
    }

    /// Returns when it has exited, or has become another program, as a wrapper does.
    pub async fn ended(&self) {
        let exited = async {
            match Readiness::of(&self.pidfd) {
                Ok(pidfd) => pidfd.wait().await,
                Err(_) => std::future::pending().await,
            }
        };
        let replaced = async {
            let inode = |file: std::io::Result<Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
            while inode(fs::metadata(exe(self.pid))) == inode(self.executable.metadata()) {
                tokio::time::sleep(EXEC_CHECK).await;
            }
        };
        tokio::select! {
            () = exited => {}
            () = replaced => {}
        }
    }
}

fn exe(pid: Pid) -> String {
    format!("/proc/{pid}/exe")
}

pub struct Finder {
    binary: Option<PathBuf>,
    other_programs: BTreeSet<FileIdentity>,
}

impl Finder {
    pub fn new(binary: Option<PathBuf>) -> Self {
        Self { binary, other_programs: BTreeSet::new() }
    }

    /// The oldest process that holds the kubelet's code: k3s runs one file as its kubelet and, later, as containerd.
    /// Failing that, one that is merely called `kubelet`, so that the operator hears why it cannot be probed.
    pub fn find(&mut self) -> Option<Process> {
        let own_namespace = procfs::namespace("self", "pid");
        let mut candidates: Vec<_> = procfs::pids_in("/proc")
            // Its arguments decide which sockets are called, so it must be root's, and not a nested node's.
            .filter(|pid| procfs::namespace(pid, "pid") == own_namespace)
            .filter(|pid| fs::metadata(format!("/proc/{pid}")).is_ok_and(|process| process.uid() == 0))
            .filter_map(|pid| Some((Stat::of(pid)?, pid)))
            .filter(|(stat, _)| stat.has_executed())
            .map(|(stat, pid)| (stat.name != "kubelet", stat.started, pid))
            .collect();
        candidates.sort_unstable();
        if let Some(wanted) = &self.binary {
            return Process::open(candidates.iter().find(|(.., pid)| runs(*pid, wanted))?.2);
        }
        let Some((pid, file, code)) = candidates.iter().find_map(|(.., pid)| self.kubelet_in(*pid)) else {
            return Process::open(candidates.first().filter(|(named_otherwise, ..)| !named_otherwise)?.2);
        };
        // It may have become another program meanwhile, and no probe goes where another file's code says.
        let process = Process::open(pid)?;
        *process.code.lock() = (FileIdentity::of(&process.executable.metadata().ok()?) == file).then_some(code);
        Some(process)
    }

    fn kubelet_in(&mut self, pid: Pid) -> Option<(Pid, FileIdentity, Code)> {
        let size_fits = fs::metadata(exe(pid)).ok()?.len() >= SMALLEST_KUBELET_BYTES;
        let file = size_fits.then(|| File::open(exe(pid)))?.ok()?;
        let identity = FileIdentity::of(&file.metadata().ok()?);
        if self.other_programs.contains(&identity) {
            return None;
        }
        let code = Code::read(file).ok().filter(Code::is_kubelet);
        if code.is_none() {
            if self.other_programs.len() >= MAX_REMEMBERED_FILES {
                self.other_programs.clear();
            }
            self.other_programs.insert(identity);
        }
        Some((pid, identity, code?))
    }
}

/// An upgrade may have replaced the file that a process still runs.
fn runs(pid: Pid, wanted: &std::path::Path) -> bool {
    let path = fs::read_link(exe(pid)).unwrap_or_default();
    path.to_str().is_some_and(|path| wanted == std::path::Path::new(path.trim_end_matches(" (deleted)")))
}
