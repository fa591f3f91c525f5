//! The agent leaves no line in containerd's log, which has one for each read that fails and for no other.
//!
//! The kubelet's reads fail too now and then, so the agent alone goes through a proxy that counts.

#[path = "../scenarios/healthy_node/pods.rs"]
mod pods;

use anyhow::Result;
use testbed::cri::Message;
use testbed::{Agent, Containerd, MAIN, Node};

#[test]
fn no_call_of_the_agents_fails_on_a_healthy_node() -> Result<()> {
    let node = Node::builder("1.34.3").containerd(Containerd::V2).with_cri_proxy();
    let node = node.kubelet_flag("--container-runtime-endpoint=unix:///run/containerd/containerd.sock").start()?;
    let watch = || Agent::on(&node).beside_others().patient().flags(&["--cri-socket", node.cri_socket()]).watch();
    let early = watch()?;
    node.apply_all(&pods::looping(&node))?;
    pods::ending(&node).iter().try_for_each(|(pod, _)| node.apply(pod))?;
    node.run_pods(&pods::lasting())?;
    pods::looping(&node).iter().try_for_each(|pod| node.wait_for_restarts(pod.name(), MAIN, 2))?;
    let late = watch()?;
    late.wait_for_relists(5)?;
    node.force_delete("forced")?;
    node.delete_all()?;
    for agent in [&early, &late] {
        agent.wait_for_metric("plegwatch_tracked", &[], |entries| entries == 0.0)?;
        agent.assert_only(&[])?;
    }

    let proxy = node.cri_proxy()?;
    assert!(proxy.calls("ContainerStatus") > 0);
    assert_eq!(proxy.errors(), [""; 0]);
    assert!(node.cri_call("ContainerStatus", &Message::default().with_text(1, &"a".repeat(64))).is_err());
    assert_eq!(proxy.errors(), ["ContainerStatus"]);
    Ok(())
}
