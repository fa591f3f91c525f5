//! Where a pod is on its way, and what it waits for there. The nearer a witness is to the work, the sooner it is heard:
//! the kubelet's calls, then its worker's stack, then the containers' states.

use std::time::Duration;

use super::{
    World,
    members::Members,
    obstacle::Obstacle,
    pod::Pod,
    spans::Began,
    stage::Stage,
    steps::StepState,
    wait::{Description, Grace, Overdue, Owner, Wait},
};
use crate::{
    names::{PodName, PodUid},
    observation::{Hook, Inspection, Method, ProbeFailure, Purpose, Verb},
    time::Instant,
    upstream::{errors::CallError, stacks::Activity},
};

/// A look that catches a shorter step has caught it in passing.
const SHORTEST_SEEN: Duration = Duration::from_secs(2);

/// By then a new agent has read the stack of a pod that it has taken over.
pub const FIRST_LOOK: Duration = Duration::from_secs(10);

pub struct Position {
    pub stage: Stage,
    pub began: Began,
    pub wait: Wait,
    pub description: Description,
}

impl Position {
    /// What an inspection of the pod shows this wait to be for.
    pub fn obstacle(&self, seen: &Inspection) -> Option<Obstacle> {
        let may_be = match &self.wait {
            // The runtime still works on an attempt that the kubelet has given up on.
            Wait::Refused { error, .. } => CallError::of(error.as_deref()) == CallError::NameInUse,
            Wait::Volumes { .. } | Wait::VolumeWork { .. } => seen.has_dead_mount(),
            Wait::Probe { failed: Some(failed), .. } if failed.failure == Some(ProbeFailure::TimedOut) => {
                return Obstacle::of_what_runs(seen);
            }
            _ if self.stage.is_rest() => false,
            Wait::Exit { .. } => true,
            Wait::Pull { .. } | Wait::Kubelet { .. } => false,
            _ => self.description.owner == Owner::Node && !self.description.is_failing,
        };
        Obstacle::in_stage(seen, self.stage).filter(|_| may_be)
    }
}

type Seen = Option<(Wait, Began)>;

impl World {
    pub fn position(&self, uid: &PodUid, pod: &Pod) -> Position {
        let (members, open) = (self.members(uid, pod), pod.progress.stage);
        let place = |(wait, began): (Wait, Began)| {
            let description = self.with_clue(uid, pod, &wait, wait.describe(pod.name.as_ref()));
            let goes_on = if open.is_rest() || open == Stage::Unseen { Stage::Unknown } else { open };
            Position { stage: description.stage.unwrap_or(goes_on), began, wait, description }
        };
        let told = self.wait_by_states(uid, pod, &members).or_tiny_limit(&members);
        // The news that its sync has begun may be handled only after that of its first call.
        let sync = pod.read_at.filter(|_| matches!(told, Wait::Volumes { error: None }) && open == Stage::Unseen);
        let told = place((told, sync.map_or(Began::Now, Began::At)));
        let seen = (self.refused_call(uid, pod, &members))
            .or_else(|| self.stop_under_way(uid, pod, &members))
            .or_else(|| self.step_under_way(pod))
            .or_else(|| self.slow_call(uid, pod))
            .or_else(|| self.by_stack(uid, pod, &told));
        match seen.map(place) {
            // The kubelet's next try changes nothing for the pod's owner.
            Some(seen) if seen.stage == told.stage && told.description.is_failing && seen.description.is_a_try => {
                Position { began: seen.began, ..told }
            }
            Some(seen) => seen,
            None if self.awaits_first_look(pod) => place((Wait::Next, Began::Now)),
            None => told,
        }
    }

    /// An earlier run of the agent knew more of the open span than the containers' states tell.
    pub fn awaits_first_look(&self, pod: &Pod) -> bool {
        let Some((last_seen, resumed)) = pod.progress.spans.unwatched else { return false };
        // The API rounds its times down to the second.
        let is_later = |start| self.instant_of(start) + Duration::from_secs(1) > last_seen;
        let mut starts = pod.api.iter().flat_map(|api| &api.containers).filter_map(|run| run.started_at);
        let has_gone_since = pod.progress.gone.is_some() && pod.progress.deleted > Some(last_seen);
        let has_moved_on = !pod.progress.stage.is_stop()
            && (has_gone_since || pod.progress.stage != Stage::PostStart && starts.any(is_later));
        self.now < resumed + FIRST_LOOK
            && !has_moved_on
            && (pod.api.is_none() || pod.progress.stage.is_seen_only_in_the_kubelet() && pod.worker_is_unheard())
    }

    /// From when the wait has lasted longer than it may.
    pub fn overdue_at(&self, pod: &Pod, position: &Position) -> Instant {
        let since = if position.stage == pod.progress.stage { pod.progress.stage_since } else { self.now };
        let Description { overdue, allowed, .. } = position.description;
        if overdue == Overdue::Never { Instant::NEVER } else { since + allowed + self.stale_after }
    }

