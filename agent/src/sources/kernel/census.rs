//! Reads what is there now, and makes sure that the kernel programs will see whatever happens to it next.

use std::{collections::BTreeSet, io};

use plegwatch_engine::{ContainerId, Instant, KernelEvent, PodUid, Presence, Resident};

use super::{
    Tracker,
    bundles::Store,
    cgroups::Cgroup,
    presence::Init,
    process_names,
    programs::{Role, Watch},
    table::Container,
};
use crate::sources::procfs::ProcessId;

impl Tracker {
    /// It fails rather than leave a cgroup out, which would say that it is gone.
    pub fn census(&self, asked: Instant) -> io::Result<Vec<KernelEvent>> {
        let root = self.cgroup_root();
        for (id, pod, cgroup) in self.cgroups.list(root.as_deref(), None)?.containers {
            self.add(id, pod, Some(cgroup))?;
        }
        // Where the runtime's files are barred, containers are still told by their cgroups.
        let stores = self.find_bundles(root.as_deref()).ok();

        let known: Vec<_> = self.table.lock().containers.values().cloned().collect();
        let (mut events, mut containers) = (Vec::new(), Vec::new());
        for container in known {
            let presence = self.follow(&container, stores.as_deref(), &mut events).unwrap_or_else(|_| {
                self.census_wanted.notify_one();
                Presence::Unidentified
            });
            let Container { id, pod, .. } = container;
            containers.extend((presence != Presence::NoCgroup).then_some(Resident { id, pod, presence }));
        }
        let mut shims_alone: BTreeSet<_> =
            self.table.lock().shims.values().filter(|shim| !shim.has_exited).map(|shim| shim.pod.clone()).collect();
        containers.iter().for_each(|resident| _ = shims_alone.remove(&resident.pod));
        events.push(KernelEvent::Census { asked, containers, shims_alone: shims_alone.into_iter().collect() });
        Ok(events)
    }

    /// Of any container, known or not.
    pub fn check(&self, asked: Instant, id: ContainerId, pod: &PodUid) -> io::Result<Vec<KernelEvent>> {
        let mut container = self.add(id, pod.clone(), None)?;
        if container.init.is_none() && !container.has_cgroup {
            let mut listed = self.cgroups.list(self.cgroup_root().as_deref(), Some(pod))?.containers.into_iter();
            container = self.add(id, pod.clone(), listed.find(|found| found.0 == id).map(|found| found.2))?;
        }
        let needs_shim = container.init.is_none() && self.table.lock().shims_of(pod).is_empty();
        let stores = if needs_shim { self.find_shims() } else { Ok(()) }.ok().and_then(|()| {
            let shims = self.table.lock().shims_of(pod);
            Store::all(&self.procfs, shims.iter().map(|shim| shim.pid)).ok()
        });
        let mut events = Vec::new();
        let presence = self.follow(&container, stores.as_deref(), &mut events)?;
        events.push(KernelEvent::Checked { asked, id, presence });
        Ok(events)
    }

    /// Adds the shims, and the containers that have a bundle and no cgroup.
    fn find_bundles(&self, root: Option<&str>) -> io::Result<Vec<Store>> {
        let known: Vec<_> = self.table.lock().shims.keys().copied().collect();
        known.into_iter().try_for_each(|shim| self.follow_shim(shim))?;
        self.find_shims()?;
        let shims: Vec<_> = self.table.lock().shims.keys().map(|shim| shim.pid).collect();
        let stores = Store::all(&self.procfs, shims)?;
        for store in &stores {
            for id in store.ids(&self.procfs)? {
                let is_new = !self.table.lock().containers.contains_key(&id);
                if is_new && let Some(pod) = store.pod_of(&self.procfs, id, root)? {
                    self.add(id, pod, None)?;
                }
            }
        }
        Ok(stores)
    }

    fn add(&self, id: ContainerId, pod: PodUid, cgroup: Option<Cgroup>) -> io::Result<Container> {
        self.table.lock().add(id, pod, cgroup).cloned().ok_or_else(|| io::Error::other("there are too many containers"))
    }

