//! Exit 137, and who really caused it.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::cri::Message;
use testbed::{Agent, Component, MAIN, Node, Phase, Pod, Signal, wait};

use super::{json, text};

/// Needs 200 MB for one block.
const HOG: &str = "dd if=/dev/zero of=/dev/null bs=200M count=1";

fn limited(name: &str, script: &str) -> Pod {
    Pod::new(name)
        .once()
        .script(script)
        .merge_container(MAIN, json!({ "resources": { "limits": { "memory": "32Mi" } } }))
}

fn death(agent: &Agent, pod: &str) -> Result<Value> {
    wait::until(&format!("the death in pod {pod}"), || {
        let explanation = json(agent, &["explain", pod])?;
        ensure!(explanation["deaths"][0].is_object(), "{explanation}");
        Ok(explanation["deaths"][0].clone())
    })
}

#[test]
fn each_death_has_its_true_cause() -> Result<()> {
    // On cgroup v2 the kubelet would otherwise have the OOM killer take a container's every process.
    let node = Node::builder("1.34.3").kubelet_config(json!({ "singleProcessOOMKill": true })).start()?;
    let agent = Agent::on(&node).patient().watch()?;
    // The pause lets the runtime start listening for OOM events, which it does only after the start.
    let wait_for_go = "trap : USR1; sleep 9999 & wait";
    node.run_pods(&[
        limited("oom-init", &format!("{wait_for_go}; exec {HOG}")),
        limited("oom-child", &format!("{wait_for_go}; {HOG}; sleep 9999 & wait")),
        Pod::new("shot").once(),
        Pod::new("deleted"),
    ])?;
    node.apply(&Pod::new("failed-start").once().command(&["no-such-command"]))?;
    for pod in ["oom-init", "oom-child"] {
        node.signal_container(pod, MAIN, Signal::USR1)?;
    }
    let target = node.container_pid("shot", MAIN)?.0.to_string();
    node.run(&["bash", "-c", &format!("echo -n night-shift >/proc/self/comm; kill -KILL {target}")])?;
    node.delete("deleted")?;

    let oom = death(&agent, "oom-init")?;
    assert_eq!((&oom["cause"], &oom["exit_code"]), (&json!("oom"), &json!(137)), "{oom}");
    let shot = death(&agent, "shot")?;
    assert_eq!((&shot["cause"], &shot["exit_code"]), (&json!("signal"), &json!(137)), "{shot}");
    assert!(shot["description"].to_string().contains("was killed by SIGKILL from night-shift (pid "), "{shot}");

    let unreported =
        agent.wait_for_finding_where("the child's OOM kill", |found| found.pod.as_deref() == Some("oom-child"))?;
    unreported.assert_on_container(&node, "oom-child", MAIN)?;
    unreported.assert_evidence(json!({ "oom_killed_init": false }))?;
    assert!(unreported.summary.contains("lost its process dd (pid "), "{unreported:#?}");
    assert!(node.container_status("oom-child", MAIN)?["state"]["running"].is_object());

    node.wait_until_gone("deleted")?;
    let timeline = text(&agent, &["timeline", "default/deleted"])?;
    let signal = format!("its last signal was SIGTERM from {}", node.oci_runtime()?.name());
    assert!(timeline.contains(&signal) && timeline.contains("pod deleted"), "{timeline}");
    let steps = json(&agent, &["timeline", "default/shot"])?;
    let exits =
        steps.as_array().into_iter().flatten().filter(|step| step["transition"] == "exit" && step["container"] == MAIN);
    let hops: Vec<_> = exits.map(|step| (step["layer"].as_str(), step["after_kernel_seconds"].is_number())).collect();
    assert_eq!(
        hops,
        [("kernel", false), ("runtime", true), ("cache", true), ("api", true)].map(|(layer, late)| (Some(layer), late))
    );

    for pod in ["oom-init", "shot"] {
        node.wait_for_phase(pod, Phase::Failed)?;
    }
    // CRI-O refuses to create it, so there it never ends.
    let failure = if node.is_crio() { "CreateContainerError" } else { "StartError" };
    node.wait_for_container("failed-start", MAIN, "to fail", |status| status["state"].to_string().contains(failure))?;
    agent.wait_for_relists(3)?;
    let exits = ["oom", "signal", "code"]
        .map(|cause| agent.metric("plegwatch_container_exits_total", &[("cause", cause)]).ok());
    assert_eq!(exits, [Some(1.0); 3]);
    // containerd sometimes sees the exit before the OOM event, and then the agent must say so.
    let reported = node.container_status("oom-init", MAIN)?["state"]["terminated"]["reason"] == "OOMKilled";
    let accused: Vec<_> =
        agent.findings()?.into_iter().filter(|found| found.id != unreported.id).map(|found| found.pod).collect();
    assert_eq!(accused, if reported { vec![] } else { vec![Some("oom-init".to_owned())] });
    agent.assert_only(&vec!["exit_misreported"; 1 + accused.len()])
}

/// After an eviction, the garbage collector can remove a container before its status is read. Here the test does.
#[test]
fn an_exit_code_that_the_kubelet_invents_is_contradicted() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).patient().watch()?;
    node.run_pod(&Pod::new("lost").once().script("trap 'exit 0' TERM; sleep 9999 & wait"))?;
    let id = node.container_id("lost", MAIN)?;
    node.stop(Component::Kubelet)?;
    node.cri_call("StopContainer", &Message::default().with_text(1, &id).with_integer(2, 100))?;
    node.cri_call("RemoveContainer", &Message::default().with_text(1, &id))?;
    node.start(Component::Kubelet)?;

    let finding = agent.wait_for_finding("exit_misreported")?;
    finding.assert_on_pod(&node, "lost")?;
    assert_eq!(finding.container_id, Some(id));
    finding.assert_evidence(
        json!({ "kernel_exit_code": 0, "reported_exit_code": 137, "reported_reason": "ContainerStatusUnknown" }),
    )?;
    agent.assert_only(&["exit_misreported"])
}

#[test]
fn doctor_says_what_will_work_and_probes_nothing() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let program = Agent::program().display().to_string();
    let doctor = |flags: &[&str]| -> Result<(bool, Value)> {
        let output = node.output(&[&[&program, "doctor", "--json"], flags].concat())?;
        Ok((output.status.success(), serde_json::from_str(&output.stdout)?))
    };
    let blind = |report: &Value| -> Vec<Value> {
        let detectors = report["detectors"].as_array().into_iter().flatten();
        detectors.filter(|detector| detector["enabled"] == false).map(|detector| detector["kind"].clone()).collect()
    };

    let (fit, report) = doctor(&["--kubeconfig=kubeconfig"])?;
    assert!(fit && blind(&report).is_empty() && report["detectors"][0]["enabled"] == true, "{report:#}");
    assert_eq!(node.probed_bytes()?, 0);

    let (fit, report) = doctor(&["--kubeconfig=kubeconfig", "--cri-socket=/run/none.sock"])?;
    assert!(!fit && report["sources"][2]["detail"].to_string().contains("/run/none.sock"), "{report:#}");
    assert_eq!(blind(&report), ["unit_mismatch", "stale_cache", "stale_runtime", "duplicate_container"]);
    Ok(())
}
