//! `kubectl plegwatch starts`

use anyhow::Result;
use plegwatch_answers::{
    starts::StartSummary,
    tally::{RANKED_IN_A_CLUSTER, StartSum},
    terminal::Page,
    workloads,
};
use plegwatch_wire::{Request, StartTally, Status};
use schemars::JsonSchema;
use serde::Serialize;

use super::past::{Extent, Past, Topic};
use crate::{
    cli::{Options, Subject, When},
    cluster::nodes::Node,
    gap::{Failure, Reason},
    outcome::Outcome,
    report::Report,
};

const STARTS: Topic = Topic { shortfall, metric: "plegwatch_workload_slow_starts_total" };

#[derive(Serialize, JsonSchema)]
pub struct Starts {
    #[serde(flatten)]
    summary: StartSummary,
    #[serde(flatten)]
    extent: Extent,
}

pub async fn run(options: &Options, subject: &Subject, when: &When) -> Result<Starts> {
    let (past, mut sum) = (Past::open(options, subject, when).await?, StartSum::new(RANKED_IN_A_CLUSTER));
    let requests =
        |node: &Node| past.selection.filters(node, past.period).into_iter().map(Request::StartTally).collect();
    let keep = |_: &Node, tallies: Vec<StartTally>| tallies.into_iter().for_each(|tally| sum.add(tally));
    let mut extent = past.survey(&STARTS, requests, keep).await?;
    let summary = StartSummary::from(sum.finish());
    past.conclude(&mut extent, summary.count == 0, summary.unassigned).await?;
    Ok(Starts { summary, extent })
}

impl Report for Starts {
    fn describe(&self, page: &mut Page) {
        self.summary.show(page, &self.extent.scope);
        workloads::unassigned(page, "starts", self.summary.unassigned, self.extent.is_of_a_workload);
        self.extent.show(page);
    }

    fn outcome(&self) -> Outcome {
        self.extent.outcome()
    }
}

/// The API says when a pod arrives, and the kubelet where its time goes.
fn shortfall(status: &Status) -> Option<Failure> {
    let is_down = |source: &&str| !status.node.sources.get(*source).is_some_and(|status| status.up);
    let blind =
        |source| Reason::Blind.because(format!("the {source} source is down: `kubectl plegwatch status` says why"));
    status.engine_stalled.then(Failure::stalled).or_else(|| ["api", "kubelet"].into_iter().find(is_down).map(blind))
}
