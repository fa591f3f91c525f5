//! The threads around a stuck container, read before a restart destroys them.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};

use super::{Answered, World};
use crate::{
    names::{ContainerId, PodUid},
    observation::{Inspection, Mount, MountTrouble, Part, Process, Threads},
    time::Instant,
    world::obstacle::Obstacle,
};

#[derive(Clone, Default)]
pub struct ThreadSnapshot {
    pub answered: Answered,
    pub inspection: Inspection,
    pub read_at: Instant,
}

/// A runtime gives up on a helper that hangs and starts another, and a look can fall between the two.
const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(90);

impl ThreadSnapshot {
    /// `changed` is when the container last started or ended. A helper from before that was busy with something else.
    pub fn renew(&mut self, answered: Answered, inspection: &Inspection, changed: Instant) {
        let has_helper = |seen: &Inspection| seen.has(Part::OciRuntime);
        let is_between = has_helper(&self.inspection) && !has_helper(inspection) && Obstacle::of(inspection).is_none();
        if !is_between || self.read_at < changed || answered.at - self.read_at > BETWEEN_ATTEMPTS {
            (self.inspection, self.read_at) = (inspection.clone(), answered.at);
        }
        self.answered = answered;
    }
}

impl World {
    /// An inspection from before the trouble began says nothing of it.
    pub fn inspection(&self, id: Option<ContainerId>, since: Instant) -> Option<&Inspection> {
        self.threads.get(&id).filter(|threads| threads.answered.asked >= since).map(|threads| &threads.inspection)
    }

    /// A daemon's wait for a mount is a pod's trouble only if the pod uses that mount.
    pub fn tied_to(&self, uid: Option<&PodUid>, seen: &Inspection) -> Inspection {
        let Some(uid) = uid else { return seen.clone() };
        let paths =
            self.pods.get(uid).and_then(|pod| pod.details()?.spec.as_ref()).map_or(&[][..], |spec| &spec.host_paths);
        let is_used = |mount: &Mount| paths.iter().any(|path| Path::new(path).starts_with(&mount.path));
        let mut tied = seen.clone();
        tied.mounts.retain(|mount| !mount.is_only_a_daemons || is_used(mount));
        if seen.has_dead_mount() && !tied.has_dead_mount() {
            tied.threads.retain(|threads| threads.part != Part::Daemon || threads.state != 'D');
        }
        tied
    }

    pub fn pod_inspection(&self, uid: &PodUid, since: Instant) -> Option<&Inspection> {
        let seen = self.pods.get(uid)?.progress.inspection.as_ref()?;
        (seen.answered.asked >= since).then_some(&seen.inspection)
    }
}

impl Inspection {
    pub(crate) fn evidence(&self) -> Value {
        let row = |threads: &Threads| {
            let Threads { part, process, state, waiting_in, count } = threads;
            json!({ "part": part, "process": process.to_string(), "state": state, "waiting_in": waiting_in, "threads": count })
        };
        let frozen = self.frozen.then(|| json!({ "part": "cgroup", "state": "frozen" }));
        let mounts = self.mounts.iter().map(|mount| {
            json!({ "part": "mount", "path": mount.path, "filesystem": mount.filesystem, "state": mount.trouble })
        });
        frozen.into_iter().chain(self.threads.iter().map(row)).chain(mounts).collect()
    }

    pub(crate) fn has_dead_mount(&self) -> bool {
        self.mounts.iter().any(|mount| mount.trouble == MountTrouble::Dead)
    }

    pub(crate) fn leftover_process(&self) -> Option<&Threads> {
        let is_the_pods = |threads: &&Threads| matches!(threads.part, Part::Shim | Part::Init | Part::Container);
        self.threads.iter().filter(is_the_pods).find(|threads| threads.state != 'Z')
    }

    pub(crate) fn has_remains(&self) -> bool {
        self.pod_cgroup.is_some() || self.leftover_process().is_some()
    }

    /// Whether all that keeps init from ending is a zombie of the shim's, as an exec leaves when the shim is stopped.
    pub(crate) fn shim_holds_init(&self) -> bool {
        self.has(Part::Unreaped) && !self.has(Part::Reaper)
    }

    /// A process whose main thread has exited shows as a zombie, while its other threads run.
    pub(crate) fn lives_on(&self, process: &Process) -> bool {
        self.threads.iter().any(|threads| threads.process == *process && threads.state != 'Z')
    }

    pub(crate) fn has(&self, part: Part) -> bool {
        self.threads.iter().any(|threads| threads.part == part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::Pid;

    #[test]
    fn a_helper_is_remembered_between_attempts_but_not_past_a_change_of_the_container() {
        let at = |seconds| Instant::default() + Duration::from_secs(seconds);
        let answered = |seconds| Answered { asked: at(seconds), at: at(seconds) };
        let process = Process { pid: Some(Pid(7)), name: "runc".into() };
        let helper = Threads { part: Part::OciRuntime, process, state: 'S', waiting_in: Default::default(), count: 1 };
        let mut seen = ThreadSnapshot::default();
        seen.renew(answered(10), &Inspection { threads: vec![helper], ..Inspection::default() }, at(5));
        seen.renew(answered(20), &Inspection::default(), at(5));
        assert!(seen.inspection.has(Part::OciRuntime));
        seen.renew(answered(30), &Inspection::default(), at(25));
        assert_eq!(seen.inspection, Inspection::default());
    }
}
