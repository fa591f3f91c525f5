//! What the kubelet's goroutines are doing, as told by the functions on their stacks.
//!
//! Closures are named differently by each Go release, so only named functions are looked for. They are in
//! <https://github.com/kubernetes/kubernetes/tree/v1.34.3/pkg/kubelet>, most in `kubelet.go` and `kuberuntime/`.

use crate::observation::{Goroutine, Stack, VolumeOperation};

const WORKER_LOOP: &str = "(*podWorkers).podWorkerLoop";
const SYNC_LOOP: &str = "(*Kubelet).syncLoopIteration";
const RUNTIME_CLIENT: &str = "(*runtimeServiceClient).";

/// Functions that only pass a call on, and are left out of the evidence.
const WRAPPERS: [&str; 5] =
    ["grpc", "instrumentedRuntimeService", "remoteRuntimeService", ".gowrap", ".UpdatePod.func"];

/// What a pod's worker is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Volumes,
    MakingCgroup,
    UpdatingCgroups,
    Sandbox,
    Pull,
    Create,
    Start,
    PostStart,
    PreStop,
    /// It signals a sidecar only after the containers that the sidecar serves.
    SidecarsTurn,
    Stop,
    StopSandbox,
    Unmount,
    RemovingCgroup,
    Pleg,
    Other,
}

/// The first of these that a worker or one of its children is in counts.
const ACTIVITIES: &[(&str, Activity)] = &[
    (".executePreStopHook", Activity::PreStop),
    (".StopContainer", Activity::Stop),
    ("(*terminationOrdering).waitForTurn", Activity::SidecarsTurn),
    (".killContainersWithSyncResult", Activity::Stop),
    (".killContainer", Activity::Stop),
    (".StopPodSandbox", Activity::StopSandbox),
    ("(*handlerRunner).Run", Activity::PostStart),
    (".EnsureImageExists", Activity::Pull),
    (".StartContainer", Activity::Start),
    (".startContainer", Activity::Create),
    (".createPodSandbox", Activity::Sandbox),
    (".WaitForAttachAndMount", Activity::Volumes),
    ("(*podContainerManagerImpl).Destroy", Activity::RemovingCgroup),
    ("(*podContainerManagerImpl).EnsureExists", Activity::MakingCgroup),
    (".UpdateQOSCgroups", Activity::UpdatingCgroups),
    (".WaitForUnmount", Activity::Unmount),
    (".podVolumesExist", Activity::Unmount),
    (".GetNewerThan", Activity::Pleg),
];

/// What holds a volume up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VolumeWork {
    Ownership,
    /// With the name of the call.
    Driver(String),
    MountProgram,
}

impl VolumeOperation {
    /// The functions are in `pkg/volume/volume_linux.go`, `pkg/volume/csi/csi_client.go` and `k8s.io/mount-utils`.
    fn work(&self) -> Option<VolumeWork> {
        self.frames.iter().find_map(|frame| match frame.split_once("/csi.(*csiDriverClient).") {
            Some((_, call)) if call.starts_with("Node") => Some(VolumeWork::Driver(call.to_owned())),
            _ if frame.ends_with("/pkg/volume.walkDeep") => Some(VolumeWork::Ownership),
            _ => frame.ends_with("mount-utils.(*Mounter).doMount").then_some(VolumeWork::MountProgram),
        })
    }
}

impl Stack {
    /// For a worker that waits for its volumes, with the volume's name.
    pub(crate) fn volume_work(&self) -> Option<(VolumeWork, Option<String>)> {
        let work = self.operations.iter().find_map(|operation| Some((operation.work()?, operation.volume.clone())));
        work.filter(|_| self.waits_for_volumes())
    }

    pub fn waits_for_volumes(&self) -> bool {
        matches!(self.activity(), Activity::Volumes | Activity::Unmount)
    }

    /// For the sync loop: it admits a pod, and waits for a device plugin to hand out its devices.
    pub(crate) fn waits_for_device_plugin(&self) -> bool {
        self.frames.iter().any(|frame| frame.contains("/deviceplugin/v1beta1.(*devicePluginClient)."))
    }

    /// Whether it waits for work in its own loop.
    pub(crate) fn is_idle(&self, of: &Goroutine) -> bool {
        let innermost = self.frames.iter().find(|frame| !frame.starts_with("runtime.")).map_or("", String::as_str);
        match of {
            Goroutine::Worker(_) => innermost.ends_with(WORKER_LOOP),
            Goroutine::SyncLoop => innermost.ends_with(SYNC_LOOP),
            Goroutine::StatusWorker => innermost.contains("status.(*manager).Start."),
            Goroutine::Heartbeat(_) => self.frames.is_empty(),
        }
    }

    fn is_in(&self, function: &str) -> bool {
        self.children.iter().flatten().chain(&self.frames).any(|frame| frame.ends_with(function))
    }

    pub(crate) fn waits_for_runtime(&self) -> bool {
        self.children.iter().flatten().chain(&self.frames).any(|frame| frame.contains(RUNTIME_CLIENT))
    }

    /// For the status worker: it waits for the kubelet's own limit on requests.
    pub(crate) fn is_throttled(&self) -> bool {
        self.is_in(".tryThrottleWithInfo")
    }

    /// It is in a call to the runtime, as the kubelet makes for its node's status.
    pub(crate) fn is_in_a_call(&self) -> bool {
        self.frames.iter().any(|frame| frame.starts_with("google.golang.org/grpc."))
    }

    /// It waits for the helper that its kubeconfig names, which has no timeout.
    pub(crate) fn waits_for_credentials(&self) -> bool {
        self.frames.iter().any(|frame| frame.contains("/plugin/pkg/client/auth/exec."))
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
    pub(crate) fn activity(&self) -> Activity {
        let polls = |callee: &str| callee.contains("/wait.Poll");
        match ACTIVITIES.iter().find(|(function, _)| self.is_in(function)) {
            Some((_, activity)) => *activity,
            None if self.callee_of(".SyncTerminatedPod").is_some_and(polls) => Activity::Unmount,
            None if self.frames.iter().any(|frame| frame.contains("/go-systemd/")) => Activity::UpdatingCgroups,
            None => Activity::Other,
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
        let operations = self.operations.iter().map(|operation| &operation.frames);
        std::iter::once(&self.frames).chain(&self.children).chain(operations).map(line).collect()
    }
}

/// Without the path of its package.
pub(super) fn short(function: &str) -> &str {
    let before_generics = function.split('[').next().unwrap_or(function);
    before_generics.rfind('/').and_then(|slash| function.get(slash + 1..)).unwrap_or(function)
}
