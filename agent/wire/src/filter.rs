//! Which ends or starts a question is about.

use std::time::Duration;

use jiff::Timestamp;

use crate::answers::Workload;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub namespace: Option<String>,
    /// A whole name, in that namespace.
    pub pod: Option<String>,
    pub workload: Option<Workload>,
    pub period: Period,
}

/// Each end may be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub since: Option<Since>,
    /// The first moment that is left out.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Since {
    /// By the clock of whoever answers.
    Ago(Duration),
    Time(Timestamp),
}

impl Period {
    pub fn start(self, now: Timestamp) -> Option<Timestamp> {
        self.since.map(|since| match since {
            Since::Ago(span) => now.checked_sub(span).unwrap_or_default().max(Timestamp::UNIX_EPOCH),
            Since::Time(time) => time,
        })
    }

    /// `time` is RFC 3339. One that cannot be read is not left out.
    pub fn contains(self, time: &str, now: Timestamp) -> bool {
        let Ok(time) = time.parse::<Timestamp>() else { return true };
        self.start(now).is_none_or(|start| start <= time) && self.until.is_none_or(|until| time < until)
    }
}
