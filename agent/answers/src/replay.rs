//! Answers from a bundle or a recording.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use anyhow::{Context as _, Result, bail};
use plegwatch_recording::{Error, MAX_RECORDING_BYTES, Replay};
use plegwatch_wire::{Answer, Explanation, PodName, Reach};

use crate::{
    arguments::Wanted,
    bundle, explain, findings,
    make::{self, Moment},
    terminal::{Page, Style, print_json},
    timeline::{self, View},
};

/// Without a pod, it is about the node.
#[derive(Clone, Debug)]
pub enum Question {
    Findings,
    Explain(Option<Wanted>),
    Timeline(Option<Wanted>),
}

/// `-` is standard input.
pub fn run(file: &Path, question: &Question, view: &View) -> Result<()> {
    let replay = read(file, question).with_context(|| format!("cannot replay {}", file.display()))?;
    if replay.cut_short {
        eprintln!("plegwatch: the recording was cut short; its last, incomplete line is left out");
    }
    let find = |wanted: &Option<Wanted>| find(&replay, wanted.as_ref());
    let end = Moment::at_end_of(&replay);
    match question {
        Question::Findings => show_findings(&replay, view.json),
        Question::Timeline(wanted) => {
            timeline::show(answer(&replay, make::timeline(&replay, find(wanted)?.as_ref())?), view)
        }
        Question::Explain(wanted) => {
            let explanation = match find(wanted)? {
                Some(pod) => Explanation::Pod(end.explain_pod(&pod)?.with_context(|| {
                    format!("pod {pod} had gone long before the recording ends: see --timeline {pod}")
                })?),
                None if let [pod, ..] = &replay.node.only_pods[..] => {
                    bail!(
                        "the bundle leaves the node's other pods out, so it cannot judge the node: try --explain {pod}"
                    )
                }
                None => Explanation::Node(end.explain_node()?),
            };
            explain::show(&answer(&replay, explanation), view.json)
        }
    }
}

fn answer<T>(replay: &Replay, answer: T) -> Answer<T> {
    Answer::new(&replay.node.name, Reach { since: Some(replay.period().0.to_string()), ..Reach::default() }, answer)
}

/// `None` is the node.
fn find(replay: &Replay, wanted: Option<&Wanted>) -> Result<Option<PodName>> {
    let Some(wanted) = wanted else { return Ok(None) };
    let pods = replay.engine.known_pods().into_iter().chain(replay.timelines.known_pods());
    let matches = make::matches(&replay.node.name, pods, wanted.namespace.as_deref(), &wanted.like);
    Ok(wanted.find_in(&answer(replay, matches))?)
}

fn show_findings(replay: &Replay, json: bool) -> Result<()> {
    let found = Moment::at_end_of(replay).findings(&replay.findings())?;
    if json {
        return Ok(print_json(&found.findings)?);
    }
    let mut page = Page::for_stdout();
    let (from, to) = replay.period();
    crate::node::heading(&mut page, &make::public(&replay.node)?);
    page.put(Style::Faint, format!("{} observations from {from} to {to}", replay.observations)).end_line().end_line();
    if !replay.node.only_pods.is_empty() {
        page.put(Style::Plain, bundle::holds(&replay.node.only_pods)).end_line().end_line();
    }
    findings::list(&mut page, &found, "No findings.");
    page.put(Style::Faint, "For one pod, add --timeline NAMESPACE/POD or --explain NAMESPACE/POD.").end_line();
    Ok(page.print()?)
}

fn read(path: &Path, question: &Question) -> Result<Replay, Error> {
    let recording: Box<dyn BufRead> = if path == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > MAX_RECORDING_BYTES {
            return Err(Error::Oversized);
        }
        Box::new(BufReader::new(file))
    };
    match question {
        Question::Findings | Question::Explain(None) => Replay::without_timelines(recording),
        // Only the timelines know every pod that has been there.
        Question::Timeline(_) | Question::Explain(Some(_)) => Replay::of(recording),
    }
}
