//! What a pod that does not start or stop is waiting for, and which of those waits are findings.

mod lives;
mod network;
mod stuck;
mod waiting;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Agent, Component, Finding, Node, wait};

use crate::why::json;

/// To try another kubelet by hand, set `$PLEGWATCH_TEST_KUBERNETES`.
fn kubernetes() -> String {
    std::env::var("PLEGWATCH_TEST_KUBERNETES").unwrap_or_else(|_| "1.34.3".to_owned())
}

#[test]
fn each_wait_is_named_and_only_those_that_no_status_explains_are_findings() -> Result<()> {
    let node = Node::builder(&kubernetes()).without_kubelet().start()?;
    stuck::install_runc_that_can_refuse_to_kill(&node)?;
    node.start(Component::Kubelet)?;
    let agent = Agent::on(&node).watch()?;
    stuck::provoke(&node)?;
    waiting::provoke(&node)?;

    let late = Agent::on(&node).beside_others().watch()?;
    let unprobed = Agent::on(&node).beside_others().flags(&["--kubelet-binary=/bin/false"]).start()?;
    waiting::expect_each_stage(&agent)?;
    waiting::expect_the_apis_part(&unprobed)?;
    waiting::expect_each_stage(&late)?;
    let found = stuck::expect_findings(&node, &agent)?;
    stuck::expect_findings(&node, &late)?;
    // By now the waits have outlasted `--stale-after` for both agents.
    late.wait_for_relists(2)?;
    waiting::expect_ages(&agent)?;

    stuck::follow_the_advice(&node, &found)?;
    waiting::follow_the_advice(&node)?;
    stuck::expect_refused_stops(&node, &agent)?;
    stuck::expect_refused_stops(&node, &late)?;
    stuck::mend_runc(&node)?;
    waiting::expect_recovery(&node, &agent)?;
    stuck::expect_recovery(&node)?;
    for agent in [&agent, &late] {
        agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
        stuck::expect_only(&node, agent, stuck::kinds_found(&node))?;
    }
    stuck::expect_only(&node, &unprobed, &[])
}

/// Waits until `explain` gives the stage, and a verdict with each of these phrases.
fn expect_stage(agent: &Agent, pod: &str, stage: &str, phrases: &[&str]) -> Result<Value> {
    wait::until(&format!("pod {pod} to be in {stage}, with {phrases:?}"), || {
        let answer = json(agent, &["explain", pod])?;
        let summary = answer["verdict"]["summary"].as_str().unwrap_or_default();
        ensure!(answer["stage"]["name"] == stage && phrases.iter().all(|each| summary.contains(each)), "{answer:#}");
        Ok(answer)
    })
}

/// Waits for the pod's open finding, which `explain` must lead with.
fn expect_finding(agent: &Agent, pod: &str, [kind, cause, stage]: [&str; 3], phrases: &[&str]) -> Result<Finding> {
    let is_it = |finding: &Finding| finding.open && finding.kind == kind && finding.pod.as_deref() == Some(pod);
    let finding = agent.wait_for_finding_where(&format!("{kind} on pod {pod}"), is_it)?;
    let answer = expect_stage(agent, pod, stage, phrases)?;
    let first = &answer["findings"][0];
    ensure!(
        first["id"] == finding.id && first["cause"] == cause && answer["verdict"]["healthy"] == false,
        "{answer:#}"
    );
    Ok(finding)
}

/// What the advice puts between backticks after `program`, as a user would copy it.
fn advised_command<'a>(finding: &'a Finding, program: &str) -> Result<&'a str> {
    let mut quoted = finding.next_step.split('`').skip(1).step_by(2);
    quoted.find(|command| command.starts_with(program)).with_context(|| format!("no {program} in {finding:#?}"))
}

fn run_advised(node: &Node, finding: &Finding, program: &str) -> Result<()> {
    node.run(&["sh", "-c", advised_command(finding, program)?]).map(drop)
}
