//! A shim that outlives its pod, a static pod that outlives its manifest, and a second writer of a pod's readiness.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::cri::Message;
use testbed::{Agent, Component, Containerd, Finding, MAIN, Node, NodePid, Pod, Process, Signal, programs, wait};

/// Real delays of about this test's `--stale-after`: the slow sandbox's stop, which also holds its pod's status up, and
/// the 10 to 15 s for which a kubelet leaves a changed static pod's mirror as it was.
const DELAYS: &[&str] = &["runtime_call_stuck", "stale_api", "stale_api"];

#[test]
fn leaks_conflicts_and_old_static_pods_are_found_and_their_steps_work() -> Result<()> {
    let strace = programs::Bundle::conda("strace", &["strace"]).program("strace")?;
    // Later releases shut a shim down even when its deletion has timed out.
    let node = Node::builder("1.34.3").containerd(Containerd::V1_6).start()?;
    let agent = Agent::on(&node).logging_observations().watch()?;
    let gated = Pod::new("gated").merge(json!({ "spec": { "readinessGates": [{ "conditionType": "Balanced" }] } }));
    let mirror = node.add_static_pod(&static_pod("first"))?;
    node.run_pods(&[Pod::new("leaky"), Pod::new("tidy"), Pod::new("contested"), Pod::new("marked"), gated])?;
    node.wait_until_running(&mirror)?;

    let meddler = keep_writing(&node, "meddler", "contested", "Ready", "False")?;
    let balancer = keep_writing(&node, "balancer", "gated", "Balanced", "True False")?;
    node.run(&["sh", "-c", &write_condition("node-controller", "marked", "Ready", "False")])?;
    let shim = node.shim_pid("leaky", MAIN)?;
    let tracer = delay_the_sandboxs_unmount(&node, &strace.to_string_lossy(), shim)?;
    let keeping = || Agent::on(&node).beside_others().flags(&["--state-dir=state"]).watch();
    let late = keeping()?;
    let leaky = node.pod_uid("leaky")?;
    node.delete("leaky")?;
    node.delete("tidy")?;
    let first = node.pod_uid(&mirror)?;
    node.add_static_pod(&static_pod("second"))?;
    wait::until("the static pod's next version", || {
        ensure!(node.pod_uid(&mirror)? != first, "it is the first");
        node.wait_until_running(&mirror)
    })?;

    for agent in [&agent, &late] {
        let conflict = agent.wait_for_finding("status_conflict")?;
        conflict.assert_on_pod(&node, "contested")?;
        conflict.assert_evidence(json!({ "manager": "meddler" }))?;
    }
    // As many reconciles as make a `status_resync_loop`.
    let contested = node.pod_uid("contested")?;
    wait::for_count("the kubelet to write Ready back", 3.0, || {
        Ok(agent.observations("/kubelet/reconcile").iter().filter(|seen| seen["pod"] == contested).count() as f64)
    })?;
    drop((meddler, balancer));
    node.wait_until_gone("leaky")?;
    drop(tracer);
    let latest = Agent::on(&node).beside_others().watch()?;
    for (agent, name) in [(&agent, Some("leaky")), (&late, Some("leaky")), (&latest, None)] {
        let leak = agent.wait_for_finding("leak")?;
        assert_eq!((leak.pod.as_deref(), leak.pod_uid.as_ref()), (name, Some(&leaky)));
        assert!(
            leak.summary.contains("its shim") && leak.next_step.contains(&format!("kill -KILL {}`", shim.0)),
            "{leak:#?}"
        );
    }
    late.assert_none_but(&["status_conflict", "leak"], DELAYS)?;
    let late = a_leak_outlasts_its_bundle_and_a_restart(&node, shim, &late, keeping)?;
    node.signal(shim, Signal::KILL)?;
    latest.assert_only(&["leak"])?;
    drop((late, latest));

    for finding in agent.findings()? {
        agent.wait_until_closed(&finding)?;
    }
    an_old_static_pod_is_found(&node, &agent, &mirror)?;
    agent.assert_none_but(&["status_conflict", "leak", "duplicate_container", "node_not_ready"], DELAYS)
}

