//! A pod's status loses what it said.

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, Component, Node, Pod};

#[test]
fn a_wiped_reason_and_a_revived_pod_are_found_and_a_new_phase_is_not() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).patient().watch()?;
    node.run_pod(&Pod::new("wiped"))?;

    node.patch_status("wiped", json!({ "reason": "Evicted", "message": "low on memory" }))?;

    let wiped = agent.wait_for_finding("status_regression")?;
    wiped.assert_on_pod(&node, "wiped")?;
    wiped.assert_evidence(json!({
        "before": { "phase": "Running", "reason": "Evicted", "message": "low on memory" },
        "after": { "phase": "Running", "reason": "", "message": "" },
    }))?;

    // From here on the test is the only writer, and one watch brings its writes in order.
    node.stop(Component::Kubelet)?;
    node.apply_all(&[Pod::new("progressing"), Pod::new("revived")])?;
    node.patch_status("progressing", json!({ "reason": "Waiting", "message": "for a volume" }))?;
    node.patch_status("progressing", json!({ "phase": "Running", "reason": null, "message": null }))?;
    node.patch_status("revived", json!({ "phase": "Failed" }))?;
    node.patch_status("revived", json!({ "phase": "Running" }))?;

    let revived = agent.wait_for_finding_where("a second finding", |finding| finding.id != wiped.id)?;
    revived.assert_on_pod(&node, "revived")?;
    assert_eq!([&revived.evidence["before"]["phase"], &revived.evidence["after"]["phase"]], ["Failed", "Running"]);
    agent.assert_only(&["status_regression"; 2])
}
