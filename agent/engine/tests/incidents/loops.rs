//! `kubelet_stuck`

use plegwatch_engine::*;

use crate::{
    assert_says,
    node::{Node, api_pod, frames},
};

fn hold(node: &mut Node, of: Goroutine, inner: &str) {
    let stack = frames::busy(&of, inner);
    node.stacks.insert(of, stack);
}

/// The API has the pod, and the kubelet does nothing about it.
fn bind(node: &mut Node, name: &str) {
    let summary = PodSummary { phase: Phase::Pending, ..PodSummary::default() };
    node.bind(ApiPod { summary, details: Some(Box::default()), ..api_pod(PodUid::new(name), name) });
}

/// Containers end, and the kubelet knows, but their statuses are not published.
fn queue_statuses(node: &mut Node, count: usize) -> Vec<ContainerId> {
    let runs: Vec<_> = (0..count).map(|number| node.run(&format!("web-{number}"))).collect();
    for run in &runs {
        node.exit(*run, 1);
        node.tell_runtime(*run);
        node.write_cache(*run);
        node.sync(*run);
    }
    runs
}

#[test]
fn a_sync_loop_that_waits_for_the_runtime_is_not_the_kubelets_fault() {
    let mut node = Node::new();
    wait_for_a_listing(&mut node);
    node.wait(600);
    node.expect_quiet();

    hold(&mut node, Goroutine::SyncLoop, "sync.(*Mutex).Lock < ~.(*Kubelet).HandlePodAdditions");
    node.wait(30);
    let stuck = node.expect_only(Kind::KubeletStuck);
    assert_says(&stuck.summary, "sync.(*Mutex).Lock under kubelet.(*Kubelet).HandlePodAdditions");
    node.stacks.clear();
    node.wait(20);
    node.expect_closed("the kubelet is taking news of its pods again");
}

fn pause(node: &mut Node) {
    let frames = frames::parse("runtime.gopark < time.Sleep < ~.(*Kubelet).syncLoop");
    node.stacks.insert(Goroutine::SyncLoop, Stack { frames, ..Stack::default() });
}

fn wait_for_a_listing(node: &mut Node) {
    let call = "k8s.io/cri-api/pkg/apis/runtime/v1.(*runtimeServiceClient).ListPodSandbox";
    hold(node, Goroutine::SyncLoop, &format!("{call} < ~.(*Kubelet).HandlePodCleanups"));
}

/// Relists have just resumed, after five minutes in which the sync loop did as told.
fn after_a_stall(meanwhile: fn(&mut Node)) -> Node {
    let mut node = Node::new();
    node.pleg = None;
    meanwhile(&mut node);
    node.wait(300);
    node.expect_only(Kind::RelistStalled);
    node.resume_relists();
    node
}

#[test]
fn a_sync_loop_that_skips_its_syncs_is_found() {
    let mut node = Node::new();
    pause(&mut node);
    node.wait(130);
    assert_eq!(node.expect_only(Kind::KubeletStuck).cause, "sync_loop_paused");
}

#[test]
fn a_sync_loop_that_a_stall_has_held_up_gets_the_whole_time_to_recover() {
    for meanwhile in [pause, wait_for_a_listing] {
        let mut node = after_a_stall(meanwhile);
        pause(&mut node);
        node.wait(59);
        assert!(node.engine.findings().iter().all(|finding| finding.kind == Kind::RelistStalled));
        node.wait(3);
        assert_eq!(node.engine.findings().last().unwrap().cause, "sync_loop_paused");
    }
}

#[test]
fn a_stall_is_no_excuse_for_a_sync_loop_that_was_blocked_on_something_else() {
    let mut node =
        after_a_stall(|node| hold(node, Goroutine::SyncLoop, "sync.(*Mutex).Lock < ~.(*Kubelet).HandlePodAdditions"));
    node.wait(3);
    assert_eq!(node.engine.findings().last().unwrap().cause, "sync_loop_blocked");
}

#[test]
fn a_pod_that_an_idle_kubelet_never_hears_of_is_its_watchs_fault() {
    let mut node = Node::new();
    let sandbox = node.create_pod("heard");
    node.patch(sandbox, |pod| pod.details = Some(Box::default()));
    node.wait(300);
    node.expect_quiet();

    bind(&mut node, "unheard");
    assert_eq!(node.verdict("unheard").healthy, None);
    node.wait(59);
    node.expect_quiet();
    node.wait(2);
    assert_eq!(node.expect_only(Kind::KubeletStuck).cause, "pod_watch");
    assert_eq!(node.verdict("unheard").healthy, Some(false));
}

#[test]
fn a_thousand_pods_that_the_kubelet_rejects_in_turn_are_a_backlog() {
    let mut node = Node::new();
    let names: Vec<_> = (0..1000).map(|number| format!("big-{number}")).collect();
    names.iter().for_each(|name| bind(&mut node, name));
    for name in &names[..400] {
        let (pod, reason) = (PodUid::new(name), "OutOfcpu".into());
        node.kubelet(KubeletEvent::Raised(RaisedEvent { pod, container: None, reason, message: None, failure: None }));
        node.wait_ms(400);
    }
    node.expect_quiet();
    assert_says(&node.verdict("big-999").summary, "working through a backlog of 600 new pods");
    node.wait(65);
    assert_eq!(node.expect_only(Kind::KubeletStuck).cause, "pod_watch");
}

#[test]
fn a_busy_status_worker_explains_a_backlog_and_closes_with_it() {
    let mut node = Node::new();
    hold(&mut node, Goroutine::StatusWorker, "net/http.(*Transport).RoundTrip < ~/status.(*manager).syncPod");
    let runs = queue_statuses(&mut node, 4);
    node.wait(100);
    assert_eq!((node.alerts(), node.open_findings().len()), (vec![Kind::KubeletStuck], 5));
    assert_eq!(node.open_findings()[0].cause, "status_requests_slow");
    runs.into_iter().for_each(|run| node.publish(run));
    node.wait(1);
    assert!(node.open_findings().is_empty());
}

#[test]
fn refused_statuses_with_an_idle_worker_and_an_api_that_is_down_are_no_stuck_kubelet() {
    let mut node = Node::new();
    queue_statuses(&mut node, 4);
    node.wait(100);
    assert_eq!(node.alerts(), [Kind::StaleApi; 4]);

    let mut node = Node::new();
    hold(&mut node, Goroutine::StatusWorker, "net/http.(*Transport).RoundTrip < ~/status.(*manager).syncPod");
    queue_statuses(&mut node, 4);
    node.emit(Event::Down(Source::Api));
    node.wait(600);
    node.expect_quiet();
}
