//! Finds the node's kubelet. k3s runs one file as its kubelet, its containerd, its kubectl and an idle parent, so holding
//! the kubelet's code proves nothing.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    time::Duration,
};

use plegwatch_engine::Pid;
use tokio::task::spawn_blocking;

use super::{
    Code, Process,
    listener::root_dir_served_by,
    process::{FileIdentity, exe},
};
use crate::{
    privileges,
    sources::procfs::{self, Stat},
};

/// No smaller file holds a kubelet, so none is opened to look for one.
const SMALLEST_KUBELET_BYTES: u64 = 30 << 20;
const MAX_REMEMBERED_FILES: usize = 256;
const FIRST_LOOK_FOR_PROOF: Duration = Duration::from_secs(1);
const SLOWEST_LOOK_FOR_PROOF: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Kubelet,
    Other,
    /// It is damaged, or was built with an unknown Go.
    Unknown,
}

#[derive(Clone)]
pub struct Finder {
    binary: Option<PathBuf>,
    files: BTreeMap<FileIdentity, Holds>,
    /// At the last search, a process that held the kubelet's code and ran no kubelet.
    idle: Option<Pid>,
}

struct Candidate {
    pid: Pid,
    is_called_kubelet: bool,
}

impl Finder {
    pub fn new(binary: Option<PathBuf>) -> Self {
        Self { binary, files: BTreeMap::new(), idle: None }
    }

    /// The process that is proven to run a kubelet. Until there is one, one that is called `kubelet`: the probes are
    /// then on from its start, or the operator hears why they cannot be.
    pub fn find(&mut self) -> Option<Process> {
        let mut unproven = Vec::new();
        for candidate in self.candidates() {
            let holds = self.holds(candidate.pid);
            if holds != Holds::Other
                && let Some(root_dir) = root_dir_served_by(candidate.pid)
            {
                return Process::open(candidate.pid, Some(root_dir));
            }
            unproven.push((candidate, holds));
        }
        unproven.sort_by_key(|(_, holds)| *holds != Holds::Kubelet);
        self.idle = unproven.first().filter(|(_, holds)| *holds == Holds::Kubelet).map(|(idle, _)| idle.pid);
        Process::open(unproven.iter().find(|(candidate, _)| candidate.is_called_kubelet)?.0.pid, None)
    }

    /// Of the last search.
    pub fn why_none(&self) -> String {
        match (self.idle, privileges::advice()) {
            (Some(pid), _) => format!(
                "no kubelet is running: pid {pid} holds the kubelet's code, and serves no podresources socket. Waiting \
                 for one that does"
            ),
            (None, advice) if advice.is_empty() => {
                "no kubelet is running in this PID namespace. In a pod, set hostPID: true. If --kubelet-binary is \
                 given, it must be the path of the file that the kubelet runs"
                    .to_owned()
            }
            (None, advice) => format!("no kubelet can be seen with the agent's privileges{advice}"),
        }
    }

    pub fn has_candidates(&self) -> bool {
        !self.candidates().is_empty()
    }

    /// Returns when another process is proven to be the kubelet, and never once this one is.
    pub async fn disprove(mut self, process: &Process) {
        let (mut is_proven, mut pause) = (process.is_proven, FIRST_LOOK_FOR_PROOF);
        while !is_proven {
            tokio::time::sleep(pause).await;
            pause = SLOWEST_LOOK_FOR_PROOF.min(pause * 2);
            let Ok((found, finder)) = spawn_blocking(move || (self.find(), self)).await else { break };
            self = finder;
            match found.filter(|found| found.is_proven) {
                Some(other) if other.pid != process.pid => return,
                found => is_proven = found.is_some(),
            }
        }
        std::future::pending().await
    }

    /// Those that are called `kubelet` first, and then the oldest.
    fn candidates(&self) -> Vec<Candidate> {
        let own_namespace = procfs::namespace("self", "pid");
        let mut found: Vec<_> = procfs::pids_in("/proc")
            // Its arguments decide which sockets are called, so it must be root's, and not a nested node's.
            .filter(|pid| procfs::namespace(pid, "pid") == own_namespace)
            .filter(|pid| fs::metadata(format!("/proc/{pid}")).is_ok_and(|process| process.uid() == 0))
            .filter(|pid| self.binary.as_ref().is_none_or(|wanted| runs(*pid, wanted)))
            .filter_map(Stat::of)
            .filter(Stat::has_executed)
            .map(|stat| (stat.name != "kubelet", stat.started, stat.pid))
            .collect();
        found.sort_unstable();
        found
            .into_iter()
            .map(|(named_otherwise, _, pid)| Candidate { pid, is_called_kubelet: !named_otherwise })
            .collect()
    }

    fn holds(&mut self, pid: Pid) -> Holds {
        let is_large = fs::metadata(exe(pid)).is_ok_and(|file| file.len() >= SMALLEST_KUBELET_BYTES);
        let Some(Ok(file)) = is_large.then(|| File::open(exe(pid))) else { return Holds::Other };
        let Ok(metadata) = file.metadata() else { return Holds::Unknown };
        if self.files.len() >= MAX_REMEMBERED_FILES {
            self.files.clear();
        }
        *self.files.entry(FileIdentity::of(&metadata)).or_insert_with(|| match Code::read(file) {
            Ok(code) if code.is_kubelet() => Holds::Kubelet,
            Ok(_) => Holds::Other,
            Err(_) => Holds::Unknown,
        })
    }
}

/// An upgrade may have replaced the file that a process still runs.
fn runs(pid: Pid, wanted: &Path) -> bool {
    let path = fs::read_link(exe(pid)).unwrap_or_default();
    path.to_str().is_some_and(|path| wanted == Path::new(path.trim_end_matches(" (deleted)")))
}
