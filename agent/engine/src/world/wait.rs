//! Everything that a pod can wait for. Each wait has its stage, its words, its advice, its owner and its cause here, and
//! nowhere else: spans, `explain` and `pod_stuck` all show what [`Wait::describe`] gives.

use std::{fmt, time::Duration};

use super::{kubectl::Kubectl, members::Members, probes::FailedProbe, stage::Stage};
use crate::{
    cause::Cause,
    names::PodName,
    observation::{Method, ProbeKind, Verb},
    time::Elapsed,
    upstream::{
        errors::{self, CallError},
        stacks::VolumeWork,
        statuses,
    },
};

pub const NETWORK_FAILS: Cause = Cause::new("network_plugin_fails", "a CNI plugin fails each time that it is called")
    .mended_by("mend what the error names: the CNI's agent on this node, or its pool of addresses");
pub const CALL_REFUSED: Cause = Cause::new("call_refused", "the runtime refuses the same call again and again")
    .mended_by("mend what the error names. The runtime's log has all of it");
pub const POST_START: Cause = Cause::new("post_start_hook", "the pod's postStart hook has not returned")
    .mended_by("end the hook's process, and have the pod's owner make it return promptly");
pub const CGROUP_MANAGER: Cause =
    Cause::new("cgroup_manager", "the kubelet waits to make, change or remove a cgroup, usually for systemd")
        .mended_by("see whether systemd answers, with `time systemctl list-jobs`, and what keeps PID 1 busy");
pub const CGROUP_BUSY: Cause = Cause::new("cgroup_busy", "the kubelet keeps failing to remove the pod's cgroup")
    .mended_by("remove from that cgroup, in each hierarchy, the process or the cgroup that is not the pod's");

pub const CSI_DRIVER: Cause =
    Cause::new("csi_driver", "a CSI driver does not answer a call about one of the pod's volumes")
        .mended_by("look at the driver's pod, and at the storage behind it");

/// Fewer refusals than this may be chance.
const REFUSALS_THAT_ARE_A_RUN: u32 = 3;

/// No OCI runtime can start a process in less.
const LEAST_MEMORY_BYTES: u64 = 2 << 20;

const TRIES_AGAIN: &str = "The kubelet tries again by itself.";

/// A `container` is `None` where the witness does not tell which.
#[derive(Clone)]
pub enum Wait {
    Nothing(Stage),
    /// Its worker is between two steps.
    Next,
    /// With the number of pods that wait too, if the kubelet is working through them.
    Kubelet {
        backlog: Option<usize>,
    },
    Pleg,
    Worker {
        place: String,
    },
    Volumes {
        error: Option<String>,
    },
    /// In the stage `Volumes` or `Unmount`.
    VolumeWork {
        stage: Stage,
        work: VolumeWork,
        volume: Option<String>,
    },
    Cgroup {
        is_own: bool,
    },
    Network {
        error: Option<String>,
    },
    Sandbox {
        reason: String,
        error: Option<String>,
    },
    Call {
        method: Method,
        container: Option<String>,
    },
    Refused {
        method: Method,
        count: u32,
        error: Option<String>,
    },
    TinyLimit {
        stage: Option<Stage>,
        container: String,
        bytes: u64,
    },
    Pull {
        container: Option<String>,
        image: Option<String>,
        behind: Option<PodName>,
    },
    Image {
        container: String,
        reason: Option<String>,
        error: Option<String>,
    },
    /// The kubelet's own work before it asks the runtime for a container.
    Preparation,
    Config {
        container: String,
        reason: Option<String>,
        error: Option<String>,
    },
    /// A hook that sleeps has its whole time, and what is left of it.
    PostStart {
        container: Option<String>,
        sleep: Option<(Duration, Duration)>,
    },
    Init {
        container: String,
    },
    Sidecar {
        container: String,
        failed: Option<FailedProbe>,
    },
    Restart {
        container: String,
    },
    Probe {
        container: String,
        kind: ProbeKind,
        failed: Option<FailedProbe>,
        was_ready: bool,
    },
    /// Its startup probe has neither passed nor failed for this long.
    Unprobed {
        container: String,
        stage: Stage,
        silent_for: Duration,
    },
    Gate {
        name: String,
    },
    OtherContainer {
        ended: String,
        container: String,
    },
    PreStop {
        container: Option<String>,
        grace: Option<Grace>,
    },
    Turn {
        container: Option<String>,
        grace: Option<Grace>,
    },
    Exit {
        container: Option<String>,
        grace: Option<Grace>,
    },
    /// Nothing of it runs, and its worker is not seen at work.
    Cleanup(Stage),
    Unmount,
    CgroupRemoval {
        tries: u32,
    },
    Finalizer {
        names: String,
    },
}

