//! Why a node is not working, and what holds its drain. The controller manager runs in each.

mod daemons;
mod drain;
mod heartbeat;
mod listing;

use anyhow::{Result, ensure};
use serde_json::Value;
use testbed::{Agent, Finding, Laptop, Node, wait};

use crate::why::json;

const KUBERNETES: &str = "1.34.3";

/// Waits for the node's open root finding of this cause, which `explain` must lead with.
fn expect_fault(agent: &Agent, [kind, cause]: [&str; 2], phrases: &[&str]) -> Result<Finding> {
    let is_it = |it: &Finding| it.open && it.kind == kind && it.cause == cause && it.caused_by.is_none();
    let finding = agent.wait_for_finding_where(&format!("{kind} by {cause}"), is_it)?;
    let answer = expect_verdict(agent, false, phrases)?;
    let roots = answer["findings"].as_array().into_iter().flatten().filter(|other| other["caused_by"].is_null());
    ensure!(roots.map(|root| &root["id"]).eq([finding.id].iter()), "one outage is one page: {answer:#}");
    Ok(finding)
}

/// Each phrase is in the node's verdict or its next step.
fn expect_verdict(agent: &Agent, healthy: bool, phrases: &[&str]) -> Result<Value> {
    let answer = wait::until(&format!("the node's verdict to be {healthy}, with {phrases:?}"), || {
        let answer = json(agent, &["explain"])?;
        let words = answer["verdict"].to_string();
        ensure!(answer["verdict"]["healthy"] == healthy && phrases.iter().all(|it| words.contains(it)), "{answer:#}");
        Ok(answer)
    })?;
    println!("{}", agent.command(&["explain"])?.stdout);
    Ok(answer)
}

fn late_agent(node: &Node) -> Result<Agent> {
    Agent::on(node).beside_others().start()
}

fn laptop_of_an_admin(node: &Node) -> Result<Laptop> {
    node.kubectl(&["create", "clusterrolebinding", "sre", "--clusterrole=cluster-admin", "--user=sre"])?;
    Laptop::of("sre", node)
}
