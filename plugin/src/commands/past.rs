//! Asks nodes about a period, and says what of it their answers cannot cover.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use plegwatch_answers::{
    period, reach,
    terminal::{Page, Style},
};
use plegwatch_wire::{Answer, Period, Reach, Request, Status};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    cli::{Options, Subject, When},
    cluster::{machines, nodes::Node},
    gap::{self, Coverage, Failure},
    outcome::{Outcome, Stop},
    selection::Selection,
    session::Session,
    words::{count, some_of},
};

/// A day of a whole cluster is seldom what is wanted.
const USUAL_PERIOD: Duration = Duration::from_secs(3600);
/// A new node's agent is up within this time.
const AGENT_ARRIVES: SignedDuration = SignedDuration::from_mins(10);

pub struct Past {
    pub session: Session,
    pub selection: Selection,
    pub period: Period,
}

/// What a question needs of an agent, and where else its answer can be had.
pub struct Topic {
    /// Why a node that answers may still have missed something.
    pub shortfall: fn(&Status) -> Option<Failure>,
    pub metric: &'static str,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Extent {
    /// The start of the period. Null for all that is kept.
    since: Option<String>,
    /// Its end. Null for now.
    until: Option<String>,
    /// The shortest of any node.
    reach: Reach,
    /// The nodes that answered, but not for the whole period.
    history_gaps: Vec<HistoryGap>,
    /// What no answer can cover.
    notes: Vec<String>,
    coverage: Coverage,
    /// Such as ` in namespace shop in the last 7 days`.
    #[serde(skip)]
    pub scope: String,
    #[serde(skip)]
    pub is_of_a_workload: bool,
    #[serde(skip)]
    certainty: Outcome,
}

#[derive(Serialize, JsonSchema)]
struct HistoryGap {
    node: String,
    reason: Shortness,
    /// When its history begins.
    since: Option<String>,
    /// What its agent says is left out.
    cut: Option<String>,
}

/// These words are public.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Shortness {
    YoungNode,
    ShortHistory,
    Cut,
}

impl Past {
    pub async fn open(options: &Options, subject: &Subject, when: &When) -> Result<Self> {
        let period = |usual| period::of(when.since, when.since_time, when.until_time, usual).map_err(Stop::Usage);
        let usual = period(Some(USUAL_PERIOD))?;
        let (session, selection) = Selection::open(options, subject).await?;
        Ok(Self { period: if selection.only_pod().is_some() { period(None)? } else { usual }, session, selection })
    }

    /// Hands `keep` each node's answers to its `requests` as they arrive.
    pub async fn survey<T: DeserializeOwned>(
        &self,
        topic: &Topic,
        requests: impl Fn(&Node) -> Vec<Request>,
        mut keep: impl FnMut(&Node, Vec<T>),
    ) -> Result<Extent> {
        let (asker, start, mut extent) = (&self.session.asker, self.period.start(Timestamp::now()), Extent::default());
        let ask = async |node| {
            let (status, mut replies) = (asker.ask::<Status>(node, &Request::Status).await?.answer, Vec::new());
            for request in requests(node) {
                replies.push(asker.ask(node, &request).await?);
            }
            Ok(((topic.shortfall)(&status), replies))
        };
        let take = |node: &Node, (shortfall, replies): (Option<Failure>, Vec<Answer<T>>), coverage: &mut Coverage| {
            shortfall.into_iter().for_each(|failure| coverage.add(node, failure));
            let (reaches, answers): (Vec<_>, _) = replies.into_iter().map(|reply| (reply.reach, reply.answer)).unzip();
            extent.history_gaps.extend(reaches.iter().find_map(|reach| HistoryGap::of(node, reach, start)));
            reaches.into_iter().for_each(|reach| gap::narrow(&mut extent.reach, node, reach));
            keep(node, answers);
        };
        extent.coverage = asker.survey(&self.selection.nodes, ask, take).await;
        extent.coverage.require_access()?;
        extent.history_gaps.sort_by(|one, other| one.node.cmp(&other.node));
        self.tell_young_nodes(&mut extent.history_gaps).await;
        if self.selection.is_of_every_node {
            extent.notes.push(format!(
                "A node that has left the cluster took its evidence with it, and is not in this answer. Prometheus \
                 has its counts, in {}.",
                topic.metric
            ));
        }
        let [since, until] = [start, self.period.until].map(|time| time.map(|time| format!("{time:.3}")));
        let scope = format!(" {}{}", self.selection.phrase, period::phrase(self.period));
        Ok(Extent { since, until, scope, is_of_a_workload: self.selection.is_of_a_workload(), ..extent })
    }

