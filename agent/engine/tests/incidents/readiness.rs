//! What a restart of the kubelet does to a pod's readiness.

use plegwatch_engine::*;

use crate::{
    assert_says,
    node::{Disturbance, Node},
};

fn set_ready(node: &mut Node, id: ContainerId, ready: bool) {
    node.patch(id, |pod| {
        let details = pod.details.as_mut().unwrap();
        details.containers = vec![ContainerProgress { name: "app".into(), running: true, ready, ..Default::default() }];
        details.ready = ready;
    });
}

#[test]
fn a_new_kubelet_that_calls_an_unready_pod_ready_is_doubted_however_late_it_gets_to_it() {
    for delay in [1, 33, 100] {
        let mut node = Node::new();
        let web = node.run("web");
        set_ready(&mut node, web, false);
        let (container, message) = (Some("app".into()), Some("Readiness probe failed".into()));
        let failure = Some(ProbeFailure::TimedOut);
        let event = RaisedEvent { pod: node.uid(web), container, reason: "Unhealthy".into(), message, failure };
        node.kubelet(KubeletEvent::Raised(event));
        node.wait(2);
        node.disturb(Disturbance::Restart(Source::Kubelet, 3), |_| {});
        node.wait(delay);
        node.spread(web);
        set_ready(&mut node, web, true);
        node.wait(10);
        assert_says(&node.verdict("web").summary, "may have forgotten that in container app the readiness probe");
        node.wait(25);
        assert_eq!(node.verdict("web").healthy, Some(true), "after {delay} s");
    }
}
