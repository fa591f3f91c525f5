//! A cluster in which every node has the same fault, and the same workloads die.

use anyhow::{Result, ensure};
use plegwatch_standin::{Cluster, Reply};
use plegwatch_wire::{
    Death, Exit, ExitTally, Finding, Findings, ReasonExits, Request, SourceStatus, Status, Workload, WorkloadExits,
};
use serde_json::json;

/// With its managed fields and its status, an agent's pod is about this large.
const POD_BYTES: usize = 8 << 10;

#[derive(Clone, Copy)]
pub struct Fleet {
    pub nodes: usize,
    /// One in a hundred.
    pub has_hanging: bool,
    pub question: Question,
    /// On each node: its findings, or its workloads that have ends.
    pub items_each: u64,
}

#[derive(Clone, Copy)]
pub enum Question {
    Findings,
    Summary,
}

/// Five minutes apart for a week, as in a crash loop.
const ENDS_OF_A_WORKLOAD: u64 = 2016;

impl Question {
    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Findings => &["findings", "-A"],
            Self::Summary => &["exits", "-A", "--summary", "--since=7d"],
        }
    }
}

impl Fleet {
    pub fn hanging(self) -> impl Iterator<Item = String> {
        (0..self.nodes).map(name).filter(move |node| self.hangs(node))
    }

    pub fn exit_code(self) -> i32 {
        match self.question {
            Question::Findings => 3,
            Question::Summary if self.has_hanging => 4,
            Question::Summary => 0,
        }
    }

    fn hangs(self, node: &str) -> bool {
        self.has_hanging && node.ends_with("99")
    }

    pub fn cluster(self) -> Cluster {
        let items = 0..self.items_each;
        let answer = match self.question {
            Question::Findings => json!(Findings { findings: items.map(finding).collect(), ..Findings::default() }),
            Question::Summary => json!(ExitTally { workloads: items.map(ends).collect(), ..ExitTally::default() }),
        };
        let mut status = Status::default();
        status.node.sources.insert("kernel".into(), SourceStatus { up: true, ..SourceStatus::default() });
        let [answer, status] = [answer, json!(status)].map(|value| value.to_string());
        let nodes: Vec<_> = (0..self.nodes).map(name).collect();
        // Put together as text, so that the stand-in's own cost flatters the ratio as little as it can.
        let mut cluster = Cluster::new(&nodes, move |call| {
            let answer = if call.request == Request::Status { &status } else { &answer };
            let answer = || format!(r#"{{"protocol":1,"node":"{}","reach":{{}},"answer":{answer}}}"#, call.node);
            if self.hangs(call.node) { Reply::Hang } else { Reply::Http(200, answer().into()) }
        });
        // The user has only the reader's roles.
        cluster.forbidden = vec!["/exec"];
        for pod in cluster.objects.entry("pods").or_default() {
            pod["metadata"]["managedFields"] = json!(["f:field ".repeat(POD_BYTES / 8)]);
        }
        cluster
    }

    /// A quick answer counts only if it is right.
    pub fn check(self, answer: &str) -> Result<()> {
        let answered = self.nodes - self.hanging().count();
        let (effects, ends) = (answered as u64 * (self.items_each - 1), answered as u64 * ENDS_OF_A_WORKLOAD);
        let sentences = match self.question {
            Question::Findings => [
                format!("runtime_call_stuck on {answered} nodes"),
                format!("{answered} findings and {effects} effects"),
            ],
            Question::Summary => [
                format!("{0} of the {0} ends", ends * self.items_each),
                format!("deployment/web-0 {ends} failed - {answered} "),
            ],
        };
        let answer = answer.split_whitespace().collect::<Vec<_>>().join(" ");
        let coverage = format!("{answered} of {} nodes answered", self.nodes);
        for expected in sentences.into_iter().chain([coverage]).chain(self.hanging()) {
            ensure!(answer.contains(&expected), "it lacks `{expected}`");
        }
        Ok(())
    }
}

fn name(number: usize) -> String {
    format!("worker-{number:05}")
}

fn ends(number: u64) -> WorkloadExits {
    let workload = Some(Workload { kind: "Deployment".into(), name: format!("web-{number}"), through: None });
    let (namespace, count, reason) = (Some("shop".to_owned()), ENDS_OF_A_WORKLOAD, "failed".to_owned());
    let death = Death { workload: workload.clone(), description: "a word ".repeat(30), ..Death::default() };
    let latest = Exit { namespace: namespace.clone(), pod: Some(format!("web-{number}-0")), death, ..Exit::default() };
    let reasons = vec![ReasonExits { reason, count, nodes: 1, latest, ..ReasonExits::default() }];
    WorkloadExits { namespace, workload, count, reasons, ..WorkloadExits::default() }
}

/// The first is the cause of the others.
fn finding(id: u64) -> Finding {
    Finding {
        id,
        kind: if id == 0 { "runtime_call_stuck" } else { "stale_runtime" }.into(),
        severity: "critical".into(),
        cause: "runtime_stopped".into(),
        namespace: Some("shop".into()),
        pod: Some(format!("web-{id}")),
        open: true,
        caused_by: (id > 0).then_some(0),
        summary: "a word ".repeat(20),
        evidence: (0..10).map(|number| (format!("fact_{number}"), json!("a word ".repeat(4)))).collect(),
        next_step: "a word ".repeat(30),
        ..Finding::default()
    }
}
