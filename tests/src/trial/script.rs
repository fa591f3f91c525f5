//! What one pod of the trial is to do.

use std::time::Duration;

use crate::RestartPolicy;

/// Each scripted delay. It is long beside the work of a stage, so that it shows in which stage it was counted.
pub const DELAY: Duration = Duration::from_secs(4);
pub const GATE: &str = "example.com/balanced";
pub const ABSENT_SECRET: &str = "absent-secret";
/// For [`Trouble::Ends`].
pub const EVERY_RUN: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct Script {
    pub number: u32,
    pub policy: RestartPolicy,
    /// In the order in which they start.
    pub containers: Vec<Container>,
    pub trouble: Option<Trouble>,
    /// Its apps finish by themselves.
    pub is_job: bool,
    /// The ConfigMap of a volume is made only after [`DELAY`].
    pub has_late_volume: bool,
    /// A readiness gate is met only after [`DELAY`].
    pub has_late_gate: bool,
    /// Another pod of the same name has failed just before.
    pub has_namesake: bool,
    pub deletion: Deletion,
}

#[derive(Clone, Debug)]
pub struct Container {
    /// No other pod's container has it.
    pub name: String,
    pub role: Role,
    pub port: u16,
    /// For an init container and a job's app.
    pub finishes_after: Option<Duration>,
    pub slow_start: Option<SlowStart>,
    pub slow_stop: Option<SlowStop>,
    pub passing_probe: Option<(Probe, Handler)>,
    pub code_after_sigterm: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Init,
    Sidecar,
    App,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowStart {
    ExecHook,
    SleepHook,
    Probe(Probe),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlowStop {
    ExecHook,
    HttpHook,
    SlowExit,
    IgnoresSigterm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Startup,
    Liveness,
    Readiness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    Http,
    Tcp,
    Exec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeFailure {
    NotFound,
    Timeout,
    Refused(Handler),
    Command,
    /// Its CPU limit leaves too little for a probe.
    Throttled,
    /// It is at its CPU limit too, and that is not why.
    NotFoundWhileThrottled,
    LoopbackOnly,
}

/// `container` is an index into [`Script::containers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// The container's first `runs` end so, and later ones are well.
    Ends {
        container: usize,
        end: End,
        runs: u32,
    },
    Unready {
        container: usize,
        failure: ProbeFailure,
    },
    Flaps {
        container: usize,
    },
    NoImage {
        container: usize,
    },
    NoSecret {
        container: usize,
    },
    NoConfigMap,
    UnmetGate,
    TooBig,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exit {
        code: u8,
        after: Duration,
    },
    Segfault {
        after: Duration,
    },
    Oom {
        after: Duration,
    },
    OutOfDescriptors {
        after: Duration,
    },
    /// The trial sends SIGKILL.
    Killed,
    Liveness(ProbeFailure),
    Startup(ProbeFailure),
    PostStart,
    NoSuchCommand,
}

#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    pub when: When,
    pub how: How,
}

#[derive(Clone, Copy, Debug)]
pub enum When {
    /// Wherever the pod has got to by then.
    AfterCreation(Duration),
    AfterSettling(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum How {
    Graceful,
    Forced,
    HeldByFinalizer,
}

impl Script {
    pub fn name(&self) -> String {
        format!("pod-p{}", self.number)
    }

    pub fn config_map(&self) -> String {
        format!("settings-p{}", self.number)
    }

    /// The container that has the trouble.
    pub fn subject(&self) -> Option<&Container> {
        self.containers.get(self.trouble?.container()?)
    }

    pub fn trouble_of(&self, container: &Container) -> Option<Trouble> {
        self.trouble.filter(|_| self.subject().is_some_and(|subject| subject.name == container.name))
    }

    /// How this run of the container, counted from 0, is to fail.
    pub fn failure_of(&self, container: &Container, run: u32) -> Option<End> {
        match self.trouble_of(container)? {
            Trouble::Ends { end, runs, .. } if run < runs => Some(end),
            _ => None,
        }
    }

    pub fn probe_failure(&self) -> Option<ProbeFailure> {
        match self.trouble? {
            Trouble::Ends { end: End::Liveness(failure) | End::Startup(failure), .. }
            | Trouble::Unready { failure, .. } => Some(failure),
            _ => None,
        }
    }

    pub fn is_restarted(&self, container: &Container) -> bool {
        container.role == Role::Sidecar || !matches!(self.policy, RestartPolicy::Never)
    }

    /// How many things there are to read in it.
    pub fn size(&self) -> usize {
        let extras = |container: &Container| {
            [true, container.slow_start.is_some(), container.slow_stop.is_some(), container.passing_probe.is_some()]
        };
        let own = [self.trouble.is_some(), self.has_late_volume, self.has_late_gate, self.has_namesake];
        self.containers.iter().flat_map(extras).chain(own).filter(|has| *has).count()
    }
}

impl Trouble {
    pub fn container(self) -> Option<usize> {
        match self {
            Self::Ends { container, .. }
            | Self::Unready { container, .. }
            | Self::Flaps { container }
            | Self::NoImage { container }
            | Self::NoSecret { container } => Some(container),
            Self::NoConfigMap | Self::UnmetGate | Self::TooBig => None,
        }
    }
}

impl End {
    /// As `exits` names it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Exit { .. } => "failed",
            Self::Segfault { .. } | Self::OutOfDescriptors { .. } => "crashed",
            Self::Oom { .. } => "oom_container",
            Self::Killed => "killed",
            Self::Liveness(_) => "liveness_probe",
            Self::Startup(_) => "startup_probe",
            Self::PostStart => "post_start_hook",
            Self::NoSuchCommand => "start_failed",
        }
    }

    /// As the API gives it.
    pub fn code(self, container: &Container) -> u8 {
        match self {
            Self::Exit { code, .. } => code,
            // PID 1 cannot abort, so the C library then faults.
            Self::Segfault { .. } | Self::OutOfDescriptors { .. } => 139,
            Self::Oom { .. } | Self::Killed => 137,
            Self::Liveness(_) | Self::Startup(_) | Self::PostStart => container.code_after_sigterm,
            Self::NoSuchCommand => 128,
        }
    }

    /// The kernel alone tells its reason.
    pub fn is_own_doing(self) -> bool {
        matches!(self, Self::Exit { .. } | Self::Segfault { .. } | Self::Oom { .. } | Self::OutOfDescriptors { .. })
    }
}
