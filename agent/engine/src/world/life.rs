//! The kernel's facts about one container. They follow its init process, wherever that moves.

use super::belief::Once;
use crate::{
    names::{Pid, Transition},
    observation::{ExitStatus, LimitOwner, MemoryLimit, Presence, Process, SignalSent},
    time::Instant,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// A tracepoint saw it happen then.
    Witnessed(Instant),
    /// It had already happened by then.
    Found(Instant),
}

impl Moment {
    pub fn instant(self) -> Instant {
        let (Self::Witnessed(at) | Self::Found(at)) = self;
        at
    }

    pub fn exact(self) -> Option<Instant> {
        matches!(self, Self::Witnessed(_)).then(|| self.instant())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OomKill {
    pub at: Instant,
    pub victim: Process,
    pub limit: Option<MemoryLimit>,
}

impl OomKill {
    /// The cgroup inside the container whose limit it was. Kubernetes knows nothing of such a limit.
    pub fn inner_cgroup(&self) -> Option<&str> {
        match &self.limit.as_ref()?.owner {
            LimitOwner::Inner(name) => Some(name),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Life {
    pub created: Option<Moment>,
    pub start: Option<Moment>,
    pub end: Option<Moment>,
    pub removed: Option<Moment>,
    pub pid: Option<Pid>,
    pub exit: Option<ExitStatus>,
    pub last_signal: Option<SignalSent>,
    pub init_oom: Option<OomKill>,
    /// The first other process that the OOM killer took in its latest spell, and the last.
    pub child_oom: Option<OomKill>,
    pub last_child_oom: Option<OomKill>,
    pub death_noted: bool,
    /// From the latest look at `/proc`, unless a tracepoint has had news since.
    pub presence: Option<Presence>,
    /// When it was first looked for in vain, if no process of it has ever been seen.
    pub not_found_since: Option<Instant>,
    /// Init was last seen past its exit, and no zombie yet. `presence` cannot tell, since a tracepoint clears it.
    pub still_exiting: bool,
    /// When such an exit was found to be over. No runtime could have known of it much earlier.
    pub slow_exit_finished: Option<Instant>,
    /// The beginning of each phase, until it has been sampled.
    pub setup: Once<Instant>,
    pub teardown: Once<Instant>,
}

impl Life {
    pub fn exact(&self, transition: Transition) -> Option<Instant> {
        match transition {
            Transition::Start => self.start?.exact(),
            Transition::Exit => self.end?.exact(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.start.is_some() && self.end.is_none() && !self.may_have_moved()
    }

    /// Its cgroup went with no exit seen, and nobody has looked for init since.
    pub fn may_have_moved(&self) -> bool {
        let is_found = matches!(self.presence, Some(Presence::Alive(_)));
        self.start.is_some() && self.end.is_none() && self.removed.is_some() && !is_found
    }

    pub fn has_cgroup(&self) -> bool {
        self.created.is_some() && self.removed.is_none()
    }

    /// An end that was only inferred gives way to a sign of life, and so does the end of a process that was not init.
    pub fn init_lives(&mut self, pid: Pid) {
        if self.pid.replace(pid).is_some_and(|mistaken| mistaken != pid) {
            (self.end, self.exit, self.last_signal, self.death_noted) = (None, None, None, false);
        }
        self.end = self.end.filter(|end| end.exact().is_some());
    }

    /// Fills in whatever no tracepoint reported.
    pub fn found(&mut self, presence: Presence, at: Instant) {
        let found = Moment::Found(at);
        self.presence = Some(presence);
        if presence != Presence::NoCgroup {
            self.created.get_or_insert(found);
        } else if self.created.is_some() {
            self.removed.get_or_insert(found);
        }
        match presence {
            Presence::Alive(pid) => {
                self.start.get_or_insert(found);
                self.init_lives(pid);
            }
            Presence::Dead => {
                self.start.get_or_insert(found);
                self.end.get_or_insert(found);
            }
            Presence::Empty | Presence::NoCgroup if self.start.is_some() => _ = self.end.get_or_insert(found),
            Presence::Empty | Presence::NoCgroup => _ = self.not_found_since.get_or_insert(at),
            Presence::Unidentified => self.not_found_since = None,
        }
        let is_exiting = matches!(presence, Presence::Alive(_)) && self.end.is_some();
        if std::mem::replace(&mut self.still_exiting, is_exiting) && !is_exiting {
            self.slow_exit_finished = Some(at);
        }
    }
}
