//! `status_resync_loop` and `status_regression`.

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

fn reconcile(node: &mut Node, id: ContainerId, version: u64) {
    node.kubelet(KubeletEvent::Reconcile { pod: node.uid(id), version });
    node.wait(10);
}

fn set_summary(node: &mut Node, id: ContainerId, phase: Phase, reason: &str) {
    node.patch(id, |pod| pod.summary = PodSummary { phase, reason: reason.into(), message: String::new() });
}

#[test]
fn reconciling_one_status_tick_after_tick_is_a_loop() {
    let mut node = Node::new();
    let web = node.run("web");
    reconcile(&mut node, web, 7);
    reconcile(&mut node, web, 7);
    node.expect_quiet();
    for _ in 0..20 {
        reconcile(&mut node, web, 7);
    }
    let finding = node.expect_only(Kind::StatusResyncLoop);
    assert_eq!((finding.pod.as_deref(), &finding.evidence["status_version"]), (Some("web"), &7.into()));
    node.wait(20);
    node.expect_closed("the reconciles stopped");
}

#[test]
fn a_missing_image_comes_before_a_loop_that_harms_nobody() {
    let mut node = Node::new();
    let web = node.create_pod("web");
    let waiting = Some(("ErrImagePull".to_owned(), Some("shop.test/app:1 not found".to_owned())));
    let container = ContainerProgress { name: "app".into(), waiting, ..ContainerProgress::default() };
    node.patch(web, |pod| pod.details.as_mut().unwrap().containers.push(container));
    (0..12).for_each(|_| reconcile(&mut node, web, 7));
    node.expect_only(Kind::StatusResyncLoop);
    assert_says(&node.verdict("web").summary, "cannot get its image (ErrImagePull): shop.test/app:1 not found");
}

#[test]
fn a_status_that_keeps_changing_is_no_loop() {
    let mut node = Node::new();
    let web = node.run("web");
    for version in 0..10 {
        reconcile(&mut node, web, version);
    }
    for round in 0..10 {
        set_summary(&mut node, web, Phase::Running, &format!("Round{round}"));
        reconcile(&mut node, web, 10);
    }
    node.expect_quiet();
}

#[test]
fn a_pod_that_takes_long_to_stop_is_no_loop() {
    let mut node = Node::new();
    let evicted = node.run("evicted");
    node.read_cache(evicted, node.engine.now());
    for _ in 0..30 {
        reconcile(&mut node, evicted, 7);
    }
    node.expect_quiet();
}

#[test]
fn a_stop_that_is_tried_again_and_again_is_no_loop() {
    for seconds_a_try in [0, 5] {
        let mut node = Node::new();
        let web = node.run("web");
        let (method, target) = (Method::StopPodSandbox, Some(Target::Container(web)));
        for _ in 0..12 {
            let began = node.now;
            node.read_cache(web, began);
            if seconds_a_try > 0 {
                node.begin_call(method, target.clone(), 0);
                node.wait(seconds_a_try);
            }
            node.kubelet(KubeletEvent::CallFailed { method, began, target: target.clone(), error: None });
            node.finish_call(method);
            node.end_sync(web);
            // The tick falls into the worker's back-off.
            reconcile(&mut node, web, 7);
        }
        node.expect_only(Kind::PodStuck);
    }
}

#[test]
fn a_kubelet_whose_watch_catches_up_within_a_minute_is_no_loop() {
    let mut node = Node::new();
    let web = node.run("web");
    for _ in 0..6 {
        reconcile(&mut node, web, 7);
    }
    node.wait(120);
    node.expect_quiet();
}

#[test]
fn reconciles_far_apart_and_an_api_outage_are_no_loop() {
    let mut node = Node::new();
    let web = node.run("web");
    for _ in 0..5 {
        reconcile(&mut node, web, 7);
        node.emit(Event::Down(Source::Api));
        node.wait(120);
        node.source_up(Source::Api);
    }
    node.expect_quiet();
}

#[test]
fn an_evicted_pod_that_loses_its_reason_has_regressed() {
    let mut node = Node::new();
    let web = node.run("web");
    set_summary(&mut node, web, Phase::Failed, "Evicted");
    set_summary(&mut node, web, Phase::Failed, "");
    let finding = node.expect_only(Kind::StatusRegression);
    assert_says(&finding.summary, "shop/web lost its reason while its phase stayed Failed");
    assert_eq!(finding.evidence["before"]["reason"], "Evicted");

    node.delete_pod(web);
    node.wait(601);
    node.expect_closed("it has not recurred for 10 minutes");
    node.expect_empty_tables();
}

#[test]
fn a_final_phase_that_changes_has_regressed() {
    let mut node = Node::new();
    let job = node.run("job");
    set_summary(&mut node, job, Phase::Succeeded, "");
    set_summary(&mut node, job, Phase::Failed, "");
    assert_says(&node.expect_only(Kind::StatusRegression).summary, "from the final phase Succeeded to Failed");
}

#[test]
fn clearing_that_comes_with_a_new_phase_or_a_new_mirror_is_no_regression() {
    let mut node = Node::new();
    let web = node.run("web");
    set_summary(&mut node, web, Phase::Pending, "Unschedulable");
    set_summary(&mut node, web, Phase::Running, "");
    set_summary(&mut node, web, Phase::Failed, "Evicted");
    node.patch(web, |pod| (pod.mirror_uid, pod.summary.phase) = (Some("new".into()), Phase::Pending));
    node.expect_quiet();
}
