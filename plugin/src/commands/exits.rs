//! `kubectl plegwatch exits`

use std::collections::BTreeMap;

use anyhow::Result;
use plegwatch_answers::{
    exits, period,
    tally::{ExitSum, RANKED_IN_A_CLUSTER},
    terminal::{Page, Style},
    workloads,
};
use plegwatch_wire::{Exit, ExitTally, Request, Status};
use schemars::JsonSchema;
use serde::Serialize;

use super::past::{Extent, Past, Topic};
use crate::{
    cli::{Options, Subject, When},
    cluster::nodes::Node,
    gap::{Failure, Reason},
    outcome::Outcome,
    report::Report,
    words::count,
};

const ENDS: Topic = Topic { shortfall, metric: "plegwatch_workload_ends_total" };

#[derive(Serialize, JsonSchema)]
pub struct ExitList {
    /// The oldest first.
    exits: Vec<Exit>,
    /// Earlier ones, beyond `--tail`.
    left_out: usize,
    /// Ends that are left out because they may or may not be the workload's.
    unassigned: u64,
    #[serde(flatten)]
    extent: Extent,
}

#[derive(Serialize, JsonSchema)]
pub struct ExitSummary {
    #[serde(flatten)]
    tally: ExitTally,
    #[serde(flatten)]
    extent: Extent,
}

pub async fn list(options: &Options, subject: &Subject, when: &When, tail: i64) -> Result<ExitList> {
    let past = Past::open(options, subject, when).await?;
    let Past { selection, period, .. } = &past;
    let (namespace, pod) = (selection.namespace.clone(), selection.only_pod().cloned());
    let request = Request::Exits { namespace, pod, since: period::ample_duration(*period) };
    let (mut latest, mut unassigned) =
        (Latest { limit: tail.try_into().unwrap_or(usize::MAX), ..Latest::default() }, 0);
    let keep = |node: &Node, answers: Vec<Vec<Exit>>| {
        for exit in answers.into_iter().flatten().filter(|exit| period::by_the_clock(*period, &exit.death.at)) {
            match selection.includes(exit.namespace.as_deref(), exit.pod.as_deref(), exit.death.workload.as_ref()) {
                Some(true) => latest.add(node, exit),
                Some(false) => {}
                None => unassigned += 1,
            }
        }
    };
    let mut extent = past.survey(&ENDS, |_| vec![request.clone()], keep).await?;
    past.conclude(&mut extent, latest.seen == 0, unassigned).await?;
    let left_out = latest.seen - latest.exits.len();
    Ok(ExitList { exits: latest.exits.into_values().collect(), left_out, unassigned, extent })
}

pub async fn summary(options: &Options, subject: &Subject, when: &When) -> Result<ExitSummary> {
    let (past, mut sum) = (Past::open(options, subject, when).await?, ExitSum::new(RANKED_IN_A_CLUSTER));
    let requests =
        |node: &Node| past.selection.filters(node, past.period).into_iter().map(Request::ExitTally).collect();
    let keep = |node: &Node, tallies: Vec<ExitTally>| {
        let mut of_node = ExitSum::new(RANKED_IN_A_CLUSTER);
        tallies.into_iter().for_each(|tally| of_node.add(tally));
        sum.add(of_node.finish_on(&node.name));
    };
    let mut extent = past.survey(&ENDS, requests, keep).await?;
    let tally = sum.finish();
    past.conclude(&mut extent, tally.latest.is_none(), tally.unassigned).await?;
    Ok(ExitSummary { tally, extent })
}

impl Report for ExitList {
    fn describe(&self, page: &mut Page) {
        if !self.exits.is_empty() {
            exits::list(page, &self.exits);
        } else if self.left_out == 0 {
            let style = if self.outcome() == Outcome::Fine { Style::Plain } else { Style::Warning };
            page.put(style, format!("No agent reports an exit{}.", self.extent.scope)).end_line();
        }
        if self.left_out > 0 {
            let text = format!("Not shown: {}. Raise --tail, or give --summary.", count(self.left_out, "earlier exit"));
            page.put(Style::Warning, text).end_line();
        }
        workloads::unassigned(page, "ends", self.unassigned, true);
        self.extent.show(page);
    }

    fn outcome(&self) -> Outcome {
        self.extent.outcome()
    }
}

impl Report for ExitSummary {
    fn describe(&self, page: &mut Page) {
        exits::summary(page, &self.tally, &self.extent.scope);
        workloads::unassigned(page, "ends", self.tally.unassigned, self.extent.is_of_a_workload);
        self.extent.show(page);
    }

    fn outcome(&self) -> Outcome {
        self.extent.outcome()
    }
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
        exit.node = Some(node.name.clone());
        self.seen += 1;
        self.exits.insert((exit.death.at.clone(), self.seen), exit);
        if self.exits.len() > self.limit {
            self.exits.pop_first();
        }
    }
}
