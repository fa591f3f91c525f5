//! Asks about many pods, each on its own node.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use plegwatch_wire::{Finding, Findings, PodName, Request};

use super::pod::{self, ExplainedPod};
use crate::{
    cluster::nodes::{Node, Which},
    commands::findings::shortfalls,
    gap::{Coverage, Reason},
    locate::Located,
    session::Session,
};

#[derive(Default)]
pub struct Answers {
    /// A pod that is not here was not worth asking about.
    pub pods: BTreeMap<PodName, ExplainedPod>,
    /// The nodes that have an open finding about themselves.
    pub faulty_nodes: BTreeSet<String>,
    pub coverage: Coverage,
}

/// An explanation makes the agent look closer, which is too dear for every pod of a cluster.
#[derive(Clone, Copy, PartialEq)]
pub enum Whom {
    Every,
    /// Those that the API shows as unsettled, and those that an open finding is about or whose node it is about.
    Suspects,
}

pub async fn ask<'a>(session: &Session, pods: impl IntoIterator<Item = &'a Located>, whom: Whom) -> Result<Answers> {
    let (mut answers, mut by_node) = (Answers::default(), BTreeMap::<String, Vec<_>>::new());
    for pod in pods {
        match &pod.node {
            Ok(node) => by_node.entry(node.clone()).or_default().push(pod),
            Err(_) => _ = answers.pods.insert(pod.name.clone(), ExplainedPod::without_agent(pod)),
        }
    }
    let nodes = session.nodes(Which::Named(&by_node.keys().cloned().collect())).await?;
    let ask_node = async |node: &Node| {
        let found = match whom {
            Whom::Every => Findings::default(),
            Whom::Suspects => session.asker.ask(node, &Request::Findings { all: false }).await?.answer,
        };
        let is_asked = |pod: &&&Located| {
            whom == Whom::Every || pod.standing.is_unsettled || found.findings.iter().any(|it| concerns(it, &pod.name))
        };
        let mut replies = Vec::new();
        for pod in by_node.get(&node.name).into_iter().flatten().filter(is_asked) {
            match pod::ask(session, node, &pod.name).await {
                // So that a silent node costs one deadline, and not one for each pod.
                Err(failure) if failure.reason != Reason::NotFound => return Err(failure),
                reply => replies.push((*pod, reply)),
            }
        }
        Ok((found, replies))
    };
    let mut answered = BTreeSet::new();
    let keep = |node: &Node, (found, replies): (Findings, Vec<(&Located, _)>), coverage: &mut Coverage| {
        answered.insert(node.name.clone());
        shortfalls(&found).for_each(|failure| coverage.add(node, failure));
        answers.faulty_nodes.extend(found.findings.iter().any(|it| it.namespace.is_none()).then(|| node.name.clone()));
        for (pod, reply) in replies {
            let explained = Result::unwrap_or_else(reply, |failure| {
                coverage.add(node, failure);
                ExplainedPod::without_agent(pod)
            });
            answers.pods.insert(pod.name.clone(), explained);
        }
    };
    answers.coverage = session.asker.survey(&nodes, ask_node, keep).await;
    answers.coverage.require_access()?;
    let silent = nodes.iter().filter(|node| !answered.contains(&node.name));
    let unanswered = silent.filter_map(|node| by_node.get(&node.name)).flatten();
    answers.pods.extend(unanswered.map(|pod| (pod.name.clone(), ExplainedPod::without_agent(pod))));
    Ok(answers)
}

fn concerns(finding: &Finding, pod: &PodName) -> bool {
    finding.namespace.as_ref().is_none_or(|own| *own == pod.namespace && finding.pod.as_ref() == Some(&pod.name))
}
