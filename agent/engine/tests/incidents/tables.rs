//! Memory and work stay bounded.

use std::time::Duration;

use plegwatch_engine::*;

use crate::node::Node;

/// With no news at all. Even an empty node has some, since its PLEG then falls silent.
fn timers_in_the_next_hour(node: &mut Node) -> usize {
    // The looks at the sync loop are the node's, and how many fall in the hour depends on when it begins.
    let probes = ProbeGroup::ALL.iter().copied().filter(|group| *group != ProbeGroup::Stacks).collect();
    node.kubelet(KubeletEvent::Attached { probes, evented_gate: Some(true) });
    node.wait(20);
    let end = node.now + Duration::from_secs(3600);
    let engine = &mut node.engine;
    std::iter::from_fn(|| engine.next_deadline().filter(|due| *due < end).map(|due| engine.advance(due))).count()
}

#[test]
fn a_pod_that_has_gone_leaves_nothing_behind() {
    let mut node = Node::with(Pleg::Evented);
    let web = node.run("web");
    node.delete_pod(web);
    node.wait(30);
    node.expect_empty_tables();
    assert_eq!(timers_in_the_next_hour(&mut node), timers_in_the_next_hour(&mut Node::with(Pleg::Evented)));
}

#[test]
fn a_running_pod_costs_no_work_and_no_calls() {
    let mut node = Node::with(Pleg::Evented);
    node.run("web");
    node.wait(30);
    assert_eq!(timers_in_the_next_hour(&mut node), timers_in_the_next_hour(&mut Node::with(Pleg::Evented)));
    let is_the_nodes = |query: &Query| matches!(query, Query::Daemons | Query::Stack(Goroutine::Heartbeat(_)));
    assert_eq!(
        node.times_asked(|query| !is_the_nodes(query)),
        2,
        "one status call each for the sandbox and the container"
    );
}

#[test]
fn the_sync_loop_is_looked_at_only_while_no_worker_is_given_work() {
    let mut node = Node::new();
    let web = node.run("web");
    for _ in 0..20 {
        for _ in 0..3 {
            for beat in Beat::ALL {
                node.kubelet(KubeletEvent::Heartbeat { beat: *beat, outcome: BeatOutcome::Renewed });
            }
            node.wait(10);
        }
        node.sync(web);
    }
    assert_eq!(node.times_asked(|query| matches!(query, Query::Stack(_))), 0);
    assert_eq!(node.times_asked(|query| *query == Query::Daemons), 1);
    node.wait(610);
    assert_eq!(node.times_asked(|query| matches!(query, Query::Stack(Goroutine::SyncLoop))), 10);
    assert_eq!(node.times_asked(|query| matches!(query, Query::Stack(Goroutine::Worker(_)))), 3);
}

#[test]
fn a_crash_loop_keeps_few_records() {
    let mut node = Node::new();
    let mut run = node.run("web");
    for _ in 0..30 {
        node.exit(run, 1);
        node.spread(run);
        node.wait(20);
        run = node.start(run, "app");
        node.spread(run);
    }
    assert_eq!(node.engine.tracked_containers(), 2);
    assert_eq!(node.lags_ms(Layer::Cache, Transition::Exit), [500; 30]);
}

#[test]
fn a_stale_runtime_is_asked_with_back_off() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 0);
    node.wait(1000);
    let calls = node.times_asked(|query| matches!(query, Query::Runtime { .. }));
    assert!((200..220).contains(&calls), "{calls} calls, where one every 5 s is expected");
}

#[test]
fn a_sandbox_that_is_slow_to_boot_is_asked_for_until_it_tells_its_handler() {
    let mut node = Node::new();
    node.handler = Some("gvisor".into());
    let sandbox = node.create_pod("web");
    node.container(sandbox).forced_answer = Some(RuntimeAnswer::NotFound);
    node.wait(90);
    node.container(sandbox).forced_answer = None;
    let web = node.start(sandbox, "app");
    node.spread(web);
    node.wait(120);
    crate::assert_says(&node.verdict("web").summary, "its runtime handler gvisor hides its processes");
}

#[test]
fn a_full_table_counts_what_it_drops() {
    let mut engine = Engine::default();
    for number in 0..9000 {
        let pod = PodUid::new(&number.to_string());
        let event = Event::Kubelet(KubeletEvent::Reconcile { pod, version: 1 });
        engine.observe(&Observation { at: Instant::default(), event });
    }
    let dropped = engine.take_outputs().iter().filter(|output| **output == Output::Overflow).count();
    assert_eq!((engine.tracked_pods(), dropped), (8192, 808));
}

#[test]
fn closed_findings_are_bounded() {
    let mut node = Node::with(Pleg::Evented);
    for _ in 0..300 {
        node.step_clock_ms(1000);
        node.wait(601);
    }
    assert_eq!(node.engine.findings().len(), 256);
}
