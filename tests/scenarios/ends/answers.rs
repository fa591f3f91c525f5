//! What `exits`, `explain`, `timeline`, the log and the metrics say of the ends.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{Agent, MAIN, wait};

use super::cases::Case;

fn list(agent: &Agent, arguments: &[&str]) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&agent.command(&[arguments, &["--json"]].concat())?.success()?)?)
}

/// An end is counted and logged once its reason is final.
pub fn expect(agent: &Agent, Case { pod, container, reason, grace_ran_out, words }: &Case) -> Result<()> {
    let name = pod.name();
    let end = wait::until(&format!("the end in pod {name}"), || {
        let ends = list(agent, &["exits", name])?;
        let end = ends.into_iter().find(|end| end["container"] == *container).context("none")?;
        let steps = list(agent, &["timeline", name])?;
        let is_its_reason = |step: &&Value| {
            step["container_id"] == end["container_id"] && step["event"].to_string().contains("the reason for its end")
        };
        steps.iter().find(is_its_reason).context("its reason is not final")?;
        list(agent, &["exits", name])?
            .into_iter()
            .find(|now| now["container_id"] == end["container_id"])
            .context("gone")
    })?;
    let description = end["description"].as_str().unwrap_or_default();
    ensure!(
        end["namespace"] == "default"
            && end["pod"] == name
            && end["reason"] == *reason
            && end["grace_ran_out"] == *grace_ran_out
            && words.iter().all(|words| description.contains(words)),
        "expected {reason} and {words:?}, and got {end}"
    );
    let explanation = agent.command(&["explain", name, "--json"])?.success()?;
    let deaths = serde_json::from_str::<Value>(&explanation)?["deaths"].take();
    let is_explained = deaths.as_array().into_iter().flatten().any(|death| death["reason"] == *reason);
    ensure!(is_explained, "{explanation}");
    Ok(())
}

pub fn the_timeline_shows_the_restart_and_the_flip(agent: &Agent) -> Result<()> {
    let brief = wait::until("the kubelet's restart and the flip of Ready", || {
        let steps = list(agent, &["timeline", "probed", "--brief"])?;
        let mut events = steps.iter().filter_map(|step| step["event"].as_str());
        for awaited in ["pod Ready", "the kubelet has stopped", "pod not Ready, written by kubelet", "pod Ready"] {
            ensure!(events.any(|event| event.starts_with(awaited)), "no {awaited:?} in {steps:?}");
        }
        Ok(steps)
    })?;
    ensure!(brief.iter().any(|step| step["event"] == "the kubelet is back"), "{brief:?}");
    ensure!(brief.iter().all(|step| step["routine"] == false), "{brief:?}");
    ensure!(list(agent, &["timeline", "probed"])?.iter().any(|step| step["routine"] == true));
    Ok(())
}

pub fn the_list_the_log_and_the_metric_agree(agent: &Agent) -> Result<()> {
    // The pod that restarts goes on ending, and only its latest ends are listed.
    let is_at_rest = |end: &Value| end["reason"] != "liveness_probe";
    let ends: Vec<_> = list(agent, &["exits", "--since=1h"])?.into_iter().filter(is_at_rest).collect();
    let mut counts = BTreeMap::new();
    for end in &ends {
        *counts.entry(end["reason"].as_str().context("no reason")?).or_insert(0.0) += 1.0;
    }
    for (reason, count) in counts {
        agent.wait_for_metric("plegwatch_container_ends_total", &[("reason", reason)], |counted| counted == count)?;
    }
    agent.wait_for_log("readmission")?;
    let log = agent.log();
    for end in &ends {
        let [id, reason] = ["container_id", "reason"].map(|field| end[field].as_str().unwrap_or_default());
        let logged =
            log.lines().filter(|line| ["container ended", id, reason].iter().all(|part| line.contains(part))).count();
        let is_ordinary = ["completed", "deleted", "spec_changed"].contains(&reason) && end["grace_ran_out"] == false;
        ensure!(logged == usize::from(!is_ordinary), "{logged} lines for {end}");
    }
    ensure!(list(agent, &["exits", "completed", "--since=1s"])?.is_empty());
    let table = agent.command(&["exits"])?.success()?;
    let has_row = |line: &str| line.split_whitespace().skip(1).take(4).eq(["default/failed", MAIN, "failed", "3"]);
    ensure!(table.lines().any(has_row), "{table}");
    Ok(())
}
