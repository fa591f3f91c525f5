//! `stale_runtime`, `stale_cache` and `stale_api`.

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

pub fn stopped_shim() -> Inspection {
    let process = Process { pid: Some(Pid(77)), name: "containerd-shim".into() };
    let shim = Threads { part: Part::Shim, process, state: 'T', waiting_in: None, count: 9 };
    Inspection { threads: vec![shim], ..Inspection::default() }
}

/// The runtime knows of the exit, and the cache does not.
pub fn exit_unseen_by_the_cache(node: &mut Node, id: ContainerId) {
    node.exit(id, 1);
    node.tell_runtime(id);
}

fn exit_unseen_by_the_api(node: &mut Node, id: ContainerId) {
    exit_unseen_by_the_cache(node, id);
    node.write_cache(id);
    node.sync(id);
}

#[test]
fn a_stopped_shim_is_blamed_on_the_runtime_alone() {
    let mut node = Node::new();
    let web = node.run("web");
    node.inspection = stopped_shim();
    node.exit(web, 3);
    node.wait(59);
    node.expect_quiet();
    node.wait(2);
    let finding = node.expect_only(Kind::StaleRuntime);
    assert_eq!((finding.pod.as_deref(), finding.container_id), (Some("web"), Some(web)));
    assert_says(&finding.summary, "its shim containerd-shim (pid 77) is stopped");
    assert_says(&finding.next_step, "kill -CONT 77");
    assert_eq!(finding.evidence["kernel_exit_code"], 3);

    node.wait(600);
    node.spread(web);
    node.wait(120);
    node.expect_closed("the layer caught up");
}

#[test]
fn a_status_call_that_times_out_is_evidence_and_one_that_fails_is_not() {
    let mut node = Node::new();
    let web = node.run("web");
    node.container(web).forced_answer = Some(RuntimeAnswer::Failed);
    node.exit(web, 0);
    node.wait(300);
    node.expect_quiet();
    node.container(web).forced_answer = Some(RuntimeAnswer::TimedOut);
    node.wait(15);
    assert_eq!(node.expect_only(Kind::StaleRuntime).evidence["runtime_call_timed_out"], true);
}

#[test]
fn a_process_that_is_still_exiting_is_nobodys_fault() {
    let mut node = Node::new();
    let web = node.run("web");
    let alive = node.container(web).presence;
    node.exit(web, 0);
    node.container(web).presence = alive;
    node.wait(300);
    node.expect_quiet();

    // The runtime's time starts when the exit is over.
    node.container(web).presence = Presence::Dead;
    node.wait(59);
    node.expect_quiet();
    node.wait(15);
    node.expect_only(Kind::StaleRuntime);
}

#[test]
fn an_init_that_waits_for_a_zombie_is_the_runtimes_fault_only_if_the_zombie_is_the_shims() {
    let row = |part, pid, name: &str, state| Threads {
        part,
        process: Process { pid: Some(Pid(pid)), name: name.into() },
        state,
        waiting_in: None,
        count: 1,
    };
    let held_by = |parent| {
        let mut node = Node::new();
        let web = node.run("web");
        let alive = node.container(web).presence;
        node.inspection.threads = vec![row(Part::Unreaped, 90, "sleep", 'Z'), parent];
        node.exit(web, 0);
        node.container(web).presence = alive;
        node.wait(300);
        node
    };
    held_by(row(Part::Reaper, 89, "bash", 'S')).expect_quiet();
    let finding = held_by(row(Part::Shim, 77, "containerd-shim", 'S')).expect_only(Kind::StaleRuntime);
    assert_says(&finding.summary, "its process sleep (pid 90) is a zombie that its shim has not reaped");
    assert_eq!(finding.evidence["kernel_recheck"], "the process has not finished exiting");
}

#[test]
fn a_runtime_that_hides_its_processes_is_not_contradicted() {
    // The default handler may be gVisor too. Then no pod's container has a process.
    for (handler, pods, reason) in [("runsc", 1, Unjudged::Sandboxed), ("", 2, Unjudged::NoProcess)] {
        let mut node = Node::new();
        node.handler = Some(handler.to_owned());
        for pod in 0..pods {
            let sandbox = node.create_pod(&format!("pod-{pod}"));
            let app = node.create(sandbox, "app");
            node.container(app).status.state = State::Running;
            node.write_cache(app);
            node.sync(app);
            node.publish(app);
        }
        node.wait(1000);
        node.expect_quiet();
        assert_eq!(node.engine.unjudged().collect::<Vec<_>>(), vec![reason; pods]);
        assert_eq!(node.verdict("pod-0").healthy, None);
    }
}

