//! Two live copies of one container, started by a kubelet that loses a race, or through CRI.

use std::time::Duration;

use anyhow::Result;
use testbed::cri::{EventType, Fate};
use testbed::{Agent, MAIN, Node, Pleg, Pod, Signal};

#[test]
fn a_second_copy_is_found_and_a_restart_or_a_replacement_is_not() -> Result<()> {
    let node = Node::builder("1.31.4").start()?;
    let agent = Agent::on(&node).patient().watch()?;
    let replaced = Pod::new("replaced").slow_to_stop(Duration::from_secs(600));
    node.run_pods(&[Pod::new("doubled"), Pod::new("restarted"), replaced.clone()])?;

    node.signal_container("restarted", MAIN, Signal::KILL)?;
    node.wait_for_restarts("restarted", MAIN, 1)?;
    let predecessor = node.container_pid("replaced", MAIN)?;
    node.delete("replaced")?;
    node.force_delete("replaced")?;
    node.run_pod(&replaced)?;
    agent.expect_lag_samples(&["runtime"], "start", 5)?;

    let (original, original_process) = (node.container_id("doubled", MAIN)?, node.container_pid("doubled", MAIN)?);
    let copy = node.duplicate_container("doubled", MAIN)?;

    let finding = agent.wait_for_finding("duplicate_container")?;
    node.wait_for_restarts("doubled", MAIN, 1)?;
    finding.assert_on_container(&node, "doubled", MAIN)?;
    let copies = &finding.evidence["copies"];
    assert_eq!([&copies[0]["container_id"], &copies[1]["container_id"]], [&original, &copy]);
    assert_eq!(copies[0]["pid"], original_process.0);
    assert!(node.is_alive(predecessor), "the replaced pod should have overlapped with its replacement");

    node.signal(original_process, Signal::KILL)?;
    agent.wait_until_closed(&finding)?;
    agent.wait_until_settled()?;
    agent.assert_sole(&finding)
}

/// The created event dates the entry in the far future, so the worker does not wait for the started one.
#[test]
fn kubelet_1_31_starts_a_second_copy_when_the_started_event_is_late() -> Result<()> {
    let node = Node::builder("1.31.4").pleg(Pleg::Evented).with_cri_proxy().start()?;
    let agent = Agent::on(&node).patient().watch()?;
    node.cri_proxy()?.treat_events(EventType::Started, Fate::Hold);

    let mirror = node.add_static_pod(&Pod::new("static"))?;

    let finding = agent.wait_for_finding("duplicate_container")?;
    finding.assert_on_pod(&node, &mirror)?;
    assert_eq!(finding.container.as_deref(), Some(MAIN));
    agent.assert_only(&["duplicate_container", "unit_mismatch"])
}
