//! `stale_pod_resources`.

use plegwatch_engine::*;

use crate::node::{Node, pod_name};

/// Its container has exited, and podresources still lists its CPU.
fn ended_pod(node: &mut Node, name: &str, guaranteed: bool, phase: Phase) {
    let id = node.run(name);
    node.holdings.push(Holding { pod: pod_name(name), cpus: vec![1], memory_bytes: 0 });
    node.exit(id, 0);
    node.spread(id);
    node.patch(id, |pod| (pod.guaranteed, pod.summary.phase) = (guaranteed, phase));
}

fn listings(node: &Node) -> usize {
    node.times_asked(|query| *query == Query::PodResources)
}

#[test]
fn a_completed_pod_that_keeps_its_cpu_is_found_without_polling() {
    let mut node = Node::new();
    ended_pod(&mut node, "job", true, Phase::Succeeded);
    node.wait(61);
    assert_eq!(node.expect_only(Kind::StalePodResources).evidence["cpus"][0], 1);
    node.wait(900);
    assert_eq!(listings(&node), 5);
    node.holdings.clear();
    node.wait(1000);
    node.expect_closed("the resources are no longer listed");
}

#[test]
fn pods_that_gave_their_cpus_back_share_their_calls() {
    let mut node = Node::new();
    for name in ["a", "b", "c", "d", "e"] {
        ended_pod(&mut node, name, true, Phase::Succeeded);
    }
    node.holdings.clear();
    node.wait(1000);
    node.expect_quiet();
    assert_eq!(listings(&node), 2);
}

#[test]
fn a_pod_between_restarts_or_with_shared_cpus_is_not_even_asked_about() {
    let mut node = Node::new();
    ended_pod(&mut node, "crashing", true, Phase::Running);
    ended_pod(&mut node, "burstable", false, Phase::Succeeded);
    node.wait(1000);
    node.expect_quiet();
    assert_eq!(listings(&node), 0);
}
