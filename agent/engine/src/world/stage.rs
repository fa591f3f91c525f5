//! Where a pod is on its way, and what it waits for there. The nearer a witness is to the work, the sooner it is heard:
//! the kubelet's calls, then its worker's stack, then its Events and the API.

use std::time::Duration;

use super::{World, calls::Attempts, pod::Pod};
use crate::{
    names::{PodUid, vocabulary},
    observation::{Method, Target, Verb},
    subject::CallKey,
    time::{Elapsed, Instant},
};

vocabulary! {
    #[derive(Default)]
    Stage {
        /// Bound to this node, and the kubelet has not heard of it.
        Unseen = "unseen",
        Volumes = "volumes",
        Sandbox = "sandbox",
        Image = "image",
        Create = "create",
        Start = "start",
        PostStart = "post_start",
        Init = "init",
        BackOff = "back_off",
        Running = "running",
        PreStop = "pre_stop",
        Stop = "stop",
        NetworkTeardown = "network_teardown",
        Unmount = "unmount",
        CgroupRemoval = "cgroup_removal",
        Finalizer = "finalizer",
        Ended = "ended",
        #[default]
        Unknown = "unknown",
    }
}

impl Stage {
    /// A pod may rightly stay there for ever.
    pub fn is_rest(self) -> bool {
        matches!(self, Self::Running | Self::Ended)
    }

    pub(crate) fn of_call(method: Method) -> Option<Self> {
        match method {
            Method::RunPodSandbox => Some(Self::Sandbox),
            Method::CreateContainer => Some(Self::Create),
            Method::StartContainer => Some(Self::Start),
            Method::StopContainer => Some(Self::Stop),
            Method::StopPodSandbox => Some(Self::NetworkTeardown),
            _ => None,
        }
    }
}

const ROUTINE_SYNC: Duration = Duration::from_secs(2);

pub struct Position {
    pub stage: Stage,
    /// Where the witness tells. Otherwise it counts from when it was first seen there.
    pub since: Option<Instant>,
    /// Completes "it is waiting for …".
    pub waiting_for: Option<String>,
    /// It is not waiting its turn: something has failed, and will again until it is mended.
    pub is_failing: bool,
}

impl Position {
    pub(super) fn at(stage: Stage) -> Self {
        Self { stage, since: None, waiting_for: None, is_failing: false }
    }

    pub(super) fn waiting(stage: Stage, what: impl Into<String>) -> Self {
        Self { waiting_for: Some(what.into()), ..Self::at(stage) }
    }

    pub(super) fn failing(stage: Stage, what: String) -> Self {
        Self { is_failing: true, ..Self::waiting(stage, what) }
    }
}

impl World {
    pub fn position(&self, uid: &PodUid, pod: &Pod) -> Position {
        let told = || self.position_as_told(uid, pod);
        let by_stack = || {
            let (stage, what) = self.worker_stack(uid)?.stage();
            let told = told();
            // Each routine sync passes through several stages, and a user's look can catch it in any.
            let read = pod.progress.worker.stack.as_ref().map(|(asked, _)| *asked);
            let is_in_passing = read.zip(pod.read_at).is_some_and(|(read, began)| read - began < ROUTINE_SYNC);
            if is_in_passing && (told.stage.is_rest() || told.is_failing) {
                return None;
            }
            // The kubelet's own words for the same stage say more, and any stage says more than none.
            let is_better = if stage == Stage::Unknown { told.is_failing } else { told.stage == stage };
            let position = if is_better { told } else { Position::waiting(stage, what) };
            // One sync goes through several stages, as when a container is made after a long pull.
            let changes = self.containers_of(uid).map(|container| container.changed);
            let last_change = changes.fold(pod.progress.worker.moved_on, Instant::max);
            Some(Position { since: pod.read_at.map(|began| began.max(last_change)), ..position })
        };
        let mut position = self.position_by_calls(uid, pod).or_else(by_stack).unwrap_or_else(told);
        if matches!(position.stage, Stage::PreStop | Stage::Stop)
            && let (Some(what), Some(ends)) = (&mut position.waiting_for, self.grace_ends(uid, pod))
            && !position.is_failing
        {
            *what = match ends > self.now {
                true => format!("{what}, with {} of its grace period left", Elapsed(ends - self.now)),
                false => format!("{what}, though its grace period ended {} ago", Elapsed(self.now - ends)),
            };
        }
        position
    }

    /// The kubelet's slow calls for the pod, the oldest first.
    pub fn calls_for(&self, uid: &PodUid) -> Vec<(&CallKey, &Attempts)> {
        if self.calls.0.is_empty() {
            return Vec::new();
        }
        let containers = self.containers_of(uid).map(|container| Target::Container(container.id));
        let targets = containers.chain([Target::Pod(uid.clone())]);
        let mut calls: Vec<_> = targets.flat_map(|target| self.calls.on(target)).collect();
        calls.sort_by_key(|(key, attempts)| (attempts.first, *key));
        calls
    }

    /// The kubelet counts from when it heard, and again after a restart, so its call knows better than the API.
    pub fn grace_ends(&self, uid: &PodUid, pod: &Pod) -> Option<Instant> {
        let stops = self.calls_for(uid).into_iter().filter(|(key, _)| key.0 == Method::StopContainer);
        let by_call = stops.filter_map(|(_, attempts)| Some(attempts.first + attempts.grace?)).max();
        let by_api = || {
            let due = pod.api.as_ref()?.details.as_ref()?.deletion?.due;
            let since_boot = due.seconds_after(self.clock.at(Instant::default()));
            Some(Instant::default() + Duration::try_from_secs_f64(since_boot).ok()?)
        };
        // A call from before the agent came is dated too late.
        let is_adopted = pod.read_at.is_none();
        by_api().filter(|due| is_adopted && *due > self.now).or(by_call).or_else(by_api)
    }

    fn position_by_calls(&self, uid: &PodUid, pod: &Pod) -> Option<Position> {
        let under_way = self.calls_for(uid).into_iter().find_map(|(key, attempts)| {
            let stage = Stage::of_call(key.0).filter(|_| attempts.current.is_some() || attempts.failures > 0)?;
            // A stop that has been refused is not merely waiting for its container.
            if stage == Stage::Stop && pod.progress.refusals.as_ref().is_some_and(|run| run.method == key.0) {
                return None;
            }
            let what = match (stage, self.about_call(key).container) {
                (Stage::Stop, Some(name)) => format!("container {name} to exit"),
                (_, Some(name)) => format!("the runtime's {} for container {name}", key.0),
                (_, None) => format!("the runtime's {}", key.0),
            };
            Some(Position { since: Some(attempts.first), ..Position::waiting(stage, what) })
        });
        under_way.or_else(|| {
            // A start that fails makes an end, and is followed by a back-off.
            let refusals = pod.progress.refusals.as_ref().filter(|refusals| refusals.method.verb() != Verb::Start)?;
            let times = if refusals.count == 1 { "once".to_owned() } else { format!("{} times", refusals.count) };
            let what = format!("{}, which has failed {times}{}", refusals.method, quote(refusals.error.as_deref()));
            Some(Position { since: Some(refusals.first), ..Position::failing(Stage::of_call(refusals.method)?, what) })
        })
    }
}

pub(super) fn quote(words: Option<&str>) -> String {
    words.map_or(String::new(), |words| format!(": {words}"))
}