/// A shim's folder is what names its pod, and a runtime may have removed it.
fn a_leak_outlasts_its_bundle_and_a_restart(
    node: &Node,
    shim: NodePid,
    agent: &Agent,
    start: impl Fn() -> Result<Agent>,
) -> Result<Agent> {
    let leak = agent.wait_for_finding("leak")?;
    agent.terminate()?;
    let bundle = node.run(&["readlink", &format!("/proc/{}/cwd", shim.0)])?;
    node.run(&["rm", "-f", &format!("{}/config.json", bundle.trim())])?;
    let agent = start()?;
    // An inherited finding that is not found again closes after 15 s.
    agent.wait_for_relists(20)?;
    let leaks: Vec<_> = agent.findings()?.into_iter().filter(|finding| finding.kind == "leak").collect();
    ensure!(matches!(&leaks[..], [same] if same.id == leak.id && same.open), "{leaks:#?}");
    Ok(agent)
}

fn static_pod(version: &str) -> Pod {
    Pod::new("static").merge_container(MAIN, json!({ "env": [{ "name": "VERSION", "value": version }] }))
}

fn write_condition(manager: &str, pod: &str, condition: &str, value: &str) -> String {
    let patch = json!({ "status": { "conditions": [{ "type": condition, "status": value }] } });
    format!("kubectl patch pod {pod} --subresource=status --field-manager={manager} --patch {:?}", patch.to_string())
}

/// Writes each of `values` in turn, one every 3 s.
fn keep_writing(node: &Node, manager: &str, pod: &str, condition: &str, values: &str) -> Result<Process> {
    let write = write_condition(manager, pod, condition, "$value");
    node.spawn(manager, &["sh", "-c", &format!("while :; do for value in {values}; do {write}; sleep 3; done; done")])
}

/// containerd gives up on a deletion after 10 s. A slow disk does the same.
fn delay_the_sandboxs_unmount(node: &Node, strace: &str, shim: NodePid) -> Result<Process> {
    let bundle = node.run(&["readlink", &format!("/proc/{}/cwd", shim.0)])?;
    let (path, pid) = (format!("--trace-path={}/rootfs", bundle.trim()), format!("--attach={}", shim.0));
    let tracer =
        node.spawn("strace", &[strace, "-f", "--trace=umount2", "--inject=umount2:delay_enter=6s", &path, &pid])?;
    tracer.wait_until("strace to attach", || {
        let untraced = node.output(&["sh", "-c", &format!("grep 'TracerPid:.0' /proc/{}/task/*/status", shim.0)])?;
        ensure!(untraced.stdout.is_empty(), "{}", untraced.stdout);
        Ok(())
    })?;
    Ok(tracer)
}

fn an_old_static_pod_is_found(node: &Node, agent: &Agent, mirror: &str) -> Result<()> {
    let old = node.container_id(mirror, MAIN)?;
    node.stop(Component::ApiServer)?;
    node.stop(Component::Kubelet)?;
    node.add_static_pod(&static_pod("third"))?;
    node.launch(Component::Kubelet)?;
    let late = Agent::on(node).beside_others().start()?;
    let mut found: Vec<Finding> = Vec::new();
    for agent in [agent, &late] {
        let duplicate = agent.wait_for_finding("duplicate_container")?;
        assert_eq!(duplicate.pod.as_deref(), Some(mirror));
        assert_eq!(duplicate.evidence["copies"][0]["container_id"], Value::from(&*old));
        found.push(duplicate);
    }
    let advised = found[0].next_step.split("`crictl stop ").nth(1).and_then(|rest| rest.split('`').next());
    let advised = advised.filter(|id| old.starts_with(id)).with_context(|| format!("{found:#?}"))?;
    node.cri_call("StopContainer", &Message::default().with_text(1, advised))?;
    agent.wait_until_closed(&found[0])?;
    late.wait_until_closed(&found[1])?;
    // The API server stays down, which each agent finds at about the time that it finds the old copy.
    agent.wait_for_finding("node_not_ready")?;
    late.wait_for_finding("node_not_ready")?;
    late.assert_only(&["duplicate_container", "node_not_ready"])
}
