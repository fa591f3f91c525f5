//! `kubectl plegwatch exits`

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use plegwatch_answers::{
    exits, reach,
    terminal::{Page, Style, print_json, span},
};
use plegwatch_wire::{Answer, Exit, Reach, Request, Status};
use serde_json::json;

use crate::{
    cli::{Options, Subject},
    cluster::nodes::Node,
    gap::{self, Coverage, Failure, Reason},
    outcome::Outcome,
    selection::Selection,
    words::count,
};

/// A day of a whole cluster's exits is seldom what is wanted.
const DEFAULT_SINCE: Duration = Duration::from_secs(3600);

pub async fn run(options: &Options, subject: &Subject, since: Option<Duration>, tail: i64) -> Result<Outcome> {
    let (session, selection) = Selection::open(options, subject).await?;
    let pod = selection.only_pod().cloned();
    let since = since.or(pod.is_none().then_some(DEFAULT_SINCE));
    let request = Request::Exits { namespace: selection.namespace.clone(), pod, since };
    let mut latest = Latest { limit: tail.try_into().unwrap_or(usize::MAX), ..Latest::default() };
    let mut reach = Reach::default();

    let ask = async |node| {
        let status = session.asker.ask::<Status>(node, &Request::Status).await?.answer;
        Ok((status, session.asker.ask(node, &request).await?))
    };
    let keep = |node: &Node, (status, reply): (Status, Answer<Vec<Exit>>), coverage: &mut Coverage| {
        shortfall(&status).into_iter().for_each(|failure| coverage.add(node, failure));
        gap::narrow(&mut reach, node, reply.reach);
        let is_selected = |exit: &Exit| selection.includes(exit.namespace.as_deref(), exit.pod.as_deref());
        reply.answer.into_iter().filter(is_selected).for_each(|exit| latest.add(node, exit));
    };
    let coverage = session.asker.survey(&selection.nodes, ask, keep).await;
    coverage.require_access()?;

    let left_out = latest.seen - latest.exits.len();
    let exits: Vec<_> = latest.exits.into_values().collect();
    if options.wants_json() {
        print_json(&json!({ "exits": exits, "left_out": left_out, "reach": reach, "coverage": coverage }))?;
    } else {
        let mut page = Page::for_stdout();
        if !exits.is_empty() {
            exits::list(&mut page, &exits);
        } else if left_out == 0 {
            let period = since.map(|since| format!(" in the last {}", span(since.as_secs_f64())));
            let style = if coverage.is_whole() { Style::Plain } else { Style::Warning };
            page.put(style, format!("No agent reports an exit {}{}.", selection.phrase, period.unwrap_or_default()))
                .end_line();
        }
        if left_out > 0 {
            page.put(Style::Warning, format!("Not shown: {}. Raise --tail.", count(left_out, "earlier exit")))
                .end_line();
        }
        reach::describe(&mut page, &reach);
        coverage.show(&mut page);
        page.print()?;
    }
    Ok(coverage.outcome().max(selection.certainty))
}

/// Exits are the kernel's, so no other source's failure hides one.
fn shortfall(status: &Status) -> Option<Failure> {
    if status.engine_stalled {
        return Some(Failure::stalled());
    }
    let is_up = status.node.sources.get("kernel").is_some_and(|kernel| kernel.up);
    (!is_up).then(|| Reason::Blind.because("the kernel is not watched: `kubectl plegwatch status` says why"))
}

#[derive(Default)]
struct Latest {
    /// By time, then by arrival.
    exits: BTreeMap<(String, usize), Exit>,
    seen: usize,
    limit: usize,
}

impl Latest {
    fn add(&mut self, node: &Node, mut exit: Exit) {
        exit.death.more.insert("node".into(), node.name.clone().into());
        self.seen += 1;
        self.exits.insert((exit.death.at.clone(), self.seen), exit);
        if self.exits.len() > self.limit {
            self.exits.pop_first();
        }
    }
}
