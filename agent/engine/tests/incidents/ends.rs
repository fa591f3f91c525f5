//! The reasons for an end that a real node gives only by chance, or at a risk to its host.

use plegwatch_engine::*;

use crate::{assert_says, daemons, node::Node};

const KILLED: ExitStatus = ExitStatus::Signal(9);

fn sent(signal: u8, name: &str) -> SignalSent {
    SignalSent {
        signal,
        sender: Some(Process { pid: Some(Pid(42)), name: name.into() }),
        at: None,
        is_from_inside: false,
    }
}

fn raise(node: &mut Node, id: ContainerId, container: Option<&str>, reason: &str, message: Option<&str>) {
    let (container, message) = (container.map(str::to_owned), message.map(str::to_owned));
    node.kubelet(KubeletEvent::Raised(RaisedEvent {
        pod: node.uid(id),
        container,
        reason: reason.into(),
        message,
        failure: None,
    }));
    node.wait_ms(50);
}

/// The one end that was logged and counted.
#[track_caller]
fn expect_end(node: &mut Node, reason: &str) -> explain::DeathView {
    node.wait(40);
    let ended = |output: &Output| if let Output::Ended(exit) = output { Some(exit.death.clone()) } else { None };
    let mut ends: Vec<_> = node.outputs.iter().filter_map(ended).collect();
    assert_eq!(ends.iter().map(|end| end.reason.as_str()).collect::<Vec<_>>(), [reason]);
    ends.remove(0)
}

#[test]
fn an_oom_kill_is_put_down_to_whoever_set_the_limit() {
    for (owner, bytes, reason, words) in [
        (LimitOwner::Node, None, "oom_node", "as the node ran out of memory"),
        (LimitOwner::Node, Some(1 << 30), "oom_node", "the node's memory limit of 1024 MiB for its pods"),
        (LimitOwner::Inner("jobs".into()), Some(1 << 20), "oom", "its own inner cgroup jobs"),
    ] {
        let mut node = Node::new();
        let web = node.run("web");
        let victim = Process { pid: Some(node.container(web).pid), name: "java".into() };
        let limit = Some(MemoryLimit { owner, bytes, usage: Vec::new() });
        node.kernel(KernelEvent::OomKill { id: web, pod: node.uid(web), victim, limit });
        node.die(web, KILLED, None);
        assert_says(&expect_end(&mut node, reason).description, words);
    }
}

#[test]
fn a_kubelet_that_clears_out_a_cgroup_has_let_no_grace_period_run_out() {
    let mut node = Node::new();
    let web = node.run("web");
    raise(&mut node, web, None, "OutOfcpu", None);
    raise(&mut node, web, Some("app"), "Killing", Some("Stopping container app"));
    node.die(web, KILLED, Some(sent(9, "kubelet")));
    assert!(!expect_end(&mut node, "readmission").grace_ran_out);
}

#[test]
fn a_reason_whose_event_was_missed_is_taken_from_the_status() {
    let mut node = Node::new();
    let web = node.run("web");
    node.emit(Event::Down(Source::Kubelet));
    node.die(web, KILLED, Some(sent(9, "kubelet")));
    node.wait(29);
    node.patch(web, |pod| pod.summary.reason = "NodeAffinity".into());
    expect_end(&mut node, "readmission");
}

/// The agent has yet to notice that its probes have gone with the kubelet.
#[test]
fn a_pod_that_a_new_kubelet_ends_without_a_word_was_not_admitted_if_it_was_meant_to_last() {
    for (restart, reason) in [(Restart::Always, "readmission"), (Restart::Never, "unknown")] {
        let mut node = daemons::settled();
        let web = node.run("web");
        let app = ContainerSpec { name: "app".into(), restart, ..ContainerSpec::default() };
        let spec = Some(PodSpec { containers: vec![app], ..PodSpec::default() });
        node.patch(web, |pod| pod.details = Some(Box::new(PodDetails { spec, ..PodDetails::default() })));
        node.wait(1);
        let exit = DaemonExit { process: daemons::kubelet(1), ..DaemonExit::default() };
        node.kernel(KernelEvent::DaemonExited { daemon: Daemon::Kubelet, exit });
        node.wait(2);
        node.die(web, ExitStatus::Code(0), Some(sent(15, "runc")));
        node.wait(3);
        node.patch(web, |pod| pod.summary.phase = Phase::Succeeded);
        expect_end(&mut node, reason);
    }
}

