//! What the kubelet's goroutines are doing, as told by the functions on their stacks.
//!
//! Closures are named differently by each Go release, so only named functions are looked for.

use super::{Answered, World, stage::Stage};
use crate::{
    names::PodUid,
    observation::{Goroutine, Stack},
    time::Instant,
};

const WORKER_LOOP: &str = "(*podWorkers).podWorkerLoop";
const SYNC_LOOP: &str = "(*Kubelet).syncLoopIteration";
const RUNTIME_CLIENT: &str = "(*runtimeServiceClient).";

/// Functions that only pass a call on, and are left out of the evidence.
const WRAPPERS: [&str; 5] =
    ["grpc", "instrumentedRuntimeService", "remoteRuntimeService", ".gowrap", ".UpdatePod.func"];

/// The first of these that a worker or one of its children is in gives the stage, and what it waits for.
const STAGES: &[(&str, Stage, &str)] = &[
    (".executePreStopHook", Stage::PreStop, "its preStop hook"),
    (".killContainersWithSyncResult", Stage::Stop, "its containers to stop"),
    (".killContainer", Stage::Stop, "a container to stop"),
    (".StopPodSandbox", Stage::NetworkTeardown, "the runtime to take down its network and its sandbox"),
    ("(*handlerRunner).Run", Stage::PostStart, "its postStart hook"),
    (".EnsureImageExists", Stage::Image, "an image to be pulled"),
    (".StartContainer", Stage::Start, "the runtime to start a container"),
    (".startContainer", Stage::Create, "a container to be made"),
    (".createPodSandbox", Stage::Sandbox, "the runtime to make its sandbox and its network"),
    (".WaitForAttachAndMount", Stage::Volumes, "its volumes to be attached and mounted"),
    ("(*podContainerManagerImpl).Destroy", Stage::CgroupRemoval, "its cgroup to be removed"),
    ("(*podContainerManagerImpl).EnsureExists", Stage::Unknown, "its cgroup to be made"),
    (".UpdateQOSCgroups", Stage::Unknown, "the kubelet to update the cgroups above it"),
    (".WaitForUnmount", Stage::Unmount, "its volumes to be unmounted"),
    (".podVolumesExist", Stage::Unmount, "its volumes to be removed"),
];

/// The looks that were taken at one goroutine.
#[derive(Default)]
pub struct Samples {
    pub latest: Answered,
    /// The latest that could be read, and when it was asked for.
    pub stack: Option<(Instant, Stack)>,
    /// Since when each of those has shown it at work.
    pub busy_since: Option<Instant>,
    /// When one of them last showed it at work in another stage than the one before.
    pub moved_on: Instant,
}

impl Samples {
    pub fn add(&mut self, answered: Answered, of: &Goroutine, stack: Option<&Stack>) {
        self.latest = answered;
        let Some(stack) = stack else { return };
        if self.busy(Instant::default()).is_some_and(|before| before.stage().0 != stack.stage().0) {
            self.moved_on = answered.asked;
        }
        self.busy_since = (!stack.is_idle(of)).then(|| self.busy_since.unwrap_or(answered.asked));
        self.stack = Some((answered.asked, stack.clone()));
    }

    /// Its stack, if it was at work when it was last seen, and that was not before `since`.
    pub fn busy(&self, since: Instant) -> Option<&Stack> {
        let (asked, stack) = self.stack.as_ref()?;
        (self.busy_since.is_some() && *asked >= since).then_some(stack)
    }

    pub fn was_idle(&self, since: Instant) -> bool {
        self.busy_since.is_none() && self.stack.as_ref().is_some_and(|(asked, _)| *asked >= since)
    }
}

impl Stack {
    /// Whether it waits for work in its own loop.
    fn is_idle(&self, of: &Goroutine) -> bool {
        let Some(innermost) = self.frames.iter().find(|frame| !frame.starts_with("runtime.")) else { return false };
        match of {
            Goroutine::Worker(_) => innermost.ends_with(WORKER_LOOP),
            Goroutine::SyncLoop => innermost.ends_with(SYNC_LOOP),
            Goroutine::StatusWorker => innermost.contains("status.(*manager).Start."),
        }
    }

