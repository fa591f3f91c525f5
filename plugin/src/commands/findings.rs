//! `kubectl plegwatch findings`

use std::{
    collections::BTreeSet,
    io::{self, Write as _},
};

use anyhow::Result;
use plegwatch_answers::{
    findings, reach,
    terminal::{Page, Style, plain},
    workloads,
};
use plegwatch_wire::{Answer, Finding, Findings, Reach, Request};
use schemars::JsonSchema;
use serde::Serialize;

use super::groups::{Groups, chain};
use crate::{
    cli::{Options, Subject},
    cluster::nodes::Node,
    gap::{self, Coverage, Failure, Reason},
    outcome::Outcome,
    selection::Selection,
    words::count,
};

/// All but the findings themselves, which would take too much memory.
#[derive(Default, Serialize, JsonSchema)]
pub struct Overview {
    groups: Groups,
    open_elsewhere: usize,
    /// Findings that are left out because they may or may not be the workload's.
    unassigned: u64,
    /// With `--all`: how far back the closed findings go.
    #[serde(skip_serializing_if = "Option::is_none")]
    reach: Option<Reach>,
    coverage: Coverage,
}

pub async fn run(options: &Options, subject: &Subject, all: bool) -> Result<Outcome> {
    let (session, mut selection) = Selection::open(options, subject).await?;
    selection.find_hosts(&session).await?;
    let (mut page, mut overview) = (Page::for_stdout(), Overview::default());
    let mut json = options.wants_json().then(JsonList::default);

    let ask = async |node| session.asker.ask(node, &Request::Findings { all }).await;
    let keep = |node: &Node, Answer { answer, reach, .. }: Answer<Findings>, coverage: &mut Coverage| {
        if all {
            gap::narrow(overview.reach.get_or_insert_default(), node, reach);
        }
        shortfalls(&answer).for_each(|failure| coverage.add(node, failure));
        let (selected, others) = split(answer.findings, node, &selection);
        overview.open_elsewhere += others.iter().filter(|finding| finding.open).count();
        overview.unassigned += others.iter().filter(|it| is_selected(it, node, &selection).is_none()).count() as u64;
        overview.groups.add(node, &selected);
        match &mut json {
            Some(json) => selected.iter().for_each(|finding| json.push(finding)),
            None if selection.nodes.len() == 1 => selected.iter().for_each(|it| findings::describe(&mut page, it)),
            None => {}
        }
    };
    overview.coverage = session.asker.survey(&selection.nodes, ask, keep).await;
    overview.coverage.require_access()?;
    selection.confirm(&session, overview.groups.is_empty()).await?;

    if let Some(json) = json {
        json.finish(&overview)?;
    } else {
        overview.describe(&mut page, all, &selection);
        page.print()?;
    }
    Ok(if overview.groups.has_open() { Outcome::Trouble } else { overview.certainty(&selection) })
}

impl Overview {
    fn certainty(&self, selection: &Selection) -> Outcome {
        self.coverage.outcome().max(selection.certainty_with(self.unassigned))
    }

    fn describe(&self, page: &mut Page, all: bool, selection: &Selection) {
        if selection.nodes.len() > 1 {
            self.groups.show(page);
        }
        let what = format!("{}findings {}", if all { "" } else { "open " }, selection.phrase);
        match (self.groups.is_empty(), self.coverage.is_whole() && self.unassigned == 0) {
            (true, true) => _ = page.put(Style::Good, format!("No {what}.")).end_line(),
            (true, false) => {
                page.put(Style::Warning, format!("Unknown: there may be {what} that no agent could report."))
                    .end_line();
            }
            (false, _) => {}
        }
        workloads::unassigned(page, "findings", self.unassigned, true);
        if self.open_elsewhere > 0 {
            let others = count(self.open_elsewhere, "other open finding");
            page.put(Style::Warning, format!("Not shown: {others}. See `kubectl plegwatch findings -A`.")).end_line();
        }
        self.reach.iter().for_each(|reach| reach::describe(page, reach));
        self.coverage.show(page);
    }
}

/// Why a node that answered may still have a fault that it does not report.
pub(super) fn shortfalls(answer: &Findings) -> impl Iterator<Item = Failure> {
    let why = "`kubectl plegwatch status` says why";
    let blindness = if answer.engine_stalled {
        Some(Failure::stalled())
    } else {
        (!answer.blind.is_empty())
            .then(|| Reason::Blind.because(format!("blind to {}: {why}", answer.blind.join(", "))))
    };
    let unjudged = || Reason::Unjudged.because(format!("some containers cannot be compared with the kernel: {why}"));
    blindness.into_iter().chain((answer.unjudged_containers > 0).then(unjudged))
}

/// First those about a selected pod or about its whole node, and their causes. Then the rest.
fn split(mut findings: Vec<Finding>, node: &Node, selection: &Selection) -> (Vec<Finding>, Vec<Finding>) {
    findings.iter_mut().for_each(|finding| finding.node.clone_from(&node.name));
    let is_selected = |finding: &&Finding| is_selected(finding, node, selection) == Some(true);
    let with_causes = findings.iter().filter(is_selected).flat_map(|finding| chain(finding, &findings));
    let ids: BTreeSet<_> = with_causes.map(|finding| finding.id).collect();
    findings.into_iter().partition(|finding| ids.contains(&finding.id))
}

fn is_selected(finding: &Finding, node: &Node, selection: &Selection) -> Option<bool> {
    match finding.namespace.as_deref() {
        None => Some(selection.runs_on(node)),
        namespace => selection.includes(namespace, finding.pod.as_deref(), finding.workload.as_ref()),
    }
}

/// Prints an object whose first member, `findings`, is written as it arrives and so takes no memory.
#[derive(Default)]
struct JsonList {
    has_begun: bool,
    error: Option<io::Error>,
}

impl JsonList {
    const BEGINNING: &str = "{\n  \"findings\": [";

    fn push(&mut self, item: &impl Serialize) {
        let before = if std::mem::replace(&mut self.has_begun, true) { "," } else { Self::BEGINNING };
        let line = serde_json::to_string(item).map_err(io::Error::from);
        let written = line.and_then(|line| write!(io::stdout(), "{before}\n    {}", plain(&line)));
        self.error = self.error.take().or(written.err());
    }

    /// `rest` is an object with the other members.
    fn finish(self, rest: &impl Serialize) -> Result<()> {
        self.error.map_or(Ok(()), Err)?;
        let mut out = io::BufWriter::new(io::stdout());
        writeln!(out, "{}],", if self.has_begun { "\n  " } else { Self::BEGINNING })?;
        for line in serde_json::to_string_pretty(rest)?.lines().skip(1) {
            writeln!(out, "{}", plain(line))?;
        }
        Ok(out.flush()?)
    }
}
