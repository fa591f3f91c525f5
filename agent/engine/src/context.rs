//! What every part of the engine shares: the time, the sources' state, and the way out.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    finding::Kind,
    ledger::{Ledger, Report, Subject},
    output::{Change, Output, Query, Sample},
    sight::Sight,
    time::{Instant, WallClock, WallTime},
};

/// Some faults are over as they happen. Their findings stay open for this long, to be scraped and alerted on.
const NOTICE_PERIOD: Duration = Duration::from_secs(600);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    pub now: Instant,
    pub clock: WallClock,
    pub stale_after: Duration,
    pub sight: Sight,
    pub ledger: Ledger,
    #[serde(skip)]
    pub outputs: Vec<Output>,
    #[serde(skip)]
    pub findings_changed: bool,
    /// When the subject under review wants its next one.
    #[serde(skip)]
    pub wake: Option<Instant>,
}

impl Context {
    pub fn wall_now(&self) -> WallTime {
        self.clock.at(self.now)
    }

    pub fn date(&self, instant: Instant) -> String {
        self.clock.at(instant).to_string()
    }

    /// Whether `deadline` has come. If not, the subject under review is reviewed again then.
    pub fn reached(&mut self, deadline: Instant) -> bool {
        if deadline > self.now {
            self.wake = Some(self.wake.map_or(deadline, |wake| wake.min(deadline)));
        }
        deadline <= self.now
    }

    pub fn sample(&mut self, sample: Sample) {
        self.outputs.push(Output::Sample(sample));
    }

    pub fn ask(&mut self, query: Query) {
        self.outputs.push(Output::Ask(query));
    }

    pub fn report(&mut self, kind: Kind, subject: Subject, report: Report) {
        let change = if self.ledger.is_open(kind, &subject) { Change::Updated } else { Change::Opened };
        let finding = self.ledger.file(kind, subject, report, self.wall_now());
        self.outputs.push(Output::Finding(change, Box::new(finding.clone())));
        self.findings_changed = true;
    }

    /// Closes a finding about something that last happened at `happened`, once its notice period is over.
    pub fn expire(&mut self, kind: Kind, subject: &Subject, happened: &mut Option<Instant>) {
        if happened.take_if(|at| self.reached(*at + NOTICE_PERIOD)).is_some() {
            self.close(kind, subject, "it has not recurred for 10 minutes");
        }
    }

    pub fn close(&mut self, kind: Kind, subject: &Subject, because: &str) {
        if let Some(finding) = self.ledger.close(kind, subject, because, self.wall_now()) {
            self.outputs.push(Output::Finding(Change::Closed, Box::new(finding.clone())));
            self.findings_changed = true;
        }
    }
}
