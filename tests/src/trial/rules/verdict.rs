//! Rules for `verdict`.

use std::time::Duration;

use super::{Case, Check, all, ends, require};
use crate::trial::expected::Health;
use crate::trial::outages::Daemon;
use crate::trial::period::Period;
use crate::trial::record::{HEAD_START, KNOWN};
use crate::trial::script::{End, ProbeFailure, Trouble};

pub fn unready_is_not_healthy(Case { record, asked, answer, .. }: &Case) -> Check {
    record.always(*asked, |version| !version.is_ready && version.phase != "Succeeded")?;
    require(answer.verdict.healthy != Some(true), "healthy false or null")
}

pub fn sick_is_not_healthy(Case { record, asked, answer, .. }: &Case) -> Check {
    record.expected(*asked).filter(|expected| matches!(expected.health, Health::Sick | Health::Gated))?;
    require(answer.verdict.healthy != Some(true), "healthy false or null")
}

/// Also while it starts and stops, if nothing is withheld from it.
pub fn well_is_not_unhealthy(Case { record, asked, answer, .. }: &Case) -> Check {
    let script = &record.script;
    let is_settled = record.expected(*asked).is_some_and(|expected| expected.health == Health::Well);
    let is_carefree = script.trouble.is_none() && !script.has_late_volume && !script.has_late_gate;
    let is_undisturbed = record.node_was_well(Period { from: record.created.from, to: asked.to });
    // A deletion may cut a call or a hook short, which is then a failure.
    let is_cut_short =
        record.is_deleted_by(asked.to) && record.first_ready().is_none_or(|ready| record.is_deleted_by(ready));
    let is_there = record.versions.iter().all(|version| !version.is_gone || version.seen > asked.to + HEAD_START);
    if !(is_settled || is_carefree && is_undisturbed && !is_cut_short && is_there) {
        return None;
    }
    require(answer.verdict.healthy != Some(false), "healthy true or null")
}

pub fn names_the_trouble(case @ Case { record, asked, answer, .. }: &Case) -> Check {
    let health = record.expected(*asked)?.health;
    let is_decided = health == Health::Gated || health == Health::Sick && answer.verdict.healthy == Some(false);
    if !is_decided || !record.node_was_well(*asked) || !record.was_calm(*asked) {
        return None;
    }
    let mut words = record.key_words();
    // Of an end that nobody saw, the runtime can tell only the exit code.
    if matches!(record.script.trouble, Some(Trouble::Ends { end, .. }) if !matches!(end, End::Exit { .. } | End::NoSuchCommand))
        && !ends::were_all_witnessed(case)
    {
        words.truncate(1);
    }
    let is_said = |words: &String| words.split('|').any(|wording| has_words(&answer.verdict.summary, wording));
    require(words.iter().all(is_said), format!("a summary with {words:?}"))
}

pub fn names_no_other_shortage(Case { record, asked, answer, .. }: &Case) -> Check {
    record.always(*asked, |_| true)?;
    let script = &record.script;
    let scripted = match (script.trouble, script.probe_failure()) {
        (_, Some(ProbeFailure::Throttled)) => "CPU",
        (Some(Trouble::Ends { end: End::OutOfDescriptors { .. }, .. }), _) => "descriptors",
        _ => "",
    };
    let shortages = ["CPU", "descriptors", "thrashed", "PID limit", "inotify", "on disk"];
    let named = shortages.into_iter().find(|words| *words != scripted && answer.verdict.summary.contains(words));
    require(named.is_none(), format!("a summary without {named:?}"))
}

/// A number at the end of `words` must end there in `text` too.
fn has_words(text: &str, words: &str) -> bool {
    text.match_indices(words).any(|(at, _)| !text[at + words.len()..].starts_with(|next: char| next.is_ascii_digit()))
}

/// Every name of a pod or a container ends in `-p` and its pod's number, and a namesake's container in `-p`.
pub fn names_no_other_pod(Case { record, asked, answer, .. }: &Case) -> Check {
    record.always(*asked, |_| true)?;
    // Pulls do wait for each other.
    if matches!(record.script.trouble, Some(Trouble::NoImage { .. })) {
        return None;
    }
    let own = record.script.number.to_string();
    let texts = [Some(&answer.verdict.summary), answer.verdict.next_step.as_ref(), answer.stage.waiting_for.as_ref()];
    let words =
        texts.into_iter().flatten().flat_map(|text| text.split(|each: char| !each.is_alphanumeric() && each != '-'));
    let is_another = |word: &&str| {
        word.rsplit_once("-p").is_some_and(|(name, number)| {
            name.len() > 2 && number != own && number.bytes().all(|digit| digit.is_ascii_digit())
        })
    };
    let others: Vec<_> = words.filter(is_another).collect();
    require(others.is_empty(), format!("no word of {others:?}"))
}

pub fn outlasts_the_agent(Case { record, asked, answer, earlier }: &Case) -> Check {
    let (then, before) = (*earlier).filter(|_| record.was_calm(*asked))?;
    let between = Period { from: then.from, to: asked.to };
    if !record.was_away(Daemon::Agent, between) || record.is_deleted_by(asked.to) {
        return None;
    }
    let known = before.deaths.iter().filter(|death| death.at + KNOWN < then.from && death.at > record.created.from);
    let ends = known.map(|death| {
        let kept = answer.deaths.iter().find(|now| now.container_id == death.container_id);
        let is_pushed_out = kept.is_none() && answer.deaths.iter().any(|now| now.at > then.from);
        let wanted = format!("the end of {} to be {}, as before the restart", death.container, death.reason);
        require(is_pushed_out || kept.is_some_and(|now| now.reason == death.reason), wanted)
    });
    let around = between.widened(KNOWN, Duration::ZERO);
    let is_steady = record.held(between, |history, _| Some(history.len())).is_some() && record.journal.is_quiet(around);
    let is_comparable = is_steady && record.node_was_well(between) && record.expected(between).is_some();
    let healths = before.verdict.healthy.zip(answer.verdict.healthy).filter(|_| is_comparable);
    let health =
        healths.and_then(|(before, now)| require(before == now, format!("healthy {before}, as before the restart")));
    all(ends.chain([health]))
}
