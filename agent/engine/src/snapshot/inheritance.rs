//! What one run of the agent leaves to the next: its open findings. The world is not among it, since the sources
//! describe that afresh. Times are the wall clock's, which alone goes on across a reboot.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stored::{Form, Stored};
use crate::{
    Engine,
    finding::{Finding, FindingId},
    output::{Change, Output},
    runner::ledger::{Key, Onset, Open},
    subject::Subject,
    time::{Instant, WallTime},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inheritance {
    /// How many findings there have been, so that the numbering goes on.
    pub opened: u64,
    pub open: Vec<OpenFinding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    subject: Form<Subject>,
    since: WallTime,
    cause_began_by: WallTime,
    revision: u64,
}

impl Engine {
    pub fn inheritance(&self) -> Inheritance {
        let ledger = &self.runner.ledger;
        Inheritance { opened: ledger.opened, open: ledger.open.iter().map(|open| self.bequeath(open)).collect() }
    }

    pub fn open_finding(&self, id: FindingId) -> Option<OpenFinding> {
        self.runner.ledger.open.iter().find(|(_, open)| open.finding.id == id).map(|open| self.bequeath(open))
    }

    fn bequeath(&self, ((subject, _), open): (&Key, &Open)) -> OpenFinding {
        OpenFinding {
            finding: open.finding.clone(),
            subject: subject.store(),
            since: self.date(open.onset.since),
            cause_began_by: self.date(open.onset.cause_began_by),
            revision: open.revision,
        }
    }

    /// A slow disk may bring it after this engine has found faults by itself. Those keep their numbers.
    pub(crate) fn inherit(&mut self, inheritance: &Inheritance) {
        let (now, boot) = (self.now(), self.date(Instant::default()));
        let instant = |time: WallTime| {
            let nanos = u64::try_from(time.as_nanos() - boot.as_nanos()).unwrap_or_default();
            now.min(Instant::default() + Duration::from_nanos(nanos))
        };
        let ledger = &mut self.runner.ledger;
        let own = ledger.opened;
        let moved = |FindingId(id)| FindingId(id.saturating_add(own));
        ledger.opened = own.saturating_add(inheritance.opened);
        for OpenFinding { finding, subject, since, cause_began_by, revision } in inheritance.open.iter().cloned() {
            let (subject, opened_at) = (Subject::restore(subject), finding.opened_at.clone());
            let open = ledger.open.entry((subject.clone(), finding.kind)).or_insert(Open {
                finding: Finding { id: moved(finding.id), caused_by: finding.caused_by.map(moved), ..finding },
                onset: Onset { since: instant(since), cause_began_by: instant(cause_began_by) },
                revision,
                unknown_since: None,
                unexplained_since: None,
                inherited: Some(now),
            });
            open.finding.opened_at = opened_at.min(open.finding.opened_at.clone());
            self.outputs.push(Output::Finding(Change::Updated, Box::new(open.finding.clone())));
            self.touched.push_back(subject);
        }
    }
}
