//! The answer to each request, from the engine and the evidence. Each may wait for the disk.

use std::{
    io::{self, BufReader, Cursor, Read},
    time::Duration,
};

use plegwatch_answers::{
    make::{self, Moment, engine_name, public},
    terminal::span,
};
use plegwatch_engine::timeline::Timelines;
use plegwatch_recording::{Node, Replay};
use plegwatch_wire::*;
use serde::Serialize;

use crate::{clock, evidence::add_cut, state::Agent};

/// Of exits, of closed findings, and of steps.
const MAX_ROWS: usize = 5000;
const NODE_TIMELINE_BY_DEFAULT: Duration = Duration::from_secs(15 * 60);

/// Long work stops once it is not `is_awaited`.
pub fn to(agent: &Agent, request: &Request, is_awaited: &dyn Fn() -> bool) -> Result<Box<dyn Read>, Refusal> {
    let answers = Answers { agent, node: agent.node.lock().clone() };
    let reach = || agent.evidence().reach();
    let line = match request {
        Request::Status => answers.line((answers.now(|now| now.status())?, reach())),
        Request::Findings { all } => answers.line(answers.findings(*all)?),
        Request::Pods { namespace, like } => answers.line(answers.pods(namespace.as_deref(), like)),
        Request::Explain { pod: None } => answers.line((answers.now(|now| now.explain_node())?, reach())),
        Request::Explain { pod: Some(pod) } => answers.line(answers.explain(pod)?),
        Request::Exits { namespace, pod, since } => {
            answers.line(answers.exits(namespace.as_deref(), pod.as_ref(), *since)?)
        }
        Request::ExitTally(filter) => answers.line(agent.evidence().exit_tally(filter)?),
        Request::StartTally(filter) => answers.line(agent.evidence().start_tally(filter)?),
        Request::Timeline { pod, since } => answers.line(answers.timeline(pod.as_ref(), *since, is_awaited)?),
        Request::Bundle { pods, since } => {
            let pods: Vec<_> = pods.iter().map(engine_name).collect();
            let (recording, reach) = agent.evidence().bundle(&pods, *since).map_err(|error| unreadable(&error))?;
            return Ok(Box::new(answers.line(((), reach)).chain(recording).chain(END_OF_BUNDLE)));
        }
    };
    Ok(Box::new(line))
}

fn unreadable(error: &plegwatch_recording::Error) -> Refusal {
    Refusal::new(Code::Unavailable, format!("the agent's history does not replay: {error}"))
}

struct Answers<'a> {
    agent: &'a Agent,
    node: Node,
}