    fn follow(
        &self,
        container: &Container,
        stores: Option<&[Store]>,
        events: &mut Vec<KernelEvent>,
    ) -> io::Result<Presence> {
        let Container { id, pod, .. } = container;
        let mut init = self.find_init(container, stores)?;
        if let Some(cgroup) = container.live_cgroup() {
            // A cgroup may count as new only once it is seen to hold no init, and one may start between those two steps.
            if matches!(init, Init::Unidentified | Init::NoTrace) {
                self.note(self.programs.watch_cgroup(cgroup.id, false));
                init = self.find_init(container, stores)?;
            }
            if matches!(init, Init::Exists(_) | Init::Reaped) {
                self.note(self.programs.watch_cgroup(cgroup.id, true));
            }
        }
        let has_cgroup = self.recheck_cgroup(container)?;
        let stat = match init {
            Init::Exists(stat) => stat,
            Init::Unidentified => return Ok(Presence::Unidentified),
            Init::NoTrace => return Ok(if has_cgroup { Presence::Empty } else { Presence::NoCgroup }),
            Init::Reaped => {
                container.init.map(|init| self.follow_init(*id, init)).transpose()?;
                return Ok(if has_cgroup { Presence::Dead } else { Presence::NoCgroup });
            }
        };
        if let Some(known) = self.table.lock().containers.get_mut(id).filter(|known| known.init != Some(stat.id())) {
            known.has_exited = false;
            let was_mistaken = known.init.replace(stat.id()).is_some();
            events.extend(was_mistaken.then(|| KernelEvent::Started { id: *id, pod: pod.clone(), pid: stat.pid }));
        }
        if let Some(parent) = self.procfs.stat(stat.parent)?.filter(|parent| process_names::is_shim(&parent.name)) {
            self.table.lock().add_shim(parent.id(), *id, pod.clone());
            self.follow_shim(parent.id())?;
        }
        Ok(if self.follow_init(*id, stat.id())? { Presence::Alive(stat.pid) } else { Presence::Dead })
    }

    /// It comes after the map's entry is made, so that one made for a cgroup that has just been removed is taken back.
    fn recheck_cgroup(&self, container: &Container) -> io::Result<bool> {
        let Some(cgroup) = container.live_cgroup() else { return Ok(false) };
        let exists = self.cgroups.exists(cgroup)?;
        if !exists {
            self.programs.unwatch_cgroup(cgroup.id);
            if let Some(known) = self.table.lock().by_cgroup(cgroup.id) {
                known.has_cgroup = false;
            }
        }
        Ok(exists)
    }

    /// Returns whether it is alive, if only in the middle of exiting.
    fn follow_init(&self, id: ContainerId, init: ProcessId) -> io::Result<bool> {
        if !self.watch_until_exit(Role::Init, init)?
            && let Some(known) = self.table.lock().containers.get_mut(&id).filter(|known| known.init == Some(init))
        {
            known.has_exited = true;
        }
        Ok(self.procfs.stat_of(init)?.is_some_and(|stat| !stat.is_dead()))
    }

    /// Returns whether its exit is still to come.
    pub(super) fn watch_until_exit(&self, role: Role, process: ProcessId) -> io::Result<bool> {
        let watch = self.programs.watch_process(role, process);
        // Read afterwards: a process that has not begun to exit by now will meet the entry.
        let stat = self.procfs.stat_of(process)?.filter(|stat| !stat.is_dead());
        let is_to_come = stat.is_some_and(|stat| watch == Watch::AlreadyThere || !self.procfs.is_exiting(&stat));
        if is_to_come {
            self.note(watch);
        } else {
            self.programs.unwatch_process(role, process);
        }
        Ok(is_to_come)
    }

    fn note(&self, watch: Watch) {
        if watch == Watch::NoRoom {
            self.census_wanted.notify_one();
        }
    }
}
