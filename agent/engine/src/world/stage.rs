//! Where a pod is on its way, and what it waits for there. The nearer a witness is to the work, the sooner it is heard:
//! the kubelet's calls, then its worker's stack, then its Events and the API.

use std::time::Duration;

use super::{World, calls::Attempts, pod::Pod};
use crate::{
    names::{PodUid, vocabulary},
    observation::{ApiPod, ContainerProgress, Method, Phase, PodDetails, Verb},
    subject::{CallKey, Subject},
    time::{Instant, Span},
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
    fn at(stage: Stage) -> Self {
        Self { stage, since: None, waiting_for: None, is_failing: false }
    }

    fn waiting(stage: Stage, what: impl Into<String>) -> Self {
        Self { waiting_for: Some(what.into()), ..Self::at(stage) }
    }

    fn failing(stage: Stage, what: String) -> Self {
        Self { is_failing: true, ..Self::waiting(stage, what) }
    }
}

/// The Events that hold a pod back before it has a container, each with whether it is a failure.
const EARLY_EVENTS: &[(&str, Stage, bool)] = &[
    ("FailedMount", Stage::Volumes, true),
    ("FailedMapVolume", Stage::Volumes, true),
    ("FailedPrepareDynamicResources", Stage::Sandbox, true),
    ("FailedCreatePodContainer", Stage::Sandbox, true),
    ("NetworkNotReady", Stage::Sandbox, true),
    ("FailedCreatePodSandBox", Stage::Sandbox, true),
    ("Pulling", Stage::Image, false),
];

/// The kubelet tries a mount again within two minutes.
const EVENTS_LAST: Duration = Duration::from_secs(150);

impl World {
    pub fn position(&self, uid: &PodUid, pod: &Pod) -> Position {
        let told = || self.position_as_told(uid, pod);
        let by_stack = || {
            let (stage, what) = self.worker_stack(uid)?.stage();
            let told = told();
            // The kubelet's own words for the same stage say more, and any stage says more than none.
            let is_better = told.stage == stage || (stage == Stage::Unknown && told.is_failing);
            let position = if is_better { told } else { Position::waiting(stage, what) };
            let last_change = self.containers_of(uid).map(|container| container.changed).max();
            Some(Position { since: pod.read_at.map(|began| began.max(last_change.unwrap_or(began))), ..position })
        };
        let mut position = self.position_by_calls(uid, pod).or_else(by_stack).unwrap_or_else(told);
        if matches!(position.stage, Stage::PreStop | Stage::Stop)
            && let (Some(what), Some(ends)) = (&mut position.waiting_for, self.grace_ends(uid, pod))
            && !position.is_failing
        {
            *what = match ends > self.now {
                true => format!("{what}, with {} of its grace period left", Span(ends - self.now)),
                false => format!("{what}, though its grace period ended {} ago", Span(self.now - ends)),
            };
        }
        position
    }

    /// The kubelet's slow calls for the pod, the oldest first.
    pub fn calls_for(&self, uid: &PodUid) -> Vec<(&CallKey, &Attempts)> {
        let is_its = |key: &CallKey| self.pod_of(&Subject::Call(key.clone())).as_ref() == Some(uid);
        let mut calls: Vec<_> = self.calls.0.iter().filter(|(key, _)| key.1.is_some() && is_its(key)).collect();
        calls.sort_by_key(|(_, attempts)| attempts.first);
        calls
    }

    /// The kubelet counts from when it heard, and again after a restart, so its call knows better than the API.
    pub fn grace_ends(&self, uid: &PodUid, pod: &Pod) -> Option<Instant> {
        let stops = self.calls_for(uid).into_iter().filter(|(key, _)| key.0 == Method::StopContainer);
        stops.filter_map(|(_, attempts)| Some(attempts.first + attempts.grace?)).max().or_else(|| {
            let due = pod.api.as_ref()?.details.as_ref()?.deletion?.due;
            let since_boot = due.seconds_after(self.clock.at(Instant::default()));
            Some(Instant::default() + Duration::try_from_secs_f64(since_boot).ok()?)
        })
    }