impl Answers<'_> {
    fn line(&self, (answer, reach): (impl Serialize, Reach)) -> Cursor<Vec<u8>> {
        Cursor::new(Answer::new(&self.node.name, reach, answer).encode())
    }

    fn now<T>(&self, read: impl FnOnce(Moment<'_>) -> T) -> T {
        read(Moment { engine: &self.agent.engine.lock(), node: &self.node, now: clock::now() })
    }

    fn findings(&self, all: bool) -> Result<(Findings, Reach), Refusal> {
        // The last run's open findings are still to come, and an empty list would say that all is well.
        if !all && self.now(|_| self.agent.is_reading_its_past()) {
            return Err(Refusal::new(Code::Busy, "the agent is still reading its state folder: try again"));
        }
        let (mut found, mut reach) = if all {
            self.agent.evidence().findings()
        } else {
            let open = self.now(|now| now.engine.findings().into_iter().filter(|found| found.open).cloned().collect());
            (open, self.agent.evidence().reach())
        };
        let excess = found.iter().filter(|found| !found.open).count().saturating_sub(MAX_ROWS);
        found.extract_if(.., |found| !found.open).take(excess).for_each(drop);
        if excess > 0 {
            add_cut(&mut reach, format!("The {excess} oldest closed findings are left out."));
        }
        let findings = found.iter().map(public).collect::<Result<_, _>>()?;
        Ok((Findings { findings, ..self.now(|now| now.findings(&[]))? }, reach))
    }

    fn pods(&self, namespace: Option<&str>, like: &str) -> (Vec<Match>, Reach) {
        let known = make::matches(&self.node.name, self.now(|now| now.engine.known_pods()), namespace, like);
        // No pod of the past could fit better, so the state folder is not searched.
        if known.first().is_some_and(|best| best.fit == Fit::Exact && best.present) {
            return (known, self.agent.evidence().reach());
        }
        let (past, reach) = self.agent.evidence().pods(namespace, like);
        (make::best_matches(known.into_iter().chain(past)), reach)
    }

    fn explain(&self, pod: &PodName) -> Result<(PodExplanation, Reach), Refusal> {
        let (explanation, reach) = self.agent.evidence().explain(&engine_name(pod));
        Ok((public(&explanation.ok_or_else(|| self.unknown(pod, &reach))?)?, reach))
    }

    fn exits(
        &self,
        namespace: Option<&str>,
        pod: Option<&PodName>,
        since: Option<Duration>,
    ) -> Result<(Vec<Exit>, Reach), Refusal> {
        let (exits, mut reach) = self.agent.evidence().exits(namespace, pod.map(engine_name).as_ref(), since);
        let excess = exits.len().saturating_sub(MAX_ROWS);
        if excess > 0 {
            reach.since = exits.get(excess).map(|first| first.death.at.clone());
            add_cut(&mut reach, format!("The {excess} oldest ends are left out: name a namespace or a pod."));
        }
        Ok((exits.iter().skip(excess).map(public).collect::<Result<_, _>>()?, reach))
    }

    /// It replays the history, so a live timeline and a replayed one cannot differ.
    fn timeline(
        &self,
        pod: Option<&PodName>,
        since: Option<Duration>,
        is_awaited: &dyn Fn() -> bool,
    ) -> Result<(Timeline, Reach), Refusal> {
        let (name, within) = (pod.map(engine_name), since.or(pod.is_none().then_some(NODE_TIMELINE_BY_DEFAULT)));
        let evidence = self.agent.evidence();
        let (history, mut reach) =
            name.as_ref().map_or_else(|| evidence.history(&[], within), |name| evidence.news_of(name, within));
        let history = BufReader::new(WhileAwaited { history, is_awaited });
        let replay = Replay::with_timelines(Timelines::limited(name.clone(), MAX_ROWS), history)
            .map_err(|error| unreadable(&error))?;
        reach.since.get_or_insert_with(|| replay.period().0.to_string());
        if let Some(pod) = pod.filter(|_| name.is_some_and(|name| !replay.timelines.pods().contains(&name))) {
            return Err(self.unknown(pod, &reach));
        }
        let mut timeline = make::timeline(&replay, pod)?;
        // Times in UTC compare as text.
        let from = within.map(make::time_ago).filter(|from| reach.since.as_ref() < Some(from));
        if let Some((from, within)) = from.zip(within) {
            timeline.steps.retain(|step| step.time >= from);
            timeline.findings.retain(|finding| finding.closed_at.as_ref().is_none_or(|closed| *closed >= from));
            reach.since = Some(from);
            if since.is_none() {
                add_cut(
                    &mut reach,
                    format!("Only the last {} is shown: --since shows more.", span(within.as_secs_f64())),
                );
            }
        }
        if let Some(dropped) = replay.timelines.dropped_until().filter(|time| reach.since.as_deref() < Some(time)) {
            reach.since = Some(dropped.to_owned());
            add_cut(&mut reach, "Earlier steps are too many for one answer: save a bundle, and replay it.".to_owned());
        }
        Ok((timeline, reach))
    }

    fn unknown(&self, pod: &PodName, reach: &Reach) -> Refusal {
        let since = reach.since.as_ref().map_or(String::new(), |since| format!(", whose history begins at {since}"));
        let cut = reach.cut.as_ref().map_or(String::new(), |cut| format!(". {cut}"));
        Refusal::new(Code::NotFound, format!("pod {pod} is not known on node {}{since}{cut}", self.node.name))
    }
}

struct WhileAwaited<'a, R> {
    history: R,
    is_awaited: &'a dyn Fn() -> bool,
}

impl<R: Read> Read for WhileAwaited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if (self.is_awaited)() { self.history.read(buffer) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    }
}
