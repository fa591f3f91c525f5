//! Three real bugs of an unmodified kubelet 1.31.

use anyhow::{Result, ensure};
use testbed::{Agent, MAIN, Node, Pleg, Pod, faults};

use super::story::Story;

const KUBERNETES: &str = "1.31.4";

pub fn show() -> Result<(Agent, Node)> {
    let mut story = Story::new(&["unit_mismatch", "stale_cache", "status_resync_loop"]);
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
    while !story.is_over() {
        story.show_next_finding(&node, &agent)?;
    }

    let status = node.container_status("web", MAIN)?;
    let is_unnoticed = status["state"]["running"].is_object() && status["restartCount"] == 0;
    ensure!(!node.is_alive(process) && is_unnoticed, "`web` should be dead and Running, and its status is {status}");
    story.tell("`web` has no process, and Kubernetes still calls it Running. Removing the node.");
    Ok((agent, node))
}
