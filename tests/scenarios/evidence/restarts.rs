//! The agent is killed and stopped in the middle of an incident.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, AgentBuilder, MAIN, Node, Phase, Pod, Signal, wait};

use crate::why::{json, text};

fn keeping(node: &Node) -> AgentBuilder<'_> {
    let flags = ["--state-dir=state", "--record=node.pwr", "--record-mib=1"];
    Agent::on(node).stale_after(Duration::from_secs(5)).flags(&flags)
}

/// The `stale_runtime` finding of a pod among these.
fn stale(findings: &Value, pod: &str) -> Result<Value> {
    let all = findings.as_array().context("not a list")?.iter();
    let its: Vec<_> = all.filter(|finding| finding["pod"] == pod && finding["kind"] == "stale_runtime").collect();
    ensure!(its.len() == 1, "not one on {pod} in {findings:#}");
    Ok(its[0].clone())
}

fn identity(finding: &Value) -> Value {
    json!([finding["id"], finding["uid"], finding["opened_at"]])
}

pub fn all_is_kept(node: &Node) -> Result<()> {
    let first = keeping(node).watch()?;
    node.run_pods(&["crashed", "lasting", "mended"].map(|name| Pod::new(name).once()))?;
    let names = ["default/crashed".to_owned(), node.pod_uid("crashed")?, node.container_id("crashed", MAIN)?];
    node.signal_container("crashed", MAIN, Signal::KILL)?;
    node.wait_for_phase("crashed", Phase::Failed)?;
    node.delete("crashed")?;
    node.wait_until_gone("crashed")?;
    let stop = |pod| {
        let shim = node.signal_shim(pod, MAIN, Signal::STOP)?;
        node.signal_container(pod, MAIN, Signal::KILL).map(|_| shim)
    };
    let (lasting_shim, mended_shim) = (stop("lasting")?, stop("mended")?);
    let (lasting, mended) = wait::until("both findings", || {
        let found = json(&first, &["findings"])?;
        Ok((stale(&found, "lasting")?, stale(&found, "mended")?))
    })?;
    let timeline = |agent| anyhow::Ok(serde_json::from_value::<Vec<Value>>(json(agent, &["timeline", "crashed"])?)?);
    let steps = timeline(&first)?;
    a_second_agent_writes_to_neither(node)?;

    first.kill()?;
    node.signal(mended_shim, Signal::CONT)?;
    node.wait_for_phase("mended", Phase::Failed)?;
    assert_eq!(keeping(node).watch()?.terminate()?.code(), Some(0));
    assert!(!node.folder().join("node.pwr.1").exists(), "a restart has rotated the recording");
    // Blank lines stand in for the hours that it takes to fill.
    OpenOptions::new().append(true).open(node.folder().join("node.pwr"))?.write_all(&vec![b'\n'; 512 << 10])?;
    let agent = keeping(node).watch()?;

    for name in &names {
        let explained = json(&agent, &["explain", name])?;
        assert!(explained["pod"] == "crashed" && explained["deaths"][0]["exit_code"] == 137, "{explained:#}");
    }
    assert_eq!(json(&agent, &["exits", "crashed"])?[0]["container_id"], names[2]);
    // The kubelet may have cleaned up after it since.
    let kept = timeline(&agent)?;
    assert!(steps.len() > 10 && kept.starts_with(&steps), "{steps:#?} {kept:#?}");
    assert!(text(&agent, &["exits"])?.contains("Nothing is kept from about"));

    let closed = wait::until("the mended fault's finding to close", || {
        let found = json(&agent, &["findings", "--all"])?;
        let open = stale(&found, "lasting")?;
        assert_eq!((identity(&open), &open["open"]), (identity(&lasting), &json!(true)));
        Some(stale(&found, "mended")?).filter(|finding| finding["open"] == false).context("it is open")
    })?;
    assert_eq!(identity(&closed), identity(&mended));
    assert_eq!(closed["closed_because"], "the agent has restarted, and no longer finds it");
    assert!(!agent.log().lines().any(|line| line.contains("finding opened") && line.contains("stale_runtime")));

    node.signal(lasting_shim, Signal::CONT)?;
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
    let found = json(&agent, &["findings", "--all"])?;
    assert_eq!(agent.metric("plegwatch_disk_errors_total", &[])?, 0.0);
    fs::write(node.folder().join("bundle.pwr"), agent.command(&["bundle", "-"])?.success()?)?;
    agent.terminate()?;
    for files in ["node.pwr.1 node.pwr", "bundle.pwr"] {
        let script = format!("cat {files} | {} replay --json -", Agent::program().display());
        assert_eq!(serde_json::from_str::<Value>(&node.run(&["sh", "-ec", &script])?)?, found, "{files}");
    }
    assert_eq!(json(&keeping(node).watch()?, &["findings", "--all"])?, found);
    Ok(())
}

fn a_second_agent_writes_to_neither(node: &Node) -> Result<()> {
    let second = keeping(node).beside_others().start()?;
    second.expect_one_warning("cannot write the state folder state", "another agent is using it")?;
    second.expect_one_warning("cannot write the recording node.pwr", "another agent is using it")?;
    assert_eq!(second.terminate()?.code(), Some(0));
    assert_eq!(fs::read_dir(node.folder().join("state"))?.count(), 2);
    assert_eq!(fs::read_to_string(node.folder().join("node.pwr"))?.matches("plegwatch recording").count(), 1);
    Ok(())
}
