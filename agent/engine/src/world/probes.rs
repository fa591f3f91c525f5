//! A probe that fails, in words for the pod's owner.

use std::{fmt, time::Duration};

use super::{World, pod::Pod};
use crate::{
    names::Source,
    observation::{Probe, ProbeFailure, ProbeKind},
    time::Instant,
    upstream::events::Meaning,
};

/// By then a kubelet that has restarted knows again which containers are ready, with the default periods.
pub const PROBED_AGAIN_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct FailedProbe {
    pub at: Instant,
    pub kind: ProbeKind,
    /// `None` in a recording from before it was kept.
    pub failure: Option<ProbeFailure>,
    spec: Option<Probe>,
}

impl Pod {
    /// Its latest failure.
    pub fn failed_probe(&self, container: &str, kind: ProbeKind) -> Option<FailedProbe> {
        let (at, event) = self.progress.last_event(|event| {
            event.container.as_deref() == Some(container) && event.meaning() == Meaning::ProbeFailed(kind)
        })?;
        let spec = self.spec_of(container).and_then(|spec| spec.probe(kind)).copied();
        // A command can print what the kubelet would say of a request.
        let is_output = |failure| {
            spec.is_some_and(|spec| spec.runs_command)
                && !matches!(failure, ProbeFailure::TimedOut | ProbeFailure::NotRun)
        };
        let failure = event.failure.map(|failure| if is_output(failure) { ProbeFailure::Command } else { failure });
        Some(FailedProbe { at, kind, failure, spec })
    }
}

impl World {
    /// A kubelet that has restarted may call a container ready until it has probed it again. This is the failure that
    /// is then forgotten, and until when.
    pub fn forgotten_failure<'a>(&self, pod: &'a Pod) -> Option<(&'a str, FailedProbe, Instant)> {
        let coverage = &self.coverage;
        let ended = coverage
            .outages
            .iter()
            .filter(|(source, from, _)| *source == Source::Kubelet && *from > Instant::default());
        let ongoing = coverage.down_since.get(&Source::Kubelet).map(|from| (*from, self.now));
        let (from, until) = ongoing.or(ended.map(|(_, from, until)| (*from, *until)).next_back())?;
        let failures = pod
            .details()?
            .containers
            .iter()
            .filter_map(|it| Some((&*it.name, pod.failed_probe(&it.name, ProbeKind::Readiness)?)));
        let (name, failed) = failures.max_by_key(|(_, failed)| failed.at)?;
        let mut runs = pod.containers.iter().filter_map(|id| self.containers.get(id));
        let was_unready = pod.history.ready_since.is_none_or(|ready| ready >= from)
            && from - failed.at < PROBED_AGAIN_WITHIN
            && runs.any(|run| run.name() == Some(name) && self.true_start(run).is_some_and(|began| began < until));
        Some((name, failed, until + PROBED_AGAIN_WITHIN)).filter(|(.., until)| was_unready && self.now < *until)
    }
}

impl ProbeFailure {
    /// As JSON has it.
    pub(crate) fn word(self) -> &'static str {
        self.words().0
    }

    /// What to do about it.
    pub(crate) fn advice(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Status(400..=405) => ("status", "Check the probe's path, and that it needs no login."),
            Self::Status(_) => ("status", "The program itself says that it is unwell."),
            Self::TimedOut => ("timed_out", "Raise the probe's timeoutSeconds, or find out why the program is slow."),
            Self::Refused => (
                "refused",
                "Check the probe's port, that the program listens on the pod's address, and that it has time to start.",
            ),
            Self::Unreachable => {
                ("unreachable", "The node cannot reach the pod: look at the CNI's agent on this node.")
            }
            Self::Dropped => ("dropped", "The program closes the connection: check the probe's port and scheme."),
            Self::WrongProtocol => ("wrong_protocol", "Check the probe's scheme and port."),
            Self::NotServing => ("not_serving", "Check the gRPC health service, and the probe's `service`."),
            Self::Command => ("command", "Find out why the probe's command fails."),
            Self::NotRun => ("not_run", "Check that the probe's command or named port exists."),
            Self::Other => ("other", "Read the probe's own words in the pod's Events."),
        }
    }
}

/// Such as "liveness probe failed (HTTP 404 from port 8080)".
impl fmt::Display for FailedProbe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} probe failed", self.kind)?;
        let port = self.spec.and_then(|spec| spec.port).map(|port| format!("port {port}"));
        let place = port.as_deref().unwrap_or("its port");
        match self.failure {
            None | Some(ProbeFailure::Other) => Ok(()),
            Some(ProbeFailure::Status(status)) => write!(f, " (HTTP {status} from {place})"),
            Some(ProbeFailure::TimedOut) => {
                let after = self.spec.map_or(String::new(), |spec| format!(" after {}s", spec.timeout_seconds));
                write!(f, " ({} timed out{after})", port.as_deref().unwrap_or("it"))
            }
            Some(ProbeFailure::Refused) => write!(f, " ({place} refused the connection)"),
            Some(ProbeFailure::Unreachable) => write!(f, " (no route leads to {place})"),
            Some(ProbeFailure::Dropped) => write!(f, " ({place} closed the connection with no answer)"),
            Some(ProbeFailure::WrongProtocol) => write!(f, " ({place} speaks another protocol than the probe)"),
            Some(ProbeFailure::NotServing) => write!(f, " (gRPC on {place} is not serving)"),
            Some(ProbeFailure::Command) => write!(f, " (its command did not exit with 0)"),
            Some(ProbeFailure::NotRun) => write!(f, " (the kubelet could not run it)"),
        }
    }
}
