//! One pod: its agent's answer and what only the API knows, or else that alone.

use anyhow::Result;
use http::StatusCode;
use plegwatch_answers::{
    explain,
    terminal::{Page, Style},
};
use plegwatch_wire::{Answer, Explanation, PodExplanation, PodName, Reach, Request, Stage, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    cluster::{api::Rejection, nodes::Node, words},
    gap::Failure,
    locate::Located,
    outcome::Outcome,
    session::Session,
};

/// The stage of a pod that no agent can know.
const UNSCHEDULED: &str = "unscheduled";

#[derive(Serialize, JsonSchema)]
pub struct ExplainedPod {
    #[serde(flatten)]
    pub explanation: PodExplanation,
    /// Null until it is scheduled.
    pub node: Option<String>,
    reach: Reach,
}

pub async fn explain(session: &Session, pod: &Located) -> Result<ExplainedPod> {
    let Ok(name) = &pod.node else { return Ok(ExplainedPod::without_agent(pod)) };
    let node = session.node(name).await?;
    let mut explained = ask(session, &node, &pod.name).await.map_err(|failure| failure.on(&node))?;
    explained.add_quotes(session).await;
    Ok(explained)
}

pub async fn ask(session: &Session, node: &Node, pod: &PodName) -> Result<ExplainedPod, Failure> {
    let reply = session.asker.ask(node, &Request::Explain { pod: Some(pod.clone()) }).await?;
    Ok(ExplainedPod { explanation: reply.answer, node: Some(reply.node), reach: reply.reach })
}

impl ExplainedPod {
    pub fn without_agent(located: &Located) -> Self {
        let PodName { namespace, name: pod } = located.name.clone();
        let (stage, healthy, summary, next_step) = match &located.node {
            Err(why) => {
                let step = format!("`kubectl describe pod -n {namespace} {pod}` shows what the scheduler has tried.");
                (UNSCHEDULED, Some(false), format!("it is on no node yet: {why}"), Some(step))
            }
            Ok(_) => {
                let shown = located.standing.trouble.as_ref().map(|word| format!(", and the API shows it as {word}"));
                ("unknown", None, format!("its agent gave no answer{}", shown.unwrap_or_default()), None)
            }
        };
        let verdict = Verdict { healthy, cause: Some(summary.clone()), summary, next_step, ..Verdict::default() };
        let stage = Stage { name: stage.into(), ..Stage::default() };
        let explanation = PodExplanation { namespace, pod, stage, verdict, ..PodExplanation::default() };
        Self { explanation, node: located.node.clone().ok(), reach: Reach::default() }
    }

    pub fn health(&self) -> Outcome {
        Outcome::of_health(self.explanation.verdict.healthy)
    }

    /// The agent's answer stands by itself, so a failure here is only noted.
    pub async fn add_quotes(&mut self, session: &Session) {
        let pod = &mut self.explanation;
        if pod.verdict.healthy == Some(true) || self.node.is_none() {
            return;
        }
        let name = PodName { namespace: pod.namespace.clone(), name: pod.pod.clone() };
        let unread = match words::quotes(&session.api, &name, &pod.verdict.summary).await {
            Ok((quotes, unread)) => {
                pod.from_kubernetes = quotes;
                unread.map(|error| ("Events", error))
            }
            Err(error) => {
                Some(("status", error)).filter(|(_, error)| !Rejection::has_code(error, StatusCode::NOT_FOUND))
            }
        };
        pod.notes
            .extend(unread.map(|(what, error)| format!("Its {what} may say more, and could not be read: {error}.")));
    }

    pub fn describe(&self, page: &mut Page) {
        let pod = &self.explanation;
        if let Some(node) = &self.node {
            explain::describe(page, &Answer::new(node, self.reach.clone(), Explanation::Pod(pod.clone())));
            page.put(Style::Faint, format!("From node {node}.")).end_line();
        } else {
            page.put(Style::Strong, format!("{}/{}", pod.namespace, pod.pod)).end_line();
            page.paragraph("Verdict: ", Style::Bad, &pod.verdict.summary);
            page.paragraph("Next:    ", Style::Plain, pod.verdict.next_step.as_deref().unwrap_or_default());
        }
    }

    pub fn row(&self) -> Vec<(Style, String)> {
        let pod = &self.explanation;
        vec![
            (Style::Plain, format!("{}/{}", pod.namespace, pod.pod)),
            (Style::Plain, self.node.clone().unwrap_or_default()),
            (Style::Plain, pod.stage.name.clone()),
            (self.health().style(), pod.verdict.summary.clone()),
        ]
    }
}
