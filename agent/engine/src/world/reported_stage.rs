//! A pod's stage as its status in the API and the kubelet's Events tell it.

use std::time::Duration;

use super::{
    World,
    pod::Pod,
    stage::{Position, Stage, quote},
};
use crate::{
    names::{PodUid, Transition},
    observation::{ApiPod, ContainerProgress, Phase, PodDetails},
};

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
    pub(super) fn position_as_told(&self, uid: &PodUid, pod: &Pod) -> Position {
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
                    _ if is_pending => Position::waiting(Stage::Unknown, "its containers to start"),
                    Some(unready) => Position { waiting_for: Some(unready_text(pod, &unready.name)), ..runs() },
                    None => runs(),
                }
            })
    }

    fn position_by_events(&self, pod: &Pod) -> Option<Position> {
        let known = |reason: &str| EARLY_EVENTS.iter().find(|(known, ..)| *known == reason);
        let (at, event) = pod.progress.last_event(|event| known(&event.reason).is_some())?;
        let is_overtaken = pod
            .containers
            .iter()
            .filter_map(|id| self.containers.get(id))
            .any(|container| container.life.is_running() && container.life.exact(Transition::Start) > Some(at));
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
    let name = &container.name;
    let (stage, what) = match reason.as_str() {
        "ContainerCreating" | "PodInitializing" | "RestartingAllContainers" | "" => return None,
        "CrashLoopBackOff" | "RunContainerError" | "PostStartHookError" => {
            (Stage::BackOff, format!("the next start of container {name}"))
        }
        reason if reason.contains("Image") || reason == "RegistryUnavailable" => {
            (Stage::Image, format!("the image of container {name}"))
        }
        _ => (Stage::Create, format!("container {name} to be created")),
    };
    Some(Position::failing(stage, format!("{what} ({reason}){}", quote(message.as_deref()))))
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
