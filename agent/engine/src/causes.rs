//! One cause, one alert: works out which open findings only follow from another, and points each at the root.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    detectors::call_stuck::Calls,
    finding::{Finding, FindingId, Kind},
    ledger::Subject,
    observation::Verb,
    output::{Change, Output},
    time::Instant,
};

/// When a cause closes, its effects follow within seconds. Only one that lasts this long becomes a cause of its own.
const AFTERMATH: Duration = Duration::from_secs(30);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Causes {
    /// Findings whose cause has closed, and when it did.
    #[serde(with = "crate::pairs")]
    orphans: BTreeMap<FindingId, Instant>,
}

impl Causes {
    pub fn review(&mut self, calls: &Calls, cx: &mut Context) {
        let open: BTreeMap<_, _> = cx.ledger.open().map(|(_, finding)| (finding.id, finding.caused_by)).collect();
        let orphaned = open.iter().filter(|(_, cause)| cause.is_some_and(|cause| !open.contains_key(&cause)));
        self.orphans = orphaned.map(|(id, _)| (*id, self.orphans.get(id).copied().unwrap_or(cx.now))).collect();
        let recovering = self.orphans.iter().filter(|(_, since)| !cx.reached(**since + AFTERMATH));
        let recovering = recovering.map(|(id, _)| *id).collect();
        assign(&roots(calls, cx), &recovering, cx);
    }
}

fn assign(roots: &BTreeMap<FindingId, FindingId>, left_alone: &BTreeSet<FindingId>, cx: &mut Context) {
    for finding in cx.ledger.open_mut() {
        let root = roots.get(&finding.id).copied();
        if finding.caused_by == root || left_alone.contains(&finding.id) {
            continue;
        }
        finding.caused_by = root;
        let unsent = cx.outputs.iter_mut().rev().find_map(|output| match output {
            Output::Finding(_, queued) if queued.id == finding.id => Some(queued),
            _ => None,
        });
        match unsent {
            Some(queued) => queued.caused_by = root,
            None => cx.outputs.push(Output::Finding(Change::Updated, Box::new(finding.clone()))),
        }
    }
}

fn roots(calls: &Calls, cx: &Context) -> BTreeMap<FindingId, FindingId> {
    let of_kind = |kind| cx.ledger.open().filter(move |(_, finding)| finding.kind == kind);
    let mut stuck: Vec<_> = of_kind(Kind::RuntimeCallStuck).collect();
    stuck.sort_by_key(|(subject, finding)| (calls.get(subject).map(|attempts| attempts.first), finding.id));
    let is = |subject: &Subject, verb| matches!(subject, Subject::Call(method, _) if method.verb() == verb);

    // A listing that no one container holds up means that the whole runtime hangs.
    let whole_runtime =
        stuck.iter().find(|(subject, finding)| is(subject, Verb::List) && finding.container_id.is_none());
    let named_listing =
        stuck.iter().find(|(subject, finding)| is(subject, Verb::List) && finding.container_id.is_some());
    let whole_runtime = whole_runtime.filter(|_| named_listing.is_none()).map(|(_, finding)| *finding);

    // A pod's containers share a shim, so the oldest trouble in a pod explains the rest.
    let mut stale_runtimes: Vec<_> = of_kind(Kind::StaleRuntime).map(|(_, finding)| finding).collect();
    stale_runtimes.sort_by_key(|finding| finding.id);
    let troubles: Vec<&Finding> = stuck.iter().map(|(_, finding)| *finding).chain(stale_runtimes).collect();
    let root_of = |finding: &Finding| {
        let same_pod =
            || troubles.iter().copied().find(|other| other.pod_uid.is_some() && other.pod_uid == finding.pod_uid);
        whole_runtime.or_else(same_pod).map_or(finding.id, |root| root.id)
    };

    let mut roots: BTreeMap<_, _> = troubles.iter().map(|finding| (finding.id, root_of(finding))).collect();
    let blocks_relists = stuck.iter().find(|(subject, _)| is(subject, Verb::Status));
    let relist_cause = named_listing.or(blocks_relists).map(|(_, finding)| *finding).or(whole_runtime).map(root_of);
    if let Some(cause) = relist_cause {
        roots.extend(
            stuck.iter().filter(|(subject, _)| is(subject, Verb::List)).map(|(_, listing)| (listing.id, cause)),
        );
    }
    let stall = of_kind(Kind::RelistStalled).next().map(|(_, finding)| finding.id);
    if let Some(cause) = relist_cause.or(stall) {
        let effects = of_kind(Kind::RelistStalled).chain(of_kind(Kind::StaleCache));
        roots.extend(effects.map(|(_, finding)| (finding.id, cause)));
    }
    roots.retain(|finding, root| finding != root);
    roots
}