    /// Once the answers are summed up. Fails for a workload that nobody knows.
    pub async fn conclude(&self, extent: &mut Extent, is_empty: bool, unassigned: u64) -> Result<()> {
        extent.certainty = self.selection.certainty_with(unassigned);
        self.selection.confirm(&self.session, is_empty).await
    }

    /// If the nodes cannot be read, their history is still said to be short.
    async fn tell_young_nodes(&self, gaps: &mut [HistoryGap]) {
        let is_short = |gap: &HistoryGap| gap.reason == Shortness::ShortHistory;
        let names = gaps.iter().filter(|gap| is_short(gap)).map(|gap| &*gap.node).collect();
        let machines = machines::read(&self.session.api, &names).await.unwrap_or_default();
        let start = self.period.start(Timestamp::now());
        for gap in gaps.iter_mut().filter(|gap| is_short(gap)) {
            let created = machines.get(&gap.node).and_then(|it| it.created).filter(|created| Some(*created) > start);
            if created
                .zip(parsed(gap.since.as_deref()))
                .is_some_and(|(created, since)| since.duration_since(created) < AGENT_ARRIVES)
            {
                gap.reason = Shortness::YoungNode;
            }
        }
    }
}

impl HistoryGap {
    fn of(node: &Node, Reach { since, cut, .. }: &Reach, start: Option<Timestamp>) -> Option<Self> {
        let is_short = start.is_some() && parsed(since.as_deref()) > start;
        let reason = if is_short { Shortness::ShortHistory } else { cut.as_ref().map(|_| Shortness::Cut)? };
        Some(Self { node: node.name.clone(), reason, since: since.clone(), cut: cut.clone() })
    }
}

impl Extent {
    pub fn outcome(&self) -> Outcome {
        self.coverage.outcome().max(self.certainty)
    }

    pub fn show(&self, page: &mut Page) {
        for (reason, what) in [
            (Shortness::YoungNode, "joined the cluster within the period. The shortest history begins at"),
            (Shortness::ShortHistory, "kept no history of the period's start. The shortest begins at"),
        ] {
            let gaps: Vec<_> = self.history_gaps.iter().filter(|gap| gap.reason == reason).collect();
            if let Some(latest) = gaps.iter().filter_map(|gap| gap.since.as_ref()).max() {
                let (nodes, names) = (count(gaps.len(), "node"), some_of(gaps.iter().map(|gap| &gap.node)));
                page.paragraph("In part:   ", Style::Warning, &format!("{nodes} ({names}) {what} {latest}."));
            }
        }
        if self.since.is_none() {
            reach::describe(page, &Reach { cut: None, ..self.reach.clone() });
        }
        let mut cuts = self.history_gaps.iter().filter_map(|gap| Some((&gap.node, gap.cut.as_ref()?)));
        if let Some((node, cut)) = cuts.next() {
            let others: Vec<_> = cuts.map(|(node, _)| node).collect();
            let more = (!others.is_empty())
                .then(|| format!(" Something is left out on {} too: -o json says what.", some_of(others)));
            page.paragraph(
                "Left out:  ",
                Style::Warning,
                &format!("On node {node}: {cut}{}", more.unwrap_or_default()),
            );
        }
        self.notes.iter().for_each(|note| _ = page.paragraph("Note:      ", Style::Faint, note));
        self.coverage.show(page);
    }
}

fn parsed(time: Option<&str>) -> Option<Timestamp> {
    time?.parse().ok()
}
