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
fn slow_refusals_to_create_a_container_add_up_to_no_stuck_call_but_timeouts_do() {
    for (error, is_stuck) in [("no such file or directory", false), ("context deadline exceeded", true)] {
        let mut node = Node::new();
        let sandbox = node.create_pod("web");
        let (method, target) = (Method::CreateContainer, Some(Target::Pod(node.uid(sandbox))));
        for _ in 0..4 {
            let began = node.now;
            node.begin_call(method, target.clone(), 0);
            node.wait(25);
            node.kubelet(KubeletEvent::CallFailed { method, began, target: target.clone(), error: Some(error.into()) });
            node.finish_call(method);
            node.wait(10);
        }
        assert_eq!(node.open_findings().iter().any(|found| found.kind == Kind::RuntimeCallStuck), is_stuck, "{error}");
    }
}

#[test]
fn a_call_that_hung_ends_with_refusals_that_take_seconds_unless_its_name_is_still_in_use() {
    let of_plugin = r#"plugin type="ptp" failed: no addresses are left"#;
    for (method, error, is_stuck) in [
        (Method::RunPodSandbox, of_plugin, false),
        (Method::StopPodSandbox, of_plugin, false),
        (Method::RunPodSandbox, "failed to reserve sandbox name", true),
    ] {
        let mut node = Node::new();
        let sandbox = node.create_pod("web");
        let target = Some(Target::Pod(node.uid(sandbox)));
        for (seconds, error) in [(120, "context deadline exceeded"), (5, error), (5, error), (5, error)] {
            let began = node.now;
            node.begin_call(method, target.clone(), 0);
            node.wait(seconds);
            node.kubelet(KubeletEvent::CallFailed { method, began, target: target.clone(), error: Some(error.into()) });
            node.finish_call(method);
            node.wait(12);
        }
        let stuck = node.engine.findings().into_iter().filter(|found| found.kind == Kind::RuntimeCallStuck);
        assert_eq!(stuck.map(|found| found.open).collect::<Vec<_>>(), [is_stuck], "{method}: {error}");
    }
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

fn begin_sandboxes(node: &mut Node, count: usize, seconds_apart: u64) -> Vec<ContainerId> {
    let begin = |number| {
        let sandbox = node.create_pod(&format!("burst-{number}"));
        node.begin_call(Method::RunPodSandbox, Some(Target::Pod(node.uid(sandbox))), 0);
        node.wait(seconds_apart);
        sandbox
    };
    (0..count).map(begin).collect()
}

fn roots(node: &Node) -> Vec<&Finding> {
    node.engine.findings().into_iter().filter(|finding| finding.caused_by.is_none()).collect()
}

#[test]
fn a_burst_of_slow_pods_is_one_fault_of_the_node_from_its_sandboxes_to_its_containers() {
    let mut node = Node::new();
    let sandboxes = begin_sandboxes(&mut node, 20, 1);
    node.wait(70);
    node.finish_call(Method::RunPodSandbox);
    node.wait(10);
    for sandbox in sandboxes {
        let container = node.create(sandbox, "app");
        node.begin_call(Method::StartContainer, Some(Target::Container(container)), 0);
    }
    node.wait(90);
    node.finish_call(Method::StartContainer);
    node.wait(61);

    let [backlog] = roots(&node)[..] else { panic!("{:#?}", roots(&node)) };
    assert_eq!((backlog.cause.as_str(), &backlog.pod, backlog.open), ("runtime_backlog", &None, false));
    assert_says(&backlog.summary, "calls for 20 pods");
    assert_says(&backlog.summary, "RunPodSandbox for pod shop/burst-0");
    assert!(node.open_findings().is_empty());
}

#[test]
fn a_burst_that_ends_in_time_opens_nothing() {
    let mut node = Node::new();
    begin_sandboxes(&mut node, 20, 1);
    node.wait(39);
    node.finish_call(Method::RunPodSandbox);
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn a_call_that_outlasts_its_burst_pages_by_itself() {
    let mut node = Node::new();
    let web = node.run("web");
    begin_sandboxes(&mut node, 3, 0);
    node.begin_call(Method::StopContainer, Some(Target::Container(web)), 0);
    node.wait(90);
    assert_eq!(roots(&node).len(), 1);
    node.finish_call(Method::RunPodSandbox);
    node.wait(91);
    let [stuck] = node.open_findings()[..] else { panic!("{:#?}", node.open_findings()) };
    assert_eq!((stuck.pod.as_deref(), stuck.caused_by), (Some("web"), None));
}

#[test]
fn frozen_pods_are_no_backlog() {
    let mut node = Node::new();
    node.inspection.frozen = true;
    for name in ["one", "two", "three"] {
        let id = node.run(name);
        node.begin_call(Method::StopContainer, Some(Target::Container(id)), 0);
    }
    node.wait(120);
    assert_eq!(roots(&node).iter().map(|root| root.cause.as_str()).collect::<Vec<_>>(), ["cgroup_frozen"; 3]);
}
