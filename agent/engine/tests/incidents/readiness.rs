//! What a restart of the kubelet does to a pod's readiness.

use plegwatch_engine::*;

use crate::{
    assert_says,
    node::{Disturbance, Node, pod_name},
};

fn set_ready(node: &mut Node, id: ContainerId, ready: bool) {
    node.patch(id, |pod| {
        let details = pod.details.as_mut().unwrap();
        details.containers = vec![ContainerProgress { name: "app".into(), running: true, ready, ..Default::default() }];
        details.ready = ready;
    });
}

fn fail_probe_and_restart_the_kubelet(node: &mut Node, id: ContainerId) {
    set_ready(node, id, false);
    let (container, message) = (Some("app".into()), Some("Readiness probe failed".into()));
    let failure = Some(ProbeFailure::TimedOut);
    let event = RaisedEvent { pod: node.uid(id), container, reason: "Unhealthy".into(), message, failure };
    node.kubelet(KubeletEvent::Raised(event));
    node.wait(2);
    node.disturb(Disturbance::Restart(Source::Kubelet, 3), |_| {});
}

#[test]
fn a_new_kubelet_that_calls_an_unready_pod_ready_is_doubted_however_late_it_gets_to_it() {
    for delay in [1, 33, 100] {
        let mut node = Node::new();
        let web = node.run("web");
        fail_probe_and_restart_the_kubelet(&mut node, web);
        node.wait(delay);
        node.spread(web);
        set_ready(&mut node, web, true);
        node.wait(10);
        assert_says(&node.verdict("web").summary, "may have forgotten that in container app the readiness probe");
        node.wait(25);
        assert_eq!(node.verdict("web").healthy, Some(true), "after {delay} s");
    }
}

/// The agent sees the pod arrive, and its container start.
fn start_with_probe(node: &mut Node, kind: ProbeKind) -> ContainerId {
    let sandbox = node.schedule_pod("web");
    node.patch(sandbox, |pod| {
        let (port, first_run_seconds) = (None, None);
        let probes =
            vec![Probe { kind, runs_command: true, port, has_host: false, timeout_seconds: 1, first_run_seconds }];
        let containers = vec![ContainerSpec { name: "app".into(), probes, ..ContainerSpec::default() }];
        pod.details.as_mut().unwrap().spec = Some(PodSpec { containers, ..PodSpec::default() });
    });
    node.read_cache(sandbox, node.now);
    let web = node.create(sandbox, "app");
    let call = LifecycleCall { method: Method::StartContainer, target: Target::Container(web), container: None };
    node.kubelet(KubeletEvent::CallBegan(call));
    node.wait(1);
    node.exec(web);
    node.tell_runtime(web);
    node.write_cache(web);
    node.end_sync(web);
    web
}

pub fn last_two_spans(node: &Node) -> Vec<(PodStage, f64)> {
    let spans = node.engine.explain_pod(&pod_name("web"), node.now).unwrap().spans;
    spans.iter().rev().take(2).map(|span| (span.stage, span.seconds.round())).collect()
}

#[test]
fn a_start_is_not_over_when_a_new_kubelet_calls_it_ready_before_its_first_probe() {
    let mut node = Node::new();
    let web = start_with_probe(&mut node, ProbeKind::Startup);
    set_ready(&mut node, web, false);
    node.disturb(Disturbance::Restart(Source::Kubelet, 3), |_| {});
    node.spread(web);
    set_ready(&mut node, web, true);
    node.wait(4);
    assert_says(&node.verdict("web").summary, "may call container app ready before it has probed it");
    set_ready(&mut node, web, false);
    node.wait(2);
    set_ready(&mut node, web, true);
    node.wait(40);
    assert_eq!(node.verdict("web").healthy, Some(true));
    assert_eq!(last_two_spans(&node), [(PodStage::Running, 40.0), (PodStage::Probes, 10.0)]);
}

#[test]
fn a_restart_of_the_agent_while_ready_is_doubted_keeps_its_date() {
    let mut node = Node::new();
    let web = start_with_probe(&mut node, ProbeKind::Readiness);
    fail_probe_and_restart_the_kubelet(&mut node, web);
    node.spread(web);
    set_ready(&mut node, web, true);
    node.wait(20);
    let inheritance = node.inheritance_with_pods();
    node.restart_agent();
    node.emit(Event::Inherited(inheritance));
    node.wait(15);
    assert_eq!(last_two_spans(&node), [(PodStage::Running, 35.0), (PodStage::Probes, 6.0)]);
}