#[test]
fn with_the_kubelet_out_of_view_no_other_client_is_accused() {
    let mut node = Node::new();
    let web = node.run("web");
    node.emit(Event::Down(Source::Kubelet));
    node.die(web, ExitStatus::Code(0), Some(sent(15, "runc")));
    assert_says(&expect_end(&mut node, "unknown").description, "the kubelet's reasons were not in view");
}

#[test]
fn a_request_for_a_thread_dump_is_no_kill() {
    let mut node = Node::new();
    let web = node.run("web");
    node.die(web, ExitStatus::Code(1), Some(sent(3, "jstack")));
    expect_end(&mut node, "failed");
}

#[test]
fn a_sandbox_that_is_slow_to_exit_is_not_taken_for_a_stranger() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let web = node.start(sandbox, "app");
    node.spread(web);
    let pause = Process { pid: Some(node.container(sandbox).pid), name: "pause".into() };
    node.die(web, KILLED, Some(SignalSent { signal: 9, sender: Some(pause), at: None, is_from_inside: false }));
    node.wait(3);
    node.die(sandbox, KILLED, Some(sent(9, "bash")));
    assert_says(&expect_end(&mut node, "sandbox_died").description, "which was killed by SIGKILL from bash");
}

#[test]
fn an_init_that_dies_with_its_child_by_oom_group_keeps_the_limit() {
    // The kernel names its victim first, with the limit, and then takes the rest of the cgroup.
    for is_init_named in [false, true] {
        let mut node = Node::new();
        let web = node.run("web");
        let (pod, init) = (node.uid(web), node.container(web).pid);
        let limit = Some(MemoryLimit { owner: LimitOwner::Container, bytes: Some(32 << 20), usage: Vec::new() });
        let victim = |pid| Process { pid: Some(pid), name: "java".into() };
        node.kernel(KernelEvent::OomKill { id: web, pod: pod.clone(), victim: victim(Pid(5)), limit });
        if is_init_named {
            node.kernel(KernelEvent::OomKill { id: web, pod, victim: victim(init), limit: None });
        }
        node.die(web, KILLED, None);
        node.container(web).end = Some(ReportedEnd { exit_code: 137, reason: "OOMKilled".into() });
        node.spread(web);
        assert_says(&expect_end(&mut node, "oom_container").description, "limit of 32 MiB");
        node.expect_quiet();
    }
}

#[test]
fn a_deletion_is_one_whatever_the_oci_runtime_calls_itself() {
    for name in ["runc", "memfd:crun_clon", "3", "runsc"] {
        let mut node = Node::new();
        let web = node.run("web");
        node.patch(web, |pod| pod.terminating = true);
        raise(&mut node, web, Some("app"), "Killing", Some("Stopping container app"));
        node.wait(30);
        node.die(web, KILLED, Some(sent(9, name)));
        assert!(expect_end(&mut node, "deleted").grace_ran_out, "{name}");
    }
}

/// CRI-O's sandbox has a cgroup and no process.
#[test]
fn a_sender_outside_the_pid_namespace_is_not_taken_for_a_sandbox_with_no_process() {
    let mut node = Node::new();
    let web = node.run("web");
    node.create(web, "POD");
    node.wait(10);
    let sender = Some(Process { pid: None, name: "bash".into() });
    node.die(web, KILLED, Some(SignalSent { sender, ..sent(9, "") }));
    assert_says(&expect_end(&mut node, "killed").description, "bash (outside this node's PID namespace)");
}

#[test]
fn a_start_that_is_cut_off_and_runs_all_the_same_is_no_end() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let web = node.start(sandbox, "app");
    let (method, target) = (Method::StartContainer, Some(Target::Container(web)));
    node.kubelet(KubeletEvent::CallFailed { method, began: node.now, target, error: None });
    node.spread(web);
    node.wait(20);
    node.exit(web, 3);
    expect_end(&mut node, "failed");
}

