//! One cause, one alert: works out which open findings only follow from another, and points each at the root.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use super::ledger::{Key, Ledger, Onset};
use crate::{
    cause::Cause,
    detectors::{FaultRef, is_held_up},
    finding::FindingId,
    names::PodUid,
    output::{Change, Output},
    subject::Subject,
    time::Instant,
};

/// When a cause closes, its effects follow within seconds. Only one that lasts this long becomes a cause of its own.
pub const AFTERMATH: Duration = Duration::from_secs(30);

/// A fault, with or without a finding.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub key: &'a Key,
    pub onset: Onset,
    pub pod: Option<&'a PodUid>,
    /// The word for what is behind it, if that is known.
    pub cause: Option<&'a str>,
}

impl<'a> Case<'a> {
    fn fault(self) -> FaultRef<'a> {
        FaultRef { subject: &self.key.0, pod: self.pod, cause: self.cause }
    }
}

pub fn explains(cause: Case<'_>, effect: Case<'_>) -> bool {
    let (of_cause, of_effect) = (cause.fault(), effect.fault());
    // Two findings that name the same obstacle in one pod, or in a pod and its node, are one fault, which began before either.
    let is_one_place = of_cause.shares_pod_with(of_effect) || cause.pod.is_none();
    let is_one_fault = cause.cause.is_some() && cause.cause == effect.cause && is_one_place;
    let mut links = effect.key.1.detector().explained_by.iter();
    (cause.onset.since <= effect.onset.cause_began_by || is_one_fault)
        && links.any(|link| link.kind == cause.key.1 && (link.applies)(of_effect, of_cause))
}

/// Returns the subjects whose findings have just lost their explanation.
pub fn assign(ledger: &mut Ledger, now: Instant, outputs: &mut Vec<Output>) -> Vec<Subject> {
    let roots = roots(ledger);
    let mut unexplained = Vec::new();
    for ((subject, _), open) in &mut ledger.open {
        let finding = &mut open.finding;
        let root = roots.get(&finding.id).copied().filter(|root| *root != finding.id);
        if finding.caused_by.is_some_and(|cause| root.is_none() || !roots.contains_key(&cause)) {
            unexplained.extend(open.unexplained_since.is_none().then(|| subject.clone()));
            if now < *open.unexplained_since.get_or_insert(now) + AFTERMATH {
                continue;
            }
        }
        open.unexplained_since = None;
        if std::mem::replace(&mut finding.caused_by, root) == root {
            continue;
        }
        let unsent = outputs.iter_mut().rev().find_map(|output| match output {
            Output::Finding(_, queued) if queued.id == finding.id => Some(queued),
            _ => None,
        });
        match unsent {
            Some(queued) => queued.caused_by = root,
            None => outputs.push(Output::Finding(Change::Updated, Box::new(finding.clone()))),
        }
    }
    unexplained
}

/// The root of every open finding, which may be itself.
fn roots(ledger: &Ledger) -> BTreeMap<FindingId, FindingId> {
    let cases = ledger.open.iter().map(|(key, open)| {
        let finding = &open.finding;
        let cause = Some(finding.cause.as_str()).filter(|word| *word != Cause::UNKNOWN.word);
        (finding.id, Case { key, onset: open.onset, pod: finding.pod_uid.as_ref(), cause })
    });
    let mut cases: Vec<_> = cases.collect();
    // The likeliest effects choose first, and a link that would close a ring is left out.
    cases.sort_by_key(|(id, case)| (case.key.1, Reverse((is_held_up(case.fault()), case.onset.since, *id))));
    let mut links = BTreeMap::new();
    let root_of = |links: &BTreeMap<FindingId, FindingId>, id| {
        std::iter::successors(Some(id), |id| links.get(id).copied()).last().unwrap_or(id)
    };
    for (id, effect) in &cases {
        let candidates =
            cases.iter().filter(|(other, cause)| explains(*cause, *effect) && root_of(&links, *other) != *id);
        if let Some((oldest, _)) =
            candidates.min_by_key(|(other, cause)| (Reverse(cause.key.1), cause.onset.since, *other))
        {
            links.insert(*id, *oldest);
        }
    }
    cases.iter().map(|(id, _)| (*id, root_of(&links, *id))).collect()
}