#[derive(Clone, Copy)]
pub struct Grace {
    pub left: Duration,
    pub over: Duration,
    /// What a later deletion has asked for, in vain.
    pub cut_to: Option<Duration>,
}

/// Who can mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Workload,
    Node,
}

/// What it means if a wait lasts for `--stale-after` beyond what it is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overdue {
    Never,
    /// The pod is not healthy, and its status or another finding says why.
    Unhealthy,
    /// `pod_stuck`
    Stuck,
}

pub struct Description {
    /// `None` continues the open span.
    pub stage: Option<Stage>,
    /// Completes "it is waiting for …".
    pub what: Option<String>,
    /// Where that would not put the cause first.
    pub headline: Option<String>,
    /// Where its stage alone would not tell it from other waits.
    pub brief: Option<String>,
    pub advice: String,
    pub owner: Owner,
    pub cause: Cause,
    /// Something has failed, and will again until it is mended.
    pub is_failing: bool,
    /// It may be one more try of something that keeps failing.
    pub is_a_try: bool,
    /// It is inferred from what the pod no longer waits for.
    pub is_a_guess: bool,
    /// Nothing but its worker's stack says more.
    pub is_told_by_stack: bool,
    pub overdue: Overdue,
    pub allowed: Duration,
}

impl Description {
    fn new(owner: Owner, stage: impl Into<Option<Stage>>, what: impl Into<String>) -> Self {
        Self {
            stage: stage.into(),
            what: Some(what.into()),
            headline: None,
            brief: None,
            advice: String::new(),
            owner,
            cause: Cause::UNKNOWN,
            is_failing: false,
            is_a_try: false,
            is_a_guess: false,
            is_told_by_stack: false,
            overdue: Overdue::Never,
            allowed: Duration::ZERO,
        }
    }

    fn advice(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into().trim().to_owned(), ..self }
    }

    /// What a closer look has shown, and the advice that follows from that.
    pub(super) fn adding(mut self, clue: &str, advice: &str) -> Self {
        self.what.iter_mut().chain(&mut self.headline).for_each(|words| words.push_str(clue));
        self.advice(advice)
    }

    fn headline(self, headline: String) -> Self {
        Self { headline: Some(headline), ..self }
    }

    fn brief(self, brief: impl Into<String>) -> Self {
        Self { brief: Some(brief.into()), ..self }
    }

    /// The same for each pod of a workload that has this wait.
    pub fn in_brief(&self, stage: Stage) -> String {
        self.brief.clone().unwrap_or_else(|| format!("it waits in its {stage} stage"))
    }

    /// The `details` may differ from pod to pod.
    fn failing(self, brief: impl fmt::Display, details: impl fmt::Display) -> Self {
        Self { is_failing: true, ..self.headline(format!("{brief}{details}")).brief(brief.to_string()) }
    }

    fn unhealthy_if_overdue(self) -> Self {
        Self { overdue: Overdue::Unhealthy, ..self }
    }

    fn stuck_if_overdue(self, cause: Cause) -> Self {
        Self { overdue: Overdue::Stuck, cause, ..self }
    }

    fn see_stack(self) -> Self {
        let advice = "The stack shows where its worker is. The kubelet's log may say why: search it for the pod's UID.";
        Self { is_told_by_stack: true, ..self.advice(advice) }
    }

    fn a_try(self) -> Self {
        Self { is_a_try: true, ..self }
    }

    fn a_guess(self) -> Self {
        Self { is_a_guess: true, ..self }
    }
}

fn node(stage: impl Into<Option<Stage>>, what: impl Into<String>) -> Description {
    Description::new(Owner::Node, stage, what)
}

