//! Knows which container each tracked cgroup is, and brings those that were there before the agent under watch.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use plegwatch_engine::{
    ContainerId, ExitStatus, Inspection, KernelEvent, Pid, PodUid, Presence, Process, Resident, SignalSent,
};
use plegwatch_records::kernel::{self as record, CgroupCreated, CgroupRemoved, Exited, NOT_STARTED, OomKill, Started};
use tokio::sync::{Notify, watch};

use super::{
    Layout, cgroup_path, presence,
    scene::{self, Lead},
};
use crate::{
    bpf::Bpf,
    sources::{
        frame::Frame,
        host::Host,
        procfs::{self, Stat},
    },
};

/// As in the kernel programs.
const MAX_DEPTH: usize = 16;
const MAX_TRACKED: usize = 16_384;
const BPF_NOEXIST: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CgroupId(u64);

#[derive(Clone)]
struct Tracked {
    id: ContainerId,
    pod: PodUid,
    folder: PathBuf,
    init: Option<Pid>,
}

pub struct Tracker {
    pub layout: Layout,
    pub bpf: Arc<Bpf>,
    pub census_wanted: Notify,
    host: watch::Receiver<Host>,
    cgroups: Mutex<BTreeMap<CgroupId, Tracked>>,
}

impl Tracker {
    pub fn new(layout: Layout, bpf: Arc<Bpf>, host: watch::Receiver<Host>) -> Self {
        Self { layout, bpf, census_wanted: Notify::new(), host, cgroups: Mutex::default() }
    }

    pub fn len(&self) -> usize {
        self.cgroups.lock().len()
    }

    /// `None` for other records, and for cgroups that are not this node's containers.
    pub fn decode(&self, frame: Frame<'_>) -> Option<KernelEvent> {
        if let Some(record) = frame.get::<CgroupCreated>() {
            let components: Vec<_> = record.path.get()?.split('/').collect();
            let below_root = components.get(components.len().checked_sub(record.depth.try_into().ok()?)?..)?;
            let Tracked { id, pod, .. } = self.track(CgroupId(record.cgroup), &below_root.join("/"))?;
            return Some(KernelEvent::CgroupCreated { id, pod });
        }
        let mut cgroups = self.cgroups.lock();
        if let Some(record) = frame.get::<Started>() {
            let tracked = cgroups.get_mut(&CgroupId(record.cgroup))?;
            let pid = *tracked.init.insert(Pid(record.pid.try_into().ok()?));
            return Some(KernelEvent::Started { id: tracked.id, pod: tracked.pod.clone(), pid });
        }
        if let Some(record) = frame.get::<Exited>() {
            let tracked = cgroups.get(&CgroupId(record.cgroup))?;
            let (status, last_signal) = (ExitStatus::from_wait_status(record.wait_status), signal(&record.last_signal));
            return Some(KernelEvent::Exited { id: tracked.id, pod: tracked.pod.clone(), status, last_signal });
        }
        if let Some(record) = frame.get::<OomKill>() {
            let tracked = cgroups.get(&CgroupId(record.cgroup))?;
            return Some(KernelEvent::OomKill {
                id: tracked.id,
                pod: tracked.pod.clone(),
                victim: process(record.pid, &record.name),
                limit: None,
            });
        }
        let Tracked { id, pod, .. } = cgroups.remove(&CgroupId(frame.get::<CgroupRemoved>()?.cgroup))?;
        Some(KernelEvent::CgroupRemoved { id, pod })
    }

    pub fn census(&self) -> Vec<Resident> {
        self.walk(&self.layout.mount, MAX_DEPTH);
        let tracked = self.cgroups.lock().clone();
        let resident = |(cgroup, tracked): (CgroupId, Tracked)| Resident {
            presence: self.inspect(cgroup, &tracked),
            id: tracked.id,
            pod: tracked.pod,
        };
        tracked.into_iter().map(resident).filter(|resident| resident.presence != Presence::NoCgroup).collect()
    }

    pub fn presence(&self, id: ContainerId) -> Presence {
        self.find(id).map_or(Presence::NoCgroup, |(cgroup, tracked)| self.inspect(cgroup, &tracked))
    }

    pub fn scene(&self, id: Option<ContainerId>) -> Inspection {
        let Some((_, tracked)) = id.and_then(|id| self.find(id)) else {
            return scene::inspect(&Lead { id, ..Lead::default() });
        };
        let neighbours = self
            .cgroups
            .lock()
            .values()
            .filter(|other| other.pod == tracked.pod)
            .filter_map(|other| other.init)
            .collect();
        let freezer = self.layout.freezer_of(&tracked.folder);
        scene::inspect(&Lead {
            id,
            cgroup: Some(&tracked.folder),
            freezer: freezer.as_deref(),
            init: tracked.init,
            neighbours,
        })
    }

