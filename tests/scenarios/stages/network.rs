//! A CNI plugin that fails or hangs.

use anyhow::Result;
use testbed::cni::FaultyPlugin;
use testbed::{Agent, Component, Node, Pod};

use super::{expect_finding, kubernetes, run_advised};

#[test]
fn a_network_plugin_is_named_with_its_error_or_its_age() -> Result<()> {
    let node = Node::builder(&kubernetes()).without_kubelet().start()?;
    let plugin = FaultyPlugin::install(&node)?;
    node.start(Component::Kubelet)?;
    let agent = Agent::on(&node).watch()?;
    node.run_pod(&Pod::new("leaving"))?;

    plugin.fail("DEL", "the datastore is away")?;
    let gate = plugin.hang("ADD")?;
    node.delete("leaving")?;
    node.apply(&Pod::new("coming"))?;
    let hangs = |stage| ["runtime_call_stuck", "network_plugin_hangs", stage];
    let hang =
        expect_finding(&agent, "coming", hangs("sandbox"), &["RunPodSandbox", "for over", "the CNI plugin ptp (pid "])?;
    let fails = |stage| ["pod_stuck", "network_plugin_fails", stage];
    let mut kinds = vec!["runtime_call_stuck", "runtime_call_stuck", "pod_stuck"];
    // CRI-O does not try a failed teardown again, so there the pod goes.
    if node.is_crio() {
        node.wait_until_gone("leaving")?;
    } else {
        let error = r#""ptp" failed (delete): the datastore is away"#;
        expect_finding(&agent, "leaving", fails("network_teardown"), &[error])?;
        kinds.push("pod_stuck");
    }

    plugin.stop_failing("DEL")?;
    plugin.fail("ADD", "no addresses are left")?;
    run_advised(&node, &hang, "kill")?;
    drop(gate);
    let late = Agent::on(&node).beside_others().watch()?;
    for agent in [&agent, &late] {
        expect_finding(agent, "coming", fails("sandbox"), &[r#""ptp" failed (add): no addresses are left"#])?;
    }
    agent.wait_until_closed(&hang)?;
    node.wait_until_gone("leaving")?;

    plugin.stop_failing("ADD")?;
    node.wait_until_running("coming")?;
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;

    let gate = plugin.hang("DEL")?;
    node.delete("coming")?;
    for agent in [&agent, &late] {
        expect_finding(agent, "coming", hangs("network_teardown"), &["StopPodSandbox", "the CNI plugin ptp (pid "])?;
    }
    drop(gate);
    for agent in [&agent, &late] {
        agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
    }
    agent.assert_only(&kinds)?;
    late.assert_only(&["pod_stuck", "runtime_call_stuck"])
}
