//! A container is its init, wherever that goes and whenever the agent came.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::{Agent, Finding, MAIN, Node, NodePid, Phase, Pod, Signal, wait};

use super::{cgroups::Cgroups, runtime};

const STOPPED_SHIMS: [&str; 4] = ["sibling", "child", "early-exec", "cgroup-removed"];
const HUNG_DELETE: &str = "hung-delete";
const SANDBOXED: &str = "sandboxed";

#[test]
fn a_dead_init_is_found_wherever_it_was_and_a_live_one_is_left_alone() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    runtime::install(&node)?;
    let watch = || Agent::on(&node).beside_others().logging_observations().watch();
    let early = watch()?;
    start_pods(&node)?;
    let sibling = Cgroups::of(&node, "sibling")?;
    sibling.move_to("../buildkit")?;
    sibling.remove()?;
    Cgroups::of(&node, "child")?.move_to(&"a".repeat(64))?;
    exec_again(&node, "child")?;

    let after_the_moves = watch()?;
    for pod in STOPPED_SHIMS {
        let (id, init) = (node.container_id(pod, MAIN)?, node.container_pid(pod, MAIN)?.0);
        let starts = early.observations("/kernel/started").into_iter().filter(|start| start["id"] == id);
        assert_eq!(starts.map(|start| start["pid"].clone()).collect::<Vec<_>>(), [init], "{pod}");
        let alive = json!({ "id": id, "pod": node.pod_uid(pod)?, "presence": { "alive": init } });
        after_the_moves.wait_for_observation("/kernel/census/containers", |all| {
            all.as_array().is_some_and(|all| all.contains(&alive))
        })?;
    }
    assert_eq!(runtime::early_exit_code(&node, "early-exec")?, 3);
    after_the_moves.outlast_stale_after()?;
    for agent in [&early, &after_the_moves] {
        assert_eq!(agent.observations("/kernel/exited").first(), None);
        agent.assert_only(&[])?;
    }

    let gate = runtime::hold_delete(&node, HUNG_DELETE)?;
    let hung = node.signal_container(HUNG_DELETE, MAIN, Signal::KILL)?;
    let shims = STOPPED_SHIMS.map(|pod| kill_behind_the_shim(&node, pod)).into_iter().collect::<Result<Vec<_>>>()?;
    let sandboxed_shim = kill_behind_the_shim(&node, SANDBOXED)?;
    Cgroups::of(&node, "cgroup-removed")?.remove()?;
    wait::until("the shim to reap init", || {
        ensure!(!node.host_path(&format!("/proc/{}", hung.0)).exists(), "it is still there");
        Ok(())
    })?;

    let agents = [early, after_the_moves, watch()?];
    for (agent, saw_the_exits) in agents.iter().zip([true, true, false]) {
        for (pod, shim) in STOPPED_SHIMS.iter().zip(&shims) {
            let cause = format!("its shim containerd-shim (pid {}) is stopped", shim.0);
            expect_stale(&node, agent, pod, &cause, saw_the_exits)?;
        }
        expect_stale(&node, agent, HUNG_DELETE, "the OCI runtime ", saw_the_exits)?;
        agent.wait_for_metric("plegwatch_unjudged_containers", &[("reason", "sandboxed")], |count| count == 1.0)?;
    }
    agents[2].wait_for_relists(3)?;

    drop(gate);
    shims.into_iter().chain([sandboxed_shim]).try_for_each(|shim| node.signal(shim, Signal::CONT))?;
    STOPPED_SHIMS.iter().chain(&[HUNG_DELETE]).try_for_each(|pod| node.wait_for_phase(pod, Phase::Failed))?;
    for agent in agents {
        agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
        agent.assert_only(&["stale_runtime"; 5])?;
    }
    Ok(())
}

fn start_pods(node: &Node) -> Result<()> {
    node.run_pods(&[
        Pod::new("sibling").once(),
        Pod::new("child").once().script("trap : USR1; sleep 9999 & wait; exec sleep 9999"),
        // With the host's PIDs, no process is told from init by being PID 1.
        runtime::with_early_exec(Pod::new("early-exec").once().merge(json!({ "spec": { "hostPID": true } }))),
        Pod::new("cgroup-removed").once(),
        Pod::new(HUNG_DELETE).once(),
        Pod::new(SANDBOXED).once().merge(json!({ "spec": { "runtimeClassName": runtime::SANDBOXING_HANDLER } })),
    ])
}

fn exec_again(node: &Node, pod: &str) -> Result<()> {
    let init = node.signal_container(pod, MAIN, Signal::USR1)?;
    wait::until("init's second exec", || {
        let name = fs::read_to_string(node.host_path(&format!("/proc/{}/comm", init.0)))?;
        ensure!(name.trim() == "sleep", "it is still {name}");
        Ok(())
    })
}

/// Returns the shim, which is left stopped.
fn kill_behind_the_shim(node: &Node, pod: &str) -> Result<NodePid> {
    let shim = node.signal_shim(pod, MAIN, Signal::STOP)?;
    node.signal_container(pod, MAIN, Signal::KILL).map(|_| shim)
}

fn expect_stale(node: &Node, agent: &Agent, pod: &str, cause: &str, saw_the_exit: bool) -> Result<()> {
    let names_it = |finding: &Finding| finding.pod.as_deref() == Some(pod) && finding.summary.contains(cause);
    let finding = agent.wait_for_finding_where(&format!("{cause:?} of pod {pod}"), names_it)?;
    ensure!(finding.kind == "stale_runtime", "{finding:#?}");
    if saw_the_exit {
        finding.assert_evidence(json!({ "kernel_exit_code": 137 }))?;
    }
    finding.assert_on_container(node, pod, MAIN)
}
