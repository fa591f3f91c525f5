//! The lives of the kubelet's and the runtime's own processes.

use std::{collections::VecDeque, fmt, time::Duration};

use super::{
    Answered, World,
    exits::{Exit, signal_name},
};
use crate::{
    names::Source,
    observation::{Daemon, DaemonExit, ExitStatus, Process, RunningDaemon},
    time::Instant,
};

const ENDS_KEPT: usize = 16;
/// Fewer failures than this may be someone's work on the node.
const FAILURES_OF_A_LOOP: u32 = 3;
const SIGINT: u8 = 2;
const SIGTERM: u8 = 15;

#[derive(Clone, Default)]
pub struct Daemons {
    pub kubelet: DaemonLife,
    pub runtime: DaemonLife,
    pub looked: Option<Answered>,
    /// Since when the machine is said to be booting or shutting down.
    pub in_transition: Option<Instant>,
}

#[derive(Clone, Default)]
pub struct DaemonLife {
    pub process: Option<Process>,
    /// Its systemd unit, or else its program's name.
    pub unit: Option<String>,
    pub gone_since: Option<Instant>,
    /// The oldest first.
    pub ends: VecDeque<DaemonEnd>,
    pub failures: Option<Failures>,
}

#[derive(Clone, Default)]
pub struct DaemonEnd {
    pub at: Instant,
    pub exit: DaemonExit,
    /// When the next was found running.
    pub back: Option<Instant>,
}

/// Ends that nobody asked for, each soon after the one before.
#[derive(Clone, Copy, Default)]
pub struct Failures {
    pub count: u32,
    pub first: Instant,
    pub last: Instant,
    pub longest_gap: Duration,
}

impl Failures {
    /// With no further one by then, it has stopped failing. Until it is a loop, the gaps may be long.
    pub fn over_at(self, stale_after: Duration) -> Instant {
        let longest = stale_after * 10;
        self.last + if self.is_a_loop() { (self.longest_gap * 2).clamp(stale_after, longest) } else { longest }
    }

    pub fn is_a_loop(self) -> bool {
        self.count >= FAILURES_OF_A_LOOP
    }
}

impl Daemon {
    pub const fn source(self) -> Source {
        match self {
            Self::Kubelet => Source::Kubelet,
            Self::Runtime => Source::Runtime,
        }
    }
}

impl Daemons {
    pub fn of(&self, daemon: Daemon) -> &DaemonLife {
        if daemon == Daemon::Kubelet { &self.kubelet } else { &self.runtime }
    }

    pub fn of_mut(&mut self, daemon: Daemon) -> &mut DaemonLife {
        if daemon == Daemon::Kubelet { &mut self.kubelet } else { &mut self.runtime }
    }
}

impl DaemonLife {
    /// Another process of its name counts only as a start that failed, while none runs. `kubelet --version` is none.
    pub fn exited(&mut self, exit: &DaemonExit, at: Instant, stale_after: Duration) {
        let is_it = match &self.process {
            Some(process) => process.pid == exit.process.pid,
            None => exit.status != ExitStatus::Code(0) || exit.last_signal.is_some(),
        };
        // Two of its threads can each report the end.
        if !is_it || self.ends.back().is_some_and(|last| last.exit.process == exit.process) {
            return;
        }
        self.process = None;
        self.gone_since.get_or_insert(at);
        self.unit.get_or_insert_with(|| exit.process.name.clone());
        if self.ends.len() >= ENDS_KEPT {
            self.ends.pop_front();
        }
        self.ends.push_back(DaemonEnd { at, exit: exit.clone(), back: None });
        if !exit.was_asked_for() {
            let run = self.failures.filter(|run| at < run.over_at(stale_after));
            let run = run.unwrap_or(Failures { first: at, last: at, ..Failures::default() });
            let longest_gap = run.longest_gap.max(at - run.last);
            self.failures = Some(Failures { count: run.count.saturating_add(1), last: at, longest_gap, ..run });
        }
    }

