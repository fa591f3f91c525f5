//! The closer looks, and the symptoms that they are taken for.

use std::time::Duration;

use super::Intake;
use crate::{
    names::PodUid,
    observation::{Daemon, Focus, Holder, Lack, Look, ProbeFailure, ProbeKind, RaisedEvent},
    time::Instant,
    world::{Answered, stage::Stage},
};

impl Intake<'_> {
    pub(super) fn probe_failed(&mut self, event: &RaisedEvent, kind: ProbeKind, at: Instant) {
        let Some(name) = event.container.as_deref() else { return };
        let spec = self.world.pods.get(&event.pod).and_then(|pod| pod.spec_of(name)?.probe(kind));
        let timeout = spec.filter(|_| event.failure == Some(ProbeFailure::TimedOut)).map(|spec| spec.timeout_seconds);
        self.world.update_containers_of(&event.pod, |run| {
            if run.name() == Some(name) && run.life.start.is_some() && run.life.end.is_none_or(|end| end.instant() > at)
            {
                run.strain.failed(at, Duration::from_secs(timeout.unwrap_or(0).into()));
            }
        });
    }

    pub(super) fn looked(&mut self, answered: Answered, focus: &Focus, mut look: Look) {
        if focus.pod().is_some_and(|uid| !self.world.pods.contains_key(uid)) {
            return;
        }
        for shortage in &mut look.shortages {
            if let Lack::Mounts { path, .. } = &shortage.lack {
                let pod = self.world.pod_that_spreads_mounts_at(path).cloned();
                shortage.held_by = pod.map(|uid| Holder { process: None, pod: Some(uid), name: None, amount: None });
            }
        }
        for holder in look.holders_mut() {
            holder.name = holder.pod.as_ref().and_then(|uid| self.world.about_pod(uid).pod);
        }
        match focus {
            Focus::Pod(uid) => self.containers_seen(uid, answered, &look),
            Focus::Daemons => self.daemons_measured(&look),
            Focus::Node(_) | Focus::Pulls => {
                let world = &*self.world;
                let has_ended =
                    |uid| world.containers_of(uid).any(|run| run.life.end.is_some() && !run.life.death_noted);
                let moving =
                    world.pods.iter().filter(|(uid, pod)| pod.progress.stage != Stage::Running || has_ended(uid));
                let moving: Vec<_> = moving.map(|(uid, _)| uid.clone()).collect();
                moving.iter().for_each(|uid| self.touch_pod(uid));
            }
            Focus::Runtime | Focus::Shims(_) => self.touch_calls(),
            Focus::Drivers(uid) => self.touch_pod(uid),
        }
        self.world.looks.insert(focus.clone(), (answered, look));
    }

    fn containers_seen(&mut self, uid: &PodUid, answered: Answered, look: &Look) {
        for (id, usage) in &look.containers {
            let Some(run) = self.world.containers.get_mut(id).filter(|run| run.life.end.is_none()) else { continue };
            run.unheeded_stop.clone_from(&usage.unheeded_stop);
            // A program that has been told to stop closes its sockets, and no longer shows why it was told to.
            let is_spoilt = run.stopping.is_some() && run.strain.usage.is_some();
            if run.strain.unexamined().is_some_and(|failed| failed <= answered.asked) && !is_spoilt {
                let mut usage = usage.clone();
                usage.sockets.take_if(|_| run.stopping.is_some());
                usage.shortages.extend(look.shortages.iter().cloned());
                run.strain.usage = Some((answered.asked, usage));
            }
        }
        self.touch_pod(uid);
    }

    fn daemons_measured(&mut self, look: &Look) {
        for daemon in Daemon::ALL {
            let usage = look.daemons.iter().find(|(its, _)| its == daemon).map(|(_, usage)| usage);
            match usage.and_then(|usage| self.world.starving_after(*daemon, &usage.shortages)) {
                Some(run) => self.world.starving.insert(*daemon, run),
                None => self.world.starving.remove(daemon),
            };
        }
        self.touch_daemons();
        self.touch_pleg();
    }
}
