//! `relist_stalled`. Stalls behind a stuck call are in `causes`.

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

fn fail_relist(node: &mut Node) {
    node.kubelet(KubeletEvent::CallFailed {
        method: Method::ListPodSandbox,
        began: node.now,
        target: None,
        error: None,
    });
    node.kubelet(KubeletEvent::Relist { began: node.now, succeeded: false });
    node.wait(1);
}

#[test]
fn relists_that_keep_failing_name_the_call() {
    let mut node = Node::new();
    node.pleg = None;
    for _ in 0..59 {
        fail_relist(&mut node);
    }
    node.expect_quiet();
    assert_eq!(node.engine.relist_age(node.now).as_secs(), 59);
    for _ in 0..100 {
        fail_relist(&mut node);
    }
    assert_says(&node.expect_only(Kind::RelistStalled).summary, "ListPodSandbox keeps failing");
    node.resume_relists();
    node.expect_closed("relists have resumed");
}

#[test]
fn a_frozen_kubelet_is_a_stall_with_no_stuck_call() {
    let mut node = Node::new();
    node.pleg = None;
    node.wait(63);
    assert_says(&node.expect_only(Kind::RelistStalled).summary, "no call to the runtime is stuck");
    node.emit(Event::Down(Source::Kubelet));
    node.wait(300);
    node.source_up(Source::Kubelet);
    node.wait(10);
    node.expect_only(Kind::RelistStalled);
    node.resume_relists();
    node.expect_closed("relists have resumed");
}

#[test]
fn the_evented_plegs_long_period_is_no_stall_even_after_a_failed_relist() {
    let mut node = Node::with(Pleg::Evented);
    node.wait(1000);
    fail_relist(&mut node);
    node.wait(1000);
    node.expect_quiet();
    assert!(node.engine.relist_age(node.now).is_zero());
}

#[test]
fn slow_relists_that_succeed_are_no_stall() {
    let mut node = Node::new();
    for _ in 0..10 {
        node.hang_relist();
        node.wait(40);
        node.resume_relists();
    }
    node.expect_quiet();
}

#[test]
fn the_last_call_of_a_short_relist_shows_a_slow_runtime_too() {
    let mut node = Node::new();
    let web = node.run("web");
    node.container(web).forced_answer = Some(RuntimeAnswer::TimedOut);
    node.exit(web, 1);
    node.pleg = None;
    for _ in 0..10 {
        let began = node.now;
        node.relist_began = Some(began);
        node.begin_call(Method::ContainerStatus, Some(Target::Container(web)), 0);
        node.wait(10);
        node.kubelet(KubeletEvent::Relist { began, succeeded: true });
        node.relist_began = None;
        node.finish_call(Method::ContainerStatus);
        node.wait(1);
    }
    node.expect_quiet();
}
