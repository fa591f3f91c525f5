//! Rules for `stage` and `spans`.

use std::time::{Duration, SystemTime};

use super::{Case, Check, all, require};
use crate::trial::answer::{Answer, Span};
use crate::trial::api::{Status, Version};
use crate::trial::expected::{Health, STOPPING};
use crate::trial::outages::Daemon;
use crate::trial::period::{self, Period, between};
use crate::trial::record::{HEAD_START, KNOWN, Record};
use crate::trial::script::{Container, DELAY, How, Role, SlowStart, SlowStop};

/// With so many, some may have been dropped.
const MOST_SPANS: usize = 64;
const ROUNDING: Duration = Duration::from_millis(150);
/// From the kubelet's decision to start a container to its process, on a loaded node.
const LONGEST_START: Duration = Duration::from_secs(20);
/// It comes before the second restart, and doubles with each.
const FIRST_BACK_OFF: Duration = Duration::from_secs(10);
/// The API's times are whole seconds.
const API_ROUNDING: Duration = Duration::from_millis(1100);

pub fn cover_the_life(Case { record, asked, answer, .. }: &Case) -> Check {
    record.always(*asked, |_| true)?;
    if record.was_away(Daemon::Agent, *asked) && answer.verdict.healthy.is_none() {
        // It has not read its state folder or the API yet, and says that it does not know.
        return None;
    }
    let spans = answer.spans.as_ref()?;
    let Some((first, last)) = spans.first().zip(spans.last()) else { return require(false, "a span") };
    let joints = spans.windows(2).filter(|_| spans.len() < MOST_SPANS).map(|pair| {
        let is_joined = Period::at(pair[0].period().to).widened(ROUNDING, ROUNDING).contains(pair[1].began_at);
        require(is_joined, format!("no hole or overlap before the span at {}", period::show(pair[1].began_at)))
    });
    let created = period::show(record.created.from);
    all(joints.chain([
        require(
            record.created.widened(API_ROUNDING, KNOWN).contains(first.began_at),
            format!("a first span from the pod's creation at {created}"),
        ),
        require(asked.widened(KNOWN, ROUNDING).contains(last.period().to), "a last span that lasts until now"),
        require(
            last.stage == answer.stage.name && last.length.abs_diff(answer.stage.age) <= ROUNDING,
            "a last span that is the stage, with its age",
        ),
        require(spans.len() <= MOST_SPANS, format!("at most {MOST_SPANS} spans")),
    ]))
}

/// A time in which the pod is known to have waited in `stage`.
struct Delay {
    stage: &'static str,
    period: Period,
}

/// Half of a delay will do, since on a loaded node the call before it returns late.
pub fn hold_the_delays(Case { record, asked, answer, .. }: &Case) -> Check {
    let spans = answer.spans.as_ref().filter(|spans| !spans.is_empty() && record.script.trouble.is_none())?;
    // Until the pod is Ready, the time of its probes is called `running`.
    let was_ready = record.first_ready().is_some_and(|ready| {
        let is_believed = answer.verdict.healthy.is_some() || !is_by_a_new_kubelet(record, ready);
        ready + KNOWN < asked.from && record.was_calm(Period::at(ready)) && is_believed
    });
    let starts = start_delays(record).filter(|delay| !record.is_deleted_by(delay.period.to + HEAD_START));
    let delays = starts.chain(stop_delay(record)).filter(|delay| delay.stage != "probes" || was_ready);
    let due = delays.filter(|delay| delay.period.to <= asked.from && delay.period.length() >= DELAY / 2);
    all(due.filter(|delay| record.was_calm(delay.period) && record.node_was_well(delay.period)).map(
        |Delay { stage, period }| {
            let counted: Duration =
                spans.iter().filter(|span| span.stage == stage).map(|span| span.period().overlap(period)).sum();
            let wanted =
                format!("the time from {} to {} in {stage}", period::show(period.from), period::show(period.to));
            require(counted >= period.length().min(DELAY) / 2, wanted)
        },
    ))
}

/// A new kubelet calls a pod Ready before it has probed it, so an answer may doubt that for a while.
fn is_by_a_new_kubelet(record: &Record, ready: SystemTime) -> bool {
    record.was_away(Daemon::Kubelet, Period { from: record.created.from, to: ready })
}

fn start_delays(record: &Record) -> impl Iterator<Item = Delay> {
    let of_containers =
        record.script.containers.iter().filter_map(|container| match (container.role, container.slow_start) {
            (Role::Init, _) => noted(record, container, "init", ["start", "end"]),
            (_, Some(SlowStart::ExecHook)) => noted(record, container, "post_start", ["post_start", "post_start_done"]),
            // The kubelet sleeps by itself, from when the start has returned.
            (_, Some(SlowStart::SleepHook)) => lasting(record, container, "post_start", "start", DELAY + KNOWN),
            (Role::Sidecar, Some(SlowStart::Probe(_))) => {
                noted(record, container, "init", ["probe_failed", "probe_passed"])
            }
            (_, Some(SlowStart::Probe(_))) => noted(record, container, "probes", ["probe_failed", "probe_passed"]),
            (_, None) => None,
        });
    let withheld = [("volumes", record.volume_withheld), ("probes", record.gate_withheld)];
    of_containers.chain(withheld.into_iter().filter_map(|(stage, period)| Some(Delay { stage, period: period? })))
}

fn stop_delay(record: &Record) -> Option<Delay> {
    let container = record.script.containers.last().filter(|_| record.script.deletion.how != How::Forced)?;
    match container.slow_stop? {
        SlowStop::ExecHook | SlowStop::HttpHook => noted(record, container, "pre_stop", ["pre_stop", "pre_stop_done"]),
        SlowStop::SlowExit => noted(record, container, "stop", ["sigterm", "stopped"]),
        SlowStop::IgnoresSigterm => lasting(record, container, "stop", "sigterm", DELAY),
    }
}

