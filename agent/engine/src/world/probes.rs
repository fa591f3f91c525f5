//! A probe that fails, in words for the pod's owner.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::{World, looks::Strain, pod::Pod, shortage::because};
use crate::{
    names::Source,
    observation::{Probe, ProbeFailure, ProbeKind, Resource, Shortage, Sockets, Whose},
    time::Instant,
    upstream::events::Meaning,
};

const PORTS_NAMED: usize = 4;

/// Once it has taken a pod on, a new kubelet knows by then which containers are ready, with the default periods.
pub const PROBED_AGAIN_WITHIN: Duration = Duration::from_secs(30);
/// On a full node that is busy, a new kubelet takes this long to get to its last pod.
pub const TAKES_PODS_ON_WITHIN: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct FailedProbe {
    pub at: Instant,
    pub kind: ProbeKind,
    /// `None` in a recording from before it was kept.
    pub failure: Option<ProbeFailure>,
    pub port_state: Option<PortState>,
    pub short_of: Vec<Shortage>,
    spec: Option<Probe>,
}

/// A kubelet that has restarted may call a container ready until it has probed it again.
pub struct UnprovenReady<'a> {
    pub container: &'a str,
    /// `None` for one that had yet to pass its first probe.
    pub failed: Option<FailedProbe>,
    pub lasts_until: Instant,
}

impl fmt::Display for UnprovenReady<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the kubelet has restarted, and ")?;
        match &self.failed {
            Some(failed) => write!(f, "may have forgotten that in container {} the {failed}", self.container),
            None => write!(f, "may call container {} ready before it has probed it", self.container),
        }
    }
}

/// What is at the port that a probe dials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortState {
    LoopbackOnly,
    /// With the ports that something does listen on.
    Closed(Vec<u16>),
    Unaccepted(u32),
    Unreached,
}

impl PortState {
    /// `since` is how long before the look the probe began.
    fn of(sockets: &Sockets, port: u16, failure: ProbeFailure, since: Duration) -> Option<Self> {
        let there = || sockets.listeners.iter().filter(|listener| listener.port == port);
        let queued = there().filter(|listener| !listener.is_loopback).map(|listener| listener.queued).max();
        match (failure, queued) {
            (ProbeFailure::Refused | ProbeFailure::TimedOut, None) if there().next().is_some() => {
                Some(Self::LoopbackOnly)
            }
            (ProbeFailure::Refused, None) if !sockets.is_partial => {
                let mut ports: Vec<_> = sockets.listeners.iter().map(|listener| listener.port).collect();
                ports.sort_unstable();
                ports.dedup();
                Some(Self::Closed(ports))
            }
            (ProbeFailure::TimedOut, Some(queued @ 1..)) => Some(Self::Unaccepted(queued)),
            (ProbeFailure::TimedOut | ProbeFailure::Unreachable, Some(_)) => {
                (sockets.unvisited_for >= since).then_some(Self::Unreached)
            }
            _ => None,
        }
    }

    fn advice(&self) -> &'static str {
        match self {
            Self::LoopbackOnly => "Have the program listen on 0.0.0.0 or [::].",
            Self::Closed(ports) if ports.is_empty() => {
                "If the program needs longer to start, give it a startupProbe that allows for that."
            }
            Self::Closed(_) => "Point the probe at the port that the program listens on.",
            Self::Unaccepted(_) => "The program is busy or stuck: find out what its threads wait for.",
            Self::Unreached => {
                "The program is not at fault. Look at network policies, the node's firewall and the CNI's agent."
            }
        }
    }
}

impl fmt::Display for PortState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LoopbackOnly => f.write_str(
                "the program listens there on loopback (127.0.0.1) alone, and the kubelet dials the pod's address",
            ),
            Self::Closed(ports) if ports.is_empty() => f.write_str("nothing in the pod listens on any TCP port"),
            Self::Closed(ports) => {
                let named: Vec<_> = ports.iter().take(PORTS_NAMED).map(ToString::to_string).collect();
                let more = if ports.len() > PORTS_NAMED { " and others" } else { "" };
                write!(f, "nothing listens there, and the pod listens on {}{more}", named.join(", "))
            }
            Self::Unaccepted(count) => {
                write!(f, "the program has stopped accepting connections, and its queue holds {count}")
            }
            Self::Unreached => f.write_str("the program listens there, and no connection has reached the pod"),
        }
    }
}

impl FailedProbe {
    pub fn advice(&self) -> String {
        advice(self.failure, self.port_state.as_ref(), &self.short_of).unwrap_or_default()
    }