    pub fn found(&mut self, running: Option<&RunningDaemon>, is_missed: bool, at: Instant) {
        match running {
            // The news of its end has overtaken the look.
            Some(running) if self.ends.iter().any(|end| end.exit.process.pid == running.process.pid) => {}
            Some(RunningDaemon { process, unit, .. }) => {
                self.unit = Some(unit.as_ref().unwrap_or(&process.name).clone());
                (self.process, self.gone_since) = (Some(process.clone()), None);
                self.ends.iter_mut().for_each(|end| _ = end.back.get_or_insert(at));
            }
            None => {
                let was_known = self.process.take().is_some() || self.unit.is_some();
                self.gone_since = self.gone_since.or((is_missed || was_known).then_some(at));
            }
        }
    }

    /// Puts what an earlier run of the agent knew before this one's.
    pub fn inherit(&mut self, earlier: Self, stale_after: Duration) {
        let own = std::mem::replace(self, Self { process: None, ..earlier });
        own.ends.iter().for_each(|end| self.exited(&end.exit, end.at, stale_after));
        self.gone_since = self.gone_since.or(own.gone_since).filter(|_| own.process.is_none());
        (self.process, self.unit) = (own.process, self.unit.take().or(own.unit));
    }
}

impl DaemonExit {
    /// As `systemctl stop` and `restart` ask.
    pub fn was_asked_for(&self) -> bool {
        let signal = self.last_signal.as_ref().map(|sent| sent.signal);
        match self.status {
            ExitStatus::Signal(fatal) => matches!(fatal, SIGINT | SIGTERM),
            ExitStatus::Code(code) => code == 0 || matches!(signal, Some(SIGINT | SIGTERM)),
        }
    }
}

/// Completes "it …".
impl fmt::Display for DaemonExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A daemon gets a SIGPIPE of its own for each client that leaves.
        let last_signal = self.last_signal.clone().filter(|sent| {
            self.status == ExitStatus::Signal(sent.signal) || sent.sender.as_ref() != Some(&self.process)
        });
        match last_signal.as_ref().and_then(|sent| Some((sent.signal, sent.sender.as_ref()?))) {
            _ if self.was_oom_killed => f.write_str("was killed by the OOM killer"),
            Some((signal, sender)) if self.was_asked_for() => {
                write!(f, "was stopped by {} from {sender}", signal_name(signal))
            }
            _ => Exit { status: self.status, last_signal, ..Exit::default() }.fmt(f),
        }
    }
}

impl World {
    /// The failures of a daemon that keeps restarting.
    pub fn restart_loop(&self, daemon: Daemon) -> Option<Failures> {
        self.daemons.of(daemon).failures.filter(|run| run.is_a_loop() && self.now < run.over_at(self.stale_after))
    }

    pub fn daemon_is_gone_since(&self, daemon: Daemon) -> Option<Instant> {
        self.daemons.of(daemon).gone_since.filter(|_| !self.coverage.is_up(daemon.source()))
    }

    pub fn has_daemon_trouble(&self) -> bool {
        Daemon::ALL
            .iter()
            .any(|daemon| self.daemon_is_gone_since(*daemon).is_some() || self.restart_loop(*daemon).is_some())
    }

    /// Until then the machine is booting or shutting down, and its daemons need not run. Time counts from the boot.
    pub fn in_transition_until(&self) -> Instant {
        let allowed = self.stale_after * 5;
        self.daemons.in_transition.map_or(Instant::default(), |since| since + allowed) + allowed
    }

    /// A sentence with the command that shows its log.
    pub fn daemon_log(&self, daemon: Daemon) -> String {
        format!("`journalctl -u {} -n 50 --no-pager` on the node shows its log.", self.daemon_unit(daemon))
    }

    /// A process chooses its name, and root will paste it.
    pub fn daemon_unit(&self, daemon: Daemon) -> &str {
        let is_plain = |unit: &&str| unit.chars().all(|c| c.is_ascii_alphanumeric() || "-._@".contains(c));
        let usual = if daemon == Daemon::Kubelet { "kubelet" } else { "containerd" };
        self.daemons.of(daemon).unit.as_deref().filter(is_plain).unwrap_or(usual)
    }
}
