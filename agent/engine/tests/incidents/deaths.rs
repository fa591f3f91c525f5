//! The true cause of death, and `exit_misreported`.

use plegwatch_engine::*;

use crate::{
    assert_says,
    node::{Node, pod_name},
};

const KILLED: ExitStatus = ExitStatus::Signal(9);

fn oom_kill(node: &mut Node, id: ContainerId, pid: Pid) {
    let victim = Process { pid: Some(pid), name: "java".into() };
    node.kernel(KernelEvent::OomKill { id, pod: node.uid(id), victim, limit: None });
}

fn report_end(node: &mut Node, id: ContainerId, exit_code: i32, reason: &str) {
    node.container(id).end = Some(ReportedEnd { exit_code, reason: reason.into() });
    node.spread(id);
    node.wait(30);
}

#[track_caller]
fn expect_death(node: &Node, cause: ExitCause, description: &str) {
    let deaths = node.engine.explain_pod(&pod_name("web"), node.now).unwrap().deaths;
    assert_eq!(
        deaths.iter().map(|death| (death.cause, &*death.description)).collect::<Vec<_>>(),
        [(cause, description)]
    );
    let counted: Vec<_> = node.samples().filter(|sample| matches!(sample, Sample::Exit(_))).collect();
    assert_eq!(counted, [Sample::Exit(cause)]);
}

#[test]
fn a_kill_from_outside_names_its_sender_even_after_the_pod_has_gone() {
    let mut node = Node::new();
    let web = node.run("web");
    let sender = Some(Process { pid: Some(Pid(42)), name: "bash".into() });
    node.die(web, KILLED, Some(SignalSent { signal: 9, sender, at: None, is_from_inside: false }));
    node.spread(web);
    node.delete_pod(web);
    node.wait(300);
    expect_death(&node, ExitCause::Signal, "was killed by SIGKILL from bash (pid 42)");
    node.expect_quiet();
}

#[test]
fn an_oom_kill_of_init_is_the_cause_even_if_the_exit_is_seen_first() {
    let mut node = Node::new();
    let web = node.run("web");
    let init = node.container(web).pid;
    node.die(web, KILLED, None);
    node.wait_ms(1);
    oom_kill(&mut node, web, init);
    report_end(&mut node, web, 137, "OOMKilled");
    expect_death(&node, ExitCause::Oom, "was killed by the OOM killer");
    node.expect_quiet();
}

#[test]
fn an_oom_kill_that_kubernetes_calls_an_error_is_misreported() {
    let mut node = Node::new();
    let web = node.run("web");
    let init = node.container(web).pid;
    oom_kill(&mut node, web, init);
    node.die(web, KILLED, None);
    report_end(&mut node, web, 137, "Error");
    assert_eq!(node.expect_only(Kind::ExitMisreported).evidence["oom_killed_init"], true);
}

#[test]
fn an_exit_code_that_the_runtime_lost_matters_only_if_the_container_succeeded() {
    let lost = |code| {
        let mut node = Node::new();
        let web = node.run("web");
        node.exit(web, code);
        report_end(&mut node, web, 255, "Unknown");
        node
    };
    lost(1).expect_quiet();
    assert_eq!(lost(0).expect_only(Kind::ExitMisreported).evidence["kernel_exit_code"], 0);
}

#[test]
fn crios_unknown_exit_codes_are_excused_on_crio_alone() {
    let lost = |runtime: &str, true_code, shown| {
        let mut node = Node::new();
        node.emit(Event::Runtime(RuntimeEvent::Identified(runtime.into())));
        let web = node.run("web");
        node.exit(web, true_code);
        report_end(&mut node, web, shown, "Error");
        node
    };
    for shown in [255, -1] {
        lost("cri-o 1.36.3", 1, shown).expect_quiet();
        lost("cri-o 1.36.3", 0, shown).expect_only(Kind::ExitMisreported);
        lost("containerd 2.1.9", 1, shown).expect_only(Kind::ExitMisreported);
    }
}