    fn explain_by(&mut self, strain: &Strain) -> Option<()> {
        // The spec goes with the API's object, which can be before the container's end is noted.
        let ((looked, usage), failure, spec) = (strain.usage.as_ref()?, self.failure?, self.spec);
        let examined = strain.failures.iter().rfind(|(at, _)| at <= looked)?.0;
        let since = *looked - examined + Duration::from_secs(spec.map_or(0, |spec| spec.timeout_seconds).into());
        let dialled = spec.filter(|spec| !spec.has_host).and_then(|spec| spec.port).zip(usage.sockets.as_ref());
        self.port_state = dialled.and_then(|(port, sockets)| PortState::of(sockets, port, failure, since));
        let explains = |it: &&Shortage| match (failure, &self.port_state) {
            (_, Some(PortState::LoopbackOnly | PortState::Unreached)) => false,
            (ProbeFailure::TimedOut, _) => it.explains_timeouts(|over| strain.time_lost(over)),
            // It has not got as far as listening.
            (ProbeFailure::Refused, Some(PortState::Closed(ports))) if ports.is_empty() => {
                it.explains_a_stall() && (it.lack.resource() != Resource::Cpu || !matches!(it.whose, Whose::Cgroup(_)))
            }
            (ProbeFailure::Refused | ProbeFailure::Unreachable | ProbeFailure::WrongProtocol, _) => false,
            (ProbeFailure::Status(..500), _) => false,
            _ => it.lack.is_exhausted(),
        };
        self.short_of = usage.shortages.iter().filter(explains).cloned().collect();
        self.port_state.take_if(|state| matches!(state, PortState::Unaccepted(_)) && !self.short_of.is_empty());
        Some(())
    }
}

/// The nearest cause that is known decides.
pub fn advice(failure: Option<ProbeFailure>, port: Option<&PortState>, short_of: &[Shortage]) -> Option<String> {
    let by_probe = || port.map(PortState::advice).or(failure.map(ProbeFailure::advice)).map(str::to_owned);
    short_of.first().map(Shortage::advice).or_else(by_probe)
}

impl World {
    /// Its latest failure.
    pub fn failed_probe(&self, pod: &Pod, container: &str, kind: ProbeKind) -> Option<FailedProbe> {
        self.failed_probe_before(Instant::NEVER, pod, container, kind)
    }

    /// A program that is told to `stop` refuses and drops connections. One that still times out is as it was before.
    pub fn failed_probe_before(
        &self,
        stop: Instant,
        pod: &Pod,
        container: &str,
        kind: ProbeKind,
    ) -> Option<FailedProbe> {
        let &(at, ref event) = pod.progress.events.iter().rfind(|(at, event)| {
            event.container.as_deref() == Some(container)
                && event.meaning() == Meaning::ProbeFailed(kind)
                && (*at <= stop || event.failure == Some(ProbeFailure::TimedOut))
        })?;
        let spec = pod.spec_of(container).and_then(|spec| spec.probe(kind)).copied();
        // A command can print what the kubelet would say of a request.
        let is_output = |failure| {
            spec.is_some_and(|spec| spec.runs_command)
                && !matches!(failure, ProbeFailure::TimedOut | ProbeFailure::NotRun)
        };
        let failure = event.failure.map(|failure| if is_output(failure) { ProbeFailure::Command } else { failure });
        let mut failed = FailedProbe { at, kind, failure, port_state: None, short_of: Vec::new(), spec };
        let mut strains = pod.containers.iter().filter_map(|id| Some(&self.containers.get(id)?.strain));
        if let Some(strain) = strains.find(|strain| strain.failures.iter().any(|(its, _)| *its == at)) {
            failed.explain_by(strain);
        }
        Some(failed)
    }

    pub fn unproven_ready(&self, pod: &Pod) -> Option<UnprovenReady<'_>> {
        let coverage = &self.coverage;
        let ended = coverage
            .outages
            .iter()
            .filter(|(source, from, _)| *source == Source::Kubelet && *from > Instant::default());
        let ongoing = coverage.down_since.get(&Source::Kubelet).map(|from| (*from, self.now));
        let (from, until) = ongoing.or(ended.map(|(_, from, until)| (*from, *until)).next_back())?;
        let taken_on = pod.history.ready_since.unwrap_or(until).clamp(until, until + TAKES_PODS_ON_WITHIN);
        let lasts_until = taken_on + PROBED_AGAIN_WITHIN;
        if self.now >= lasts_until || pod.history.ready_since.is_some_and(|ready| ready < from) {
            return None;
        }
        let is_starting = pod.progress.spans.is_whole && pod.progress.spans.started.is_none();
        let runs = pod.containers.iter().filter_map(|id| self.containers.get(id));
        let older = runs.filter(|run| self.true_start(run).is_some_and(|began| began < until));
        let doubts = older.filter_map(|run| {
            let (container, kinds) = (run.name()?, [ProbeKind::Startup, ProbeKind::Readiness].into_iter());
            let is_probed = pod.spec_of(container).is_some_and(|spec| spec.must_pass_a_probe());
            let failed = kinds.filter_map(|kind| self.failed_probe(pod, container, kind)).max_by_key(|it| it.at);
            let failed = failed.filter(|failed| from - failed.at < PROBED_AGAIN_WITHIN);
            (failed.is_some() || (is_starting && is_probed)).then_some(UnprovenReady { container, failed, lasts_until })
        });
        doubts.max_by_key(|doubt| doubt.failed.as_ref().map(|failed| failed.at))
    }
}

impl ProbeFailure {
    /// As JSON has it.
    pub(crate) fn word(self) -> &'static str {
        self.words().0
    }

    fn advice(self) -> &'static str {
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
        }?;
        self.port_state.iter().try_for_each(|state| write!(f, ": {state}"))?;
        f.write_str(&because(&self.short_of))
    }
}
