//! `kubectl plegwatch explain`

mod asking;
mod causes;
mod many;
mod node;
mod pod;
mod workload;

use anyhow::Result;
use plegwatch_answers::terminal::Page;
use schemars::JsonSchema;
use serde::Serialize;

use self::{many::ExplainedPods, node::ExplainedNode, pod::ExplainedPod};
use crate::{
    cli::{Options, Subject},
    cluster::workload::Kind,
    locate::Locator,
    outcome::Outcome,
    report::Report,
    session::Session,
    target::Target,
};

#[derive(Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Explained {
    answer: About,
    #[serde(skip)]
    certainty: Outcome,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum About {
    Pod(ExplainedPod),
    Node(ExplainedNode),
    Pods(ExplainedPods),
}

pub async fn run(options: &Options, subject: &Subject) -> Result<Explained> {
    let target = Target::parse(&subject.words, options)?;
    let session = Session::open(options).await?;
    let mut locator = Locator::new(&session, subject.node.as_deref()).await?;
    let answer = match &target {
        Target::Node(like) => About::Node(node::explain(&session, &session.node_like(like).await?).await?),
        Target::Everything => About::Pods(many::of_namespace(&locator).await?),
        Target::Workload(workload) if workload.kind != Kind::Service => {
            About::Pods(many::of_workload(&mut locator, workload).await?)
        }
        _ => match (&target, &locator.pods(&target).await?[..]) {
            (Target::Pod(_), [pod]) => About::Pod(pod::explain(&session, pod).await?),
            (_, pods) => About::Pods(many::of_pods(&session, pods).await?),
        },
    };
    Ok(Explained { answer, certainty: locator.certainty })
}

impl Report for Explained {
    fn describe(&self, page: &mut Page) {
        match &self.answer {
            About::Pod(pod) => pod.describe(page),
            About::Node(node) => node.describe(page),
            About::Pods(pods) => pods.describe(page),
        }
    }

    fn outcome(&self) -> Outcome {
        let verdict = match &self.answer {
            About::Pod(pod) => &pod.explanation.verdict,
            About::Node(node) => &node.explanation.verdict,
            About::Pods(pods) => &pods.verdict,
        };
        Outcome::of_health(verdict.healthy).max(self.certainty)
    }
}
