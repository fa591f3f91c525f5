//! A cluster in which every node has the same fault.

use anyhow::{Result, ensure};
use plegwatch_standin::{Cluster, Reply};
use plegwatch_wire::{Finding, Findings};
use serde_json::json;

/// With its managed fields and its status, an agent's pod is about this large.
const POD_BYTES: usize = 8 << 10;

#[derive(Clone, Copy)]
pub struct Fleet {
    pub nodes: usize,
    /// One in a hundred.
    pub has_hanging: bool,
    pub findings_each: u64,
}

impl Fleet {
    pub fn hanging(self) -> impl Iterator<Item = String> {
        (0..self.nodes).map(name).filter(move |node| self.hangs(node))
    }

    fn hangs(self, node: &str) -> bool {
        self.has_hanging && node.ends_with("99")
    }

    pub fn cluster(self) -> Cluster {
        let findings = (0..self.findings_each).map(finding).collect();
        let findings = serde_json::to_string(&Findings { findings, ..Findings::default() }).unwrap_or_default();
        let nodes: Vec<_> = (0..self.nodes).map(name).collect();
        // Put together as text, so that the stand-in's own cost flatters the ratio as little as it can.
        let mut cluster = Cluster::new(&nodes, move |call| {
            let answer = || format!(r#"{{"protocol":1,"node":"{}","reach":{{}},"answer":{findings}}}"#, call.node);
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
        let effects = answered as u64 * (self.findings_each - 1);
        let sentences = [
            format!("runtime_call_stuck on {answered} nodes"),
            format!("{answered} findings and {effects} effects"),
            format!("{answered} of {} nodes answered", self.nodes),
        ];
        for expected in sentences.into_iter().chain(self.hanging()) {
            ensure!(answer.contains(&expected), "it lacks `{expected}`");
        }
        Ok(())
    }
}

fn name(number: usize) -> String {
    format!("worker-{number:05}")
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
