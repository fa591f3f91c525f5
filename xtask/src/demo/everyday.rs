//! Faults that a current kubelet can have with its default feature gates, and that `kubectl` does not explain.

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, MAIN, Node, Pod, Signal};

use super::story::{Story, quote};

const KUBERNETES: &str = "1.34.3";

/// The shell goes on when its child is killed.
const HUNGRY_CHILD: &str = "sleep 2; dd if=/dev/zero of=/dev/null bs=200M count=1; exec sleep 9999999";

pub fn show() -> Result<(Agent, Node)> {
    let story = Story::new(&[]);
    story.tell(&format!("Starting a real node: kubelet {KUBERNETES} with its default gates, containerd and runc."));
    let node = Node::builder(KUBERNETES).start()?;
    story.tell("Starting plegwatch on it, with --stale-after 10s.");
    let agent = Agent::on(&node).watch()?;
    let with_volume = Pod::new("uploader")
        .merge(json!({ "spec": { "volumes": [{ "name": "data", "emptyDir": {} }] } }))
        .merge_container(MAIN, json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] }));
    node.run_pods(&[Pod::new("web"), with_volume])?;
    let explain = |pod: &str, kind: &str| {
        agent.wait_for_finding_where(kind, |finding| finding.kind == kind && finding.pod.as_deref() == Some(pod))?;
        story.tell(&format!("kubectl get pod {pod}"));
        quote(&node.kubectl(&["get", "pod", pod])?);
        story.tell(&format!("plegwatch explain {pod}"));
        agent.command(&["explain", pod])?.success().map(|answer| quote(&answer))
    };

    story.tell("Fault 1: mounting something inside a volume of `uploader`, and deleting the pod.");
    let inner =
        format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~empty-dir/data/bucket", node.pod_uid("uploader")?);
    node.run(&["mkdir", &inner])?;
    node.run(&["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", &inner])?;
    node.delete("uploader")?;
    explain("uploader", "pod_stuck")?;

    story.tell("Fault 2: starting `worker`, whose child outgrows the container's memory limit.");
    let limit = json!({ "resources": { "limits": { "memory": "64Mi" } } });
    node.apply(&Pod::new("worker").script(HUNGRY_CHILD).merge_container(MAIN, limit))?;
    explain("worker", "exit_misreported")?;

    story.tell("Fault 3: stopping the shim of `web`, and killing its process.");
    node.signal_shim("web", MAIN, Signal::STOP)?;
    node.signal_container("web", MAIN, Signal::KILL)?;
    explain("web", "stale_runtime")?;
    agent.assert_only(&["pod_stuck", "exit_misreported", "stale_runtime"])?;
    story.tell("Removing the node.");
    Ok((agent, node))
}