    fn refused_call(&self, uid: &PodUid, pod: &Pod, members: &Members<'_>) -> Seen {
        // A start that fails makes an end, and is followed by a back-off.
        let run = pod.progress.refusals.as_ref().filter(|run| run.method.verb() != Verb::Start)?;
        let hangs = self.calls_for(uid).into_iter().any(|(key, attempts)| {
            matches!(key.0.verb(), Verb::Create | Verb::Start)
                && attempts.current.is_some_and(|began| self.now - began > self.slack())
        });
        let is_moot = run.method.verb() != Verb::Stop && pod.progress.deleted.is_some() && !pod.syncing;
        let (method, count, error) = (run.method, run.count, run.error.clone());
        let wait = Wait::Refused { method, count, error }.or_tiny_limit(members);
        (!hangs && !is_moot).then_some((wait, Began::At(run.first)))
    }

    /// The kubelet stops a pod's containers side by side. A hook comes before a signal, and a sidecar's turn last.
    fn stop_under_way(&self, uid: &PodUid, pod: &Pod, members: &Members<'_>) -> Seen {
        let stopping = self.containers_of(uid).filter(|run| pod.syncing && run.life.is_running());
        let waits = stopping.filter_map(|run| {
            let (name, asked) = (run.name()?, run.stop_announced.filter(|at| Some(*at) >= pod.read_at)?);
            let (member, container) = (members.named(name), Some(name.to_owned()));
            let grace = self.grace(uid, pod);
            Some(match (run.stop_called, member.and_then(|member| member.spec?.pre_stop)) {
                (None, Some(_)) => (0, Wait::PreStop { container, grace }, asked),
                (Some(called), _) => (1, Wait::Exit { container, grace }, called),
                (None, None) if member?.purpose == Purpose::Sidecar && self.now - asked > SHORTEST_SEEN => {
                    (2, Wait::Turn { container, grace }, asked)
                }
                (None, None) => return None,
            })
        });
        let (_, wait, _) = waits.min_by_key(|(rank, _, since)| (*rank, *since))?;
        Some((wait, Began::Now))
    }

    fn step_under_way(&self, pod: &Pod) -> Seen {
        let step = pod.progress.step.as_ref().filter(|step| pod.syncing && Some(step.since) >= pod.read_at)?;
        let container = step.container.clone();
        let wait = match (step.method, step.state) {
            (Method::PullImage, StepState::Queued | StepState::UnderWay) => {
                let behind = self.pulling_pod().filter(|_| step.state == StepState::Queued).cloned();
                Wait::Pull { container, image: step.image.clone(), behind }
            }
            (Method::StopContainer, _) => return None,
            // The kubelet stops each of a pod's sandboxes again in each sync, though they are long dead.
            (Method::StopPodSandbox, _) if pod.progress.stage == Stage::Unmount => return None,
            (method, StepState::UnderWay) => Wait::Call { method, container },
            // The call that starts it names no pod, and follows at once.
            (Method::CreateContainer, StepState::Done) => Wait::Call { method: Method::StartContainer, container },
            (Method::StartContainer, StepState::Done) => self.post_start(pod, container.as_deref()?, step.since)?,
            _ => return None,
        };
        Some((wait, Began::At(step.since)))
    }

    /// `None` if the container has no such hook.
    pub(super) fn post_start(&self, pod: &Pod, container: &str, began: Instant) -> Option<Wait> {
        let sleep = match pod.spec_of(container)?.post_start? {
            Hook::Sleep(sleep) => Some((sleep, began + sleep - self.now)),
            Hook::Command | Hook::Request => None,
        };
        Some(Wait::PostStart { container: Some(container.to_owned()), sleep })
    }

    /// One that began before the probes went on, or whose record was lost.
    fn slow_call(&self, uid: &PodUid, pod: &Pod) -> Seen {
        self.calls_for(uid).into_iter().find_map(|(key, attempts)| {
            let stage = Stage::of_call(key.0).filter(|_| attempts.current.is_some() || attempts.failures > 0)?;
            // The list of slow calls is up to a second older than the news that one has ended.
            let is_over = attempts.failures == 0 && pod.progress.last_call_ended > attempts.first;
            let is_hooked = || self.worker_stack(uid).is_some_and(|stack| stack.activity() == Activity::PreStop);
            if is_over || (stage == Stage::Stop && is_hooked() && pod.read_at.is_none()) {
                return None;
            }
            let container = self.about_call(key).container;
            let wait = match stage {
                Stage::Stop => Wait::Exit { container, grace: self.grace(uid, pod) },
                _ => Wait::Call { method: key.0, container },
            };
            Some((wait, if pod.read_at.is_some() { Began::At(attempts.first) } else { Began::Unseen }))
        })
    }

