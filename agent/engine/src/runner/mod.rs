//! Runs every detector alike: it gates them, keeps their deadlines, asks for confirmation, and opens, updates and closes
//! their findings.

mod causes;
mod inherited;
pub mod ledger;
mod queries;
mod routine;
mod suspects;

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use self::{
    ledger::{Key, Ledger, Onset},
    queries::Queries,
    suspects::{Suspect, Suspects},
};
use crate::{
    detectors::{Closes, Confirmation, Fault, Kind, Status},
    names::PodUid,
    output::Output,
    query::Query,
    subject::Subject,
    time::Instant,
    timers::Alarm,
    world::{LONGEST_DOUBT, World},
};

const NOTICE_PERIOD: Duration = Duration::from_secs(600);

/// How long a finding waits for evidence that is not needed to prove it.
const EVIDENCE_PATIENCE: Duration = Duration::from_secs(6);

/// After the agent was frozen, its sources need this long to bring what they have missed.
const CATCH_UP: Duration = Duration::from_secs(2);

/// An open finding is confirmed again each time that its age has doubled, within these bounds.
const RECHECKS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(600));

#[derive(Default)]
pub struct Runner {
    pub ledger: Ledger,
    suspects: Suspects,
    /// To be reviewed again at the next news, such as the finding that theirs waits for.
    held_back: BTreeSet<Subject>,
    queries: Queries,
    /// A finding or a suspect has come, gone or changed since the causes were last worked out.
    has_news: bool,
}

/// One look at one subject.
pub struct Review<'a> {
    pub world: &'a World,
    pub alarm: &'a mut Alarm,
    pub outputs: &'a mut Vec<Output>,
}

impl Runner {
    pub fn new(ledger: Ledger) -> Self {
        Self { ledger, has_news: true, ..Self::default() }
    }

    /// Can be repeated at any time.
    pub fn review(&mut self, subject: &Subject, review: &mut Review<'_>) {
        let world = review.world;
        routine::questions(world, subject, &mut |query, due| self.queries.ask(query, due, review));
        // Nearly every subject has neither, and one look is cheaper than one for each kind.
        let has_record = self.suspects.has_any_on(subject) || ledger::has_any_on(&self.ledger.open, subject);
        for kind in Kind::ALL {
            let Some(status) = kind.detector().check.of(world, subject) else { continue };
            let key = (subject.clone(), *kind);
            if let Status::Fine { until, .. }
            | Status::UnknownUntil(until)
            | Status::Suspect(Fault { holds_until: until, .. }, _) = status
            {
                review.alarm.set(until);
            }
            let was_suspect = has_record && self.suspects.set_aside(&key, &status, world);
            if has_record && self.ledger.open.contains_key(&key) {
                self.follow(&key, status, review);
            } else {
                self.consider(&key, status, review);
            }
            self.has_news |= was_suspect && !self.held_back.is_empty() && !self.suspects.has(&key);
        }
    }

    /// Once all that was touched has been reviewed. It may touch more.
    pub fn conclude(&mut self, now: Instant, outputs: &mut Vec<Output>, touched: &mut VecDeque<Subject>) {
        if std::mem::take(&mut self.has_news) {
            touched.extend(causes::assign(&mut self.ledger, now, outputs));
            touched.extend(std::mem::take(&mut self.held_back));
        }
    }

    /// When a finding on the subject is due, if it lasts. `None` if none is coming.
    pub fn finding_due(&self, subject: &Subject) -> Option<Instant> {
        let deadline = |kind: &Kind| Some(self.suspects.in_view.get(&(subject.clone(), *kind))?.deadline);
        Kind::ALL.iter().filter_map(deadline).min()
    }

    /// The faults that have no finding yet, each with its pod and its beginning.
    pub fn suspects(&self) -> impl Iterator<Item = (&Key, Option<&PodUid>, Instant)> {
        self.suspects.in_view.iter().map(|(key, suspect)| (key, suspect.pod.as_ref(), suspect.onset.since))
    }

    /// Decides whether a finding opens.
    fn consider(&mut self, key: &Key, status: Status<'_>, review: &mut Review<'_>) {
        let (world, detector) = (review.world, key.1.detector());
        let (fault, confirmation) = match status {
            Status::Fine { .. } | Status::Unknown | Status::UnknownUntil(_) => return,
            Status::Suspect(fault, confirmation) => (fault, Some(confirmation)),
            Status::Faulty(fault) => (fault, None),
        };
        let is_old_news = detector.closes == Closes::AfterNotice && world.now >= fault.since + NOTICE_PERIOD;
        if is_old_news || !world.coverage.has_all(detector.needs) {
            return;
        }
        let due = confirmation.as_ref().map_or(fault.since, |confirmation| {
            world.coverage.postponed(detector.needs, fault.since, confirmation.due).max(confirmation.not_before)
        });
        let suspect = Suspect { onset: Onset::of(&fault, world), pod: world.pod_of(&key.0), deadline: due };
        let is_confirmed = confirmation.is_none_or(|confirmation| self.confirm(&confirmation, due, review));
        if is_confirmed && !self.hold_back(key, &suspect, review) {
            self.ledger.open(key, &fault, review);
            self.has_news = true;
            // It is reviewed once more, now as an open finding.
            self.held_back.insert(key.0.clone());
        } else {
            self.suspects.in_view.insert(key.clone(), suspect);
        }
    }

