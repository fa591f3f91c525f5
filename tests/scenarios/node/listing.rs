//! Two faults of the kubelet's own: a startup probe that it stops running, and a list that it can no longer read.

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Node, Pod, wait};

use super::{expect_fault, late_agent};
use crate::why::json;

/// Each takes 250 kB of the 16 MiB that the kubelet accepts in a reply.
const ANNOTATED_PODS: u32 = 68;

#[test]
fn a_probe_that_is_no_longer_run_and_a_list_that_is_too_large_are_named() -> Result<()> {
    let node = Node::builder("1.30.3").with_controllers().start()?;
    let agent = Agent::on(&node).watch()?;
    node.apply_all(&[with_two_sidecars("abandoned", "Never"), with_two_sidecars("probed", "Always")])?;
    node.wait_until_running("probed")?;
    for agent in [&agent, &late_agent(&node)?] {
        wait::until("the probe to be missed", || {
            let verdict = json(agent, &["explain", "abandoned"])?["verdict"].take();
            let words = verdict["summary"].to_string();
            ensure!(
                verdict["healthy"] == false && words.contains("second") && words.contains("no longer run"),
                "{verdict:#}"
            );
            Ok(())
        })?;
        ensure!(!json(agent, &["explain", "probed"])?.to_string().contains("no longer run"), "its probe has passed");
    }
    println!("{}", agent.command(&["explain", "abandoned"])?.stdout);
    agent.terminate()?;
    node.delete_all()?;

    let patch =
        json!({ "metadata": { "annotations": { "blob": "x".repeat(250_000) } }, "spec": { "hostNetwork": true } });
    let job = |number| Pod::new(&format!("job-{number}")).command(&["true"]).once().merge(patch.clone());
    node.apply_all(&(0..ANNOTATED_PODS).map(job).collect::<Vec<_>>())?;
    wait::until("the kubelet's listing to fail", || {
        ensure!(node.log(testbed::Component::Kubelet).contains("larger than max"), "it has not");
        Ok(())
    })?;
    let phrases = ["ListPodSandbox is 16.2 MiB", "gRPC allows 16.0 MiB", "The annotations of 68 pods", "crictl rmp"];
    expect_fault(&Agent::on(&node).start()?, ["relist_stalled", "reply_too_large"], &phrases).map(drop)
}

/// The second fails in its first two runs, and a worker of the kubelet's that sees that ends for good if the policy is
/// `Never`: `doProbe` in `pkg/kubelet/prober/worker.go`.
fn with_two_sidecars(name: &str, policy: &str) -> Pod {
    let script = "cd /dev/shm; for run in 1 2; do [ -e $run ] || { touch $run; sleep 2; exit 1; }; done; touch up; exec sleep 9999";
    let sidecar = |command: &[&str]| {
        let probe = json!({ "exec": { "command": command }, "periodSeconds": 1, "failureThreshold": 100 });
        json!({ "restartPolicy": "Always", "startupProbe": probe })
    };
    Pod::new(name)
        .init_container("first", &[])
        .init_container("second", &["sh", "-c", script])
        .merge_container("first", sidecar(&["true"]))
        .merge_container("second", sidecar(&["test", "-e", "/dev/shm/up"]))
        .merge(json!({ "spec": { "restartPolicy": policy } }))
}