    fn by_stack(&self, uid: &PodUid, pod: &Pod, told: &Position) -> Seen {
        let (stack, worker) = (self.worker_stack(uid)?, &pod.progress.worker);
        let (activity, read) = (stack.activity(), worker.stack.as_ref()?.0);
        // One sync goes through several stages, as when a container is made after a long pull.
        let changes = self.containers_of(uid).map(|container| container.changed);
        let last_step = pod.progress.step.as_ref().map(|step| step.since);
        let since = pod.read_at.filter(|_| pod.syncing).map(|began| changes.chain(last_step).fold(began, Instant::max));
        // Each routine sync of a pod that runs or keeps failing passes through these.
        let is_routine = matches!(
            activity,
            Activity::Volumes
                | Activity::Pull
                | Activity::Create
                | Activity::UpdatingCgroups
                | Activity::Pleg
                | Activity::Other
        ) && (told.stage.is_rest() || told.description.is_failing);
        let is_seen = match (is_routine, pod.read_at.filter(|_| pod.syncing)) {
            (true, began) => read - began.or(worker.busy_since)? >= self.stale_after / 2,
            // With no sync to date it by, it takes a second look to show that it has stayed in such a place.
            (false, None) if activity == Activity::Other => {
                read - worker.busy_since?.max(worker.moved_on) >= SHORTEST_SEEN
            }
            (false, began) => {
                began.is_none_or(|began| read - began.max(last_step.unwrap_or_default()) >= SHORTEST_SEEN)
            }
        };
        let stage = if activity == Activity::Unmount { Stage::Unmount } else { Stage::Volumes };
        let of_volume = stack.volume_work().map(|(work, volume)| Wait::VolumeWork { stage, work, volume });
        let is_of_volume = of_volume.is_some();
        let wait = of_volume.or_else(|| self.wait_in(activity, uid, pod));
        let wait = wait.unwrap_or_else(|| Wait::Worker { place: stack.place() });
        let is_no_news = match activity {
            _ if is_of_volume => false,
            Activity::Pleg => !told.description.is_a_guess,
            Activity::Volumes | Activity::Stop | Activity::PostStart => {
                wait.describe(None).stage == Some(told.stage) && !told.description.is_a_guess
            }
            _ => false,
        };
        let began = match since {
            Some(since) => Began::At(since.max(worker.moved_on)),
            None if told.stage.is_rest() => Began::At(worker.busy_since?),
            None => Began::Unseen,
        };
        (is_seen && !is_no_news).then_some((wait, began))
    }

    fn wait_in(&self, activity: Activity, uid: &PodUid, pod: &Pod) -> Option<Wait> {
        let (call, grace) = (|method| Wait::Call { method, container: None }, || self.grace(uid, pod));
        Some(match activity {
            Activity::Volumes => Wait::Volumes { error: None },
            Activity::MakingCgroup | Activity::UpdatingCgroups => {
                Wait::Cgroup { is_own: activity == Activity::MakingCgroup }
            }
            Activity::Sandbox => call(Method::RunPodSandbox),
            Activity::Pull => Wait::Pull { container: None, image: None, behind: None },
            Activity::Create => Wait::Preparation,
            Activity::Start => call(Method::StartContainer),
            Activity::PostStart => {
                let started = self.containers_of(uid).filter_map(|run| Some((self.true_start(run)?, run.name()?)));
                let hook = started.max().and_then(|(began, name)| self.post_start(pod, name, began));
                hook.unwrap_or(Wait::PostStart { container: None, sleep: None })
            }
            Activity::PreStop => Wait::PreStop { container: None, grace: grace() },
            Activity::SidecarsTurn => Wait::Turn { container: None, grace: grace() },
            Activity::Stop => Wait::Exit { container: None, grace: grace() },
            Activity::StopSandbox => call(Method::StopPodSandbox),
            Activity::Unmount => Wait::Unmount,
            Activity::RemovingCgroup => Wait::CgroupRemoval { tries: pod.progress.cleanups.count },
            Activity::Pleg => Wait::Pleg,
            Activity::Other => return None,
        })
    }

    /// The kubelet counts from when it heard, and again after a restart, so its call knows better than the API.
    pub(super) fn grace(&self, uid: &PodUid, pod: &Pod) -> Option<Grace> {
        let stops = self.calls_for(uid).into_iter().filter(|(key, _)| key.0 == Method::StopContainer);
        let by_call = stops.filter_map(|(_, attempts)| Some((attempts.first + attempts.grace?, attempts.grace?))).max();
        let deletion = pod.details().and_then(|details| details.deletion);
        let by_api = deletion.map(|deletion| self.instant_of(deletion.due));
        // A call from before the agent came is dated too late.
        let ends =
            by_api.filter(|due| pod.read_at.is_none() && *due > self.now).or(by_call.map(|it| it.0)).or(by_api)?;
        // The kubelet allows 2 s at the least.
        let is_cut = |asked: &Duration| by_call.is_some_and(|(_, kept)| kept > *asked + SHORTEST_SEEN);
        Some(Grace { left: ends - self.now, over: self.now - ends, cut_to: deletion.map(|it| it.grace).filter(is_cut) })
    }

    /// The pod whose pull began last, while that lasts.
    pub fn pulling_pod(&self) -> Option<&PodName> {
        let pod = self.pods.get(self.last_puller.as_ref()?).filter(|pod| pod.syncing)?;
        pod.progress.step.as_ref().filter(|step| step.is(Method::PullImage, StepState::UnderWay)).and(pod.name.as_ref())
    }
}
