//! The engine says "unknown" before it accuses.

use plegwatch_engine::*;

use crate::{
    node::{Fate, Node},
    stale::exit_unseen_by_the_cache,
};

#[test]
fn after_a_gap_the_cache_is_accused_only_once_it_is_seen_to_be_wrong_again() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    node.wait(30);
    node.emit(Event::Gap(Source::Kubelet));
    node.wait(50);
    node.expect_quiet();
    node.sync(web);
    node.wait(70);
    node.expect_only(Kind::StaleCache);
}

#[test]
fn a_cache_write_that_was_lost_or_unreadable_accuses_nobody() {
    let mut node = Node::new();
    let (lost, unreadable) = (node.run("web"), node.run("db"));
    exit_unseen_by_the_cache(&mut node, lost);
    node.fates.push_back(Fate::Lost);
    node.write_cache(lost);
    node.wait(5);
    exit_unseen_by_the_cache(&mut node, unreadable);
    let (pod, time) = (node.uid(unreadable), node.wall());
    let write = CacheWrite { pod, time, event_time: None, accepted: true, entry: Entry::Unreadable };
    node.kubelet(KubeletEvent::CacheWrite(write));
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn no_verdict_rests_on_a_source_that_is_down_and_it_follows_its_return() {
    for source in [Source::Kernel, Source::Runtime, Source::Kubelet] {
        let mut node = Node::new();
        let web = node.run("web");
        exit_unseen_by_the_cache(&mut node, web);
        node.wait(30);
        node.emit(Event::Down(source));
        node.wait(300);
        node.expect_quiet();
        assert!(node.engine.blind().contains(&Kind::StaleCache), "{source}");
        node.source_up(source);
        node.sync(web);
        node.wait(70);
        node.expect_only(Kind::StaleCache);
    }
}

#[test]
fn a_runtime_that_has_just_come_back_gets_its_full_time() {
    let mut node = Node::new();
    let web = node.run("web");
    node.emit(Event::Down(Source::Runtime));
    node.exit(web, 0);
    node.wait(300);
    node.source_up(Source::Runtime);
    node.wait(59);
    node.expect_quiet();
    node.wait(2);
    node.expect_only(Kind::StaleRuntime);
}

#[test]
fn an_exit_that_the_kernel_source_missed_in_silence_is_caught_by_the_second_look() {
    let mut node = Node::new();
    let web = node.run("web");
    node.container(web).presence = Presence::NoCgroup;
    node.spread(web);
    node.wait(300);
    node.expect_quiet();
    assert_eq!(node.times_asked(|query| matches!(query, Query::Kernel { id, .. } if *id == web)), 1);
}

#[test]
fn a_watch_that_lags_is_not_taken_for_a_stale_api() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    node.write_cache(web);
    node.sync(web);
    node.fates.push_back(Fate::Late(std::time::Duration::from_secs(200)));
    node.publish(web);
    node.wait(300);
    node.expect_quiet();
}

#[test]
fn a_new_engine_is_blind_to_all_but_the_clock() {
    let engine = Engine::new(crate::node::STALE_AFTER);
    assert_eq!(Kind::ALL.iter().filter(|kind| engine.supports(**kind)).collect::<Vec<_>>(), [&Kind::ClockStep]);
    assert_eq!(Node::new().engine.blind(), []);
}
