//! The image, the chart, the rules and the dashboards, as an operator meets them.

mod monitoring;
mod options;
mod release;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use testbed::{Component, Node, Phase, Pleg, Pod, Prometheus, RestartPolicy, faults, probes, wait};

use release::Release;

#[test]
fn from_helm_install_to_alerts_and_back() -> Result<()> {
    let node = Node::builder("1.31.4").with_controllers().start()?;
    let prometheus = Prometheus::start(&node)?;
    let release = Release::install(&node, options::ALL)?;
    options::check(&node)?;
    release.check_that_it_may_only_read_pods()?;
    // On only while the chart starts no pod: under it, this kubelet might start the agent twice.
    node.switch_pleg(Pleg::Evented)?;
    monitoring::wait_for_all_sources(&prometheus)?;

    let began = SystemTime::now();
    node.apply(&Pod::new("job").timed(Duration::from_secs(3), 0).restart_policy(RestartPolicy::Never))?;
    node.wait_for_phase("job", Phase::Succeeded)?;
    faults::unit_mismatch(&node, "web")?;
    node.run_pod(&Pod::new("worker"))?;
    faults::status_resync_loop(&node, "worker")?;
    faults::stale_cache(&node, "web")?;

    let alerts = ["PlegwatchStaleCache", "PlegwatchStatusResyncLoop", "PlegwatchUnitMismatch"];
    monitoring::wait_for_only_these_alerts(&prometheus, &alerts)?;
    prometheus.wait_for(r#"plegwatch_finding_info{kind="stale_cache", namespace="default", pod="web"}"#)?;
    let empty_panels = monitoring::query_every_panel(&prometheus, began)?;
    monitoring::check_formats(&node, &prometheus)?;
    let findings = release.agent()?.command(&["findings"])?;
    ensure!(findings.contains("stale_cache"), "on the host, the command says: {findings}");

    node.switch_pleg(Pleg::Generic)?;
    update_to_unprivileged(&node, &release, &prometheus)?;
    uninstall_without_a_trace(&node, release)?;
    // Last, so that an empty panel hides no other failure.
    ensure!(empty_panels.is_empty(), "these queries return nothing:\n{}", empty_panels.join("\n"));
    Ok(())
}

fn update_to_unprivileged(node: &Node, release: &Release, prometheus: &Prometheus) -> Result<()> {
    wait_for_probes(node)?;
    let old_programs = release.agent()?.programs()?;
    // The API server goes by name here, since a static C library resolves names in its own way.
    let by_name = r#"--set-json=extraEnv=[{"name":"KUBERNETES_SERVICE_HOST","value":"localhost"}]"#;
    release.upgrade(&["--set=privileged=false", by_name])?;
    wait_until_unloaded(&old_programs)?;

    release.agent()?.check_capabilities(&[release::SYS_PTRACE, release::SYS_ADMIN])?;
    monitoring::wait_for_all_sources(prometheus)?;
    node.run_pod(&Pod::new("later"))?;
    prometheus.wait_for(r#"count(plegwatch_lag_seconds_count{transition="start"} > 0) == 3"#)?;
    node.kubectl(&["exec", "--namespace=kube-system", "daemonset/plegwatch", "--", "plegwatch", "findings"]).map(drop)
}

fn uninstall_without_a_trace(node: &Node, release: Release) -> Result<()> {
    let folder = node.host_path("/run/plegwatch");
    ensure!(folder.join("agent.sock").exists(), "the command socket is not on the host");
    wait_for_probes(node)?;
    let programs = release.agent()?.programs()?;

    release.uninstall()?;
    wait_until_unloaded(&programs)?;
    let patched = patched_bytes(node)?;
    ensure!(patched == 0, "{patched} bytes of the kubelet's code are still patched");
    ensure!(!folder.exists(), "/run/plegwatch is left behind");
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
