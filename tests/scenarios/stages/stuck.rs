//! Pods that are stuck, with nothing in their status to say how to free them.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, Finding, MAIN, Node, Pod, wait};

use super::{expect_finding, run_advised};

const WRAPPER: &str = r#"#!/bin/sh
case " $* " in
*" kill "*) for word; do [ -e "FOLDER/spare-$word" ] && echo "kill is out of order" >&2 && exit 1; done ;;
esac
exec RUNC "$@"
"#;

/// It passes until the marker is there, and leaves a child behind once.
const PROBE: &str = "rm /dev/shm/misbehave || exit 0; sleep 9999 & exit 1";

pub fn install_runc_that_can_refuse_to_kill(node: &Node) -> Result<()> {
    node.wrap_oci_runtime(WRAPPER)
}

pub fn provoke(node: &Node) -> Result<()> {
    let seconds = 2 * wait::slowdown();
    let probe =
        json!({ "exec": { "command": ["sh", "-c", PROBE] }, "timeoutSeconds": seconds, "periodSeconds": seconds });
    let hook = json!({ "postStart": { "exec": { "command": ["sleep", "9999"] } } });
    node.apply(&Pod::new("hooked").once().merge_container(MAIN, json!({ "lifecycle": hook })))?;
    node.run_pods(&[
        // Longer than a prompt refusal takes: only the first try sends SIGTERM, and the others wait and send SIGKILL.
        Pod::new("unkillable").merge(json!({ "spec": { "terminationGracePeriodSeconds": 4 } })),
        Pod::new("probed").merge_container(MAIN, json!({ "readinessProbe": probe })),
        Pod::new("mounted")
            .merge(json!({ "spec": { "volumes": [{ "name": "data", "emptyDir": {} }] } }))
            .merge_container(MAIN, json!({ "volumeMounts": [{ "name": "data", "mountPath": "/data" }] })),
    ])?;

    fs::write(refusal_to_kill(node)?, "")?;
    node.delete("unkillable")?;

    let inner = inner_mount(node)?;
    node.run(&["mkdir", &inner])?;
    node.run(&["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", &inner])?;
    node.delete("mounted")?;

    node.wait_for_container("probed", MAIN, "to be ready", |status| status["ready"] == true)?;
    let marker = format!("/proc/{}/root/dev/shm/misbehave", node.container_pid("probed", MAIN)?.0);
    node.run(&["touch", &marker]).map(drop)
}

pub struct Found {
    hook: Finding,
    mount: Finding,
    /// conmon does not wait for what a probe leaves behind, so under CRI-O there is nothing to find.
    probe: Option<Finding>,
}

pub fn expect_findings(node: &Node, agent: &Agent) -> Result<Found> {
    let expect = |pod, cause, stage, phrases: &[&str]| {
        let finding = expect_finding(agent, pod, ["pod_stuck", cause, stage], phrases)?;
        finding.assert_on_pod(node, pod).map(|()| finding)
    };
    let found = Found {
        hook: expect("hooked", "post_start_hook", "post_start", &["for over", "its postStart hook", "sleep (pid "])?,
        mount: expect("mounted", "foreign_mount", "unmount", &["tmpfs", &inner_mount(node)?])?,
        probe: (!node.is_crio())
            .then(|| expect("probed", "exec_overdue", "running", &["past its own timeout", "sleep (pid "]))
            .transpose()?,
    };
    for finding in found.probe.iter().chain([&found.hook]) {
        assert_eq!(finding.summary.matches("(pid ").count(), 1, "the pod's own processes are named: {finding:#?}");
    }
    if let Some(probe) = &found.probe {
        probe.assert_evidence(json!({ "call": "ExecSync", "timeout_seconds": 2 * wait::slowdown() }))?;
    }
    Ok(found)
}

pub fn follow_the_advice(node: &Node, found: &Found) -> Result<()> {
    run_advised(node, &found.mount, "umount")?;
    found.probe.iter().try_for_each(|probe| run_advised(node, probe, "kill"))?;
    run_advised(node, &found.hook, "kill")
}

pub fn expect_refused_stops(node: &Node, agent: &Agent) -> Result<()> {
    // CRI-O does not pass the refusal on. It keeps trying, and the call stays open.
    if node.is_crio() {
        let stop = expect_finding(agent, "unkillable", ["runtime_call_stuck", "unknown", "stop"], &["StopContainer"])?;
        return stop.assert_on_container(node, "unkillable", MAIN);
    }
    let phrases = ["StopContainer, which has failed", "kill is out of order", "Its process is still running"];
    let stop = expect_finding(agent, "unkillable", ["pod_stuck", "call_refused", "stop"], &phrases)?;
    assert!(stop.evidence["failures"].as_u64() >= Some(3), "{stop:#?}");
    stop.assert_on_pod(node, "unkillable")
}

pub fn kinds_found(node: &Node) -> &'static [&'static str] {
    if node.is_crio() { &["pod_stuck", "pod_stuck", "runtime_call_stuck"] } else { &["pod_stuck"; 4] }
}

pub fn expect_only(node: &Node, agent: &Agent, kinds: &[&str]) -> Result<()> {
    // CRI-O looks once, just after its kill. If the process is not dead yet, it calls it running for a whole back-off.
    agent.assert_none_but(kinds, if node.is_crio() { &["stale_runtime"] } else { &[] })?;
    let findings = agent.findings()?;
    let of_kind = |kind| findings.iter().find(|finding| finding.kind == kind);
    if let Some(stale) = of_kind("stale_runtime") {
        let stop = of_kind("runtime_call_stuck").map(|stop| stop.id);
        assert_eq!((stale.pod.as_deref(), stale.caused_by), (Some("unkillable"), stop), "{findings:#?}");
    }
    Ok(())
}

pub fn mend_runc(node: &Node) -> Result<()> {
    Ok(fs::remove_file(refusal_to_kill(node)?)?)
}

pub fn expect_recovery(node: &Node) -> Result<()> {
    node.wait_for_container("hooked", MAIN, "to end", |status| status["state"]["terminated"].is_object())?;
    assert_eq!(node.container_status("probed", MAIN)?["restartCount"], 0);
    node.wait_until_gone("unkillable")?;
    node.wait_until_gone("mounted")
}

fn refusal_to_kill(node: &Node) -> Result<PathBuf> {
    Ok(node.folder().join(format!("spare-{}", node.container_id("unkillable", MAIN)?)))
}

fn inner_mount(node: &Node) -> Result<String> {
    Ok(format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~empty-dir/data/it's mine", node.pod_uid("mounted")?))
}
