//! `kubectl plegwatch status`

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use plegwatch_answers::terminal::{Page, Style, print_json};
use plegwatch_wire::{Reach, Request, Status};
use serde::Serialize;

use crate::{
    cli::{Nodes, Options},
    cluster::nodes::{Node, Which},
    gap::{Coverage, Reason},
    outcome::{Outcome, Stop},
    session::Session,
    target::is_node,
};

const COLUMNS: [&str; 8] =
    ["NODE", "COVERAGE", "FINDINGS", "CONTAINERS", "AGENT", "KUBELET", "RUNTIME", "HISTORY SINCE"];

#[derive(Serialize, schemars::JsonSchema)]
pub struct Report {
    nodes: Vec<Reported>,
    coverage: Coverage,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Reported {
    #[serde(flatten)]
    status: Status,
    reach: Reach,
}

pub async fn run(options: &Options, wanted: &Nodes) -> Result<Outcome> {
    let labels = options.selector.as_deref().unwrap_or_default();
    let name = name_in(&wanted.words, labels)?;
    let session = Session::open(options).await?;
    let nodes = match name {
        Some(like) => vec![session.node_like(&like).await?],
        None => session.nodes_for_themselves(Which::Labelled(labels)).await?,
    };
    ensure!(!nodes.is_empty(), "no node has the labels {labels}");

    let mut answers = BTreeMap::new();
    let ask = async |node| session.asker.ask::<Status>(node, &Request::Status).await;
    let keep = |node: &Node, reply: plegwatch_wire::Answer<Status>, coverage: &mut Coverage| {
        let (status, gaps) = (&reply.answer, reply.answer.gaps());
        let sees_all = status.blind.is_empty() && status.node.sources.values().all(|source| source.up);
        let reason = if sees_all { Reason::Unjudged } else { Reason::Blind };
        if !gaps.is_empty() {
            coverage.add(node, if status.engine_stalled { Reason::Stalled } else { reason }.because(gaps.join("; ")));
        }
        answers.insert(node.name.clone(), Reported { status: reply.answer, reach: reply.reach });
    };
    let coverage = session.asker.survey(&nodes, ask, keep).await;
    coverage.require_access()?;

    let outcome = coverage.outcome();
    if options.wants_json() {
        print_json(&Report { nodes: answers.into_values().collect(), coverage })?;
    } else {
        let heading = COLUMNS.map(|name| (Style::Faint, name.to_owned())).to_vec();
        let asked = nodes.iter().filter(|node| !node.is_left_out);
        let rows: Vec<_> = [heading].into_iter().chain(asked.map(|it| row(it, answers.get(&it.name)))).collect();
        let mut page = Page::for_stdout();
        coverage.show(page.table("", &rows).end_line());
        page.print()?;
    }
    Ok(outcome)
}

fn name_in(words: &[String], labels: &str) -> Result<Option<String>, Stop> {
    let text = words.join("/").to_lowercase();
    let mut parts: Vec<_> = text.split('/').map(str::trim).filter(|part| !part.is_empty()).collect();
    if (parts.len() > 1 || !labels.is_empty()) && parts.first().is_some_and(|kind| is_node(kind)) {
        parts.remove(0);
    }
    match parts[..] {
        [] => Ok(None),
        [name] if labels.is_empty() => Ok(Some(name.to_owned())),
        _ => Err(Stop::Usage("status is about nodes: name one, or choose them with -l".into())),
    }
}

fn row(node: &Node, reported: Option<&Reported>) -> Vec<(Style, String)> {
    let name = (Style::Plain, node.name.clone());
    let Some(Reported { status, reach }) = reported else { return vec![name, (Style::Bad, "none".into())] };
    let coverage = if status.gaps().is_empty() { (Style::Good, "full") } else { (Style::Warning, "partial") };
    let findings = (if status.open_findings > 0 { Style::Bad } else { Style::Plain }, status.open_findings.to_string());
    let versions = &status.node.versions;
    let facts = [
        status.running_containers.to_string(),
        versions.plegwatch.clone(),
        versions.kubelet.clone(),
        format!("{} {}", versions.runtime, versions.runtime_version),
        reach.since.clone().unwrap_or_default(),
    ];
    [name, (coverage.0, coverage.1.into()), findings]
        .into_iter()
        .chain(facts.map(|fact| (Style::Plain, fact)))
        .collect()
}
