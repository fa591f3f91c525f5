//! What lets answers be gathered by workload.

use plegwatch_engine::*;

use crate::node::{Node, pod_name};

fn web() -> Option<Workload> {
    Some(Workload { kind: "Deployment".into(), name: "web".into(), through: Some("web-7d4b9".into()) })
}

fn replica(node: &mut Node, name: &str) -> ContainerId {
    let id = node.run(name);
    node.patch(id, |pod| {
        let details = pod.details.as_mut().unwrap();
        let app = ContainerSpec { name: "app".into(), ..ContainerSpec::default() };
        (details.workload, details.spec) = (web(), Some(PodSpec { containers: vec![app], ..PodSpec::default() }));
    });
    id
}

#[test]
fn an_end_knows_its_workload_though_the_pod_was_deleted_first() {
    let mut node = Node::new();
    let id = replica(&mut node, "web-a");
    node.withdraw(id);
    node.exit(id, 3);
    node.delete_pod(id);
    node.wait(3600);
    node.expect_empty_tables();
    let ends = node.engine.exits(None, None, node.now);
    assert_eq!(ends.iter().map(|end| end.death.workload.clone()).collect::<Vec<_>>(), [web()]);
    assert_eq!(node.engine.explain_pod(&pod_name("web-a"), node.now).unwrap().workload, web());
}

#[test]
fn a_finding_knows_its_workload() {
    let mut node = Node::new();
    let id = replica(&mut node, "web-a");
    node.exit(id, 3);
    node.wait(120);
    assert_eq!(node.expect_only(Kind::StaleRuntime).workload, web());
}

#[test]
fn replicas_with_one_trouble_have_one_cause_and_another_trouble_has_another() {
    let mut node = Node::new();
    let causes = [("web-a", 7), ("web-b", 7), ("web-c", 1)].map(|(name, code)| {
        let id = replica(&mut node, name);
        node.wait(code.into());
        node.exit(id, code);
        node.spread(id);
        node.wait(5);
        node.verdict(name).cause.unwrap()
    });
    assert_eq!(causes, [7, 7, 1].map(|code| format!("container app exits with code {code}")));
}