#[test]
fn a_stop_that_the_kubelet_has_given_up_explains_no_later_end() {
    let mut node = Node::new();
    let web = node.run("web");
    node.read_cache(web, node.now);
    raise(&mut node, web, Some("app"), "Killing", Some("FailedPostStartHook"));
    node.end_sync(web);
    node.wait(10);
    node.read_cache(web, node.now);
    assert_eq!(node.verdict("web").healthy, Some(true));
    node.end_sync(web);
    node.exit(web, 3);
    expect_end(&mut node, "failed");
}

#[test]
fn a_shim_that_has_shrugged_off_a_broken_pipe_has_not_died() {
    let mut node = Node::new();
    let web = node.run("web");
    node.patch(web, |pod| pod.terminating = true);
    raise(&mut node, web, Some("app"), "Killing", Some("Stopping container app"));
    node.die(web, ExitStatus::Code(0), Some(sent(15, "runc")));
    let pipe = sent(13, "containerd-shim");
    let (pod, shim, status) = (node.uid(web), pipe.sender.clone().unwrap(), ExitStatus::Code(0));
    node.kernel(KernelEvent::ShimExited { pod, container: None, shim, status, last_signal: Some(pipe) });
    expect_end(&mut node, "deleted");
}

#[test]
fn a_service_that_the_kubelet_has_ended_without_a_word_is_not_healthy_though_it_has_succeeded() {
    for (restart, healthy) in [(Restart::Always, false), (Restart::OnFailure, true)] {
        let mut node = Node::new();
        let web = node.run("web");
        node.exit(web, 0);
        node.spread(web);
        node.patch(web, |pod| {
            let app = ContainerSpec { name: "app".into(), restart, ..ContainerSpec::default() };
            pod.details.as_mut().unwrap().spec = Some(PodSpec { containers: vec![app], ..PodSpec::default() });
            pod.summary.phase = Phase::Succeeded;
        });
        node.wait(60);
        let verdict = node.verdict("web");
        assert_eq!(verdict.healthy, Some(healthy), "{verdict:?}");
    }
}

#[test]
fn the_log_of_a_run_that_the_kubelet_has_removed_is_not_advised() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 1);
    node.spread(web);
    node.patch(web, |pod| {
        let app = ContainerProgress { name: "app".into(), exit_code: Some(1), ..ContainerProgress::default() };
        pod.details.as_mut().unwrap().containers = vec![app];
    });
    node.wait(60);
    assert_says(&node.verdict("web").next_step.unwrap(), "`kubectl logs -n shop web -c app`");
    node.container(web).status.state = State::Absent;
    node.write_cache(web);
    node.wait(1);
    assert_says(&node.verdict("web").next_step.unwrap(), "has removed that run, with its log. `kubectl describe");
}

#[test]
fn a_sidecar_that_is_stopped_after_its_job_has_completed_though_a_deletion_follows() {
    for is_forced in [false, true] {
        let mut node = Node::new();
        let job = node.run("job");
        let proxy = node.start(job, "proxy");
        node.spread(proxy);
        node.patch(job, |pod| {
            let spec = |name: &str, purpose, restart| ContainerSpec {
                name: name.into(),
                purpose,
                restart,
                ..Default::default()
            };
            let containers =
                vec![spec("proxy", Purpose::Sidecar, Restart::Always), spec("app", Purpose::App, Restart::Never)];
            pod.details.as_mut().unwrap().spec = Some(PodSpec { containers, ..PodSpec::default() });
        });
        node.exit(job, 0);
        node.spread(job);
        node.wait(2);
        node.outputs.clear();
        raise(&mut node, proxy, Some("proxy"), "Killing", Some("Stopping container proxy"));
        node.die(proxy, ExitStatus::Code(0), Some(sent(15, "runc")));
        node.wait_ms(300);
        node.patch(job, |pod| pod.terminating = true);
        if is_forced {
            node.withdraw(job);
        }
        node.spread(proxy);
        expect_end(&mut node, "completed");
    }
}
