//! A workload's pods, grouped by what is wrong with them, and what their nodes have in common.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use schemars::JsonSchema;
use serde::Serialize;

use super::pod::ExplainedPod;
use crate::{cluster::machines::Machine, outcome::Outcome, words::count};

/// A trait is named only if chance would part the sick from the well like that at most once in so many times.
const ODDS: f64 = 20.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Generation {
    New,
    Old,
}

/// A pod that counts for its workload's health.
pub struct Member<'a> {
    pub name: &'a str,
    pub node: Option<&'a str>,
    /// Only during a rollout.
    pub generation: Option<Generation>,
    /// `None` if nothing suggested asking.
    pub answer: Option<&'a ExplainedPod>,
}

#[derive(Serialize, JsonSchema)]
pub struct Cause {
    pub cause: String,
    /// False, or null if it is not known.
    pub healthy: Option<bool>,
    /// Null outside a rollout.
    revision: Option<Generation>,
    pub pods: Vec<String>,
    /// How many pods that revision has.
    of: usize,
    /// What the nodes of these pods have and those of the healthy ones lack, such as `kernel 6.8.0` or `node worker-7`.
    shared: Vec<String>,
    #[serde(skip)]
    pub words: String,
    #[serde(skip)]
    pub next_step: Option<String>,
    /// The node of each of these pods, and of each healthy pod of their revision.
    #[serde(skip)]
    sick_on: Vec<String>,
    #[serde(skip)]
    well_on: Vec<String>,
}

/// The worst first, and of those the new revision's, and then the most widespread.
pub fn group(members: &[Member]) -> Vec<Cause> {
    let health = |member: &Member| member.answer.map_or(Outcome::Fine, ExplainedPod::health);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (member, answer) in
        members.iter().filter(|it| health(it) != Outcome::Fine).filter_map(|it| Some((it, it.answer?)))
    {
        let verdict = &answer.explanation.verdict;
        let cause = verdict.cause.as_ref().unwrap_or(&verdict.summary);
        groups.entry((health(member), member.generation, cause)).or_default().push((member, verdict));
    }
    let cause =
        |((outcome, revision, cause), sick): ((Outcome, _, &String), Vec<(&Member, &plegwatch_wire::Verdict)>)| {
            let peers = || members.iter().filter(move |member| member.generation == revision);
            let nodes = |member: &Member| member.node.map(str::to_owned);
            Cause {
                cause: cause.clone(),
                healthy: outcome.health(),
                revision,
                pods: sick.iter().map(|(member, _)| member.name.to_owned()).collect(),
                of: peers().count(),
                shared: Vec::new(),
                // One pod's own verdict has its figures.
                words: if let [(_, verdict)] = sick[..] { verdict.summary.clone() } else { cause.clone() },
                next_step: sick.first().and_then(|(_, verdict)| verdict.next_step.clone()),
                sick_on: sick.iter().filter_map(|(member, _)| nodes(member)).collect(),
                well_on: peers().filter(|member| health(member) == Outcome::Fine).filter_map(nodes).collect(),
            }
        };
    let mut causes: Vec<_> = groups.into_iter().map(cause).collect();
    causes.sort_by_key(|it| (it.healthy.is_none(), it.revision, Reverse(it.pods.len())));
    causes
}

impl Cause {
    /// Such as `9 of 12 new pods, all on nodes with kernel 6.8.0: its readiness probe fails`.
    pub fn sentence(&self) -> String {
        let pod = match self.revision {
            None => "pod",
            Some(Generation::New) => "new pod",
            Some(Generation::Old) => "old pod",
        };
        let which = if self.of == 1 {
            format!("the one {pod}")
        } else {
            format!("{} of {}", self.pods.len(), count(self.of, pod))
        };
        let place = match &self.shared[..] {
            [] => String::new(),
            [node] if node.starts_with("node ") => format!(", all on {node}"),
            traits => format!(", all on nodes with {}", traits.join(" and ")),
        };
        format!("in {which}{place}: {}", self.words)
    }

    /// The nodes whose traits could tell something.
    pub fn nodes_to_compare(&self) -> BTreeSet<&str> {
        let (sick, well) = self.nodes();
        if sick.is_disjoint(&well) && is_beyond_chance(sick.len(), well.len()) {
            &sick | &well
        } else {
            BTreeSet::new()
        }
    }

    pub fn compare(&mut self, machines: &BTreeMap<String, Machine>) {
        let (sick, well) = self.nodes();
        let has = |node: &str, wanted| machines.get(node).map(|machine| machine.traits.contains(wanted));
        let separates = |wanted: &_| {
            sick.iter().all(|node| has(node, *wanted) == Some(true))
                && well.iter().all(|node| has(node, *wanted) == Some(false))
        };
        self.shared = match sick.first() {
            Some(only)
                if sick.len() == 1
                    && !well.contains(only)
                    && is_beyond_chance(self.sick_on.len(), self.well_on.len()) =>
            {
                vec![format!("node {only}")]
            }
            Some(first) if !self.nodes_to_compare().is_empty() => {
                let traits = machines.get(*first).into_iter().flat_map(|machine| &machine.traits);
                traits.filter(separates).map(|(name, value)| format!("{name} {value}")).collect()
            }
            _ => Vec::new(),
        };
    }

    fn nodes(&self) -> (BTreeSet<&str>, BTreeSet<&str>) {
        (self.sick_on.iter().map(String::as_str).collect(), self.well_on.iter().map(String::as_str).collect())
    }
}

/// Whether there are enough ways to choose the sick among all. One alone shares nothing.
fn is_beyond_chance(sick: usize, well: usize) -> bool {
    sick > 1 && (1..=sick).map(|chosen| (well + chosen) as f64 / chosen as f64).product::<f64>() >= ODDS - 1e-9
}
