//! A container loses a child to the OOM killer, which Kubernetes does not show. The evidence outlives the agent's pod.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use testbed::{Alertmanager, MAIN, Node, Phase, Pod, Signal, wait};

use super::pod_agent::PodAgent;
use super::reader::{FINE, Reader, TROUBLE, command_in};

pub const ALERT: &str = "PlegwatchExitMisreported";
const POD: &str = "importer";
const DELETED_POD: &str = "migration";

/// As `printf` takes it. It would clear a terminal, start a line, be markup and run a command.
const CHILD: &str = r"\033[2J\n<b>$(id)";
const CHILD_AS_TEXT: &str = r"\u001b[2J\u000a<b>$(id)";

pub fn begin(node: &Node) -> Result<()> {
    let child = format!("printf '{CHILD}' >/proc/self/comm; x=x; while :; do x=$x$x; done");
    let script = format!("trap : USR1; sleep 9999 & wait; ({child}); sleep 9999 & wait");
    let limit = json!({ "resources": { "limits": { "memory": "32Mi" } } });
    node.apply(&Pod::new(DELETED_POD).once().timed(Duration::ZERO, 7))?;
    node.run_pod(&Pod::new(POD).script(&script).merge_container(MAIN, limit))?;
    // On cgroup v2 this kubelet has the OOM killer take a container's every process, and no setting against it.
    let group = format!("*/{}/memory.oom.group", node.container_id(POD, MAIN)?);
    node.run(&[
        "find",
        "/sys/fs/cgroup",
        "-ignore_readdir_race",
        "-path",
        &group,
        "-exec",
        "sh",
        "-c",
        "echo 0 >$0",
        "{}",
        ";",
    ])?;
    node.signal_container(POD, MAIN, Signal::USR1)?;

    node.wait_for_phase(DELETED_POD, Phase::Failed)?;
    node.delete(DELETED_POD)?;
    node.wait_until_gone(DELETED_POD)
}

pub fn check_the_event_and_the_page(node: &Node, alertmanager: &Alertmanager, reader: &Reader) -> Result<()> {
    let event = wait::until("the Event", || events(node)?.pop().context("there is none"))?;
    let message = event["message"].as_str().unwrap_or_default();
    // kubectl escapes some characters itself, and other readers of Events do not.
    ensure!(message.contains(CHILD_AS_TEXT) && !message.contains(char::is_control), "{event:#}");
    let told = ["State: Running", "Restart Count: 0", "Warning ExitMisreported", "OOM", CHILD_AS_TEXT];
    reader.expect(&format!("kubectl describe pod {POD}"), FINE, &told)?;

    let labels = [("alertname", ALERT), ("node", node.name()), ("namespace", "default"), ("owner", "workload")];
    let page = alertmanager.wait_for("firing", &labels)?;
    let text = page.annotations.get("description").with_context(|| format!("{page:#?}"))?;
    ensure!(text.contains("Cause: child_oom_killed.") && text.contains(&format!("default/{POD}")), "{page:#?}");
    let is_text = |value: &String| !value.contains(|c: char| c.is_control() || "<$".contains(c));
    ensure!(page.labels.values().chain(page.annotations.values()).all(is_text), "{page:#?}");

    let command = command_in(text)?;
    ensure!(message.ends_with(command), "the page gives `{command}`, and the Event says: {message}");
    let answer = reader.expect(command, TROUBLE, &[CHILD_AS_TEXT])?;
    ensure!(!answer.contains('\x1b'), "{answer:?}");
    Ok(())
}

pub fn check_that_a_new_agent_remembers(node: &Node, reader: &Reader) -> Result<()> {
    let evidence = || -> Result<_> {
        let findings = reader.json(&format!("kubectl plegwatch findings {POD}"))?;
        let [finding] = findings["findings"].as_array().map_or(&[][..], Vec::as_slice) else {
            bail!("expected one finding: {findings:#}");
        };
        Ok(["uid", "opened_at", "open", "summary"].map(|field| finding[field].clone()))
    };
    let before = evidence()?;
    PodAgent::on(node)?.replace()?;
    let after = evidence()?;
    ensure!(after == before, "{before:?} has become {after:?}");

    reader.expect(&format!("kubectl plegwatch exits {DELETED_POD}"), FINE, &[DELETED_POD, "code 7"])?;
    reader.expect(&format!("kubectl plegwatch timeline {DELETED_POD}"), FINE, &["code 7", "pod deleted"])?;
    let events = events(node)?;
    ensure!(events.len() == 1, "the new agent has told it again: {events:#?}");
    Ok(())
}

fn events(node: &Node) -> Result<Vec<Value>> {
    let selector = format!("source=plegwatch,involvedObject.name={POD}");
    let mut list = node.api(&format!("/api/v1/namespaces/default/events?fieldSelector={selector}"))?;
    Ok(serde_json::from_value(list["items"].take())?)
}
