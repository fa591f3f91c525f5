//! Three real bugs of an unmodified kubelet, provoked on a real node and shown as the agent finds them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use testbed::{Agent, Finding, MAIN, Node, Pleg, Pod, faults};

use crate::{command, folders};

const KUBERNETES: &str = "1.31.4";
const EXPECTED: [&str; 3] = ["unit_mismatch", "stale_cache", "status_resync_loop"];

#[derive(clap::Args, Default)]
pub struct Options {
    /// Save the agent's history at the end, for `plegwatch replay`
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    testbed::preflight::check()?;
    if env::var_os("PLEGWATCH_TEST_AGENT").is_none() {
        let mut cargo = command::without_package_variables(Command::new(env!("CARGO")));
        command::run(cargo.args(["build", "--package", "plegwatch"]).current_dir(folders::workspace()))?;
    }
    let mut story = Story { began: Instant::now(), shown: BTreeSet::new(), awaited: EXPECTED.into() };

    story.tell(&format!("Starting a real node: kubelet {KUBERNETES} with the Evented PLEG, containerd and runc."));
    let node = Node::builder(KUBERNETES).pleg(Pleg::Evented).start()?;
    story.tell("Starting plegwatch on it, with --stale-after 10s.");
    let agent = Agent::on(&node).start()?;
    agent.wait_for_sources(&["kernel", "kubelet", "runtime"])?;

    story.tell("Bug 1: starting two ordinary pods, `web` and `worker`. That is all it takes.");
    faults::unit_mismatch(&node, "web")?;
    node.run_pod(&Pod::new("worker"))?;
    story.show_next_finding(&node, &agent)?;

    // This one takes several of the status manager's 10 s ticks to show, so it goes before the quicker one.
    story.tell("Bug 2: running `kubectl debug worker`.");
    faults::status_resync_loop(&node, "worker")?;
    story.tell("Bug 3: restarting containerd, then killing the process of `web`.");
    let process = faults::stale_cache(&node, "web")?;
    while !story.awaited.is_empty() {
        story.show_next_finding(&node, &agent)?;
    }

    let status = node.container_status("web", MAIN)?;
    let is_unnoticed = status["state"]["running"].is_object() && status["restartCount"] == 0;
    ensure!(!node.is_alive(process) && is_unnoticed, "`web` should be dead and Running, and its status is {status}");
    story.tell("`web` has no process, and Kubernetes still calls it Running. Removing the node.");
    if let Some(file) = &options.bundle {
        fs::write(file, agent.command(&["bundle", "-"])?.success()?)?;
    }
    node.keep_quiet();
    Ok(())
}

struct Story {
    began: Instant,
    shown: BTreeSet<u64>,
    awaited: BTreeSet<&'static str>,
}

impl Story {
    fn tell(&self, text: &str) {
        println!("[{:>3} s] {text}", self.began.elapsed().as_secs());
    }

    fn show_next_finding(&mut self, node: &Node, agent: &Agent) -> Result<()> {
        let awaited = format!("the findings {:?}", self.awaited);
        let finding = agent.wait_for_finding_where(&awaited, |finding| !self.shown.contains(&finding.id))?;
        self.tell(&format!("plegwatch found {}", describe(&finding)));
        println!("        Meanwhile, kubectl get pods says:");
        node.kubectl(&["get", "pods"])?.lines().for_each(|line| println!("          {line}"));
        println!();
        self.shown.insert(finding.id);
        self.awaited.remove(finding.kind.as_str());
        Ok(())
    }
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
