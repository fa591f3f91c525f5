//! What the fault injector does to containerd's replies.

use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeField {
    EventCreatedAt,
    /// In statuses, events and lists alike, as are the next three.
    ContainerCreatedAt,
    ContainerStartedAt,
    ContainerFinishedAt,
    SandboxCreatedAt,
    /// `PodSandboxStatusResponse.timestamp`. containerd leaves it 0, so a rule in any unit fills it in, and adds
    /// the containers' statuses as CRI-O does: an Evented kubelet that sees a timestamp asks for them no more.
    SandboxStatusTimestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl TimeUnit {
    pub(super) fn express(self, nanoseconds: i64) -> i64 {
        nanoseconds
            / match self {
                Self::Seconds => 1_000_000_000,
                Self::Milliseconds => 1_000_000,
                Self::Microseconds => 1_000,
                Self::Nanoseconds => 1,
            }
    }
}

/// In the order of CRI's `ContainerEventType`. Sandboxes have these events too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EventType {
    Created,
    Started,
    Stopped,
    Deleted,
}

impl EventType {
    pub(super) fn from_wire(number: i64) -> Option<Self> {
        [Self::Created, Self::Started, Self::Stopped, Self::Deleted].get(usize::try_from(number).ok()?).copied()
    }
}

/// What becomes of a reply or an event. containerd has done the work by then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Pass,
    /// Events of other types overtake it.
    Delay(Duration),
    /// Until the rule is changed.
    Hold,
    /// For good. The caller of a dropped reply waits out its deadline.
    Drop,
    /// The call or the stream that carries it fails at once.
    Break,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Rules {
    pub units: BTreeMap<TimeField, TimeUnit>,
    pub runtime: Option<RuntimeIdentity>,
    pub replies: BTreeMap<String, Fate>,
    pub events: BTreeMap<EventType, Fate>,
}

#[derive(Clone, Debug)]
pub(super) struct RuntimeIdentity {
    pub name: String,
    pub version: String,
}
