//! Tells what is done to the node, and what the agent finds.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use testbed::{Agent, Finding, Node};

pub struct Story {
    began: Instant,
    shown: BTreeSet<u64>,
    awaited: BTreeSet<&'static str>,
}

impl Story {
    pub fn new(awaited: &[&'static str]) -> Self {
        Self { began: Instant::now(), shown: BTreeSet::new(), awaited: awaited.iter().copied().collect() }
    }

    pub fn is_over(&self) -> bool {
        self.awaited.is_empty()
    }

    pub fn tell(&self, text: &str) {
        println!("[{:>3} s] {text}", self.began.elapsed().as_secs());
    }

    pub fn show_next_finding(&mut self, node: &Node, agent: &Agent) -> Result<()> {
        let awaited = format!("the findings {:?}", self.awaited);
        let finding = agent.wait_for_finding_where(&awaited, |finding| !self.shown.contains(&finding.id))?;
        self.tell(&format!("plegwatch found {}", describe(&finding)));
        println!("        Meanwhile, kubectl get pods says:");
        quote(&node.kubectl(&["get", "pods"])?);
        self.shown.insert(finding.id);
        self.awaited.remove(finding.kind.as_str());
        Ok(())
    }
}

pub fn quote(output: &str) {
    output.lines().for_each(|line| println!("          {line}"));
    println!();
}

fn describe(finding: &Finding) -> String {
    let subject = finding.pod.as_ref().map_or("the node".to_owned(), |pod| format!("pod {pod}"));
    let cause = finding.caused_by.map(|id| format!(", caused by #{id}")).unwrap_or_default();
    let mut lines = vec![format!("#{} {} on {subject}{cause}", finding.id, finding.kind), finding.summary.clone()];
    lines.extend(finding.evidence.iter().map(|(name, value)| match value.as_str() {
        Some(text) => format!("  {name}: {text}"),
        None => format!("  {name}: {value}"),
    }));
    lines.push(format!("Next step: {}", finding.next_step));
    lines.join("\n        ")
}
