//! What `explain` makes of a pod and of the node.

use plegwatch_engine::*;

use crate::{
    assert_says,
    causes::stalled_on_web_with_db_stale,
    node::{Node, pod_name},
    stale::stopped_shim,
};

#[test]
fn a_healthy_pod_agrees_everywhere_and_an_unknown_one_has_no_explanation() {
    let mut node = Node::new();
    node.run("web");
    assert_eq!(node.engine.explain_pod(&pod_name("web"), node.now).unwrap().verdict.healthy, Some(true));
    assert_eq!(node.engine.explain_node(node.now).running_containers, 1);
    assert_eq!(node.engine.explain_pod(&pod_name("other"), node.now), None);
}

#[test]
fn the_shim_is_named_before_any_finding_is_due() {
    let mut node = Node::new();
    let web = node.run("web");
    node.inspection = stopped_shim();
    node.exit(web, 0);
    node.wait(10);
    let explanation = node.engine.explain_pod(&pod_name("web"), node.now).unwrap();
    let layers: Vec<_> =
        explanation.containers[0].layers.iter().map(|view| (view.state, view.behind_seconds)).collect();
    let behind = (Some(State::Running), Some(10.0));
    assert_eq!(layers, [(Some(State::Exited), None), behind, behind, behind]);
    assert_eq!(explanation.verdict.healthy, None);
    assert_says(&explanation.verdict.summary, "the runtime layer is 10.0s behind");
    assert_says(&explanation.verdict.summary, "containerd-shim (pid 77) is stopped");
}

#[test]
fn a_bystander_is_pointed_at_the_cause_in_another_pod() {
    let (node, ..) = stalled_on_web_with_db_stale();
    let (bystander, whole) =
        (node.engine.explain_pod(&pod_name("db"), node.now).unwrap(), node.engine.explain_node(node.now));
    assert_eq!(bystander.verdict, whole.verdict);
    assert_says(&whole.verdict.summary, "UpdateContainerResources call for container app of pod shop/web");
    assert_eq!((bystander.findings.len(), bystander.calls.len(), whole.calls.len()), (2, 0, 2));
}

#[test]
fn a_layer_out_of_view_never_reads_as_healthy() {
    let mut node = Node::new();
    node.run("web");
    node.emit(Event::Gap(Source::Kubelet));
    node.emit(Event::Down(Source::Api));
    let verdict = node.engine.explain_node(node.now).verdict;
    assert_eq!(verdict.healthy, None);
    assert_says(&verdict.summary, "not every layer is in view: cache, api");
}
