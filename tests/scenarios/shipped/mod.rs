//! The image, the chart, the rules and the dashboards, as an operator meets them.

mod conditions;
mod everyday;
mod exposure;
mod hung_runtime;
mod monitoring;
mod oom_kill;
mod options;
mod plugin;
mod pod_agent;
mod reader;
mod release;
mod upgrade;
mod workloads;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use testbed::{
    Alertmanager, Component, NODE_NAME, Node, Phase, Pleg, Pod, Prometheus, RestartPolicy, faults, probes, wait,
};

use hung_runtime::HungRuntime;
use pod_agent::PodAgent;
use reader::{Reader, UNKNOWN};
use release::Release;

/// It has the bugs that fill the dashboards.
const KUBERNETES: &str = "1.31.4";
const HUNG_NODE: &str = "worker-1";
const OOM_NODE: &str = "worker-2";

#[test]
fn from_helm_install_to_alerts_and_back() -> Result<()> {
    let node = Node::builder(KUBERNETES).with_controllers().start()?;
    let release = Release::install(&node, options::ALL)?;
    options::check(&node)?;
    release.check_rights()?;
    let alertmanager = Alertmanager::start(&node)?;
    let prometheus = monitoring::start_prometheus(&node)?;
    let reader = Reader::admit(&node)?;
    // On only while the chart starts no pod: under it, this kubelet might start the agent twice.
    node.switch_pleg(Pleg::Evented)?;
    monitoring::wait_for_all_sources(&prometheus, &node)?;

    let began = SystemTime::now();
    node.apply(&Pod::new("job").timed(Duration::from_secs(3), 0).restart_policy(RestartPolicy::Never))?;
    node.wait_for_phase("job", Phase::Succeeded)?;
    faults::unit_mismatch(&node, "web")?;
    node.run_pod(&Pod::new("worker"))?;
    faults::status_resync_loop(&node, "worker")?;
    faults::stale_cache(&node, "web")?;

    follow_pages_from_two_more_nodes(&release, &prometheus, &alertmanager, &reader)?;

    let alerts = [
        (NODE_NAME, "PlegwatchStaleCache"),
        (NODE_NAME, "PlegwatchStatusResyncLoop"),
        (NODE_NAME, "PlegwatchUnitMismatch"),
        (HUNG_NODE, hung_runtime::ALERT),
        (OOM_NODE, oom_kill::ALERT),
    ];
    monitoring::wait_for_only_these_alerts(&prometheus, &alerts)?;
    prometheus.wait_for(r#"plegwatch_finding_info{kind="stale_cache", namespace="default", pod="web"}"#)?;
    let empty_panels = monitoring::query_every_panel(&prometheus, began)?;
    monitoring::check_formats(&node, &prometheus)?;
    let findings = PodAgent::on(&node)?.command(&["findings"])?;
    ensure!(findings.contains("stale_cache"), "on the host, the command says: {findings}");

    node.switch_pleg(Pleg::Generic)?;
    update_to_unprivileged(&node, &release, &prometheus)?;
    uninstall_leaving_only_the_state(&node, release)?;
    // Last, so that an empty panel hides no other failure.
    ensure!(empty_panels.is_empty(), "these queries return nothing:\n{}", empty_panels.join("\n"));
    Ok(())
}

/// The incidents overlap, so that all share the wait for `staleAfter`.
fn follow_pages_from_two_more_nodes(
    release: &Release,
    prometheus: &Prometheus,
    alertmanager: &Alertmanager,
    reader: &Reader,
) -> Result<()> {
    let add_node = |name| {
        let node = release.add_node(name)?;
        monitoring::wait_for_all_sources(prometheus, &node).map(|()| node)
    };
    let hung_node = add_node(HUNG_NODE)?;
    let hung_runtime = HungRuntime::begin(&hung_node)?;

    let oom_node = add_node(OOM_NODE)?;
    oom_kill::begin(&oom_node)?;
    oom_kill::check_the_event_and_the_page(&oom_node, alertmanager, reader)?;
    oom_kill::check_that_a_new_agent_remembers(&oom_node, reader)?;

    hung_runtime.follow_the_page(alertmanager, reader)?;
    PodAgent::on(&oom_node)?.kill_unnoticed()?;
    hung_runtime.check_the_clusters_findings(reader, &oom_node)?;
    reader.expect("kubectl plegwatch status", UNKNOWN, &[&format!("{OOM_NODE} none"), "2 of 3 nodes answered"])?;

    hung_runtime.end(alertmanager)?;
    // By now its agent has been replaced, and the next one has missed several scrapes.
    monitoring::check_that_nothing_was_resolved(alertmanager, &oom_node)?;
    release.remove_node(oom_node)?;
    release.remove_node(hung_node)
}

fn update_to_unprivileged(node: &Node, release: &Release, prometheus: &Prometheus) -> Result<()> {
    wait_for_probes(node)?;
    let old_programs = PodAgent::on(node)?.programs()?;
    // The API server goes by name here, since a static C library resolves names in its own way.
    let by_name = r#"--set-json=extraEnv=[{"name":"KUBERNETES_SERVICE_HOST","value":"localhost"}]"#;
    release.upgrade(&["--set=privileged=false", by_name])?;
    wait_until_unloaded(&old_programs)?;

    PodAgent::on(node)?.check_capabilities(&[pod_agent::SYS_PTRACE, pod_agent::SYS_ADMIN])?;
    monitoring::wait_for_all_sources(prometheus, node)?;
    node.run_pod(&Pod::new("later"))?;
    prometheus.wait_for(r#"count(plegwatch_lag_seconds_count{transition="start"} > 0) == 3"#)?;
    node.kubectl(&["exec", release::NAMESPACE, "daemonset/plegwatch", "--", "plegwatch", "findings"]).map(drop)
}

fn uninstall_leaving_only_the_state(node: &Node, release: Release) -> Result<()> {
    let folder = node.host_path("/run/plegwatch");
    ensure!(folder.join("agent.sock").exists(), "the command socket is not on the host");
    wait_for_probes(node)?;
    let programs = PodAgent::on(node)?.programs()?;

    release.uninstall()?;
    wait_until_unloaded(&programs)?;
    let patched = patched_bytes(node)?;
    ensure!(patched == 0, "{patched} bytes of the kubelet's code are still patched");
    ensure!(!folder.exists(), "/run/plegwatch is left behind");
    ensure!(node.host_path("/var/lib/plegwatch").read_dir()?.next().is_some(), "the state folder is empty");
    Ok(())
}

fn patched_bytes(node: &Node) -> Result<usize> {
    probes::patched_bytes(node.process(Component::Kubelet)?.host_pid())
}

fn wait_for_probes(node: &Node) -> Result<()> {
    wait::for_count("probes in the kubelet's code", 1.0, || Ok(patched_bytes(node)? as f64)).map(drop)
}

fn wait_until_unloaded(programs: &BTreeSet<u32>) -> Result<()> {
    wait::until("the agent's kernel programs to be unloaded", || {
        let left = probes::still_loaded(programs);
        ensure!(left.is_empty(), "the kernel has {left:?}");
        Ok(())
    })
}
