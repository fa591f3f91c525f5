//! The kernel's facts about one container. They only accumulate, so their order of arrival does not matter.

use serde::{Deserialize, Serialize};

use super::belief::Once;
use crate::{
    names::{Pid, Transition},
    observation::{ExitStatus, Presence, Process, SignalSent},
    time::Instant,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Life {
    pub created: Option<Moment>,
    pub start: Option<Moment>,
    pub end: Option<Moment>,
    pub removed: Option<Moment>,
    pub pid: Option<Pid>,
    pub exit: Option<ExitStatus>,
    pub last_signal: Option<SignalSent>,
    /// When the OOM killer took init.
    pub oom_killed: Option<Instant>,
    /// The latest other process that it took, and when.
    pub oom_victim: Option<(Process, Instant)>,
    pub death_noted: bool,
    /// From the latest look at `/proc`.
    pub presence: Option<Presence>,
    /// Init was last seen past its exit, and no zombie yet. `presence` cannot tell, since a tracepoint clears it.
    still_exiting: bool,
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
        self.start.is_some() && self.end.is_none() && self.removed.is_none()
    }

    pub fn has_cgroup(&self) -> bool {
        self.created.is_some() && self.removed.is_none()
    }

    /// An end that was only inferred gives way to a sign of life.
    pub fn revive(&mut self) {
        self.end = self.end.filter(|end| end.exact().is_some());
    }

    /// Fills in whatever no tracepoint reported.
    pub fn found(&mut self, presence: Presence, at: Instant) {
        let found = Moment::Found(at);
        self.presence = Some(presence);
        if presence != Presence::NoCgroup {
            self.created.get_or_insert(found);
        }
        match presence {
            Presence::Alive(pid) => {
                self.start.get_or_insert(found);
                self.pid.get_or_insert(pid);
                self.revive();
            }
            Presence::Dead => {
                self.start.get_or_insert(found);
                self.end.get_or_insert(found);
            }
            Presence::Empty | Presence::NoCgroup if self.start.is_some() => _ = self.end.get_or_insert(found),
            Presence::Empty | Presence::NoCgroup | Presence::Unidentified => {}
        }
        let is_exiting = matches!(presence, Presence::Alive(_)) && self.end.is_some();
        if std::mem::replace(&mut self.still_exiting, is_exiting) && !is_exiting {
            self.slow_exit_finished = Some(at);
        }
        if presence == Presence::NoCgroup && self.created.is_some() {
            self.removed.get_or_insert(found);
        }
    }
}