fn workload(stage: impl Into<Option<Stage>>, what: impl Into<String>) -> Description {
    Description::new(Owner::Workload, stage, what)
}

impl Wait {
    #[expect(clippy::too_many_lines, reason = "it is a table, with one arm for each wait")]
    pub fn describe(&self, pod: Option<&PodName>) -> Description {
        let kubectl = Kubectl(pod);
        let of = |container: &Option<String>| prefixed(" of container ", container);
        match self {
            Self::Nothing(stage) => Description { what: None, is_a_guess: *stage == Stage::Unknown, ..node(*stage, "") },
            Self::Next => node(None, "its containers to start").a_guess(),
            Self::Kubelet { backlog: None } => node(Stage::Unseen, "the kubelet to hear of it").unhealthy_if_overdue(),
            Self::Kubelet { backlog: Some(pods) } => {
                node(Stage::Unseen, format!("the kubelet, which is working through a backlog of {pods} new pods"))
                    .advice("The backlog drains by itself. Find out what binds so many pods to this node at once.")
                    .unhealthy_if_overdue()
            }
            Self::Pleg => node(None, "the PLEG to bring its status up to date").a_guess(),
            Self::Worker { place } => node(Stage::Unknown, format!("its worker in the kubelet, which is in {place}"))
                .see_stack()
                .stuck_if_overdue(Cause::UNKNOWN),
            // Attaching a disk rightly takes minutes.
            Self::Volumes { error: None } => node(Stage::Volumes, "its volumes to be attached and mounted").a_try(),
            Self::Volumes { error: Some(error) } => workload(Stage::Volumes, format!("its volumes: {error}"))
                .failing("a volume cannot be mounted", format!(": {error}"))
                .advice(format!("Create or mend what the error names. {TRIES_AGAIN}")),
            Self::VolumeWork { stage, work, volume } => volume_work(*stage, work, volume),
            Self::Cgroup { is_own } => {
                node(Stage::Sandbox, if *is_own { "its cgroup to be made" } else { "the kubelet to update the cgroups above it" })
                    .advice(SYSTEMD)
                    .stuck_if_overdue(CGROUP_MANAGER)
            }
            Self::Network { error } => node(Stage::Sandbox, format!("the node's network{}", quote(error)))
                .failing("its node's network is not ready", quote(error))
                .advice("Look at the CNI's agent on this node, and at /etc/cni/net.d. The pod is not at fault."),
            Self::Sandbox { reason, error } => node(Stage::Sandbox, format!("its sandbox ({reason}){}", quote(error)))
                .failing(format!("its sandbox cannot be made ({reason})"), quote(error))
                .advice(format!("Mend what the error names. {TRIES_AGAIN}")),
            Self::Call { method, container } => {
                node(Stage::of_call(*method), format!("the runtime's {method}{}", prefixed(" for container ", container))).a_try()
            }
            Self::Refused { method, count, error } => refused(*method, *count, error),
            Self::TinyLimit { stage, container, bytes } => {
                workload(*stage, format!("a memory limit that container {container} can start in"))
                    .failing(format!("it cannot start: {}", tiny_limit(container, *bytes)), "")
                    .advice(RAISE_TINY_LIMIT)
            }
            Self::Pull { container, image, behind } => {
                let image = image.as_ref().map_or("an image".to_owned(), |image| format!("image {image}"));
                let behind = prefixed(", behind the pull of pod ", behind);
                let advice = "The kubelet pulls one image at a time, unless serializeImagePulls is false.";
                node(Stage::Image, format!("{image}{} to be pulled{behind}", of(container)))
                    .advice(if behind.is_empty() { "" } else { advice })
                    .a_try()
            }
            Self::Image { container, reason, error }
                if reason.as_deref().or(error.as_deref()).is_some_and(statuses::is_inspect_error) =>
            {
                node(Stage::Image, format!("the runtime to say whether it has the image of container {container}"))
                    .advice(format!("The runtime did not answer, as when it restarts. {TRIES_AGAIN}"))
                    .unhealthy_if_overdue()
            }
            Self::Image { container, reason, error } => {
                let why = format!("{}{}", bracketed(reason), quote(error));
                workload(Stage::Image, format!("the image of container {container}{why}"))
                    .failing(format!("container {container} cannot get its image"), why)
                    .advice(format!("Check the image's name, the pull secret and the registry. {TRIES_AGAIN}"))
            }
            Self::Preparation => node(Stage::Create, "a container to be made").see_stack().stuck_if_overdue(Cause::UNKNOWN),
            Self::Config { container, reason, error } => {
                let why = format!("{}{}", bracketed(reason), quote(error));
                workload(Stage::Create, format!("container {container} to be created{why}"))
                    .failing(format!("container {container} cannot be created"), why)
                    .advice(format!("Create or mend what the error names. {TRIES_AGAIN} {}", kubectl.events()))
            }
            Self::PostStart { container, sleep: Some((sleep, left)) } => Description {
                allowed: *sleep,
                ..workload(Stage::PostStart, format!("its postStart hook{}, which sleeps for {}, with {} left", prefixed(" in container ", container), Elapsed(*sleep), Elapsed(*left)))
                    .advice("Nothing is overdue. The pod's status is published once the hook has returned.")
                    .stuck_if_overdue(POST_START)
            },
            Self::PostStart { container, sleep: None } => {
                workload(Stage::PostStart, format!("its postStart hook{} to return", prefixed(" in container ", container)))
                    .advice(
                        "The hook is the pod's own, and has no timeout: have it return promptly. Until it does, the \
                         kubelet does nothing else for the pod. A hook that fails ends its container, and runs again at \
                         the next start.",
                    )
                    .stuck_if_overdue(POST_START)
            }
            Self::Init { container } => {
                workload(Stage::Init, format!("init container {container} to finish"))
                    .brief(format!("init container {container} has yet to finish"))
                    .advice(kubectl.log(container))
            }
            Self::Sidecar { container, failed } => {
                let why = prefixed(": its ", failed);
                workload(Stage::Init, format!("sidecar {container} to pass its startup probe{why}"))
                    .brief(format!("sidecar {container} has yet to pass its startup probe"))
                    .advice(probe_advice(failed.as_ref(), &kubectl.log(container)))
            }
            Self::Restart { container } => workload(Stage::BackOff, format!("the next start of container {container}"))
                .failing(format!("container {container} has ended, and waits to be started again"), "")
                .advice(kubectl.log(container)),
            Self::Probe { container, kind, failed: None, .. } => {
                workload(Stage::Running, format!("container {container} to pass its {kind} probe"))
                    .brief(format!("container {container} has yet to pass its {kind} probe"))
            }
            Self::Probe { container, kind, failed: Some(failed), was_ready } => {
                let failing = workload(Stage::Running, format!("container {container} to become ready: its {failed}"))
                    .headline(format!("container {container} is not ready: its {failed}"))
                    .brief(failed.in_brief(container))
                    .advice(probe_advice(Some(failed), &kubectl.log(container)));
                // A startup probe is meant to fail for a while, and ends the container if that is too long.
                match kind {
                    ProbeKind::Startup => failing,
                    _ => Description { is_failing: *was_ready, ..failing.unhealthy_if_overdue() },
                }
            }
            Self::Unprobed { container, stage, silent_for } => {
                node(*stage, format!("the startup probe of container {container}, which the kubelet no longer runs"))
                    .failing(
                        format!("the kubelet no longer runs the startup probe of container {container}"),
                        format!(": it has neither passed nor failed in the {} since the container started", Elapsed(*silent_for)),
                    )
                    .advice(
                        "Kubelets up to 1.30 stop probing a sidecar that has been restarted in a pod with restartPolicy: \
                         Never. Make the pod again, and give that probe a higher failureThreshold.",
                    )
            }
            Self::Gate { name } => workload(Stage::Running, format!("its readiness gate {name}"))
                .headline(format!("its containers are ready, and it waits for its readiness gate {name}"))
                .brief(format!("it waits for its readiness gate {name}"))
                .advice("The node is done with it. Look at the controller that sets that condition.")
                .unhealthy_if_overdue(),
            Self::OtherContainer { ended, container } => workload(Stage::Running, format!("container {container} to end"))
                .headline(format!("container {ended} has ended, and container {container} keeps the pod running"))
                .brief(format!("container {container} keeps the pod running"))
                .advice(format!(
                    "If {container} only serves {ended}, make it a sidecar: an init container with restartPolicy: Always."
                )),
            Self::PreStop { container, grace } => stop(Stage::PreStop, &format!("the preStop hook{}", of(container)), *grace),
            Self::Turn { container, grace } => {
                let sidecar = container.as_ref().map_or("a sidecar".to_owned(), |name| format!("sidecar {name}"));
                stop(Stage::Stop, &format!("the turn of {sidecar}, which has been sent no signal yet"), *grace).advice(
                    "The kubelet stops a sidecar after the containers that follow it. Up to 1.30 it also waits for those \
                     that never started, until the grace period ends.",
                )
            }
            Self::Exit { container: Some(name), grace } => stop(Stage::Stop, &format!("container {name} to exit"), *grace),
            Self::Exit { container: None, grace } => stop(Stage::Stop, "its containers to stop", *grace),
            Self::Cleanup(stage) => node(*stage, "the kubelet to finish with it, now that none of its containers runs")
                .unhealthy_if_overdue()
                .a_guess(),
            Self::Unmount => node(Stage::Unmount, "its volumes to be unmounted").see_stack().stuck_if_overdue(Cause::UNKNOWN),
            Self::CgroupRemoval { tries: 0..=2 } => {
                node(Stage::CgroupRemoval, "its cgroup to be removed").advice(SYSTEMD).stuck_if_overdue(CGROUP_MANAGER)
            }
            Self::CgroupRemoval { .. } => {
                node(Stage::CgroupRemoval, "its cgroup to be removed, which the kubelet keeps trying in vain")
                    .advice("Look in the cgroup for a process, a mount or a cgroup that is not the pod's, and remove that.")
                    .stuck_if_overdue(CGROUP_BUSY)
            }
            Self::Finalizer { names } => workload(Stage::Finalizer, format!("the finalizer {names} to be removed"))
                .advice("The node is done with it. Look at the controller that owns the finalizer."),
        }
    }