    fn position_by_calls(&self, uid: &PodUid, pod: &Pod) -> Option<Position> {
        let under_way = self.calls_for(uid).into_iter().find_map(|(key, attempts)| {
            let stage = Stage::of_call(key.0).filter(|_| attempts.current.is_some() || attempts.failures > 0)?;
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

    fn position_as_told(&self, uid: &PodUid, pod: &Pod) -> Position {
        let running = self.containers_of(uid).filter(|known| known.name().is_some() && known.life.is_running());
        let running_since = running.filter_map(|container| container.life.start).map(|start| start.instant()).max();
        let runs = || Position { since: running_since, ..Position::at(Stage::Running) };
        let Some((api, details)) = pod.api.as_ref().and_then(|api| Some((api, api.details.as_deref()?))) else {
            return match (running_since, pod.progress.deleted) {
                (Some(_), Some(_)) => Position::waiting(Stage::Stop, "its containers to stop"),
                (Some(_), None) => runs(),
                (None, Some(_)) => Position::at(Stage::Ended),
                (None, None) if pod.ended.is_some() => Position::at(Stage::Ended),
                (None, None) => self.position_by_events(pod).unwrap_or(Position::at(Stage::Unknown)),
            };
        };
        if api.terminating {
            let is_shown_running = details.containers.iter().any(|container| container.running);
            let is_unwatched = self.containers_of(uid).all(|container| container.life.start.is_none());
            return leaving(details, running_since.is_some() || (is_shown_running && is_unwatched));
        }
        if api.summary.phase.is_terminal() {
            return Position::at(Stage::Ended);
        }
        if is_unseen(pod, api, details) {
            return Position::waiting(Stage::Unseen, "the kubelet to hear of it");
        }
        let is_pending = api.summary.phase != Phase::Running;
        let init =
            details.containers.iter().find(|container| container.is_init && container.running && !container.ready);
        let held_back = details.containers.iter().find_map(held_back);
        held_back
            .or_else(|| init.map(|init| Position::waiting(Stage::Init, format!("init container {}", init.name))))
            .or_else(|| self.position_by_events(pod).filter(|_| is_pending || running_since.is_none()))
            .or_else(|| between_runs(details))
            .unwrap_or_else(|| {
                match details.containers.iter().find(|container| container.running && !container.ready) {
                    _ if is_pending => Position::at(Stage::Unknown),
                    Some(unready) => Position { waiting_for: Some(unready_text(pod, &unready.name)), ..runs() },
                    None => runs(),
                }
            })
    }

    fn position_by_events(&self, pod: &Pod) -> Option<Position> {
        let known = |reason: &str| EARLY_EVENTS.iter().find(|(known, ..)| *known == reason);
        let (at, event) = pod.progress.last_event(|event| known(&event.reason).is_some())?;
        let is_overtaken = pod.containers.iter().filter_map(|id| self.containers.get(id)).any(|container| {
            container.life.is_running() && container.life.exact(crate::names::Transition::Start) > Some(at)
        });
        let (reason, stage, is_failing) =
            known(&event.reason).filter(|_| self.now - at < EVENTS_LAST && !is_overtaken)?;
        let what = match stage {
            Stage::Volumes => "its volumes",
            Stage::Image => "an image",
            _ => "its sandbox",
        };
        let what = format!("{what} ({reason}){}", quote(event.message.as_deref()));
        Some(Position { is_failing: *is_failing, ..Position::waiting(*stage, what) })
    }
}

fn quote(words: Option<&str>) -> String {
    words.map_or(String::new(), |words| format!(": {words}"))
}

fn is_unseen(pod: &Pod, api: &ApiPod, details: &PodDetails) -> bool {
    !details.acknowledged && !pod.progress.is_heard_of && pod.containers.is_empty() && api.mirror_uid.is_none()
}

/// The kubelet's last act is to delete the pod again, with no grace.
fn leaving(details: &PodDetails, runs: bool) -> Position {
    let is_let_go = details.deletion.is_some_and(|deletion| deletion.grace.is_zero());
    match &details.finalizers[..] {
        _ if runs => Position::waiting(Stage::Stop, "its containers to stop"),
        [_, ..] if is_let_go => Position::waiting(
            Stage::Finalizer,
            format!("the finalizer {} to be removed", details.finalizers.join(", ")),
        ),
        _ => Position::waiting(Stage::Unknown, "the kubelet to finish with it, now that none of its containers runs"),
    }
}

fn held_back(container: &ContainerProgress) -> Option<Position> {
    let (reason, message) = container.waiting.as_ref()?;
    let (stage, what) = match reason.as_str() {
        "ContainerCreating" | "PodInitializing" | "" => return None,
        "CrashLoopBackOff" | "RunContainerError" | "PostStartHookError" => (Stage::BackOff, "the next start"),
        reason if reason.contains("Image") || reason == "RegistryUnavailable" => (Stage::Image, "the image"),
        _ => (Stage::Create, "the making"),
    };
    Some(Position::failing(
        stage,
        format!("{what} of container {} ({reason}){}", container.name, quote(message.as_deref())),
    ))
}

/// For a while after each end, a container in a crash loop is shown terminated, and not waiting.
fn between_runs(details: &PodDetails) -> Option<Position> {
    let is_down =
        |container: &&ContainerProgress| !container.running && !container.ready && container.waiting.is_none();
    let down = details.containers.iter().filter(is_down).find(|container| container.restarts > 0)?;
    let what = format!("the next start of container {}, which has been restarted {} times", down.name, down.restarts);
    Some(Position::failing(Stage::BackOff, what))
}

fn unready_text(pod: &Pod, container: &str) -> String {
    let probe =
        pod.progress.last_event(|event| event.reason == "Unhealthy" && event.container.as_deref() == Some(container));
    format!("container {container} to become ready{}", quote(probe.and_then(|(_, event)| event.message.as_deref())))
}
