//! Turns the tracepoints' records into events. It must never block, so it reads no file.

use plegwatch_engine::{DaemonExit, ExitStatus, Instant, KernelEvent, Pid, Process, SignalSent};
use plegwatch_records::kernel::{self as record, CgroupCreated, CgroupRemoved, Exited, OomKill, ProcessKey, Started};

use super::{
    Tracker, cgroup_path,
    cgroups::{Cgroup, CgroupId},
    memory_limit, process_names,
};
use crate::sources::{
    frame::Frame,
    procfs::{ProcessId, Ticks},
};

impl Tracker {
    /// `None` for other records, and for what does not belong to this node's pods.
    pub fn decode(&self, frame: Frame<'_>) -> Option<KernelEvent> {
        if let Some(record) = frame.get() {
            self.cgroup_created(record)
        } else if let Some(record) = frame.get() {
            self.started(record)
        } else if let Some(record) = frame.get() {
            self.exited(record)
        } else if let Some(record) = frame.get() {
            self.oom_killed(record)
        } else {
            self.cgroup_removed(frame.get()?)
        }
    }

    fn cgroup_created(&self, record: &CgroupCreated) -> Option<KernelEvent> {
        let components: Vec<_> = record.path.get()?.split('/').collect();
        let path = components.get(components.len().checked_sub(record.depth.try_into().ok()?)?..)?.join("/");
        let cgroup = Cgroup { id: CgroupId(record.cgroup), path };
        let Some((id, pod)) = cgroup_path::parse(&cgroup.path, self.cgroup_root().as_deref()) else {
            self.programs.unwatch_cgroup(cgroup.id);
            return None;
        };
        self.table.lock().add(id, pod.clone(), Some(cgroup));
        Some(KernelEvent::CgroupCreated { id, pod })
    }

    fn started(&self, record: &Started) -> Option<KernelEvent> {
        let init = process_id(record.init)?;
        let mut table = self.table.lock();
        let container = table.by_cgroup(CgroupId(record.cgroup))?;
        // An init that has left the cgroup is not there to show that a probe is younger.
        if container.init.is_some_and(|known| known < init) {
            return None;
        }
        (container.init, container.has_exited) = (Some(init), false);
        let (id, pod) = (container.id, container.pod.clone());
        if let Some(shim) = process_id(record.shim) {
            table.add_shim(shim, id, pod.clone());
        }
        Some(KernelEvent::Started { id, pod, pid: init.pid })
    }

    fn exited(&self, record: &Exited) -> Option<KernelEvent> {
        let ended = process_id(record.process)?;
        let (status, last_signal) = (ExitStatus::from_wait_status(record.wait_status), signal(&record.last_signal));
        let mut table = self.table.lock();
        if let Some(container) = table.by_init(ended) {
            container.has_exited = true;
            container.limits_at_exit = (record.wait_status != 0).then(|| Box::new(record.limits));
            return Some(KernelEvent::Exited { id: container.id, pod: container.pod.clone(), status, last_signal });
        }
        let process = process(record.process.pid, &record.name);
        let Some(known) = table.shims.get_mut(&ended) else {
            let watched = table.daemons.iter().find(|(_, watched)| watched.id == ended);
            let named = || process_names::daemon(&process.name).filter(|_| !table.bystanders.contains(&ended));
            let daemon = watched.map(|(daemon, _)| *daemon).or_else(named)?;
            let was_oom_killed = watched.is_some_and(|(_, watched)| watched.was_oom_killed);
            return Some(KernelEvent::DaemonExited {
                daemon,
                exit: DaemonExit { process, status, last_signal, was_oom_killed },
            });
        };
        known.has_exited = true;
        let container = process_names::is_shim_of_one_container(&process.name).then_some(known.container);
        Some(KernelEvent::ShimExited { pod: known.pod.clone(), container, shim: process, status, last_signal })
    }

    fn oom_killed(&self, record: &OomKill) -> Option<KernelEvent> {
        let mut table = self.table.lock();
        let victim = process_id(record.victim);
        table.daemons.values_mut().for_each(|daemon| daemon.was_oom_killed |= Some(daemon.id) == victim);
        let container = match record.cgroup {
            0 => table.by_init(victim?),
            cgroup => table.by_cgroup(CgroupId(cgroup)),
        }?;
        let (id, pod) = (container.id, container.pod.clone());
        let levels = record.levels.get(..record.depth.try_into().ok()?).filter(|_| self.knows_memory_layout);
        let limit = levels.and_then(|levels| memory_limit::that_was_hit(levels, id, &pod));
        Some(KernelEvent::OomKill { id, pod, victim: process(record.victim.pid, &record.name), limit })
    }

    fn cgroup_removed(&self, record: &CgroupRemoved) -> Option<KernelEvent> {
        let mut table = self.table.lock();
        let container = table.by_cgroup(CgroupId(record.cgroup))?;
        container.has_cgroup = false;
        Some(KernelEvent::CgroupRemoved { id: container.id, pod: container.pod.clone() })
    }
}

fn process_id(key: ProcessKey) -> Option<ProcessId> {
    Some(ProcessId { started: Ticks(key.start_ticks), pid: pid(key.pid)? })
}

fn pid(raw: u64) -> Option<Pid> {
    u32::try_from(raw).ok().filter(|pid| *pid != 0).map(Pid)
}

fn signal(sent: &record::SignalSent) -> Option<SignalSent> {
    let signal = u8::try_from(sent.signal).ok().filter(|signal| *signal != 0)?;
    let sender = (sent.by_process != 0).then(|| process(sent.sender_pid.into(), &sent.sender_name));
    let is_from_inside = sender.is_some() && sent.is_from_inside != 0;
    Some(SignalSent { signal, sender, at: Some(Instant::from_nanos(sent.at_ns)), is_from_inside })
}

fn process(raw_pid: u64, name: &[u8]) -> Process {
    let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
    Process { pid: pid(raw_pid), name: String::from_utf8_lossy(name).into_owned() }
}
