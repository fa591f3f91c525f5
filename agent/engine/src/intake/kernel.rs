//! Facts from the kernel.

use std::{collections::BTreeSet, time::Duration};

use super::Intake;
use crate::{
    names::{ContainerId, Layer, PodUid},
    observation::{ExitStatus, KernelEvent, Presence, Resident, Target},
    subject::Subject,
    time::Instant,
    world::{
        Answered,
        container::Container,
        diagnosis::TOGETHER,
        life::{Life, Moment, OomKill},
        progress::ShimDeath,
        threads::ThreadSnapshot,
    },
};

/// Kills within this time count as the first of them, or a stream of kills would put off its finding for ever.
const ONE_OOM_EPISODE: Duration = Duration::from_secs(60);

/// Whether the layers could have heard of an event before it happened.
#[derive(PartialEq)]
enum Layers {
    CannotKnowYet,
    /// A runtime reports a start up to a few hundred milliseconds before the exec.
    MayKnow,
}

impl Intake<'_> {
    pub(super) fn take_kernel(&mut self, event: &KernelEvent, at: Instant) {
        let now = Some(Moment::Witnessed(at));
        match event {
            KernelEvent::CgroupCreated { id, pod } => {
                let pod_runs = self.world.containers_of(pod).any(|other| other.life.is_running());
                self.witness(*id, pod, at, Layers::CannotKnowYet, |life| (life.created, life.removed) = (now, None));
                self.world.containers.modify(id, |container| container.joined_running_pod = pod_runs);
            }
            KernelEvent::Started { id, pod, pid } => self.witness(*id, pod, at, Layers::MayKnow, |life| {
                life.created.get_or_insert(Moment::Found(at));
                life.start = now;
                life.init_lives(*pid);
            }),
            KernelEvent::Exited { id, pod, status, last_signal } => {
                self.witness(*id, pod, at, Layers::CannotKnowYet, |life| {
                    life.created.get_or_insert(Moment::Found(at));
                    life.start.get_or_insert(Moment::Found(at));
                    life.end = now;
                    life.exit = Some(*status);
                    life.last_signal.clone_from(last_signal);
                });
                if self.world.containers.get(id).is_some_and(|run| run.name().is_some() && run.stop_called.is_none()) {
                    self.world.last_uncalled_exit = Some(*id);
                }
            }
            KernelEvent::CgroupRemoved { id, pod } => {
                self.witness(*id, pod, at, Layers::MayKnow, |life| life.removed = now);
            }
            KernelEvent::OomKill { id, pod, victim, limit } => {
                self.oom_killed(*id, pod, OomKill { at, victim: victim.clone(), limit: limit.clone() });
            }
            KernelEvent::Inspected { asked, id, inspection } => {
                let is_wanted = |id| self.world.containers.contains_key(&id) || self.world.calls.any_on(id);
                if id.is_none_or(is_wanted) {
                    let answered = Answered { asked: *asked, at };
                    let changed = id.and_then(|id| self.world.containers.get(&id)).map(|known| known.changed);
                    let pod = id.and_then(|id| self.world.pod_of(&Subject::Container(id)));
                    let tied = self.world.tied_to(pod.as_ref(), inspection);
                    self.world.threads.entry(*id).or_default().renew(answered, &tied, changed.unwrap_or_default());
                    self.touch_calls_near(id.map(Target::Container));
                    match id {
                        Some(id) => self.touch(Subject::Container(*id)),
                        None => self.touch_pleg(),
                    }
                }
            }
            // A shim whose runtime has restarted gets a SIGPIPE of its own making, and goes on.
            KernelEvent::ShimExited { status: ExitStatus::Code(_), last_signal, shim, .. }
                if last_signal.as_ref().is_none_or(|sent| sent.sender.as_ref() == Some(shim)) => {}
            KernelEvent::ShimExited { pod, container, shim, status, last_signal } => {
                let (shim, last_signal) = (shim.clone(), last_signal.clone());
                let death = ShimDeath { at, container: *container, shim, status: *status, last_signal };
                self.world.pods.modify(pod, |pod| pod.progress.shim_died(death));
                self.touch_pod(pod);
            }
            KernelEvent::PodInspected { asked, pod, inspection } => {
                let seen = ThreadSnapshot {
                    answered: Answered { asked: *asked, at },
                    inspection: self.world.tied_to(Some(pod), inspection),
                    read_at: at,
                };
                self.world.pods.modify(pod, |pod| pod.progress.inspection = Some(seen));
                self.touch_calls_near(Some(Target::Pod(pod.clone())));
                self.touch(Subject::Pod(pod.clone()));
            }
            KernelEvent::DaemonExited { daemon, exit } => self.daemon_exited(*daemon, exit, at),
            KernelEvent::Daemons { asked, seen } => self.daemons_seen(Answered { asked: *asked, at }, seen),
            KernelEvent::Files { asked, seen } => {
                self.world.node_state.files = Some((Answered { asked: *asked, at }, seen.clone()));
            }
            KernelEvent::Looked { asked, focus, look } => {
                self.looked(Answered { asked: *asked, at }, focus, look.clone())
            }
            KernelEvent::Census { asked, containers, shims_alone } => {
                for uid in shims_alone {
                    self.pod(uid).into_iter().for_each(|pod| pod.progress.had_shim_alone = true);
                }
                self.take_census(*asked, containers, at);
            }
            KernelEvent::Checked { asked, id, presence } => {
                let Some(container) = self.world.containers.get_mut(id) else { return };
                container.kernel_check = Some(Answered { asked: *asked, at });
                let was_running = container.life.is_running();
                // What was read while the container was changing says less than its tracepoints did.
                if container.changed <= *asked {
                    container.life.found(*presence, at);
                }
                let pod = container.pod.clone();
                if container.life.is_running() != was_running {
                    self.has_news(&pod);
                }
                self.touch_pod(&pod);
            }
        }
    }

    fn witness(&mut self, id: ContainerId, pod: &PodUid, at: Instant, layers: Layers, fact: impl FnOnce(&mut Life)) {
        let coverage = &self.world.coverage;
        let watched =
            Layer::ABOVE_KERNEL.map(|layer| coverage.sees(layer) && coverage.has_watched_since(layer.source(), at));
        let Some(container) = self.container(id, pod) else { return };
        fact(&mut container.life);
        (container.life.presence, container.life.not_found_since) = (None, None);
        container.changed = container.changed.max(at);
        for (layer, is_watched) in Layer::ABOVE_KERNEL.into_iter().zip(watched) {
            if layers == Layers::CannotKnowYet && is_watched {
                container.belief_mut(layer).expect_news(at);
            }
        }
        self.touch_pod(pod);
    }

    fn oom_killed(&mut self, id: ContainerId, pod: &PodUid, mut kill: OomKill) {
        let Some(container) = self.container(id, pod) else { return };
        let life = &mut container.life;
        // With `memory.oom.group` the kernel names the limit for its first victim alone.
        let first = life.last_child_oom.as_ref().filter(|first| kill.at - first.at < TOGETHER);
        kill.limit = kill.limit.or_else(|| first?.limit.clone());
        if kill.victim.pid != life.pid {
            life.last_child_oom = Some(kill.clone());
        }
        // A kill at an inner limit is the workload's own business, and must not hide one at a limit that Kubernetes set.
        let replaces = |earlier: &OomKill| match (earlier.inner_cgroup(), kill.inner_cgroup()) {
            (Some(_), None) => true,
            _ => kill.at - earlier.at > ONE_OOM_EPISODE,
        };
        if kill.victim.pid == life.pid {
            life.init_oom = Some(kill);
        } else if life.child_oom.as_ref().is_none_or(replaces) {
            life.child_oom = Some(kill);
        }
        self.touch(Subject::Container(id));
    }

    fn take_census(&mut self, asked: Instant, residents: &[Resident], at: Instant) {
        // A census takes a while, and a later look at one container can overtake it.
        let is_overtaken = |known: &Container| known.kernel_check.is_some_and(|check| check.asked > asked);
        for Resident { id, pod, presence } in residents {
            let known = self.world.containers.get(id);
            let known =
                known.is_some_and(|known| is_overtaken(known) || (known.life.start.is_some() && known.changed > asked));
            if !known && let Some(container) = self.container(*id, pod) {
                container.life.found(*presence, at);
            }
        }
        let counted: BTreeSet<_> = residents.iter().map(|resident| resident.id).collect();
        // The census does not look for a container that the kernel has never shown, whose init may be anywhere.
        for container in self.world.containers.values_mut().filter(|container| container.life.created.is_some()) {
            if container.changed <= asked && !is_overtaken(container) && !counted.contains(&container.id) {
                container.life.found(Presence::NoCgroup, at);
            }
        }
        self.touch_everything();
    }
}
