//! The reasons for an end that a real node gives only by chance, or at a risk to its host.

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

const KILLED: ExitStatus = ExitStatus::Signal(9);

fn sent(signal: u8, name: &str) -> SignalSent {
    SignalSent { signal, sender: Some(Process { pid: Some(Pid(42)), name: name.into() }) }
}

fn raise(node: &mut Node, id: ContainerId, container: Option<&str>, reason: &str, message: Option<&str>) {
    let (container, message) = (container.map(str::to_owned), message.map(str::to_owned));
    node.kubelet(KubeletEvent::Raised(RaisedEvent { pod: node.uid(id), container, reason: reason.into(), message }));
    node.wait_ms(50);
}

/// The one end that was logged and counted.
#[track_caller]
fn expect_end(node: &mut Node, reason: &str) -> explain::DeathView {
    node.wait(15);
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
    node.wait(4);
    node.patch(web, |pod| pod.summary.reason = "NodeAffinity".into());
    expect_end(&mut node, "readmission");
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
    node.die(web, KILLED, Some(SignalSent { signal: 9, sender: Some(pause) }));
    node.wait(3);
    node.die(sandbox, KILLED, Some(sent(9, "bash")));
    assert_says(&expect_end(&mut node, "sandbox_died").description, "which was killed by SIGKILL from bash");
}
