//! What a detector is: one description, and a pure check of one subject in a world that it cannot change.

use serde_json::Value;

use super::Kind;
use crate::{
    cause::{Cause, Severity},
    names::{Layer, PodUid},
    query::Query,
    subject::{About, CallKey, NodePart, Subject},
    time::Instant,
    world::obstacle::Obstacle,
    world::{World, calls::Attempts, container::Container, coverage::Need, pod::Pod},
};

/// The alerts, `plegwatch_detector_enabled`, `doctor` and the manual's table of kinds are all made from this.
pub struct Detector {
    pub severity: Severity,
    /// The alert's summary.
    pub title: &'static str,
    pub opens_when: &'static str,
    pub quiet_on: &'static str,
    pub closes: Closes,
    /// While one of these is missing, nothing opens or closes, and a suspect's clock stands still.
    pub needs: &'static [Need],
    /// Without one of these it still works, but can miss faults.
    pub also_uses: &'static [Need],
    /// Besides [`Cause::UNKNOWN`].
    pub causes: &'static [Cause],
    pub explained_by: &'static [Link],
    pub(crate) check: Check,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closes {
    /// When the check says that it is fine. The words are for the manual.
    When(&'static str),
    /// The fault is over as it happens. Its finding stays open for a while, to be scraped and alerted on.
    AfterNotice,
}

/// A kind of finding that can explain this one, provided that it began first.
pub struct Link {
    pub kind: Kind,
    pub(crate) applies: fn(effect: FaultRef<'_>, cause: FaultRef<'_>) -> bool,
}

/// What a [`Link`] is told of a fault.
#[derive(Clone, Copy)]
pub(crate) struct FaultRef<'a> {
    pub subject: &'a Subject,
    pub pod: Option<&'a PodUid>,
    /// The word for what is behind it, if that is known.
    pub cause: Option<&'a str>,
}

impl FaultRef<'_> {
    pub fn shares_pod_with(self, other: FaultRef<'_>) -> bool {
        self.pod.is_some() && self.pod == other.pod
    }
}

pub(crate) enum Check {
    Node(&'static [NodePart], fn(&World, NodePart) -> Status<'_>),
    Pod(for<'a> fn(&'a World, &'a PodUid, &'a Pod) -> Status<'a>),
    Container(for<'a> fn(&'a World, &'a Container) -> Status<'a>),
    Call(for<'a> fn(&'a World, &'a CallKey, &'a Attempts) -> Status<'a>),
    /// Each of these, for its own sort of subject.
    Any(&'static [Check]),
}

impl Check {
    /// `None` for a subject of another sort.
    pub fn of<'a>(&self, world: &'a World, subject: &'a Subject) -> Option<Status<'a>> {
        Some(match (self, subject) {
            (Self::Node(parts, check), Subject::Node(part)) if parts.contains(part) => check(world, *part),
            (Self::Pod(check), Subject::Pod(uid)) => {
                world.pods.get(uid).map_or(Status::fine("the pod is gone"), |pod| check(world, uid, pod))
            }
            (Self::Container(check), Subject::Container(id)) => {
                world.containers.get(id).map_or(Status::fine("the container is gone"), |known| check(world, known))
            }
            (Self::Call(check), Subject::Call(key)) => world
                .calls
                .0
                .get(key)
                .map_or(Status::fine("the call has ended"), |attempts| check(world, key, attempts)),
            (Self::Any(checks), _) => return checks.iter().find_map(|check| check.of(world, subject)),
            _ => return None,
        })
    }
}

pub(crate) enum Status<'a> {
    /// There is evidence that the fault is not there. With no news by `until`, it is checked again then.
    Fine {
        because: &'static str,
        until: Instant,
    },
    /// An open finding stays open, and none opens.
    Unknown,
    /// The same, and with no news it is checked again then.
    UnknownUntil(Instant),
    Suspect(Fault<'a>, Confirmation),
    Faulty(Fault<'a>),
}

impl Status<'_> {
    pub const fn fine(because: &'static str) -> Self {
        Self::Fine { because, until: Instant::NEVER }
    }
}

pub(crate) struct Fault<'a> {
    pub since: Instant,
    /// When it came to rest on what it waits for now, if that was later. Its cause must have begun by then.
    pub waiting_since: Instant,
    /// An open finding is written afresh when this changes.
    pub revision: u64,
    /// With no news by then, it is checked again.
    pub holds_until: Instant,
    pub describe: Box<dyn Fn() -> Report + 'a>,
}

impl<'a> Fault<'a> {
    pub fn since(since: Instant, describe: impl Fn() -> Report + 'a) -> Self {
        Self { since, waiting_since: since, revision: 0, holds_until: Instant::NEVER, describe: Box::new(describe) }
    }
}

/// What turns a suspicion into a finding, if the check still holds it then.
#[derive(Default)]
pub(crate) struct Confirmation {
    /// Put off by the time for which the detector has been blind since the fault began.
    pub due: Instant,
    /// Not put off.
    pub not_before: Instant,
    /// Each must be answered afresh after that.
    pub answers: Vec<Query>,
    /// Asked then too, but not waited for long: reading `/proc` can hang, and a finding without it is better than none.
    pub evidence: Vec<Query>,
}

impl Confirmation {
    pub fn at(due: Instant) -> Self {
        Self { due, ..Self::default() }
    }
}

/// What a detector has to say.
pub(crate) struct Report {
    pub layer: Layer,
    pub about: About,
    pub cause: Cause,
    pub summary: String,
    /// A JSON object. Its null members are left out.
    pub evidence: Value,
    pub next_step: String,
}

impl Report {
    /// What an inspection has found takes the place of the guess.
    pub fn held_up_by(self, obstacle: Option<Obstacle>) -> Self {
        let Some(Obstacle { cause, what, next_step }) = obstacle else { return self };
        Self { cause, summary: format!("{}: {what}", self.summary), next_step, ..self }
    }
}
