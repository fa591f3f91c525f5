//! `worker_blocked`.

use plegwatch_engine::*;

use crate::node::Node;

/// The worker is let go right after one of the Evented PLEG's ticks, if there are any.
fn block_worker(node: &mut Node, id: ContainerId, millis: u64) {
    let since_tick = u64::try_from((node.now - Instant::default()).as_millis() % 5000).unwrap();
    node.wait_ms(25_001 - since_tick - millis);
    let began = node.now;
    node.wait_ms(millis);
    node.read_cache(id, began);
}

#[test]
fn workers_that_keep_waiting_for_the_tick_are_one_finding() {
    let mut node = Node::with(Pleg::Evented);
    for name in ["web", "db", "queue", "cache", "proxy"] {
        let id = node.run(name);
        block_worker(&mut node, id, 4500);
    }
    node.wait(1000);
    let finding = node.expect_only(Kind::WorkerBlocked);
    assert_eq!((finding.pod, &finding.evidence["waits_seconds"][0]), (None, &4.5.into()));

    node.pleg = Some(Pleg::Generic);
    node.wait(10);
    node.expect_closed("the Evented PLEG is no longer in use");
    assert!(node.engine.pleg_fell_back());
}

#[test]
fn short_waits_and_a_single_long_one_prove_nothing() {
    let mut node = Node::with(Pleg::Evented);
    let web = node.run("web");
    for millis in [2900, 2900, 4900, 2900, 2900] {
        block_worker(&mut node, web, millis);
    }
    node.expect_quiet();
}

#[test]
fn waits_for_a_slow_generic_relist_only_fill_the_histogram() {
    let mut node = Node::new();
    let web = node.run("web");
    for _ in 0..5 {
        block_worker(&mut node, web, 17_000);
    }
    node.expect_quiet();
    assert_eq!(node.samples().filter(|sample| matches!(sample, Sample::WorkerWait(w) if w.as_secs() == 17)).count(), 5);
}