#[test]
fn a_frozen_cache_entry_is_found_with_its_refused_writes() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    node.refuse_write(web);
    node.wait(59);
    node.expect_quiet();
    assert_eq!(node.engine.oldest_pending(Layer::Cache, node.now).as_secs(), 59);
    node.wait(2);
    let finding = node.expect_only(Kind::StaleCache);
    assert_eq!(finding.evidence["cache_writes_refused"], 1);
    assert_eq!(finding.evidence["runtime_state"], "exited");

    node.spread(web);
    node.expect_closed("the layer caught up");
    assert!(node.engine.oldest_pending(Layer::Cache, node.now).is_zero());
}

#[test]
fn a_start_that_the_cache_misses_is_found() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let web = node.start(sandbox, "app");
    node.tell_runtime(web);
    node.wait(61);
    assert_says(
        &node.expect_only(Kind::StaleCache).summary,
        "started, and 1m00s later the kubelet's cache has not heard",
    );
}

#[test]
fn an_agent_that_starts_in_the_middle_finds_the_frozen_entry() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    node.restart_agent();
    node.wait(80);
    node.sync(web);
    node.wait(70);
    assert_eq!(node.expect_only(Kind::StaleCache).container_id, Some(web));
}

#[test]
fn an_entry_that_is_old_but_right_is_not_stale() {
    let mut node = Node::new();
    node.run("web");
    node.wait(3600);
    node.expect_quiet();
}

#[test]
fn a_container_too_short_lived_to_be_seen_is_not_stale() {
    let mut node = Node::new();
    let web = node.run("web");
    let seen_dead = node.start(web, "job");
    node.exit(seen_dead, 0);
    node.spread(seen_dead);
    let never_seen = node.start(web, "debug");
    node.exit(never_seen, 0);
    node.tell_runtime(never_seen);
    node.wait_ms(200);
    node.container(never_seen).status.state = State::Absent;
    node.wait(300);
    node.expect_quiet();
    assert!(node.engine.oldest_pending(Layer::Cache, node.now).is_zero());
}

#[test]
fn each_layer_gets_its_own_time() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 0);
    node.wait(50);
    node.tell_runtime(web);
    node.wait(50);
    node.write_cache(web);
    node.sync(web);
    node.wait(50);
    node.publish(web);
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn a_status_that_never_reaches_the_api_is_found() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_api(&mut node, web);
    node.wait(61);
    let finding = node.expect_only(Kind::StaleApi);
    assert_eq!(
        (&finding.evidence["cache_state"], &finding.evidence["api_state"]),
        (&"exited".into(), &"running".into())
    );
    node.publish(web);
    node.expect_closed("the layer caught up");
}

#[test]
fn a_terminating_pod_is_owed_no_status() {
    let mut node = Node::new();
    let web = node.run("web");
    node.patch(web, |pod| pod.terminating = true);
    exit_unseen_by_the_api(&mut node, web);
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn the_api_may_wait_for_a_sync_that_is_pulling_an_image() {
    let mut node = Node::new();
    let web = node.run("web");
    node.read_cache(web, node.now);
    exit_unseen_by_the_cache(&mut node, web);
    node.wait(1);
    node.write_cache(web);
    node.wait(600);
    assert!(node.engine.oldest_pending(Layer::Api, node.now).is_zero());
    node.kubelet(KubeletEvent::SyncEnded { pod: node.uid(web) });
    node.wait(1);
    node.sync(web);
    node.wait(1);
    node.publish(web);
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn an_exit_shown_as_last_state_or_pushed_out_of_it_is_known() {
    let mut node = Node::new();
    let first = node.run("web");
    exit_unseen_by_the_api(&mut node, first);
    let second = node.start(first, "app");
    node.spread(second);
    node.wait(300);
    node.patch(first, |pod| pod.containers.retain(|run| run.id != first));
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn a_finding_that_loses_its_ground_does_not_claim_a_recovery() {
    let stale = || {
        let mut node = Node::new();
        let web = node.run("web");
        exit_unseen_by_the_api(&mut node, web);
        node.wait(61);
        (node, web)
    };
    let (mut node, web) = stale();
    node.patch(web, |pod| pod.terminating = true);
    node.expect_closed("the pod is deleted, and is owed no status");

    let (mut node, _) = stale();
    node.emit(Event::Down(Source::Kernel));
    node.wait(1799);
    node.expect_only(Kind::StaleApi);
    node.wait(2);
    node.expect_closed("it can no longer be judged");
}
