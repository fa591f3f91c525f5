//! What an answer leaves out. Silence must never read as "no findings".

use std::collections::BTreeMap;

use plegwatch_answers::terminal::{Page, Style};
use plegwatch_wire::{Code, Error};
use serde::Serialize;

use crate::{
    cluster::nodes::Node,
    outcome::{Outcome, Stop},
    words,
};

/// These words are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Timeout,
    Unreachable,
    NoAgent,
    Forbidden,
    Disabled,
    TooOld,
    Refused,
    Unreadable,
    NotFound,
    Stalled,
    Blind,
    Unjudged,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { reason: self, message: message.into() }
    }
}

impl Failure {
    pub fn stalled() -> Self {
        Reason::Stalled.because("the agent's engine has stopped, so its answer is out of date")
    }

    /// For a question that only this node could answer.
    pub fn on(self, node: &Node) -> anyhow::Error {
        let message = format!("on node {}: {}", node.name, self.message);
        if self.reason == Reason::Forbidden { anyhow::anyhow!(message) } else { Stop::Unknown(message).into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let reason = match &error {
            Error::Refused(refusal) => match refusal.code {
                Code::NotFound => Reason::NotFound,
                Code::UnknownRequest => Reason::TooOld,
                Code::Disabled => Reason::Disabled,
                _ => Reason::Refused,
            },
            Error::Unreadable(_) | Error::CutShort => Reason::Unreadable,
        };
        reason.because(error.to_string())
    }
}

#[derive(Serialize, schemars::JsonSchema)]
struct Gap {
    node: String,
    #[serde(flatten)]
    failure: Failure,
}

#[derive(Default, Serialize, schemars::JsonSchema)]
pub struct Coverage {
    pub asked: usize,
    pub answered: usize,
    gaps: Vec<Gap>,
    /// The nodes that the chart gives no agent. They were not asked, and are no gap.
    pub left_out: Vec<String>,
}

/// All nodes together reach back only as far as the one that reaches least.
pub fn narrow(all: &mut plegwatch_wire::Reach, node: &Node, own: plegwatch_wire::Reach) {
    all.since = all.since.take().max(own.since);
    all.cut = all.cut.take().or(own.cut.map(|cut| format!("On node {}: {cut}", node.name)));
}

impl Coverage {
    pub fn add(&mut self, node: &Node, failure: Failure) {
        let at = self.gaps.partition_point(|gap| gap.node <= node.name);
        self.gaps.insert(at, Gap { node: node.name.clone(), failure });
    }

    pub fn is_whole(&self) -> bool {
        self.gaps.is_empty()
    }

    pub fn outcome(&self) -> Outcome {
        if self.is_whole() { Outcome::Fine } else { Outcome::Unknown }
    }

    /// Fails if the user may ask no agent, which says nothing about the nodes.
    pub fn require_access(&self) -> anyhow::Result<()> {
        let refusal = self.gaps.iter().find(|gap| gap.failure.reason == Reason::Forbidden);
        refusal.filter(|_| self.answered == 0).map_or(Ok(()), |gap| anyhow::bail!("{}", gap.failure.message))
    }

    /// The error for something that was not found, which is certain only if every node answered.
    pub fn doubt(&self, problem: String) -> anyhow::Error {
        match self.require_access() {
            Err(refusal) => refusal.context(problem),
            Ok(()) if self.is_whole() => anyhow::anyhow!(problem),
            Ok(()) => Stop::Unknown(format!("not every node answered, and {problem}. {}", self.in_brief())).into(),
        }
    }

    pub fn in_brief(&self) -> String {
        let groups = self.groups().into_iter();
        let sentences = groups.map(|(failure, nodes)| format!("On {}: {}", words::some_of(nodes), failure.message));
        sentences.take(3).collect::<Vec<_>>().join(". ")
    }

    /// Names every node with a gap, however many.
    pub fn show(&self, page: &mut Page) {
        for (failure, nodes) in self.groups() {
            let label = format!("Not covered, {}: ", words::count(nodes.len(), "node"));
            page.paragraph(&label, Style::Warning, &failure.message).paragraph("  ", Style::Plain, &nodes.join(" "));
        }
        if !self.left_out.is_empty() {
            let label = format!("Left out by the chart, {}: ", words::count(self.left_out.len(), "node"));
            page.paragraph(&label, Style::Faint, &words::some_of(&self.left_out));
        }
        let style = if self.answered == self.asked { Style::Faint } else { Style::Warning };
        page.put(style, format!("{} of {} answered.", self.answered, words::count(self.asked, "node"))).end_line();
    }

    fn groups(&self) -> BTreeMap<&Failure, Vec<&str>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for gap in &self.gaps {
            groups.entry(&gap.failure).or_default().push(gap.node.as_str());
        }
        groups
    }
}
