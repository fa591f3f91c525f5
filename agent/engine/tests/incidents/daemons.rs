//! The daemons' own lives, the heartbeat, and which of their faults a repair system may hear of.

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

pub fn kubelet(pid: u32) -> Process {
    Process { pid: Some(Pid(pid)), name: "kubelet".to_owned() }
}

fn start_kubelet(node: &mut Node, pid: u32) {
    node.daemons.running.retain(|running| running.daemon != Daemon::Kubelet);
    node.daemons.running.push(RunningDaemon { daemon: Daemon::Kubelet, process: kubelet(pid), unit: None });
    node.source_up(Source::Kubelet);
    node.wait(5);
}

fn end_kubelet(node: &mut Node, pid: u32, status: ExitStatus) {
    node.daemons.running.clear();
    let exit = DaemonExit { process: kubelet(pid), status, ..DaemonExit::default() };
    node.kernel(KernelEvent::DaemonExited { daemon: Daemon::Kubelet, exit });
    node.emit(Event::Down(Source::Kubelet));
}

/// Long after its boot.
pub fn settled() -> Node {
    let mut node = Node::new();
    start_kubelet(&mut node, 1);
    node.wait(600);
    node
}

fn remedy(node: &Node) -> Option<Remedy> {
    node.engine.repair(Daemon::Kubelet, node.now).filter(|repair| repair.is_certain).map(|repair| repair.remedy)
}

#[test]
fn restarts_that_were_asked_for_are_quiet_however_many_and_three_failures_are_not() {
    let mut node = settled();
    for pid in 1..=5 {
        end_kubelet(&mut node, pid, ExitStatus::Signal(15));
        node.wait(20);
        start_kubelet(&mut node, pid + 1);
    }
    node.expect_quiet();
    for pid in 6..=8 {
        node.expect_quiet();
        end_kubelet(&mut node, pid, ExitStatus::Code(1));
        node.wait(10);
        start_kubelet(&mut node, pid + 1);
    }
    assert_says(&node.expect_only(Kind::DaemonDown).summary, "failed 3 times");
    assert_eq!(remedy(&node), Some(Remedy::ReplaceNode));
    node.wait(60);
    node.expect_closed("it runs, and has stopped failing");
    assert_eq!(remedy(&node), None);
}

#[test]
fn a_boot_and_a_shutdown_are_quiet_unless_they_never_end() {
    for mut node in [Node::new(), settled()] {
        node.daemons.is_in_transition = true;
        end_kubelet(&mut node, 1, ExitStatus::Signal(15));
        node.wait(240);
        node.expect_quiet();
        node.wait(600);
        node.expect_only(Kind::DaemonDown);
        assert_eq!(remedy(&node), Some(Remedy::RestartKubelet));
    }
}

#[test]
fn a_few_failed_beats_are_quiet_and_a_failing_heartbeat_is_no_reason_to_repair_the_node() {
    let mut node = settled();
    let beat = |node: &mut Node, outcome, times| {
        for _ in 0..times {
            node.kubelet(KubeletEvent::Heartbeat { beat: Beat::Lease, outcome });
            node.wait(10);
        }
    };
    beat(&mut node, BeatOutcome::TimedOut, 5);
    beat(&mut node, BeatOutcome::Renewed, 1);
    node.expect_quiet();
    beat(&mut node, BeatOutcome::Refused(500), 8);
    assert_says(&node.expect_only(Kind::NodeNotReady).summary, "HTTP 500");
    assert_eq!(remedy(&node), None);
}
