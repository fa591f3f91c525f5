//! What must be true of every answer. A rule sees the script, the API and the journal, and nothing of the engine.

mod ends;
mod spans;
mod verdict;

use super::answer::{Answer, Question};
use super::period::Period;
use super::record::{KNOWN, Record};

/// None where the rule does not apply. The error says what was wanted.
pub type Check = Option<Result<(), String>>;

/// One answer, in the light of the pod's whole life.
pub struct Case<'a> {
    pub record: &'a Record,
    pub asked: Period,
    pub answer: &'a Answer,
    /// The latest answer before it for which nothing was away.
    pub earlier: Option<(Period, &'a Answer)>,
}

struct Rule {
    name: &'static str,
    /// It is left out for a pod that has departed from its script.
    needs_script: bool,
    check: fn(&Case) -> Check,
}

const fn by_script(name: &'static str, check: fn(&Case) -> Check) -> Rule {
    Rule { name, needs_script: true, check }
}

const fn by_api(name: &'static str, check: fn(&Case) -> Check) -> Rule {
    Rule { name, needs_script: false, check }
}

const ANSWERED: &str = "a pod that the API has gets an answer";
pub const SETTLES: &str = "a settled pod comes to its verdict and stage";
pub const ADVICE_WORKS: &str = "advised commands work";

const RULES: &[Rule] = &[
    by_api("the answer has spans, restarts and run times", has_its_fields),
    by_api("a pod that is not Ready is not healthy", verdict::unready_is_not_healthy),
    by_script("a sick pod is not healthy", verdict::sick_is_not_healthy),
    by_script("a well pod is not unhealthy", verdict::well_is_not_unhealthy),
    by_script("the verdict names the container and the reason", verdict::names_the_trouble),
    by_script("no shortage is named that the script lacks", verdict::names_no_other_shortage),
    by_api("the verdict names no other pod", verdict::names_no_other_pod),
    by_script("each end has the scripted reason", ends::have_their_reasons),
    by_script("each end has its exit code and run time", ends::have_their_figures),
    by_script("no end is missing", ends::are_there),
    by_api("restarts are counted as in the API", ends::restarts_are_counted),
    by_script("restarts have the scripted reason", ends::restarts_have_their_reason),
    by_api("the spans cover the pod's life", spans::cover_the_life),
    by_script("each delay is in its stage", spans::hold_the_delays),
    by_script("the stage is the scripted one", spans::stage_is_right),
    by_api("the stage agrees with the verdict", spans::stage_agrees_with_the_verdict),
    by_script("the stage's clock never goes back", spans::clock_goes_on),
    by_script("a restart of the agent changes no answer", verdict::outlasts_the_agent),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    [ANSWERED, SETTLES, ADVICE_WORKS].into_iter().chain(RULES.iter().map(|rule| rule.name))
}

/// What came of one rule on one question.
pub struct Judgement {
    pub rule: &'static str,
    /// An index into the pod's questions.
    pub question: usize,
    pub outcome: Result<(), String>,
}

pub fn judge(record: &Record, questions: &[Question]) -> Vec<Judgement> {
    let is_on_script = record.departure().is_none();
    let (mut judgements, mut earlier) = (Vec::new(), None);
    for (index, Question { asked, answer, .. }) in questions.iter().enumerate() {
        let mut note =
            |rule, check: Check| judgements.extend(check.map(|outcome| Judgement { rule, question: index, outcome }));
        let is_due = record.always(*asked, |_| true).filter(|()| record.was_calm(*asked));
        note(ANSWERED, is_due.map(|()| answer.as_ref().map(drop).map_err(Clone::clone)));
        let Ok(answer) = answer else { continue };
        // Until then the agent may rightly be speaking of the namesake.
        if record.script.has_namesake && asked.from < record.created.to + KNOWN {
            continue;
        }
        let case = Case { record, asked: *asked, answer, earlier };
        for rule in RULES.iter().filter(|rule| is_on_script || !rule.needs_script) {
            note(rule.name, (rule.check)(&case));
        }
        if record.was_calm(*asked) {
            earlier = Some((*asked, answer));
        }
    }
    judgements
}

fn has_its_fields(Case { record, asked, answer, .. }: &Case) -> Check {
    record.always(*asked, |_| true)?;
    let mut deaths =
        answer.deaths.iter().filter(|death| death.reason != "start_failed" && record.was_calm(Period::at(death.at)));
    let has_run_times = deaths.all(|death| death.ran_seconds.is_some());
    require(answer.spans.is_some() && answer.restarts.is_some() && has_run_times, "spans, restarts and ran_seconds")
}

fn require(holds: bool, wanted: impl Into<String>) -> Check {
    Some(if holds { Ok(()) } else { Err(wanted.into()) })
}

/// One check of several: the first that fails, and none if none applies.
fn all(checks: impl IntoIterator<Item = Check>) -> Check {
    checks.into_iter().flatten().reduce(Result::and)
}
