//! `kubectl plegwatch explain node/NAME`: the agent's answer and what only the API knows, or else that alone.

use anyhow::Result;
use plegwatch_answers::{explain, terminal::Page};
use plegwatch_wire::{Answer, Condition, Explanation, NodeExplanation, Reach, Request, Verdict};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    cluster::{api::Listing, budgets, nodes::Node},
    gap::{Failure, Reason},
    session::Session,
};

/// It needs neither the API server, nor the runtime, nor a binary on the node.
const ON_THE_NODE: &str = "On the node, `sudo /proc/$(pgrep -xo plegwatch)/exe explain` asks its agent.";

#[derive(Serialize, JsonSchema)]
pub struct ExplainedNode {
    #[serde(flatten)]
    pub explanation: NodeExplanation,
    reach: Reach,
}

impl ExplainedNode {
    pub fn describe(&self, page: &mut Page) {
        explain::describe(page, &Answer::new("", self.reach.clone(), Explanation::Node(self.explanation.clone())));
    }
}

pub async fn explain(session: &Session, node: &Node) -> Result<ExplainedNode> {
    let mut explained = match session.asker.ask(node, &Request::Explain { pod: None }).await {
        Ok(explained) => explained,
        Err(failure) => without_agent(session, node, failure).await?,
    };
    if let state @ NodeExplanation { cordoned: true, .. } = &mut explained.answer {
        match budgets::holding(&session.api, &node.name).await {
            Ok(budgets) => state.budgets = budgets,
            Err(error) => {
                state.notes.push(format!("A disruption budget may hold a drain, and they could not be read: {error}."))
            }
        }
    }
    Ok(ExplainedNode { explanation: explained.answer, reach: explained.reach })
}

/// Fails unless the API knows of something that is wrong.
async fn without_agent(session: &Session, node: &Node, mut failure: Failure) -> Result<Answer<NodeExplanation>> {
    if failure.reason == Reason::Forbidden {
        return Err(failure.on(node));
    }
    let mut object = Value::Null;
    let listing = Listing { resource: "nodes", fields: &format!("metadata.name={}", node.name), ..Listing::default() };
    _ = session.api.list(listing, |found| object = found).await;
    let conditions: Vec<_> = object["status"]["conditions"].as_array().into_iter().flatten().map(condition).collect();
    let is_bad = |it: &&Condition| {
        if it.name == "Ready" { it.status != "True" } else { it.name.ends_with("Pressure") && it.status == "True" }
    };
    let next_step = node.agent.as_ref().map(|_| ON_THE_NODE.to_owned());
    let Some(bad) = conditions.iter().filter(is_bad).max_by_key(|it| it.name == "Ready") else {
        let known = conditions
            .first()
            .map(|_| "The API shows the node as Ready, which it does for up to a minute after a fault.".to_owned());
        let more: String = known.into_iter().chain(next_step).map(|sentence| format!(" {sentence}")).collect();
        failure.message = format!("{}.{more}", failure.message.trim_end_matches('.'));
        return Err(failure.on(node));
    };
    let state = if bad.name == "Ready" { "NotReady".to_owned() } else { format!("under {}", bad.name) };
    let summary = format!("the API shows the node as {state}: {}", bad.message.trim_end_matches('.'));
    let explanation = NodeExplanation {
        node: plegwatch_wire::Node { name: node.name.clone(), ..Default::default() },
        verdict: Verdict { healthy: Some(false), summary, next_step, ..Verdict::default() },
        cordoned: object["spec"]["unschedulable"] == true,
        notes: vec![format!("That is all that the API knows, and no agent could say why: {}.", failure.message)],
        conditions,
        ..NodeExplanation::default()
    };
    Ok(Answer::new(&node.name, Reach::default(), explanation))
}

fn condition(object: &Value) -> Condition {
    let text = |key| object[key].as_str().map(plegwatch_wire::without_credentials);
    let [name, status, reason, message] =
        ["type", "status", "reason", "message"].map(|key| text(key).unwrap_or_default());
    Condition { name, status, reason, message, since: text("lastTransitionTime"), ..Condition::default() }
}