fn noted(record: &Record, container: &Container, stage: &'static str, events: [&str; 2]) -> Option<Delay> {
    let [from, to] = events.map(|event| record.journal.first(container, event));
    Some(Delay { stage, period: Period { from: from?, to: to? } })
}

fn lasting(
    record: &Record,
    container: &Container,
    stage: &'static str,
    event: &str,
    length: Duration,
) -> Option<Delay> {
    let from = record.journal.first(container, event)?;
    Some(Delay { stage, period: Period { from, to: from + length } })
}

pub fn stage_is_right(case @ Case { record, asked, answer, .. }: &Case) -> Check {
    let stages = scripted_stages(case).filter(|_| record.was_calm(*asked) && record.node_was_well(*asked))?;
    require(stages.contains(&answer.stage.name.as_str()), format!("a stage among {stages:?}"))
}

fn scripted_stages(Case { record, asked, .. }: &Case) -> Option<&'static [&'static str]> {
    let is_stopping = record.script.trouble.is_none()
        && record.first_ready().is_some_and(|ready| !record.is_deleted_by(ready))
        && record.always(*asked, |version| version.is_deleted).is_some();
    match record.expected(*asked) {
        Some(expected) if !expected.stages.is_empty() => Some(expected.stages),
        _ if is_stopping => Some(STOPPING),
        _ => between_runs(record, *asked),
    }
}

/// The API goes on showing a back-off until the next run's status is published, so the journal has its say too.
fn between_runs(record: &Record, asked: Period) -> Option<&'static [&'static str]> {
    let subject = record.script.subject()?;
    let waits = |version: &Version| version.container(&subject.name).is_some_and(Status::is_backing_off);
    let period = asked.widened(Duration::ZERO, KNOWN);
    let (restarts, ended) = record.held(period, |_, version| {
        let status = version.container(&subject.name).filter(|_| waits(version))?;
        Some((status.restarts, status.last_end()?.1.ran.to))
    })?;
    let has_run_again = record.journal.run_at(subject, period.to).is_some_and(|(run, _)| run > restarts);
    if has_run_again
        || record.is_deleted_by(period.to)
        || !record.journal.is_quiet(period.widened(KNOWN, Duration::ZERO))
    {
        return None;
    }
    let soon = asked.widened(Duration::ZERO, LONGEST_START);
    let stays = record.always(soon, waits).is_some() && record.journal.is_quiet(soon) && !record.is_deleted_by(soon.to);
    // A container that a probe stops is first started again in the same sync, which has seen no end to back off from.
    let doublings = restarts.saturating_sub(if record.script.probe_failure().is_some() { 2 } else { 1 });
    // A new kubelet knows nothing of the back-off.
    let is_too_early = !record.was_away(Daemon::Kubelet, Period { from: record.created.from, to: asked.to })
        && asked.to < ended + FIRST_BACK_OFF * (1 << doublings.min(4));
    Some(if stays || is_too_early { &["back_off"] } else { &["image", "create", "start", "back_off"] })
}

pub fn stage_agrees_with_the_verdict(Case { record, asked, answer, .. }: &Case) -> Check {
    record.always(*asked, |version| !version.is_deleted).filter(|()| answer.verdict.healthy == Some(true))?;
    let stage = answer.stage.name.as_str();
    require(stage == "running" || STOPPING.contains(&stage), "a healthy pod to be running or to have ended")
}

/// Where the script keeps a pod in one stage, its age counts from the start of that, whatever has restarted since.
pub fn clock_goes_on(Case { record, asked, answer, earlier }: &Case) -> Check {
    let stage = &answer.stage;
    let since_ready = record.first_ready().and_then(|first| {
        // A new kubelet may take its first word back, once it has probed.
        let gains = record.versions.windows(2).filter(|pair| !pair[0].is_ready && pair[1].is_ready);
        let latest = gains.map(|pair| pair[1].seen).rfind(|at| *at <= asked.to && is_by_a_new_kubelet(record, first));
        let ready = latest.unwrap_or(first);
        let is_well = record.expected(*asked)?.health == Health::Well && record.script.trouble.is_none();
        let least = between(ready, asked.from).checked_sub(KNOWN).filter(|_| is_well && stage.name == "running")?;
        require(stage.age >= least, format!("running since it became Ready at {}", period::show(ready)))
    });
    let since_earlier = earlier.and_then(|(then, before)| {
        let period = Period { from: then.from, to: asked.to };
        let stays =
            matches!(record.expected(period)?.stages, [only] if *only == stage.name && *only == before.stage.name);
        let least = (before.stage.age + between(then.to, asked.from)).saturating_sub(KNOWN).max(before.stage.age);
        // Once such a doubt is over, the time before Ready gets a span of its own.
        let is_probes = |span: &&Span| span.stage == "probes";
        let probes =
            |answer: &Answer| answer.spans.iter().flatten().filter(is_probes).map(|span| span.length).sum::<Duration>();
        let was_doubted = record.first_ready().is_some_and(|ready| is_by_a_new_kubelet(record, ready));
        let split_off = if was_doubted { probes(answer).saturating_sub(probes(before)) } else { Duration::ZERO };
        stays.then(|| {
            require(
                stage.age + split_off + API_ROUNDING >= least,
                format!("an age of {least:.1?} or more, by the answer before"),
            )
        })?
    });
    all([since_ready, since_earlier])
}