    /// With a limit that nothing can start in, a runtime's errors are many, and none names it.
    pub(super) fn or_tiny_limit(self, members: &Members<'_>) -> Self {
        let (stage, may_be) = match &self {
            Self::Refused { method, error, .. } if method.verb() == Verb::Create => (
                Stage::of_call(*method),
                matches!(CallError::of(error.as_deref()), CallError::Other | CallError::NoAnswer),
            ),
            // A volume in memory, such as that of the pod's token, is no larger than the pod's limit.
            Self::Volumes { error: Some(error) } => (Some(Stage::Volumes), errors::is_out_of_space(error)),
            _ => return self,
        };
        let tiny = members
            .iter()
            .find_map(|member| Some((member.name.to_owned(), tiny_bytes(member.spec?.memory_limit_bytes)?)));
        match tiny.filter(|_| may_be) {
            Some((container, bytes)) => Self::TinyLimit { stage, container, bytes },
            None => self,
        }
    }
}

pub const RAISE_TINY_LIMIT: &str =
    "Mend resources.limits.memory. There, m means a thousandth of a byte: for 128 megabytes, write 128Mi.";

const SYSTEMD: &str = "With the systemd driver, the kubelet asks systemd for each cgroup. See whether it answers, with \
                       `time systemctl list-jobs`, and whether PID 1 is busy, as with thousands of mounts. Restarting \
                       the kubelet will not help.";

