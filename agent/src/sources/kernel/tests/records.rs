//! What the tracepoints report, in every order.

use bytemuck::zeroed;
use plegwatch_engine::{ExitStatus, Instant, KernelEvent, Pid, Presence};
use plegwatch_records::kernel::{CgroupCreated, CgroupRemoved, Exited, Started};

use super::node::{Node, POD_CGROUP, Process, SHIM, id, pod};

pub const INIT: Process = Process::new(100, "app");
const ITS_SHIM: Process = Process::new(SHIM, "containerd-shim");

/// Returns the ID of its cgroup.
pub fn start(node: &Node, init: Process) -> u64 {
    let (cgroup, path) = (node.cgroup(id('1'), &[init.pid]), format!("/outer/{POD_CGROUP}/{}", id('1')));
    let mut created = CgroupCreated { cgroup, depth: 3, ..zeroed() };
    created.path.len = path.len() as u64;
    created.path.bytes[..path.len()].copy_from_slice(path.as_bytes());
    assert_eq!(node.decode(created), Some(KernelEvent::CgroupCreated { id: id('1'), pod: pod() }));
    node.run(init);
    assert_eq!(node.decode(Started { cgroup, init: init.key(), shim: ITS_SHIM.key() }), Some(started(init)));
    cgroup
}

pub fn remove_cgroup(node: &Node, cgroup: u64) {
    node.remove(&format!("pids/{POD_CGROUP}/{}", id('1')));
    assert_eq!(node.decode(CgroupRemoved { cgroup }), Some(KernelEvent::CgroupRemoved { id: id('1'), pod: pod() }));
}

pub fn kill(node: &Node, process: Process) -> Option<KernelEvent> {
    node.remove(&format!("proc/{}", process.pid));
    node.decode(Exited { process: process.key(), wait_status: 9, ..zeroed() })
}

/// Sweeps for longer than anything is kept, and returns how many entries are left.
pub fn settle(node: &Node) -> usize {
    (0..10).for_each(|_| node.tracker.sweep());
    node.tracker.sizes().iter().map(|(_, entries)| entries).sum()
}

fn started(init: Process) -> KernelEvent {
    KernelEvent::Started { id: id('1'), pod: pod(), pid: Pid(init.pid) }
}

fn exited() -> Option<KernelEvent> {
    Some(KernelEvent::Exited { id: id('1'), pod: pod(), status: ExitStatus::Signal(9), last_signal: None })
}

#[test]
fn an_exit_is_reported_after_the_cgroup_has_gone_and_then_nothing_is_left() {
    let node = Node::new();
    remove_cgroup(&node, start(&node, INIT));
    settle(&node);
    assert_eq!(kill(&node, INIT), exited());
    assert!(matches!(kill(&node, ITS_SHIM), Some(KernelEvent::ShimExited { pod: its, .. }) if its == pod()));
    assert_eq!(settle(&node), 0);
}

#[test]
fn a_read_that_overtakes_the_records_loses_none() {
    let node = Node::new();
    let cgroup = start(&node, INIT);
    ["proc/100", &format!("proc/{SHIM}"), "pids/kubepods"].iter().for_each(|folder| node.remove(folder));
    assert_eq!(node.census(), []);
    node.tracker.sweep();
    assert_eq!(node.decode(Exited { process: INIT.key(), wait_status: 9, ..zeroed() }), exited());
    assert!(node.decode(CgroupRemoved { cgroup }).is_some());
}

#[test]
fn a_census_clears_up_after_lost_records() {
    let node = Node::new();
    start(&node, INIT);
    node.census();
    assert_eq!((node.maps.cgroups.lock().len(), node.maps.processes.lock().len()), (1, 2));
    ["proc/100", &format!("proc/{SHIM}"), "pids/kubepods"].iter().for_each(|folder| node.remove(folder));
    node.census();
    assert_eq!((settle(&node), node.maps.cgroups.lock().len(), node.maps.processes.lock().len()), (0, 0, 0));
}

#[test]
fn a_crash_loop_leaves_only_its_latest_containers() {
    let node = Node::new();
    ('1'..='9').chain('a'..='f').for_each(|digit| assert_eq!(node.presence(id(digit)), Presence::NoCgroup));
    assert_eq!(settle(&node), 8 + 1);
}

#[test]
fn a_younger_process_is_never_init() {
    let (node, probe) = (Node::new(), Process::new(101, "probe"));
    let cgroup = start(&node, INIT);
    node.run(probe);
    assert_eq!(node.decode(Started { cgroup, init: probe.key(), shim: zeroed() }), None);
    assert_eq!(kill(&node, probe), None);
    assert_eq!(kill(&node, INIT), exited());
}

#[test]
fn the_runtimes_record_corrects_a_hook_that_was_taken_for_init() {
    let (node, hook) = (Node::new(), Process::new(101, "hook"));
    start(&node, hook);
    node.run(INIT);
    node.bundle(id('1'), Some(INIT.pid));
    let checked = KernelEvent::Checked { asked: Instant::default(), id: id('1'), presence: Presence::Alive(Pid(100)) };
    assert_eq!(node.tracker.check(Instant::default(), id('1'), &pod()).unwrap(), [started(INIT), checked]);
    assert_eq!(kill(&node, hook), None);
    assert_eq!(kill(&node, INIT), exited());
}
