//! An agent that is starved of CPU.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, LAYERS, MAIN, Node, Pod};

use super::kill_behind_a_stopped_shim;
use crate::why::{json, text};

/// The shorter one makes a turn late only if a deadline falls early in it. The longer one always does.
const FREEZES: [Duration; 3] = [Duration::from_secs(3), Duration::from_secs(3), Duration::from_secs(5)];
const MOST_ROUNDS: usize = 8;

#[test]
fn freezes_open_no_finding_and_hide_none_and_a_long_hook_is_not_the_apis_fault() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let steady = Agent::on(&node).watch()?;
    let frozen = Agent::on(&node).beside_others().logging_observations().watch()?;
    node.run_pods(&[Pod::new("victim").once(), Pod::new("leaving")])?;
    frozen.expect_lag_samples(LAYERS, "start", 2)?;

    frozen.freeze()?;
    let hook = json!({ "lifecycle": { "postStart": { "exec": { "command": ["sleep", "300"] } } } });
    node.apply(&Pod::new("in-its-hook").merge_container(MAIN, hook))?;
    node.delete("leaving")?;
    node.run_and_kill("unseen")?;
    steady.expect_lag_samples(&["cache"], "start", 4)?;
    node.wait_until_gone("leaving")?;
    outlast_a_hook(&steady, "in-its-hook")?;
    frozen.thaw()?;
    frozen.wait_for_observation("/late", |_| true)?;
    steady.outlast_stale_after()?;
    for agent in [&frozen, &steady] {
        agent.wait_for_finding("pod_stuck")?.assert_evidence(json!({ "stage": "post_start" }))?;
        agent.assert_only(&["pod_stuck"])?;
    }

    kill_behind_a_stopped_shim(&node, "victim")?;
    let round = || {
        FREEZES.iter().try_for_each(|freeze| {
            frozen.freeze()?;
            thread::sleep(*freeze);
            frozen.thaw()?;
            steady.wait_for_relists(2)
        })
    };
    let mut rounds = 0;
    while frozen.findings()?.iter().all(|finding| finding.kind != "stale_runtime") {
        ensure!(rounds < MOST_ROUNDS, "nothing was found in {rounds} rounds of freezes");
        round()?;
        rounds += 1;
    }
    round()?;
    assert!(frozen.observations("/late").len() > rounds);
    for agent in [frozen, steady] {
        let finding = agent.wait_for_finding("stale_runtime")?;
        finding.assert_on_container(&node, "victim", MAIN)?;
        assert!(finding.open, "{finding:#?}");
        agent.assert_only(&["pod_stuck", "stale_runtime"])?;
        assert_eq!(json(&agent, &["explain", "victim"])?["verdict"]["healthy"], false);
    }
    Ok(())
}

/// The API waits for the hook, so it is not behind.
fn outlast_a_hook(agent: &Agent, pod: &str) -> Result<()> {
    for _ in 0..7 {
        agent.wait_for_relists(2)?;
        for answer in [text(agent, &["explain", pod])?, text(agent, &["explain"])?] {
            ensure!(!answer.contains("finding opens") && !answer.contains("by up to 0ms"), "{answer}");
        }
        let verdict = &json(agent, &["explain", pod])?["verdict"];
        ensure!(verdict["healthy"] != true, "{verdict}");
    }
    Ok(())
}