#[test]
fn a_dead_conmon_explains_only_its_own_container_and_a_dead_shim_all_of_the_pods() {
    for (name, is_shared) in [("conmon", false), ("containerd-shim", true)] {
        let mut node = Node::new();
        let web = node.run("web");
        let sibling = node.start(web, "sibling");
        node.spread(sibling);
        let (pod, shim) = (node.uid(web), Process { pid: Some(Pid(7)), name: name.into() });
        let container = (!is_shared).then_some(web);
        node.kernel(KernelEvent::ShimExited { pod, container, shim, status: KILLED, last_signal: None });
        node.exit(web, 1);
        node.exit(sibling, 1);
        node.wait(120);
        let blames_it = |id| {
            let found = node.open_findings().into_iter().find(|found| found.container_id == Some(id));
            found.unwrap().summary.contains(&format!("its shim {name} (pid 7) was killed"))
        };
        assert_eq!([web, sibling].map(blames_it), [true, is_shared]);
    }
}

/// As seen on CRI-O, which goes by `runc state`.
#[test]
fn an_init_that_outlives_its_main_thread_is_no_unreaped_zombie() {
    let mut node = Node::new();
    let web = node.run("web");
    node.container(web).status.state = State::Exited;
    node.write_cache(web);
    let process = Process { pid: Some(node.container(web).pid), name: "java".into() };
    let thread = |state| Threads { part: Part::Init, process: process.clone(), state, waiting_in: None, count: 1 };
    node.inspection.threads = vec![thread('S'), thread('Z')];
    node.wait(120);
    assert_eq!(node.expect_only(Kind::StaleRuntime).cause, "main_thread_gone");
}

#[test]
fn a_childs_oom_kill_in_a_pod_that_stays_running_is_reported() {
    let mut node = Node::new();
    let web = node.run("web");
    for _ in 0..10 {
        oom_kill(&mut node, web, Pid(5));
        node.wait(1);
    }
    assert_says(&node.expect_only(Kind::ExitMisreported).summary, "lost its process java (pid 5) to the OOM killer");
    node.wait(600);
    node.expect_closed("it has not recurred for 10 minutes");
}

#[test]
fn an_init_that_follows_its_child_is_reported_well_enough() {
    let mut node = Node::new();
    let web = node.run("web");
    oom_kill(&mut node, web, Pid(5));
    node.wait(1);
    node.exit(web, 0);
    report_end(&mut node, web, 0, "OOMKilled");
    expect_death(
        &node,
        ExitCause::Code,
        "exited by itself with code 0; the OOM killer had taken its process java (pid 5)",
    );
    node.expect_quiet();
}

#[test]
fn the_exit_137_that_the_kubelet_invents_is_misreported() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 0);
    node.tell_runtime(web);
    node.write_cache(web);
    let invented = ReportedEnd { exit_code: 137, reason: "ContainerStatusUnknown".into() };
    node.patch(web, |pod| (pod.containers, pod.invented_ends) = (Vec::new(), vec![("app".into(), invented)]));
    node.wait(2);
    let evidence = node.expect_only(Kind::ExitMisreported).evidence;
    assert_eq!((&evidence["kernel_exit_code"], &evidence["reported_exit_code"]), (&0.into(), &137.into()));
    node.delete_pod(web);
    node.wait(620);
    node.expect_closed("it has not recurred for 10 minutes");
    node.expect_empty_tables();
}

#[test]
fn the_137_that_stands_for_a_restart_of_the_whole_pod_is_not_misreported() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 42);
    node.tell_runtime(web);
    node.write_cache(web);
    let invented = ReportedEnd { exit_code: 137, reason: "RestartingAllContainers".into() };
    node.patch(web, |pod| (pod.containers, pod.invented_ends) = (Vec::new(), vec![("app".into(), invented)]));
    node.wait(30);
    node.expect_quiet();
}

#[test]
fn a_failed_start_is_not_misreported() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let web = node.create(sandbox, "app");
    node.remove_cgroup(web);
    report_end(&mut node, web, 128, "StartError");
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn an_oom_kill_that_never_was_is_misreported_unless_it_could_have_been_missed() {
    for gap in [false, true] {
        let mut node = Node::new();
        let web = node.run("web");
        if gap {
            node.emit(Event::Gap(Source::Kernel));
        }
        node.die(web, KILLED, None);
        report_end(&mut node, web, 137, "OOMKilled");
        assert_eq!(node.alerts(), if gap { vec![] } else { vec![Kind::ExitMisreported] });
    }
}

#[test]
fn an_oom_kill_is_not_blamed_on_kubernetes_while_a_source_is_down() {
    for source in [Source::Kernel, Source::Api] {
        let mut node = Node::new();
        let web = node.run("web");
        oom_kill(&mut node, web, Pid(5));
        node.emit(Event::Down(source));
        node.wait(30);
        node.expect_quiet();
    }
}
