//! `runtime_call_stuck`.

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

#[test]
fn a_start_that_hangs_in_a_hook_is_one_finding_across_retries() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let web = node.create(sandbox, "app");
    let process = Process { pid: Some(Pid(88)), name: "gpu-hook".into() };
    let hook = Threads { part: Part::Hook, process, state: 'S', waiting_in: Some("pipe_read".into()), count: 1 };
    node.inspection.threads.push(hook);
    node.begin_call(Method::StartContainer, Some(Target::Container(web)), 0);
    node.wait(120);
    let finding = node.expect_only(Kind::RuntimeCallStuck);
    assert_says(&finding.summary, "StartContainer call for container app of pod shop/web");
    assert_says(&finding.summary, "the OCI hook gpu-hook (pid 88) is waiting in pipe_read");

    node.fail_call(Method::StartContainer);
    node.wait(15);
    node.begin_call(Method::StartContainer, Some(Target::Container(web)), 0);
    node.wait(15);
    assert_eq!(node.engine.oldest_call(Verb::Start, node.now).as_secs(), 150);
    node.finish_call(Method::StartContainer);
    node.expect_closed("the call has ended");
}

#[test]
fn a_stop_is_overdue_only_after_its_grace_period() {
    let mut node = Node::new();
    let web = node.run("web");
    node.inspection.frozen = true;
    node.begin_call(Method::StopContainer, Some(Target::Container(web)), 600);
    node.wait(659);
    node.expect_quiet();
    node.wait(2);
    assert_says(&node.expect_only(Kind::RuntimeCallStuck).summary, "its cgroup is frozen");

    // Only a new kubelet that does not make the call again shows that it is over.
    node.emit(Event::Down(Source::Kubelet));
    node.wait(300);
    node.expect_only(Kind::RuntimeCallStuck);
    node.finish_call(Method::StopContainer);
    node.source_up(Source::Kubelet);
    node.wait(31);
    node.expect_closed("the call has ended");
}

#[test]
fn slow_calls_that_succeed_do_not_add_up() {
    let mut node = Node::new();
    let web = node.run("web");
    for _ in 0..10 {
        node.begin_call(Method::ContainerStatus, Some(Target::Container(web)), 0);
        node.wait(40);
        node.finish_call(Method::ContainerStatus);
    }
    node.expect_quiet();
}

#[test]
fn a_call_that_keeps_failing_promptly_is_not_stuck() {
    let mut node = Node::new();
    let sandbox = node.create_pod("no-address-left");
    for _ in 0..20 {
        node.begin_call(Method::RunPodSandbox, Some(Target::Pod(node.uid(sandbox))), 0);
        node.wait(2);
        node.fail_call(Method::RunPodSandbox);
        node.wait(12);
    }
    node.expect_quiet();
}
