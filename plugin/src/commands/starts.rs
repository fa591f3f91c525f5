//! `kubectl plegwatch starts`

use std::time::Duration;

use anyhow::Result;
use plegwatch_answers::{
    reach,
    starts::Summary,
    terminal::{Page, print_json},
};
use plegwatch_wire::{Answer, Reach, Request, Start, Status};
use serde_json::json;

use crate::{
    cli::{Options, Subject},
    cluster::nodes::Node,
    gap::{self, Coverage, Failure, Reason},
    outcome::Outcome,
    selection::Selection,
};

const DEFAULT_SINCE: Duration = Duration::from_secs(3600);

pub async fn run(options: &Options, subject: &Subject, since: Option<Duration>) -> Result<Outcome> {
    let (session, selection) = Selection::open(options, subject).await?;
    let pod = selection.only_pod().cloned();
    let since = since.or(pod.is_none().then_some(DEFAULT_SINCE));
    let request = Request::Starts { namespace: selection.namespace.clone(), pod, since };
    let (mut starts, mut reach) = (Vec::new(), Reach::default());
    let ask = async |node| {
        let status = session.asker.ask::<Status>(node, &Request::Status).await?.answer;
        Ok((status, session.asker.ask(node, &request).await?))
    };
    let keep = |node: &Node, (status, reply): (Status, Answer<Vec<Start>>), coverage: &mut Coverage| {
        shortfall(&status).into_iter().for_each(|failure| coverage.add(node, failure));
        gap::narrow(&mut reach, node, reply.reach);
        starts.extend(
            reply.answer.into_iter().filter(|start| selection.includes(Some(&start.namespace), Some(&start.pod))),
        );
    };
    let coverage = session.asker.survey(&selection.nodes, ask, keep).await;
    coverage.require_access()?;
    let summary = Summary::of(starts);
    if options.wants_json() {
        let mut object = json!(summary);
        (object["reach"], object["coverage"]) = (json!(reach), json!(coverage));
        print_json(&object)?;
    } else {
        let mut page = Page::for_stdout();
        summary.show(&mut page);
        reach::describe(&mut page, &reach);
        coverage.show(&mut page);
        page.print()?;
    }
    Ok(coverage.outcome().max(selection.certainty))
}

/// The API says when a pod arrives, and the kubelet where its time goes.
fn shortfall(status: &Status) -> Option<Failure> {
    let is_down = |source: &&str| !status.node.sources.get(*source).is_some_and(|status| status.up);
    let blind =
        |source| Reason::Blind.because(format!("the {source} source is down: `kubectl plegwatch status` says why"));
    status.engine_stalled.then(Failure::stalled).or_else(|| ["api", "kubelet"].into_iter().find(is_down).map(blind))
}
