//! Every released public name still exists. `names.txt` was listed from the releases, and only ever grows.
//!
//! Each test leaves the names that it saw in `target/tmp/`, from where those of the next release can be added.

mod listing;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use plegwatch_dashboards::rules;
use serde_json::Value;
use testbed::{Agent, LAYERS, MAIN, Node, Pod, Signal, wait};

use self::listing::Names;
use crate::why::json;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const NEED_A_NODE: [&str; 4] = ["json", "log", "metric", "route"];

fn ensure_released_are_among(present: &Names, on_a_node: bool) -> Result<()> {
    let file = if on_a_node { "names-on-a-node.txt" } else { "names-without-a-node.txt" };
    fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(file), present.to_string())?;
    let needs_a_node = |name: &str| NEED_A_NODE.iter().any(|sort| name.split(' ').next() == Some(sort));
    let released: Vec<_> = include_str!("names.txt").lines().filter(|name| needs_a_node(name) == on_a_node).collect();
    let missing: Vec<_> = released.iter().filter(|name| !present.contains(name)).collect();
    ensure!(!released.is_empty() && missing.is_empty(), "these released names are gone: {missing:#?}");
    Ok(())
}

fn printed(arguments: &[&str]) -> Result<String> {
    let output = Command::new(Agent::program()).env_clear().args(arguments).output()?;
    ensure!(output.status.success(), "{output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

#[test]
fn commands_flags_variables_evidence_alerts_and_chart_values_keep_their_names() -> Result<()> {
    let mut names = Names::default();
    for command in listing::commands(&printed(&["--help"])?) {
        names.add_command(command, &printed(&[command, "--help"])?);
    }
    for sample in ["demo-v1.pwr", "stall-v1.pwr"] {
        let findings: Vec<Value> =
            serde_json::from_str(&printed(&["replay", &format!("{ROOT}/samples/{sample}"), "--json"])?)?;
        for finding in findings {
            names.add_fields(
                &format!("evidence {} ", finding["kind"].as_str().unwrap_or_default()),
                &finding["evidence"],
            );
        }
    }
    rules::alerts().iter().for_each(|alert| names.add(format!("alert {}", alert.name)));
    rules::recordings().iter().for_each(|rule| names.add(format!("rule {}", rule.name)));
    names.add_values(
        "value ",
        &serde_json::from_slice(&fs::read(format!("{ROOT}/deploy/helm/plegwatch/values.schema.json"))?)?,
    );
    ensure_released_are_among(&names, false)
}

#[test]
fn routes_metrics_answers_and_log_lines_keep_their_names() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).flags(&["--log-format=json"]).watch()?;
    node.run_pods(&[Pod::new("victim").once(), Pod::new("stopping").slow_to_stop(Duration::from_secs(600))])?;
    agent.expect_lag_samples(LAYERS, "start", 2)?;
    node.delete("stopping")?;
    let shim = node.signal_shim("victim", MAIN, Signal::STOP)?;
    node.signal_container("victim", MAIN, Signal::KILL)?;
    agent.wait_for_finding("stale_runtime")?;

    let mut names = Names::default();
    for route in ["/metrics", "/healthz", "/readyz"] {
        agent.get(route)?.success()?;
        names.add(format!("route {route}"));
    }
    let questions: [(_, &[_]); 6] = [
        ("findings", &["findings"]),
        ("explain-pod", &["explain", "default/victim"]),
        ("explain-pod", &["explain", "default/stopping"]),
        ("explain-node", &["explain"]),
        ("timeline", &["timeline", "default/victim"]),
        ("bundle", &["bundle", "node.pwr"]),
    ];
    for (answer, arguments) in questions {
        names.add_fields(&format!("json {answer} "), &json(&agent, arguments)?);
    }
    let doctor = node.run(&[&Agent::program().to_string_lossy(), "doctor", "--json"])?;
    names.add_fields("json doctor ", &serde_json::from_str(&doctor)?);
    names.add_metrics(&agent.get("/metrics")?.success()?)?;

    node.signal(shim, Signal::CONT)?;
    agent.wait_for_log("finding closed")?;
    // Some series are brought up to date only every few seconds.
    wait::until("every released name", || {
        names.add_metrics(&agent.get("/metrics")?.success()?)?;
        agent.log().lines().try_for_each(|line| names.add_log_line(line))?;
        ensure_released_are_among(&names, true)
    })
}
