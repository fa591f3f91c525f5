//! One cause, one alert.

use plegwatch_engine::*;

use crate::{
    node::Node,
    stale::{exit_unseen_by_the_cache, stopped_shim},
};

/// An update waits for `web`'s stopped shim and holds its lock, on which the next listing hangs. Then `db` exits.
pub fn stalled_on_web_with_db_stale() -> (Node, ContainerId, ContainerId) {
    let mut node = Node::new();
    let (web, db) = (node.run("web"), node.run("db"));
    node.inspection = stopped_shim();
    node.container(web).forced_answer = Some(RuntimeAnswer::TimedOut);
    node.begin_call(Method::UpdateContainerResources, Some(Target::Container(web)), 0);
    node.wait(1);
    node.hang_relist();
    node.exit(web, 137);
    node.wait(5);
    exit_unseen_by_the_cache(&mut node, db);
    node.wait(100);
    (node, web, db)
}

#[track_caller]
fn expect_one_root(node: &Node, effects: &[Kind]) -> Finding {
    let (roots, others): (Vec<_>, Vec<_>) = node.open_findings().into_iter().partition(|f| f.caused_by.is_none());
    let [root] = roots[..] else { panic!("expected one root, but found {roots:#?}") };
    let mut found: Vec<_> = others.iter().map(|effect| (effect.kind, effect.caused_by)).collect();
    found.sort();
    assert_eq!(found, effects.iter().map(|kind| (*kind, Some(root.id))).collect::<Vec<_>>());
    root.clone()
}

#[test]
fn the_call_that_holds_the_lock_is_the_root_though_the_listing_began_first() {
    let mut node = Node::new();
    let (web, _) = (node.run("web"), node.run("db"));
    node.inspection = stopped_shim();
    node.container(web).forced_answer = Some(RuntimeAnswer::TimedOut);
    node.hang_relist();
    node.wait(1);
    node.begin_call(Method::UpdateContainerResources, Some(Target::Container(web)), 0);
    node.wait(100);
    let root = expect_one_root(&node, &[Kind::RelistStalled, Kind::RuntimeCallStuck]);
    assert_eq!(root.evidence["call"], "UpdateContainerResources");
}

#[test]
fn a_stuck_call_explains_the_stall_and_the_stale_containers_until_all_have_recovered() {
    let (mut node, web, db) = stalled_on_web_with_db_stale();
    let root =
        expect_one_root(&node, &[Kind::StaleCache, Kind::StaleRuntime, Kind::RelistStalled, Kind::RuntimeCallStuck]);
    assert_eq!((root.container_id, &root.evidence["call"]), (Some(web), &"UpdateContainerResources".into()));
    let stall = node.open_findings().into_iter().find(|finding| finding.kind == Kind::RelistStalled).unwrap();
    assert_eq!(stall.container_id, Some(web));

    node.container(web).forced_answer = None;
    node.finish_call(Method::UpdateContainerResources);
    node.wait(2);
    node.resume_relists();
    node.wait(2);
    node.spread(web);
    node.spread(db);
    assert!(node.open_findings().is_empty());
    node.wait(100);
    assert_eq!(node.alerts(), [Kind::RuntimeCallStuck]);
}

#[test]
fn a_runtime_that_hangs_altogether_names_no_container() {
    let mut node = Node::new();
    let pods = ["web", "db", "queue"].map(|name| node.run(name));
    node.hang_relist();
    for id in pods {
        node.container(id).forced_answer = Some(RuntimeAnswer::TimedOut);
        node.wait(1);
        node.exit(id, 0);
    }
    node.wait(100);
    let root =
        expect_one_root(&node, &[Kind::StaleRuntime, Kind::StaleRuntime, Kind::StaleRuntime, Kind::RelistStalled]);
    assert_eq!(root.container_id, None);
    assert_eq!(node.alerts(), [Kind::RuntimeCallStuck]);
}

#[test]
fn an_exit_just_before_a_stall_is_never_a_root() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    node.wait_ms(500);
    node.hang_relist();
    node.wait(100);
    expect_one_root(&node, &[Kind::StaleCache, Kind::RelistStalled]);
    assert_eq!(node.alerts(), [Kind::RuntimeCallStuck]);
}

#[test]
fn an_effect_that_outlasts_its_cause_becomes_a_root() {
    let mut node = Node::new();
    let web = node.run("web");
    node.hang_relist();
    node.wait(5);
    exit_unseen_by_the_cache(&mut node, web);
    node.wait(100);
    node.resume_relists();
    node.wait(29);
    assert_eq!(node.alerts(), [Kind::RuntimeCallStuck]);
    node.wait(2);
    assert_eq!(expect_one_root(&node, &[]).kind, Kind::StaleCache);
}

#[test]
fn each_recovery_gets_its_whole_aftermath() {
    let mut node = Node::new();
    let stuck = [("web", Method::RemoveContainer), ("db", Method::UpdateContainerResources)].map(|(name, method)| {
        let id = node.run(name);
        node.begin_call(method, Some(Target::Container(id)), 0);
        node.wait(1);
        node.exit(id, 0);
        (id, method)
    });
    node.wait(100);
    for (id, method) in stuck {
        node.finish_call(method);
        node.wait(5);
        node.spread(id);
        node.wait(23);
    }
    assert_eq!(node.alerts(), [Kind::RuntimeCallStuck; 2]);
}

#[test]
fn a_stop_whose_process_is_dead_follows_from_the_runtime_that_has_not_noticed() {
    for dies_after in [0, 1, 30] {
        let mut node = Node::new();
        let web = node.run("web");
        node.begin_call(Method::StopContainer, Some(Target::Container(web)), dies_after);
        node.wait(dies_after);
        node.exit(web, 0);
        node.wait(100);
        assert_eq!(node.alerts(), [Kind::StaleRuntime]);
        crate::assert_says(&node.verdict("web").summary, "exited with code 0");
    }
}

#[test]
fn containers_of_one_stopped_shim_share_a_root_and_other_pods_do_not() {
    let mut node = Node::new();
    let (web, db) = (node.run("web"), node.run("db"));
    let sidecar = node.start(web, "proxy");
    node.spread(sidecar);
    node.exit(web, 0);
    node.exit(sidecar, 0);
    node.wait(61);
    expect_one_root(&node, &[Kind::StaleRuntime]);
    node.exit(db, 0);
    node.wait(61);
    assert_eq!(node.alerts(), [Kind::StaleRuntime; 2]);
}