    fn find(&self, id: ContainerId) -> Option<(CgroupId, Tracked)> {
        let cgroups = self.cgroups.lock();
        cgroups.iter().find(|(_, tracked)| tracked.id == id).map(|(cgroup, tracked)| (*cgroup, tracked.clone()))
    }

    fn track(&self, cgroup: CgroupId, path: &str) -> Option<Tracked> {
        let (id, pod) = cgroup_path::parse(path, self.host.borrow().cgroup_root().as_deref())?;
        let mut cgroups = self.cgroups.lock();
        let tracked = Tracked { id, pod, folder: self.layout.mount.join(path), init: None };
        (cgroups.len() < MAX_TRACKED).then(|| cgroups.entry(cgroup).or_insert(tracked).clone())
    }

    fn walk(&self, folder: &Path, depth: usize) {
        for child in presence::subfolders(folder) {
            let Some(path) = child.strip_prefix(&self.layout.mount).ok().and_then(Path::to_str) else { continue };
            if !path.rsplit('/').next().is_some_and(cgroup_path::holds_container_id) {
                if depth > 1 {
                    self.walk(&child, depth - 1);
                }
            } else if let Ok(metadata) = fs::metadata(&child) {
                self.track(CgroupId(metadata.ino()), path);
            }
        }
    }

    /// Looks at a container, and makes sure that the kernel programs will see whatever happens to it next.
    fn inspect(&self, cgroup: CgroupId, tracked: &Tracked) -> Presence {
        let init = tracked.init.or_else(|| self.adopt(cgroup, &tracked.folder));
        let presence = match init {
            Some(init) => self.follow(cgroup, init, &tracked.folder),
            None if presence::holds_only_zombies(&tracked.folder) => Presence::Dead,
            None => Presence::Empty,
        };
        // Last, so that an entry made for a cgroup that has just been removed is taken back.
        if tracked.folder.exists() {
            // With no room in the map, no tracepoint will tell what becomes of it.
            if self.bpf.tables.cgroups.lock().get(&cgroup.0, 0).is_err() {
                self.census_wanted.notify_one();
            }
            return presence;
        }
        self.cgroups.lock().remove(&cgroup);
        _ = self.bpf.tables.cgroups.lock().remove(&cgroup.0);
        Presence::NoCgroup
    }

    fn adopt(&self, cgroup: CgroupId, folder: &Path) -> Option<Pid> {
        let search = || presence::find_init(&presence::members(folder));
        // A cgroup may count as new only once it is seen to hold no init, and one may start between those two steps.
        let init = search().or_else(|| {
            _ = self.bpf.tables.cgroups.lock().insert(cgroup.0, NOT_STARTED, BPF_NOEXIST);
            search()
        })?;
        Some(*self.cgroups.lock().get_mut(&cgroup)?.init.get_or_insert(init))
    }

    fn follow(&self, cgroup: CgroupId, init: Pid, folder: &Path) -> Presence {
        let tables = &self.bpf.tables;
        let watched = tables.inits.lock().get(&init.0, 0).is_ok_and(|owner| owner == cgroup.0);
        let is_member = watched || presence::members(folder).contains(&init);
        _ = tables.cgroups.lock().insert(cgroup.0, init.0, 0);
        if !watched && is_member {
            _ = tables.inits.lock().insert(init.0, cgroup.0, 0);
        }
        let stat = Stat::of(init).filter(|stat| !stat.is_dead());
        let exiting = stat.as_ref().is_some_and(|stat| procfs::is_exiting(init, stat));
        if !watched && is_member && (stat.is_none() || exiting) {
            // It has passed the tracepoint that would remove the entry.
            _ = tables.inits.lock().remove(&init.0);
        }
        // An exiting process has left its cgroup. Any other stranger has merely been given the same PID.
        if stat.is_some() && (is_member || exiting) { Presence::Alive(init) } else { Presence::Dead }
    }
}

fn signal(sent: &record::SignalSent) -> Option<SignalSent> {
    let signal = u8::try_from(sent.signal).ok().filter(|signal| *signal != 0)?;
    Some(SignalSent { signal, sender: (sent.by_process != 0).then(|| process(sent.sender_pid, &sent.sender_name)) })
}

fn process(pid: u64, name: &[u8]) -> Process {
    let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
    Process {
        pid: u32::try_from(pid).ok().filter(|pid| *pid != 0).map(Pid),
        name: String::from_utf8_lossy(name).into_owned(),
    }
}