pub fn tiny_bytes(limit: Option<u64>) -> Option<u64> {
    limit.filter(|bytes| (1..LEAST_MEMORY_BYTES).contains(bytes))
}

pub fn tiny_limit(container: &str, bytes: u64) -> String {
    format!("resources.limits.memory of container {container} is {bytes} B, which is too little for any process")
}

fn refused(method: Method, count: u32, error: &Option<String>) -> Description {
    let times = if count == 1 { "once".to_owned() } else { format!("{count} times") };
    let (stage, what) = (Stage::of_call(method), format!("{method}, which has failed {times}{}", quote(error)));
    let of_the_spec = |field: &str| {
        workload(stage, &what)
            .failing(format!("it cannot start, because of its {field}"), quote(error))
            .advice(format!("Mend the pod's {field}. The node is not at fault."))
    };
    let of_the_node = |cause, advice: &str| Description {
        overdue: if count < REFUSALS_THAT_ARE_A_RUN { Overdue::Unhealthy } else { Overdue::Stuck },
        is_a_guess: count < REFUSALS_THAT_ARE_A_RUN,
        cause,
        ..node(stage, &what)
            .failing(format!("the runtime has refused its {method}"), format!(" {times}{}", quote(error)))
            .advice(advice)
    };
    match (CallError::of(error.as_deref()), method) {
        (CallError::Sysctl, Method::RunPodSandbox) => of_the_spec("securityContext.sysctls"),
        (CallError::Bandwidth, _) => of_the_spec("annotation kubernetes.io/ingress-bandwidth or egress-bandwidth"),
        (CallError::Network, Method::RunPodSandbox | Method::StopPodSandbox) => of_the_node(
            NETWORK_FAILS,
            &format!(
                "Mend what the CNI plugin's error names: look at its agent on this node, and at its pool of addresses. {TRIES_AGAIN}"
            ),
        ),
        // A container that cannot be made is its owner's affair, and its status says why.
        (kind, Method::CreateContainer) if !matches!(kind, CallError::NameInUse | CallError::NodeFault) => {
            workload(stage, &what)
                .failing("a container cannot be created", quote(error))
                .advice(format!("Mend what the error names. {TRIES_AGAIN}"))
                .a_try()
        }
        _ => of_the_node(
            CALL_REFUSED,
            &format!(
                "Mend what the error names; the runtime's log has all of it. {TRIES_AGAIN} Restarting the kubelet will not help."
            ),
        ),
    }
}

