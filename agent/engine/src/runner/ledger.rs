//! The open findings, at most one for each kind and subject, and the latest closed ones.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use serde_json::Value;

use super::Review;
use crate::{
    cause::Cause,
    detectors::{Closes, Fault, Kind, Report},
    finding::{self, Finding, FindingId},
    names::Source,
    output::{Change, Output},
    subject::Subject,
    time::Instant,
    world::{World, coverage::Need},
};

const CLOSED_KEPT: usize = 256;

/// An account that has not changed is written afresh, for its ages, after this long or half its age.
const FRESH_FOR: Duration = Duration::from_secs(600);

pub type Key = (Subject, Kind);

pub fn has_any_on<T>(table: &BTreeMap<Key, T>, subject: &Subject) -> bool {
    // The kinds are listed in their order.
    table.range((subject.clone(), Kind::ALL[0])..).next().is_some_and(|((first, _), _)| first == subject)
}

/// When a fault began, and by when its cause must have.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Onset {
    pub since: Instant,
    pub cause_began_by: Instant,
}

impl Onset {
    /// A healthy layer lags a little too, so the first part of a delay needs no cause. And a call that the kubelet
    /// makes while it is out of view is dated from when it is found.
    pub fn of(fault: &Fault<'_>, world: &World) -> Self {
        let (kubelet, waiting) = ([Need::Source(Source::Kubelet)], fault.waiting_since);
        let cause_began_by = world.coverage.postponed(&kubelet, waiting, waiting + world.slack());
        Self { since: fault.since, cause_began_by }
    }
}

pub struct Open {
    pub finding: Finding,
    pub onset: Onset,
    pub revision: u64,
    /// Since when its check has not been able to tell.
    pub unknown_since: Option<Instant>,
    /// Since when the finding that it names as its cause no longer explains it.
    pub unexplained_since: Option<Instant>,
    /// When it was taken over from an earlier run of the agent, until this run has found it too.
    pub inherited: Option<Instant>,
    pub written: Instant,
    /// Since when newer evidence has told another story. One look can catch a fault in the moment of its end.
    pub contradicted: Option<Instant>,
}

impl Open {
    pub fn new(finding: Finding, onset: Onset, revision: u64, written: Instant) -> Self {
        let (unknown_since, unexplained_since, inherited, contradicted) = Default::default();
        Self { finding, onset, revision, unknown_since, unexplained_since, inherited, written, contradicted }
    }

    fn outdated_at(&self, world: &World) -> Instant {
        let aged = self.written + FRESH_FOR.max((self.written - self.onset.since) / 2);
        self.contradicted.map_or(aged, |since| since + world.slack())
    }
}

#[derive(Default)]
pub struct Ledger {
    pub open: BTreeMap<Key, Open>,
    pub closed: VecDeque<Finding>,
    pub opened: u64,
}

impl Ledger {
    pub fn open(&mut self, key @ (subject, kind): &Key, fault: &Fault<'_>, review: &mut Review<'_>) {
        let world = review.world;
        self.opened = self.opened.saturating_add(1);
        let uid = finding::uid(&world.node, *kind, subject);
        let finding = write(FindingId(self.opened), uid, *kind, (fault.describe)(), world);
        review.outputs.push(Output::Finding(Change::Opened, Box::new(finding.clone())));
        self.open.insert(key.clone(), Open::new(finding, Onset::of(fault, world), fault.revision, world.now));
    }

    /// For a fault that lasts. `examined` is when the latest evidence on it was asked for. Returns whether it was
    /// written afresh.
    pub fn keep_current(
        &mut self,
        key: &Key,
        fault: &Fault<'_>,
        examined: Option<Instant>,
        review: &mut Review<'_>,
    ) -> bool {
        let world = review.world;
        let Some(open) = self.open.get_mut(key).filter(|open| open.inherited.is_none()) else { return false };
        let has_evidence = examined > Some(open.written);
        let report = (has_evidence || world.now >= open.outdated_at(world)).then(|| (fault.describe)());
        let report = report.filter(|report| report.about.pod_uid == open.finding.pod_uid);
        let differs =
            |report: &Report| report.cause.word != open.finding.cause || report.next_step != open.finding.next_step;
        let is_other = report.as_ref().is_some_and(differs);
        open.contradicted = (is_other && has_evidence).then(|| open.contradicted.unwrap_or(world.now));
        let is_due = world.now >= open.outdated_at(world) && (has_evidence || !is_other);
        let report = report.filter(|report| is_due && report.summary != open.finding.summary);
        let is_rewritten = report.map(|report| rewrite(open, report, review)).is_some();
        review.alarm.set(open.outdated_at(world));
        is_rewritten
    }

