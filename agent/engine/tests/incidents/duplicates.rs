//! `duplicate_container`.

use plegwatch_engine::*;

use crate::node::{Fate, Node};

#[test]
fn two_live_copies_are_one_finding_though_the_api_shows_only_one() {
    let mut node = Node::new();
    let elder = node.run("web");
    let younger = node.start(elder, "app");
    node.spread(younger);
    node.patch(elder, |pod| pod.containers.retain(|run| run.id == younger));
    node.wait(300);
    let finding = node.expect_only(Kind::DuplicateContainer);
    assert_eq!(finding.container_id, Some(younger));
    assert_eq!(finding.evidence["copies"][0]["container_id"], elder.to_string());

    node.exit(elder, 0);
    node.expect_closed("only one copy is left");
}

#[test]
fn a_restart_is_no_duplicate_even_if_the_exit_was_lost() {
    let mut node = Node::new();
    let first = node.run("web");
    node.fates.extend([Fate::Lost; 2]);
    node.exit(first, 1);
    node.spread(first);
    // The census that follows the gap.
    node.wait_ms(399);
    node.fates.push_back(Fate::Lost);
    let second = node.start(first, "app");
    node.spread(second);
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn a_sidecar_and_a_same_named_replacement_pod_are_no_duplicates() {
    let mut node = Node::new();
    let old = node.run("web-0");
    let sidecar = node.start(old, "proxy");
    node.spread(sidecar);
    node.patch(old, |pod| pod.terminating = true);
    node.run("web-0");
    node.wait(300);
    node.expect_quiet();
}
