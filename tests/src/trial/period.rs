//! Stretches of wall-clock time, which the trial, its pods and the agent all share.

use std::time::{Duration, SystemTime};

use anyhow::Result;

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub from: SystemTime,
    pub to: SystemTime,
}

impl Period {
    pub fn at(moment: SystemTime) -> Self {
        Self { from: moment, to: moment }
    }

    pub fn widened(self, before: Duration, after: Duration) -> Self {
        Self { from: self.from - before, to: self.to + after }
    }

    pub fn length(self) -> Duration {
        between(self.from, self.to)
    }

    pub fn contains(self, moment: SystemTime) -> bool {
        (self.from..=self.to).contains(&moment)
    }

    pub fn meets(self, other: Self) -> bool {
        self.from <= other.to && other.from <= self.to
    }

    pub fn overlap(self, other: Self) -> Duration {
        between(self.from.max(other.from), self.to.min(other.to))
    }
}

/// Zero if `later` is earlier.
pub fn between(earlier: SystemTime, later: SystemTime) -> Duration {
    later.duration_since(earlier).unwrap_or_default()
}

pub fn parse(rfc_3339: &str) -> Result<SystemTime> {
    Ok(rfc_3339.parse::<jiff::Timestamp>()?.into())
}

/// The time of day, as answers and logs have it.
pub fn show(moment: SystemTime) -> String {
    jiff::Timestamp::try_from(moment).map(|time| time.strftime("%T%.3f").to_string()).unwrap_or_default()
}