    /// Asks what has to be asked, and returns whether the answers are in. A gap in a source calls for a fresh one.
    fn confirm(&mut self, confirmation: &Confirmation, due: Instant, review: &mut Review<'_>) -> bool {
        let world = review.world;
        review.alarm.set(due);
        if world.now < due {
            return false;
        }
        let mut all_in = |queries: &[Query], review: &mut Review<'_>| {
            queries.iter().fold(true, |all_in, query| {
                let from = world.coverage.since(query.source()).map_or(due, |watched| watched.max(due));
                let is_in = world.answer_to(query).is_some_and(|answer| answer.asked >= from);
                if !is_in {
                    self.queries.ask(query.clone(), from, review);
                }
                all_in && is_in
            })
        };
        let is_proven = all_in(&confirmation.answers, review);
        let can_come = confirmation.evidence.iter().any(|query| world.coverage.is_up(query.source()));
        let has_evidence = !can_come || all_in(&confirmation.evidence, review);
        let caught_up = world.coverage.resumed.map_or(due, |resumed| resumed + CATCH_UP);
        let ready = if has_evidence { caught_up } else { caught_up.max(due + EVIDENCE_PATIENCE) };
        review.alarm.set(ready);
        is_proven && world.now >= ready
    }

    /// Returns whether the finding has to wait for another.
    fn hold_back(&mut self, key: &Key, effect: &Suspect, review: &mut Review<'_>) -> bool {
        let Some(limit) = self.suspects.awaited_until(key, effect, review.world) else { return false };
        review.alarm.set(limit);
        self.held_back.insert(key.0.clone());
        true
    }

    /// Decides what becomes of an open finding.
    fn follow(&mut self, key: &Key, status: Status<'_>, review: &mut Review<'_>) {
        let (world, detector) = (review.world, key.1.detector());
        let status = if world.coverage.has_all(detector.needs) { status } else { Status::Unknown };
        match &status {
            Status::Suspect(fault, confirmation) if detector.closes == Closes::AfterNotice => {
                if self.confirm(confirmation, confirmation.due, review) {
                    self.has_news |= self.ledger.update(key, fault, review);
                }
            }
            Status::Suspect(fault, confirmation) => {
                review.alarm.set(confirmation.due.max(confirmation.not_before));
                self.recheck(fault, confirmation, review);
                // A wait that has only just begun says nothing yet, so the finding keeps its words until that is overdue.
                let is_another = self.ledger.open.get(key).is_some_and(|open| open.revision != fault.revision);
                if !is_another || world.now >= confirmation.due {
                    self.has_news |= self.ledger.update(key, fault, review);
                    let answers = confirmation.evidence.iter().filter_map(|query| world.answer_to(query));
                    let examined = answers.map(|answer| answer.asked).max();
                    self.has_news |= self.ledger.keep_current(key, fault, examined, review);
                }
            }
            Status::Faulty(fault) => self.has_news |= self.ledger.update(key, fault, review),
            Status::Fine { .. } | Status::Unknown | Status::UnknownUntil(_) => {}
        }
        let Some(open) = self.ledger.open.get_mut(key) else { return };
        open.unknown_since = matches!(status, Status::Unknown | Status::UnknownUntil(_))
            .then(|| open.unknown_since.unwrap_or(world.now));
        open.inherited = open.inherited.filter(|_| !inherited::is_found_again(&status, world.now));
        // Nothing else touches a subject that the world has never had.
        review.alarm.set(open.inherited.map_or(Instant::NEVER, |_| world.now + inherited::LISTED_AFTER));
        let (end, because) = match (detector.closes, status, open.unknown_since) {
            (Closes::AfterNotice, ..) => (open.onset.since + NOTICE_PERIOD, "it has not recurred for 10 minutes"),
            (_, Status::Fine { .. }, _) if let Some(at) = open.inherited => {
                (inherited::believed_from(world, key, at), inherited::NOT_FOUND_AGAIN)
            }
            (_, Status::Fine { because, .. }, _) => (world.now, because),
            (.., since) => (since.map_or(Instant::NEVER, |since| since + LONGEST_DOUBT), "it can no longer be judged"),
        };
        let aftermath_ends = open.unexplained_since.map_or(Instant::NEVER, |since| since + causes::AFTERMATH);
        review.alarm.set(end);
        review.alarm.set(aftermath_ends);
        self.has_news |= world.now >= end.min(aftermath_ends);
        if world.now >= end {
            self.ledger.close(key, because, review);
        }
    }

    fn recheck(&mut self, fault: &Fault<'_>, confirmation: &Confirmation, review: &mut Review<'_>) {
        for query in confirmation.answers.iter().chain(&confirmation.evidence) {
            let latest = review.world.answer_to(query).filter(|answer| answer.asked >= fault.since);
            let due = latest
                .map_or(fault.since, |latest| latest.at + (latest.at - fault.since).clamp(RECHECKS.0, RECHECKS.1));
            self.queries.ask(query.clone(), due, review);
        }
    }
}
