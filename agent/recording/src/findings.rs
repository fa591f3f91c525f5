//! Every finding of a recording, which may join the files of several runs of the agent. Each run counts its findings
//! from 1, and each file of a run repeats the findings that were known when it began.

use std::collections::BTreeMap;

use plegwatch_engine::{ContainerId, Finding, FindingId, Kind, Layer, PodUid};

const INTERRUPTED: &str = "the agent stopped, or its recording breaks off";

/// What two copies of one finding have in common.
type Likeness = (Kind, Layer, Option<String>, Option<(PodUid, Option<ContainerId>)>);

#[derive(Default)]
pub struct Findings {
    all: BTreeMap<FindingId, Finding>,
    /// The ID in `all` of each finding of the present engine.
    ids: BTreeMap<FindingId, FindingId>,
    /// Those of earlier engines that the present one has not repeated.
    earlier: BTreeMap<Likeness, Vec<FindingId>>,
}

impl Findings {
    pub fn all(&self) -> Vec<&Finding> {
        self.all.values().collect()
    }

    /// Another engine takes over, with these findings, from one that ended at the time `ended`.
    pub fn resume(&mut self, ended: &str, known: &[&Finding]) {
        for id in std::mem::take(&mut self.ids).into_values() {
            let Some(finding) = self.all.get_mut(&id) else { continue };
            if finding.open {
                finding.close(ended.to_owned(), INTERRUPTED);
            }
            self.earlier.entry(likeness(finding)).or_default().push(id);
        }
        // Twice, since a cause may have a later ID than its effect.
        for finding in known.iter().chain(known) {
            self.note(finding);
        }
    }

    /// Takes a finding of the present engine, and returns it as the recording numbers it.
    pub fn note(&mut self, finding: &Finding) -> &Finding {
        let id = self.ids.get(&finding.id).copied().or_else(|| self.take_earlier_copy(finding)).unwrap_or_else(|| {
            let next = self.all.keys().next_back().map_or(0, |last| last.0.saturating_add(1));
            FindingId(next.max(finding.id.0))
        });
        self.ids.insert(finding.id, id);
        let caused_by = finding.caused_by.map(|cause| self.ids.get(&cause).copied().unwrap_or(cause));
        self.all.entry(id).insert_entry(Finding { id, caused_by, ..finding.clone() }).into_mut()
    }

    fn take_earlier_copy(&mut self, finding: &Finding) -> Option<FindingId> {
        // The times are RFC 3339 in UTC, and so compare as text.
        let outlasts = |one: &Finding, other: &Finding| one.closed_at.as_ref().is_none_or(|at| *at >= other.opened_at);
        let overlaps = |earlier: &Finding| outlasts(earlier, finding) && outlasts(finding, earlier);
        let alike = self.earlier.get_mut(&likeness(finding))?;
        let position = alike.iter().position(|id| self.all.get(id).is_some_and(overlaps))?;
        Some(alike.remove(position))
    }
}

fn likeness(finding: &Finding) -> Likeness {
    let call = finding.evidence.get("call").map(ToString::to_string);
    (finding.kind, finding.layer, call, finding.pod_uid.clone().map(|uid| (uid, finding.container_id)))
}
