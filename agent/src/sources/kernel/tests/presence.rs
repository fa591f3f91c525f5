//! Containers whose start no tracepoint saw.

use std::fs;

use plegwatch_engine::{Instant, Pid, Presence};

use super::node::{Node, Process, SHIM, UPTIME, id, pod};
use crate::sources::kernel::programs::Role;

const INIT: Process = Process::new(100, "app");
const ALIVE: Presence = Presence::Alive(Pid(100));

/// The presence of a container with these processes in its cgroup. The runtime's record names PID 100.
fn with_record(members: &[Process]) -> Presence {
    let node = Node::new();
    node.bundle(id('1'), Some(100));
    presence_among(&node, members)
}

fn presence_among(node: &Node, members: &[Process]) -> Presence {
    members.iter().for_each(|member| node.run(*member));
    node.cgroup(id('1'), &members.iter().map(|member| member.pid).collect::<Vec<_>>());
    node.presence(id('1'))
}

#[test]
fn an_init_that_has_left_its_cgroup_is_found_and_followed() {
    let node = Node::new();
    node.run(INIT);
    node.bundle(id('1'), Some(100));
    assert_eq!(node.census(), [(id('1'), ALIVE)]);
    assert!(node.is_watched(Role::Init, 100) && node.is_watched(Role::Shim, SHIM));

    node.run(Process { state: 'Z', ..INIT });
    assert_eq!(node.presence(id('1')), Presence::Dead);
    assert!(!node.is_watched(Role::Init, 100));
    node.remove("proc/100");
    assert_eq!((node.presence(id('1')), node.census()), (Presence::NoCgroup, vec![]));
}

#[test]
fn only_the_recorded_process_is_init() {
    let survivor = Process::new(101, "child");
    assert_eq!(with_record(&[INIT, survivor]), ALIVE);
    assert_eq!(with_record(&[survivor]), Presence::Dead);
    assert_eq!(with_record(&[]), Presence::Dead);
    let unexecuted = |name| Process { name, has_executed: false, ..INIT };
    assert_eq!(with_record(&[unexecuted("restored")]), ALIVE);
    for runtime in ["runc:[2:INIT]", "crun", "memfd:crun_clon", "3"] {
        assert_eq!(with_record(&[unexecuted(runtime), Process::new(101, "hook")]), Presence::Unidentified);
    }
}

#[test]
fn a_later_process_with_inits_pid_is_not_init() {
    let later = Process { started: UPTIME + 100_000, ..INIT };
    let node = Node::new();
    node.bundle(id('1'), Some(100));
    node.run(Process { parent: 1, ..later });
    assert_eq!(presence_among(&node, &[]), Presence::Dead);

    // A step of the wall clock makes the true init look later too.
    assert_eq!(with_record(&[later]), Presence::Unidentified);
    assert_eq!(with_record(&[Process { leads_pid_namespace: true, ..later }]), ALIVE);

    let node = Node::new();
    node.bundle(id('1'), Some(100));
    assert_eq!(presence_among(&node, &[INIT]), ALIVE);
    assert_eq!(presence_among(&node, &[Process { started: INIT.started + 1, ..INIT }]), Presence::Dead);
}

#[test]
fn without_a_record_only_the_leader_of_a_pid_namespace_is_init() {
    let without_record = |members: &[Process]| presence_among(&Node::new(), members);
    assert_eq!(without_record(&[Process { leads_pid_namespace: true, ..INIT }, Process::new(101, "probe")]), ALIVE);
    assert_eq!(without_record(&[Process::new(101, "child")]), Presence::Unidentified);
    assert_eq!(without_record(&[]), Presence::Empty);
    assert_eq!(Node::new().presence(id('1')), Presence::NoCgroup);
}

#[test]
fn a_container_that_may_be_alive_is_never_called_gone() {
    let node = Node::new();
    node.cgroup("sibling", &[100]);
    assert_eq!(node.presence(id('1')), Presence::Unidentified);

    let node = Node::new();
    (0..300).for_each(|child| _ = node.cgroup(format!("{}/{child:064x}", id('1')), &[]));
    assert_eq!(node.census(), [(id('1'), Presence::Unidentified)]);
    assert_eq!(node.maps.cgroups.lock().len(), 1);
}

#[test]
fn a_read_that_fails_is_no_answer() {
    let node = Node::new();
    node.bundle(id('1'), Some(100));
    fs::create_dir_all(node.path("proc/100/stat")).unwrap();
    assert!(node.tracker.check(Instant::default(), id('1'), &pod()).is_err());
    assert_eq!(node.census(), [(id('1'), Presence::Unidentified)]);
    node.remove("pids");
    assert!(node.tracker.census(Instant::default()).is_err());
}

#[test]
fn a_record_that_cannot_be_read_leaves_the_cgroups_to_tell() {
    let node = Node::new();
    node.remove("run");
    node.write("run", "no folder");
    node.run(Process { leads_pid_namespace: true, ..INIT });
    node.cgroup(id('1'), &[100]);
    node.cgroup(id('2'), &[]);
    assert_eq!(node.census(), [(id('1'), ALIVE), (id('2'), Presence::Unidentified)]);
    assert_eq!(node.presence(id('3')), Presence::Unidentified);
}

#[test]
fn conmon_leads_to_its_pidfile() {
    let node = Node::new();
    let bundle = format!("run/elsewhere/{}/userdata", id('1'));
    node.run(Process { parent: 1, ..Process::new(60, "conmon") });
    node.write("proc/60/cmdline", &format!("conmon\0-b\0/{bundle}\0"));
    node.write(&format!("{bundle}/pidfile"), "100");
    let cgroup = format!("kubepods-poda_b.slice:crio:{}", id('1'));
    node.write(&format!("{bundle}/config.json"), &format!(r#"{{"linux":{{"cgroupsPath":"{cgroup}"}}}}"#));
    node.run(Process { parent: 60, ..INIT });
    assert_eq!(node.census(), [(id('1'), ALIVE)]);
    assert!(node.is_watched(Role::Shim, 60));
}