    /// Writes the finding afresh if the fault has recurred or more is known of it, and never puts something vaguer in
    /// the place of what was known. Returns whether anything has changed.
    pub fn update(&mut self, key: &Key, fault: &Fault<'_>, review: &mut Review<'_>) -> bool {
        let Some(open) = self.open.get_mut(key) else { return false };
        let has_recurred = key.1.detector().closes == Closes::AfterNotice && fault.since > open.onset.since;
        let is_revised = std::mem::replace(&mut open.revision, fault.revision) != fault.revision || has_recurred;
        let (before, now) = (open.onset, Onset::of(fault, review.world));
        let since = if has_recurred { now.since } else { before.since.min(now.since) };
        // A fault that seems to begin anew, as after a restart of the kubelet, still has no cause that came after it.
        let is_same_wait = now.since <= before.since;
        let cause_began_by =
            if is_same_wait { before.cause_began_by.max(now.cause_began_by) } else { before.cause_began_by };
        open.onset = Onset { since, cause_began_by };

        let old = &open.finding;
        let had_no_cause = old.cause == Cause::UNKNOWN.word;
        let report = (is_revised || had_no_cause || old.pod.is_none()).then(|| (fault.describe)());
        let says_more = |report: &Report| {
            let keeps_names = old.pod_uid.is_none() || old.pod_uid == report.about.pod_uid;
            let adds_names = old.pod.is_none() && report.about.pod.is_some();
            let adds_cause = had_no_cause && report.cause != Cause::UNKNOWN;
            keeps_names && (adds_cause || (adds_names && old.cause == report.cause.word))
        };
        let Some(report) = report.filter(|report| is_revised || says_more(report)) else { return open.onset != before };
        rewrite(open, report, review);
        true
    }

    pub fn close(&mut self, key: &Key, because: &str, review: &mut Review<'_>) {
        let Some(Open { mut finding, .. }) = self.open.remove(key) else { return };
        finding.close(review.world.date(review.world.now), because);
        review.outputs.push(Output::Finding(Change::Closed, Box::new(finding.clone())));
        if self.closed.len() >= CLOSED_KEPT {
            self.closed.pop_front();
        }
        self.closed.push_back(finding);
    }

    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.open.values().map(|open| &open.finding)
    }

    /// Open and closed, oldest first.
    pub fn all(&self) -> Vec<&Finding> {
        let mut findings: Vec<_> = self.open_findings().chain(&self.closed).collect();
        findings.sort_by_key(|finding| finding.id);
        findings
    }
}

fn rewrite(open: &mut Open, report: Report, review: &mut Review<'_>) {
    let old = &open.finding;
    let rewritten = write(old.id, old.uid.clone(), old.kind, report, review.world);
    open.finding = Finding { opened_at: old.opened_at.clone(), caused_by: old.caused_by, ..rewritten };
    (open.written, open.contradicted) = (review.world.now, None);
    review.outputs.push(Output::Finding(Change::Updated, Box::new(open.finding.clone())));
}

fn write(id: FindingId, uid: String, kind: Kind, report: Report, world: &World) -> Finding {
    let Report { layer, about, cause, summary, evidence, next_step } = report;
    debug_assert!(cause == Cause::UNKNOWN || kind.detector().causes.contains(&cause), "{kind} does not list {cause:?}");
    let mut evidence = if let Value::Object(members) = evidence { members } else { serde_json::Map::new() };
    evidence.retain(|_, value| !value.is_null());
    let (namespace, pod) = about.pod.map(|pod| (pod.namespace, pod.name)).unzip();
    Finding {
        id,
        uid,
        kind,
        severity: kind.detector().severity,
        cause: cause.word.to_owned(),
        layer,
        node: world.node.clone(),
        namespace,
        pod,
        workload: about.pod_uid.as_ref().and_then(|uid| world.workload_of(uid)),
        pod_uid: about.pod_uid,
        container: about.container,
        container_id: about.container_id,
        opened_at: world.date(world.now),
        open: true,
        closed_at: None,
        closed_because: None,
        caused_by: None,
        summary,
        evidence,
        next_step,
    }
}
