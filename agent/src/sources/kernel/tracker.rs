//! Knows each container's init and cgroup, and each pod's shims. Records keep it current, and reads fill it in.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use plegwatch_engine::{Instant, PodUid};
use tokio::sync::{Notify, watch};

use super::{
    Layout, cgroup_path, cgroups::Cgroups, inspection::Lasting, look::Earlier, programs::Programs, table::Table,
};
use crate::{
    bpf::Bpf,
    sources::{host::Host, procfs::Procfs},
};

pub struct Tracker {
    pub census_wanted: Notify,
    /// For the operator.
    pub(super) description: String,
    pub(super) knows_memory_layout: bool,
    pub(super) procfs: Procfs,
    pub(super) cgroups: Cgroups,
    pub(super) programs: Arc<dyn Programs>,
    pub(super) host: watch::Receiver<Host>,
    pub(super) table: Mutex<Table>,
    /// When every process was last read, for shims that no container has led to.
    pub(super) shims_sought: Mutex<Option<Instant>>,
    pub(super) lasting: Lasting,
    pub(super) earlier: Earlier,
}

impl Tracker {
    pub fn new(layout: Layout, bpf: Arc<Bpf>, host: watch::Receiver<Host>) -> Self {
        let (description, knows_memory_layout) = (layout.to_string(), layout.knows_memory());
        let cgroups = Cgroups { is_unified: layout.is_unified(), mount: layout.mount };
        Self { description, knows_memory_layout, ..Self::reading(Procfs::default(), cgroups, bpf, host) }
    }

    pub(super) fn reading(
        procfs: Procfs,
        cgroups: Cgroups,
        programs: Arc<dyn Programs>,
        host: watch::Receiver<Host>,
    ) -> Self {
        Self {
            census_wanted: Notify::new(),
            description: String::new(),
            knows_memory_layout: false,
            procfs,
            cgroups,
            programs,
            host,
            table: Mutex::default(),
            shims_sought: Mutex::default(),
            lasting: Lasting::default(),
            earlier: Earlier::default(),
        }
    }

    /// Forgets what is over. Call it about once a second, when the ring has been read to its end.
    pub fn sweep(&self) {
        self.table.lock().sweep();
    }

    /// The entries in each table, by the label that `plegwatch_tracked` gives it.
    pub fn sizes(&self) -> [(&'static str, usize); 2] {
        let table = self.table.lock();
        let cgroups = table.containers.values().filter(|container| container.has_cgroup).count();
        [("cgroups", cgroups), ("processes", table.containers.len() - cgroups + table.shims.len())]
    }

    pub(super) fn cgroup_root(&self) -> Option<String> {
        self.host.borrow().cgroup_root()
    }

    pub(super) fn pod_cgroup(&self, pod: &PodUid) -> io::Result<Option<String>> {
        let root = self.cgroup_root();
        let above_container = self.table.lock().containers.values().filter(|each| each.pod == *pod).find_map(|each| {
            let (parent, _) = each.live_cgroup()?.path.rsplit_once('/')?;
            cgroup_path::parse_pod(parent, root.as_deref()).map(|_| parent.to_owned())
        });
        if above_container.is_some() {
            return Ok(above_container);
        }
        Ok(self.cgroups.list(root.as_deref(), Some(pod))?.pods.pop())
    }
}
