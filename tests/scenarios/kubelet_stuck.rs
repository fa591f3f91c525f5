//! The kubelet is behind for the whole node. One finding says why, and explains those on single pods.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::cri::Fate;
use testbed::{Agent, MAIN, Node, Pod, Signal, faults, wait};

use crate::why::{json, text};

const MOST_SERIES: usize = 600;
const MOST_FINDING_INFO: usize = 32;
const MOST_OF_WORKLOADS: usize = 20 + 2 * 8;

fn roots(agent: &Agent) -> Result<Vec<u64>> {
    Ok(agent.findings()?.into_iter().filter(|finding| finding.caused_by.is_none()).map(|root| root.id).collect())
}

fn pods(count: usize) -> Vec<Pod> {
    (0..count).map(|number| Pod::new(&format!("pod-{number}")).once()).collect()
}

#[test]
fn a_throttled_status_queue_explains_every_late_status() -> Result<()> {
    let node = Node::builder("1.34.3").kubelet_config(json!({ "kubeAPIQPS": 1, "kubeAPIBurst": 1 })).start()?;
    let agent = Agent::on(&node).watch()?;
    node.run_pods(&pods(12))?;

    let throttled = agent.wait_for_finding("kubelet_stuck")?;
    throttled.assert_evidence(json!({ "loop": "status" }))?;
    assert!(throttled.next_step.contains("kubeAPIQPS"), "{throttled:#?}");
    agent.wait_for_metric("plegwatch_findings_open", &[], |open| open == 0.0)?;
    let found = agent.findings()?;
    assert!(found.iter().any(|finding| finding.kind == "stale_api"), "{found:#?}");
    assert_eq!(roots(&agent)?, [throttled.id], "{found:#?}");
    Ok(())
}

/// The proxy stands in for a runtime that is overloaded.
#[test]
fn slow_starts_and_a_slow_relist_are_each_one_finding_and_blame_no_shim() -> Result<()> {
    let node = Node::builder("1.34.3").with_cri_proxy().start()?;
    let agent = Agent::on(&node).watch()?;
    let (pods, proxy) = (pods(8), node.cri_proxy()?);
    proxy.treat_replies("RunPodSandbox", Fate::Delay(Duration::from_secs(25)));
    node.apply_all(&pods)?;
    let backlog = agent.wait_for_finding("runtime_call_stuck")?;
    let late = Agent::on(&node).beside_others().stale_after(Duration::from_secs(4)).watch()?;
    assert_eq!(late.wait_for_finding("runtime_call_stuck")?.pod, None);
    drop(late);
    pods.iter().try_for_each(|pod| node.wait_until_running(pod.name()))?;
    agent.wait_until_closed(&backlog)?;
    assert_eq!((&backlog.pod, roots(&agent)?), (&None, vec![backlog.id]), "{:#?}", agent.findings()?);

    let inits = pods.iter().map(|pod| node.container_pid(pod.name(), MAIN)).collect::<Result<Vec<_>>>()?;
    for method in ["PodSandboxStatus", "ContainerStatus"] {
        proxy.treat_replies(method, Fate::Delay(Duration::from_millis(2200)));
    }
    inits.into_iter().try_for_each(|init| node.signal(init, Signal::KILL))?;

    let slow = agent.wait_for_finding("relist_stalled")?;
    assert!(slow.summary.contains("inspects the changed pods in turn"), "{slow:#?}");
    let before = proxy.calls("PodSandboxStatus") as f64;
    wait::for_count("more pods to be inspected", before + 4.0, || Ok(proxy.calls("PodSandboxStatus") as f64))?;
    proxy.heal();
    agent.wait_until_closed(&slow)?;
    let found = agent.findings()?;
    assert!(found.iter().all(|finding| finding.kind != "stale_runtime"), "{found:#?}");
    assert_eq!(roots(&agent)?, [backlog.id, slow.id], "{found:#?}");
    Ok(())
}

#[test]
fn a_sync_loop_that_waits_for_a_dead_mount_is_found_by_a_late_agent_too() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let agent = Agent::on(&node).logging_observations().watch()?;
    node.run_pods(&[Pod::new("mounted"), Pod::new("bystander")])?;
    // The look-alike: no worker is given anything to do, because there is nothing.
    agent.wait_for_observation("/kubelet/stack", |read| read["of"] == "sync_loop" && read["stack"].is_object())?;
    agent.assert_only(&[])?;

    let mount = format!("/var/lib/kubelet/pods/{}/volumes/kubernetes.io~csi/data/mount", node.pod_uid("mounted")?);
    let server = faults::dead_mount(&node, &mount)?;
    node.force_delete("mounted")?;
    let first = agent.wait_for_finding("kubelet_stuck")?;
    node.apply(&Pod::new("newcomer"))?;
    let late = Agent::on(&node).beside_others().watch()?;
    for agent in [&agent, &late] {
        let stuck = agent.wait_for_finding("kubelet_stuck")?;
        stuck.assert_evidence(json!({ "loop": "sync" }))?;
        assert!(stuck.summary.contains("os.Stat") && stuck.summary.contains(&mount), "{stuck:#?}");
        wait::until("the new pod to be waiting for the kubelet", || {
            let answer = json(agent, &["explain", "newcomer"])?;
            ensure!(answer["stage"]["name"] == "unseen" && answer["verdict"]["healthy"] == false, "{answer:#}");
            Ok(())
        })?;
        assert_ne!(json(agent, &["explain", "bystander"])?["verdict"]["healthy"], true);
        assert!(text(agent, &["explain", "bystander"])?.contains("sync loop"));
        assert_eq!(roots(agent)?, [stuck.id], "{:#?}", agent.findings()?);
    }
    let comes_and_goes = |name: &str| name == "plegwatch_finding_info" || name.starts_with("plegwatch_workload_");
    let others = agent.metrics()?.samples.iter().filter(|sample| !comes_and_goes(&sample.name)).count();
    let most = others + MOST_FINDING_INFO + MOST_OF_WORKLOADS;
    assert!(most <= MOST_SERIES, "{others} series leave no room for those of findings and workloads");

    drop(server);
    node.run(&["umount", "-l", &mount])?;
    node.wait_until_running("newcomer")?;
    agent.wait_until_closed(&first).map(drop)
}
