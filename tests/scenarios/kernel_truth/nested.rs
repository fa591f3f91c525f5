//! The cgroups inside a container are its own business.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Agent, LAYERS, MAIN, Node, Pod, wait};

use super::cgroups::{Cgroups, is_v2};

/// More than the kernel programs' maps hold.
const NAMES: &str = "seq -f %064.0f 2100";

#[test]
fn a_containers_own_cgroups_affect_no_other_pod_and_its_own_limit_is_named() -> Result<()> {
    let node = Node::builder("1.34.3").kubelet_config(json!({ "singleProcessOOMKill": true })).start()?;
    let watch = || Agent::on(&node).beside_others().patient().logging_observations().watch();
    let (early, kernel_only) = (watch()?, watch_the_kernel(&node, &[])?);
    let limit = json!({ "resources": { "limits": { "memory": "256Mi" } } });
    node.run_pods(&[Pod::new("hoarder"), Pod::new("limited").merge_container(MAIN, limit)])?;
    early.expect_lag_samples(LAYERS, "start", 2)?;

    let hoarder = Cgroups::of(&node, "hoarder")?;
    hoarder.run("pids", &format!("{NAMES} | xargs mkdir"))?;
    let late = watch()?;
    let churn = format!(
        "cd {}; while :; do seq -f a%063.0f 200 | xargs mkdir; rmdir a*; sleep 0.2; done",
        hoarder.folder("pids")
    );
    let churn = node.spawn("churn", &["sh", "-ec", &churn])?;
    node.run_and_kill("bystander")?;
    ensure!(churn.exit_status().is_none(), "the churn has failed");
    drop(churn);
    for agent in [&early, &late] {
        agent.expect_lag_samples(LAYERS, "exit", 1)?;
        agent.wait_for_tracked_cgroups(4.0)?;
        agent.wait_for_metric("plegwatch_map_entries", &[("map", "cgroups")], |entries| entries == 4.0)?;
    }
    expect_no_record_was_wasted(&kernel_only)?;

    hit_inner_limit(&node, "limited")?;
    for agent in [&early, &late] {
        let kill = agent.wait_for_observation("/kernel/oom_kill", |kill| kill["victim"]["name"] == "dd")?;
        assert_eq!(kill["id"], node.container_id("limited", MAIN)?);
        assert_eq!(
            (&kill["limit"]["owner"], &kill["limit"]["bytes"]),
            (&json!({ "inner": "batch" }), &json!(16 << 20))
        );
        wait::until("explain to name the inner cgroup", || {
            let words = agent.command(&["explain", "limited"])?.success()?;
            ensure!(words.split_whitespace().collect::<Vec<_>>().join(" ").contains("cgroup batch"), "{words}");
            Ok(())
        })?;
    }

    expect_a_nested_node_to_work(&node, &hoarder, &early)?;
    for agent in [early, late] {
        agent.wait_for_relists(12)?;
        assert_eq!(agent.metric("plegwatch_lost_events_total", &[])?, 0.0);
        agent.assert_only(&[])?;
    }
    Ok(())
}

/// It finds no kubelet, so all its records are the tracepoints'.
fn watch_the_kernel(node: &Node, flags: &[&str]) -> Result<Agent> {
    let builder = Agent::on(node).beside_others().without_api().logging_observations();
    let agent = builder.flags(&["--kubelet-binary=/bin/true"]).flags(flags).start()?;
    agent.wait_for_metric("plegwatch_node_info", &[("api", "off")], |info| info == 1.0)?;
    agent.wait_for_sources(&["kernel"]).map(|()| agent)
}

fn expect_no_record_was_wasted(agent: &Agent) -> Result<()> {
    wait::until("as many records as events", || {
        let kinds = ["cgroup_created", "started", "exited", "cgroup_removed", "shim_exited"];
        let events: usize = kinds.iter().map(|kind| agent.observations(&format!("/kernel/{kind}")).len()).sum();
        let records = agent.metric("plegwatch_ring_records_total", &[("side", "produced")])?;
        ensure!(events >= 12 && records == events as f64, "{records} records for {events} events");
        Ok(())
    })
}

fn hit_inner_limit(node: &Node, pod: &str) -> Result<()> {
    let cgroups = Cgroups::of(node, pod)?;
    let limit = if is_v2(node) {
        cgroups.move_to("rest")?;
        "echo +memory >cgroup.subtree_control; mkdir batch; echo 16M >batch/memory.max"
    } else {
        "mkdir batch; echo 16M >batch/memory.limit_in_bytes"
    };
    cgroups.run("memory", limit)?;
    let [pids, memory] = ["pids", "memory"].map(|controller| cgroups.folder(controller));
    let join_container = if is_v2(node) { String::new() } else { format!("echo 0 >{pids}/cgroup.procs;") };
    let hog = format!(
        "{join_container} echo 0 >{memory}/batch/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=64M count=1"
    );
    let output = node.output(&["sh", "-ec", &hog])?;
    ensure!(output.status.code().is_none(), "it was not killed: {output:?}");
    Ok(())
}

/// As with kind, the inner agent's root is a container's cgroup. Its pod's cgroup is made by hand.
fn expect_a_nested_node_to_work(node: &Node, container: &Cgroups<'_>, outer: &Agent) -> Result<()> {
    let root = format!("--cgroup-mount={}", container.folder("pids"));
    let inner = watch_the_kernel(node, &[&root])?;
    let id = "b".repeat(64);
    container.run("pids", &format!("mkdir -p kubepods/podinner/{id}"))?;
    let is_inner = |created: &Value| created["id"] == id && created["pod"] == "inner";
    inner.wait_for_observation("/kernel/cgroup_created", is_inner)?;
    outer.wait_for_relists(1)?;
    ensure!(!outer.log().contains(&id), "the outer agent took the inner node's container");
    Ok(())
}