fn volume_work(stage: Stage, work: &VolumeWork, volume: &Option<String>) -> Description {
    let volume = volume.as_ref().map_or("one of its volumes".to_owned(), |name| format!("volume {name}"));
    match work {
        VolumeWork::Ownership => workload(stage, format!("the kubelet to change the owner of every file in {volume}, for its fsGroup"))
            .advice("That takes longer with each file, at every start. Set securityContext.fsGroupChangePolicy to OnRootMismatch.")
            .unhealthy_if_overdue(),
        VolumeWork::Driver(call) => node(stage, format!("a CSI driver to answer {call} for {volume}"))
            .advice("Look at the driver, and at the storage behind it. Restarting the kubelet will not help.")
            .stuck_if_overdue(CSI_DRIVER),
        VolumeWork::MountProgram => node(stage, format!("the mount program to return for {volume}"))
            .advice("Check that this node reaches the volume's server, and that its firewall lets the node in.")
            .unhealthy_if_overdue(),
    }
}

fn stop(stage: Stage, what: &str, grace: Option<Grace>) -> Description {
    match grace {
        None => workload(stage, what),
        Some(Grace { left: Duration::ZERO, over, .. }) => {
            node(stage, format!("{what}, though its grace period ended {} ago", Elapsed(over)))
        }
        Some(Grace { left, cut_to: Some(asked), .. }) => {
            let (left, asked) = (Elapsed(left), asked.as_secs());
            workload(stage, format!("{what}. The kubelet keeps the first grace period, with {left} left, though a later deletion asked for {asked}s"))
                .advice("Another deletion will not hurry it. To end it now, end its process.")
        }
        Some(Grace { left, .. }) => workload(stage, format!("{what}, with {} of its grace period left", Elapsed(left)))
            .advice("Nothing is overdue. What still runs when the grace period ends is killed."),
    }
}

fn probe_advice(failed: Option<&FailedProbe>, log: &str) -> String {
    format!("{} {log}", failed.map(FailedProbe::advice).unwrap_or_default())
}

fn prefixed(prefix: &str, words: &Option<impl fmt::Display>) -> String {
    words.as_ref().map_or(String::new(), |words| format!("{prefix}{words}"))
}

fn quote(words: &Option<String>) -> String {
    prefixed(": ", words)
}

fn bracketed(word: &Option<String>) -> String {
    word.as_ref().map_or(String::new(), |word| format!(" ({word})"))
}
