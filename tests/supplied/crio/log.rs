//! The agent leaves no line in CRI-O's log.

use anyhow::{Result, ensure};
use testbed::cri::Message;
use testbed::{Agent, Component, LAYERS, MAIN, Node, Phase, Pod, Signal, wait};

/// CRI-O ends a line with the call that caused it. The kubelet's own use of these logs nothing.
const AGENTS_CALLS: [&str; 5] = ["Version", "ListPodSandbox", "ListContainers", "PodSandboxStatus", "ContainerStatus"];

#[test]
fn pods_that_start_and_end_leave_no_line_of_the_agents() -> Result<()> {
    let node = Node::builder("1.34.3").crio().start()?;
    node.run_pod(&Pod::new("earlier"))?;
    let agent = Agent::on(&node).patient().watch()?;
    let pods = ["first", "second", "third"].map(|name| Pod::new(name).once());
    node.run_pods(&pods)?;
    agent.expect_lag_samples(LAYERS, "start", 3)?;
    for pod in &pods {
        node.signal_container(pod.name(), MAIN, Signal::TERM)?;
        node.wait_for_phase(pod.name(), Phase::Succeeded)?;
    }
    agent.expect_lag_samples(LAYERS, "exit", 3)?;
    node.kubectl(&["delete", "pods", "--all"])?;
    agent.wait_for_tracked_cgroups(0.0)?;
    assert_eq!(lines_of_reads(&node), [""; 0]);

    // Such a line would have been seen.
    let filter = Message::default().with_text(1, &"a".repeat(64));
    node.cri_call("ListPodSandbox", &Message::default().with_message(1, filter))?;
    wait::until("CRI-O's warning of a filter that misses", || {
        ensure!(lines_of_reads(&node).len() == 1, "{:?}", lines_of_reads(&node));
        Ok(())
    })?;
    agent.assert_only(&[])
}

fn lines_of_reads(node: &Node) -> Vec<String> {
    let is_of_a_read = |line: &&str| AGENTS_CALLS.iter().any(|call| line.contains(&format!("RuntimeService/{call}")));
    node.log(Component::Runtime).lines().filter(is_of_a_read).map(str::to_owned).collect()
}
