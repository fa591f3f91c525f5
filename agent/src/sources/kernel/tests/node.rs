//! A node's `/proc`, cgroups and bundles as plain files, and the kernel programs' maps in memory.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::{MetadataExt as _, symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use plegwatch_engine::{ContainerId, Instant, KernelEvent, Pid, PodUid, Presence};
use plegwatch_records::{Record, kernel::ProcessKey};
use tokio::sync::watch;

use crate::sources::{
    frame::Frame,
    kernel::{
        Tracker,
        cgroups::{CgroupId, Cgroups},
        programs::{Programs, Role, Watch},
    },
    procfs::{ProcessId, Procfs},
};

/// Not the usual folder, so it must be learned from the shim.
const STORE: &str = "run/k3s/tasks";
pub const POD_CGROUP: &str = "kubepods/poda-b";
pub const SHIM: u32 = 50;
/// In ticks. Bundles are written now.
pub const UPTIME: u64 = 100_000;

pub fn id(digit: char) -> ContainerId {
    digit.to_string().repeat(64).parse().unwrap()
}

pub fn pod() -> PodUid {
    PodUid::new("a-b")
}

#[derive(Default)]
pub struct Maps {
    pub cgroups: Mutex<BTreeSet<CgroupId>>,
    pub processes: Mutex<BTreeSet<(Role, Pid)>>,
    pub attached: Mutex<Vec<String>>,
    pub refused: Mutex<Option<&'static str>>,
}

impl Programs for Maps {
    fn attach(&self, tracepoint: &str) -> Result<()> {
        ensure!(*self.refused.lock() != Some(tracepoint), "refused");
        self.attached.lock().push(tracepoint.to_owned());
        Ok(())
    }

    fn watch_cgroup(&self, cgroup: CgroupId, _: bool) -> Watch {
        if self.cgroups.lock().insert(cgroup) { Watch::Added } else { Watch::AlreadyThere }
    }

    fn unwatch_cgroup(&self, cgroup: CgroupId) {
        self.cgroups.lock().remove(&cgroup);
    }

    fn watch_process(&self, role: Role, process: ProcessId) -> Watch {
        if self.processes.lock().insert((role, process.pid)) { Watch::Added } else { Watch::AlreadyThere }
    }

    fn unwatch_process(&self, role: Role, process: ProcessId) {
        self.processes.lock().remove(&(role, process.pid));
    }
}

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: u32,
    pub name: &'static str,
    pub parent: u32,
    pub state: char,
    pub started: u64,
    pub has_executed: bool,
    pub leads_pid_namespace: bool,
}

impl Process {
    /// The shim's child, in a shared PID namespace.
    pub const fn new(pid: u32, name: &'static str) -> Self {
        let started = 1000 + pid as u64;
        Self { pid, name, parent: SHIM, state: 'S', started, has_executed: true, leads_pid_namespace: false }
    }

    pub fn key(self) -> ProcessKey {
        ProcessKey { pid: self.pid.into(), start_ticks: self.started }
    }
}

/// It has one pod, whose sandbox is `id('0')`, and that pod's shim.
pub struct Node {
    folder: tempfile::TempDir,
    pub maps: Arc<Maps>,
    pub tracker: Arc<Tracker>,
}

impl Node {
    pub fn new() -> Self {
        Self::with_cgroups(true)
    }

    pub fn with_cgroups(is_unified: bool) -> Self {
        let (folder, maps) = (tempfile::tempdir().unwrap(), Arc::new(Maps::default()));
        let (procfs, cgroups) =
            (Procfs(folder.path().join("proc")), Cgroups { mount: folder.path().join("pids"), is_unified });
        let tracker = Tracker::reading(procfs, cgroups, maps.clone(), watch::channel(Default::default()).1);
        let node = Self { folder, maps, tracker: Arc::new(tracker) };
        node.write("proc/uptime", &format!("{}.00 0.00\n", UPTIME / 100));
        node.write("proc/self/ns/pid", "");
        node.write(&format!("pids/{POD_CGROUP}/cgroup.procs"), "");
        node.run(Process { parent: 0, ..Process::new(1, "systemd") });
        node.run(Process { parent: 1, ..Process::new(SHIM, "containerd-shim") });
        symlink(format!("/{STORE}/{}", id('0')), node.path(&format!("proc/{SHIM}/cwd"))).unwrap();
        node.bundle(id('0'), None);
        node
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn remove(&self, folder: &str) {
        fs::remove_dir_all(self.path(folder)).unwrap();
    }

    /// It takes the place of any that has its PID.
    pub fn run(&self, process: Process) {
        let Process { pid, name, parent, state, started, .. } = process;
        let flags = if process.has_executed { 0 } else { 0x40 };
        let stat = format!("{pid} ({name}) {state} {parent} 0 0 0 -1 {flags} 0 0 0 0 0 0 0 0 20 0 1 0 {started} 0\n");
        let inner = if process.leads_pid_namespace { 1 } else { pid };
        self.write(&format!("proc/{pid}/stat"), &stat);
        self.write(&format!("proc/{pid}/task/{pid}/stat"), &stat);
        self.write(&format!("proc/{pid}/comm"), &format!("{name}\n"));
        self.write(&format!("proc/{pid}/status"), &format!("NSpid:\t{pid}\t{inner}\n"));
        if symlink(self.folder.path(), self.path(&format!("proc/{pid}/root"))).is_ok() {
            symlink("../self/ns", self.path(&format!("proc/{pid}/ns"))).unwrap();
        }
    }

    /// Makes or refills a child of the pod's cgroup.
    pub fn cgroup(&self, name: impl std::fmt::Display, members: &[u32]) -> u64 {
        let listing: Vec<_> = members.iter().map(ToString::to_string).collect();
        self.write(&format!("pids/{POD_CGROUP}/{name}/cgroup.procs"), &listing.join("\n"));
        fs::metadata(self.path(&format!("pids/{POD_CGROUP}/{name}"))).unwrap().ino()
    }

    pub fn bundle(&self, id: ContainerId, init: Option<u32>) {
        let config = format!(r#"{{"process":{{"env":["A=b"]}},"linux":{{"cgroupsPath":"/{POD_CGROUP}/{id}"}}}}"#);
        self.write(&format!("{STORE}/{id}/config.json"), &config);
        init.iter().for_each(|init| self.write(&format!("{STORE}/{id}/init.pid"), &init.to_string()));
    }

    pub fn decode<R: Record>(&self, record: R) -> Option<KernelEvent> {
        self.tracker.decode(Frame { tag: R::TAG, body: bytemuck::bytes_of(&record) })
    }

    pub fn presence(&self, id: ContainerId) -> Presence {
        match self.tracker.check(Instant::default(), id, &pod()).unwrap()[..] {
            [KernelEvent::Checked { presence, .. }] => presence,
            ref other => panic!("{other:?}"),
        }
    }

    pub fn census(&self) -> Vec<(ContainerId, Presence)> {
        match &self.tracker.census(Instant::default()).unwrap()[..] {
            [KernelEvent::Census { containers, .. }] => {
                containers.iter().map(|each| (each.id, each.presence)).collect()
            }
            other => panic!("{other:?}"),
        }
    }

    pub fn is_watched(&self, role: Role, pid: u32) -> bool {
        self.maps.processes.lock().contains(&(role, Pid(pid)))
    }
}
