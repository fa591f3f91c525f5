//! Rules for `deaths` and `restarts`.

use std::time::{Duration, SystemTime};

use super::{Case, Check, all, require};
use crate::trial::answer::Death;
use crate::trial::outages::Daemon;
use crate::trial::period::{self, Period, between};
use crate::trial::record::{HEAD_START, KNOWN, Record};
use crate::trial::script::{Container, End, Role, Trouble};

/// From the kubelet's decision to stop a container to its end, with a scripted delay, on a loaded node.
const LONGEST_STOP: Duration = Duration::from_secs(10);

/// The pod's own ends that are old enough for their reasons to be final.
fn own<'a>(Case { record, asked, answer, .. }: &Case<'a>) -> impl Iterator<Item = (&'a Container, &'a Death)> {
    let (record, containers, asked) = (*record, &record.script.containers, *asked);
    let deaths = answer.deaths.iter().filter(move |death| death.at + KNOWN <= asked.from);
    // A restart of either daemon fails the starts that are under way, and a deletion may hide that from the API.
    let outage = move |death: &Death| {
        let around = Period::at(death.at).widened(KNOWN, KNOWN);
        record.was_away(Daemon::Runtime, around) || record.was_away(Daemon::Kubelet, around)
    };
    let deaths = deaths.filter(move |death| death.reason != "start_failed" || !outage(death));
    deaths.filter_map(move |death| Some((containers.iter().find(|each| each.name == death.container)?, death)))
}

/// Its time is rounded down, by the API to the second.
fn latest(death: &Death) -> SystemTime {
    death.at + Duration::from_millis(if death.reported { 1000 } else { 1 })
}

/// `None` where a rounded time fits two runs.
fn run_of(record: &Record, container: &Container, death: &Death) -> Option<(u32, SystemTime)> {
    let run_at = |time| record.journal.run_at(container, time);
    run_at(death.at).filter(|run| run_at(latest(death)) == Some(*run))
}

/// The agent was there to see both the end and what led to it.
fn is_witnessed(record: &Record, at: SystemTime, end: Option<End>) -> bool {
    match end.is_some_and(End::is_own_doing) && !record.is_deleted_by(at) {
        true => !record.was_away(Daemon::Agent, Period::at(at).widened(KNOWN, KNOWN)),
        false => record.was_calm(Period::at(at).widened(LONGEST_STOP - KNOWN, KNOWN - HEAD_START)),
    }
}

/// Whether that holds of each run of the troubled container so far.
pub fn were_all_witnessed(Case { record, asked, .. }: &Case) -> bool {
    let Some(subject) = record.script.subject() else { return true };
    let end = record.script.failure_of(subject, 0);
    let ends = ["end", "sigterm", "killed"].into_iter().flat_map(|event| record.journal.times(subject, event));
    ends.filter(|at| *at <= asked.to).all(|at| is_witnessed(record, at, end))
}

pub fn have_their_reasons(case @ Case { record, .. }: &Case) -> Check {
    all(own(case).map(|(container, death)| {
        let never_runs = record.script.failure_of(container, 0) == Some(End::NoSuchCommand);
        let run = if never_runs { 0 } else { run_of(record, container, death)?.0 };
        let failure = record.script.failure_of(container, run);
        let finishes = container.finishes_after.is_some() && failure.is_none();
        if !is_witnessed(record, death.at, failure) {
            return None;
        }
        let mut reasons: Vec<_> = failure.map(End::reason).into_iter().collect();
        reasons.extend((finishes || container.role == Role::Sidecar && record.may_end()).then_some("completed"));
        reasons.extend(record.is_deleted_by(death.at).then_some("deleted"));
        // An end that the script has no reason for makes the pod depart from it, unless a deletion hid it from the API.
        if reasons.is_empty() {
            return None;
        }
        let wanted = format!("the end of {} at {} to be one of {reasons:?}", container.name, period::show(death.at));
        require(reasons.contains(&death.reason.as_str()), wanted)
    }))
}

pub fn have_their_figures(case @ Case { record, .. }: &Case) -> Check {
    all(own(case).map(|(container, death)| {
        let (run, start) = run_of(record, container, death).filter(|_| !record.is_deleted_by(latest(death)))?;
        let code = match record.script.failure_of(container, run) {
            Some(end) => end.code(container),
            None => container.finishes_after.map(|_| 0)?,
        };
        // The journal begins after the process does, and long after if that gets no CPU. The runtime's date is early.
        let ends = record.versions.iter().filter_map(|version| version.container(&container.name)?.last_end());
        let told = ends
            .filter(|(its, _)| *its == run)
            .map(|(_, end)| end.ran.from)
            .find(|at| *at > record.created.from - KNOWN);
        let ran = between(start, death.at).as_secs_f64();
        let longest = between(told.unwrap_or(start).min(start - KNOWN), death.at).as_secs_f64();
        let is_timed = death.ran_seconds.is_none_or(|said| (ran - 1.0..longest).contains(&said));
        let wanted = format!("the end of {} to have code {code}, after {ran:.1} s", container.name);
        require(death.exit_code == i64::from(code) && is_timed, wanted)
    }))
}

pub fn are_there(Case { record, asked, answer, .. }: &Case) -> Check {
    let subject = record.script.subject().filter(|_| record.was_calm(*asked))?;
    let (id, ended) = record.held(*asked, |_, version| {
        let (_, end) = version.container(&subject.name).filter(|_| !version.is_deleted)?.last_end()?;
        Some((end.id.clone(), end.ran.to))
    })?;
    let is_it = |death: &Death| !death.container_id.is_empty() && id.starts_with(&death.container_id);
    // Only a container's latest end is given, and the API may not have that yet.
    let is_unpublished = |death: &Death| death.container == subject.name && death.at > ended;
    require(
        answer.deaths.iter().any(|death| is_it(death) || is_unpublished(death)),
        format!("the end of {}, {id:.12}, among the deaths", subject.name),
    )
}

pub fn restarts_are_counted(Case { record, asked, answer, .. }: &Case) -> Check {
    let restarts = answer.restarts.as_ref().filter(|_| record.was_calm(*asked))?;
    all(record.script.containers.iter().map(|container| {
        let count = record.held(*asked, |_, version| Some(version.container(&container.name)?.restarts))?;
        let said = restarts.iter().find(|each| each.container == container.name).map_or(0, |each| each.count);
        require(said == count, format!("{count} restarts of {}", container.name))
    }))
}

pub fn restarts_have_their_reason(case @ Case { record, asked, answer, .. }: &Case) -> Check {
    let Trouble::Ends { end, .. } = record.script.trouble? else { return None };
    let subject = record.script.subject()?;
    let count = record.held(*asked, |_, version| Some(version.container(&subject.name)?.restarts))?;
    let is_seen = match end {
        End::NoSuchCommand => record.was_calm(Period { from: record.created.from, to: asked.to }),
        _ => were_all_witnessed(case),
    };
    if count == 0 || !is_seen || !record.was_calm(*asked) || record.is_deleted_by(asked.to) {
        return None;
    }
    let reasons = &answer.restarts.as_ref()?.iter().find(|each| each.container == subject.name)?.reasons;
    // The latest end may be counted before the restart that follows it.
    let is_right = reasons.iter().any(|each| each.reason == end.reason() && each.count >= count)
        && reasons.iter().all(|each| each.reason == end.reason());
    require(is_right, format!("{count} restarts of {}, each for {}", subject.name, end.reason()))
}