    pub(crate) fn is_in(&self, function: &str) -> bool {
        self.children.iter().flatten().chain(&self.frames).any(|frame| frame.ends_with(function))
    }

    pub(crate) fn waits_for_runtime(&self) -> bool {
        self.children.iter().flatten().chain(&self.frames).any(|frame| frame.contains(RUNTIME_CLIENT))
    }

    /// One worker at a time talks to systemd, and the others wait for it, in there or for the QoS cgroups' lock.
    pub(crate) fn waits_for_cgroups(&self) -> bool {
        self.is_in(".UpdateQOSCgroups") || self.frames.iter().any(|frame| frame.contains("/go-systemd/"))
    }

    pub(crate) fn waits_for_pleg(&self) -> bool {
        self.is_in(".GetNewerThan")
    }

    pub(crate) fn is_in_sync_loop(&self) -> bool {
        self.is_in(SYNC_LOOP)
    }

    /// The function that `outer` has called.
    fn callee_of(&self, outer: &str) -> Option<&str> {
        let place = self.frames.iter().position(|frame| frame.ends_with(outer))?;
        self.frames.get(place.checked_sub(1)?).map(String::as_str)
    }

    /// For a worker that is at work.
    pub(crate) fn stage(&self) -> (Stage, String) {
        let polls = |callee: &str| callee.contains("/wait.Poll");
        match STAGES.iter().find(|(function, ..)| self.is_in(function)) {
            Some((_, stage, what)) => (*stage, (*what).to_owned()),
            None if self.callee_of(".SyncTerminatedPod").is_some_and(polls) => {
                (Stage::Unmount, "its volumes to be removed".to_owned())
            }
            None if self.waits_for_pleg() => (Stage::Unknown, "the PLEG to bring its status up to date".to_owned()),
            None => (Stage::Unknown, format!("its worker in the kubelet, which is in {}", self.place())),
        }
    }

    /// Such as "os.Stat under (*Kubelet).podVolumesExist": what it has called, and from where in the kubelet.
    pub(crate) fn place(&self) -> String {
        let is_own = |frame: &String| frame.starts_with("k8s.io/kubernetes/pkg/kubelet");
        let own = self.frames.iter().position(is_own);
        let called =
            || self.frames.iter().take(own.unwrap_or(usize::MAX)).rev().filter(|frame| !frame.starts_with("runtime."));
        // The standard library's names say the most to someone who does not know the kubelet.
        let is_standard = |frame: &&String| frame.split_once('/').is_none_or(|(first, _)| !first.contains('.'));
        let inner = called().find(is_standard).or_else(|| called().next());
        let names: Vec<_> =
            inner.into_iter().chain(own.and_then(|own| self.frames.get(own))).map(|f| short(f)).collect();
        if names.is_empty() { "the Go runtime".to_owned() } else { names.join(" under ") }
    }

    /// One line for the goroutine, and one for each child.
    pub(crate) fn evidence(&self) -> Vec<String> {
        let is_wrapper = |frame: &str| WRAPPERS.iter().any(|part| frame.contains(part));
        let line = |frames: &Vec<String>| {
            let shown = frames.iter().filter(|frame| !frame.starts_with("runtime.") && !is_wrapper(frame));
            shown.map(|frame| short(frame)).collect::<Vec<_>>().join(" < ")
        };
        std::iter::once(&self.frames).chain(&self.children).map(line).collect()
    }
}

/// Without the path of its package.
fn short(function: &str) -> &str {
    let before_generics = function.split('[').next().unwrap_or(function);
    before_generics.rfind('/').and_then(|slash| function.get(slash + 1..)).unwrap_or(function)
}

impl World {
    pub fn samples(&self, of: &Goroutine) -> Option<&Samples> {
        match of {
            Goroutine::Worker(uid) => self.pods.get(uid).map(|pod| &pod.progress.worker),
            Goroutine::SyncLoop => Some(&self.loops.sync),
            Goroutine::StatusWorker => Some(&self.loops.status),
        }
    }

    /// The stack of the pod's worker, if it was seen at work in a sync that has not ended since.
    pub fn worker_stack(&self, uid: &PodUid) -> Option<&Stack> {
        let pod = self.pods.get(uid)?;
        pod.progress.worker.busy(pod.read_at.unwrap_or_default().max(pod.progress.sync_ended))
    }
}
