//! `--cri-events` subscribes only where that is safe, and stays safe when the agent hangs.

use anyhow::Result;
use serde_json::json;
use testbed::cri::{TimeField, TimeUnit};
use testbed::{Agent, Containerd, Node, Pleg, Pod, wait};

const SUBSCRIBE: &str = "GetContainerEvents";

fn ask_for_events(node: &Node) -> Result<Agent> {
    Agent::on(node).patient().flags(&["--cri-events"]).watch()
}

#[test]
fn it_is_refused_on_containerd_1_7_and_on_an_unknown_runtime() -> Result<()> {
    let node = Node::builder("1.34.3").containerd(Containerd::V1_7).with_cri_proxy().start()?;
    let proxy = node.cri_proxy()?;
    let expect_refusal = |reason| -> Result<()> {
        let agent = ask_for_events(&node)?;
        // Nothing else stands in the way from then on.
        agent.wait_for_pleg_mode("generic")?;
        agent.wait_for_relists(2)?;
        agent.expect_one_warning("--cri-events is refused", reason)?;
        assert_eq!(agent.metric("plegwatch_cri_events_subscribed", &[])?, 0.0);
        assert_eq!(proxy.calls(SUBSCRIBE), 0);
        Ok(())
    };
    expect_refusal("would take them from the kubelet")?;
    proxy.pose_as("novel", "2.0.0");
    expect_refusal("novel 2.0.0 is not known")
}

#[test]
fn it_is_refused_beside_an_evented_kubelet() -> Result<()> {
    let node = Node::builder("1.34.3").pleg(Pleg::Evented).with_cri_proxy().start()?;
    let agent = ask_for_events(&node)?;

    node.run_pod(&Pod::new("pod"))?;

    agent.wait_for_pleg_mode("evented")?;
    agent.expect_one_warning("--cri-events is refused", "Evented PLEG")?;
    assert_eq!(agent.metric("plegwatch_cri_events_subscribed", &[])?, 0.0);
    assert_eq!(node.cri_proxy()?.calls(SUBSCRIBE), 1, "only the kubelet should have subscribed");
    Ok(())
}

#[test]
fn on_containerd_2_it_checks_events_before_any_kubelet_depends_on_them() -> Result<()> {
    let node = Node::builder("1.34.3").with_cri_proxy().start()?;
    let proxy = node.cri_proxy()?;
    let unasked = Agent::on(&node).beside_others().patient().watch()?;
    unasked.wait_for_pleg_mode("generic")?;
    unasked.wait_for_relists(2)?;
    assert_eq!(proxy.calls(SUBSCRIBE), 0);
    let agent = ask_for_events(&node)?;
    wait::for_count("a renewed lease", 2.0, || Ok(proxy.calls(SUBSCRIBE) as f64))?;

    node.run_and_kill("right")?;
    let created_at = [("field", "event_created_at")];
    agent.wait_for_metric("plegwatch_cri_event_delay_seconds_count", &[], |events| events == 2.0)?;
    agent.wait_for_metric("plegwatch_timestamp_offset_seconds_count", &created_at, |events| events == 2.0)?;
    // An event is stamped between the kernel's moment and its arrival. The margin is for reading two clocks.
    let delay = agent.metric("plegwatch_cri_event_delay_seconds_sum", &[])?;
    let offset = agent.metric("plegwatch_timestamp_offset_seconds_sum", &created_at)?;
    assert!(delay > 0.0 && offset <= delay + 0.01, "delay {delay}, offset {offset}");
    agent.assert_only(&[])?;

    proxy.rewrite_time(TimeField::EventCreatedAt, TimeUnit::Seconds);
    node.run_and_kill("wrong")?;
    let finding = agent.wait_for_finding("unit_mismatch")?;
    finding.assert_evidence(
        json!({ "at_fault": "runtime", "field": "ContainerEventResponse.created_at", "sent_as": "seconds" }),
    )?;
    agent.assert_sole(&finding)
}

/// With no proxy between them, whose buffers would shield containerd.
#[test]
fn sixty_pods_start_while_a_subscribed_agent_is_frozen() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = ask_for_events(&node)?;
    agent.wait_for_metric("plegwatch_cri_events_subscribed", &[], |subscribed| subscribed == 1.0)?;
    node.run_and_kill("first")?;
    agent.wait_for_metric("plegwatch_cri_event_delay_seconds_count", &[], |events| events > 0.0)?;

    agent.freeze()?;
    node.run_pods(&(0..60).map(|number| Pod::new(&format!("pod-{number}"))).collect::<Vec<_>>())?;
    agent.thaw()?;

    agent.wait_for_relists(3)?;
    agent.wait_until_settled()?;
    agent.assert_only(&[])
}
