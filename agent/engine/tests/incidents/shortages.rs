//! How large a shortage has to be to be named, and `node_starved`.

use std::time::Duration;

use plegwatch_engine::*;

use crate::{assert_says, node::Node};

const WINDOW: Duration = Duration::from_secs(10);

fn throttled(throttled: u64) -> Shortage {
    let lack = Lack::Throttled {
        limit: MilliCpus(50),
        periods: 100,
        throttled,
        period: Duration::from_millis(100),
        over: WINDOW,
    };
    Shortage::new(lack, Whose::Container)
}

fn waited(seconds: u64) -> Shortage {
    let lack = Lack::CpuWait {
        ran: Duration::from_millis(50),
        waited: Duration::from_secs(seconds),
        turns: 20,
        over: WINDOW,
        limit: None,
    };
    Shortage::new(lack, Whose::Node)
}

fn disk(is_dead: bool) -> Shortage {
    Shortage::new(
        Lack::DiskWait { disk: "sda".into(), file: Some("/meta.db".into()), is_sync: true, is_dead },
        Whose::Node,
    )
}

fn short_of(shortage: Shortage) -> Usage {
    Usage { shortages: vec![shortage], ..Usage::default() }
}

/// After three failures, 2 s apart, of a readiness probe on port 80 that waits for 1 s.
fn verdict_on(failure: ProbeFailure, usage: Usage) -> String {
    failing(failure, usage).0.verdict("web").summary
}

fn failing(failure: ProbeFailure, usage: Usage) -> (Node, ContainerId) {
    let mut node = Node::new();
    let web = node.run("web");
    let probe = Probe {
        kind: ProbeKind::Readiness,
        runs_command: false,
        port: Some(80),
        has_host: false,
        timeout_seconds: 1,
        first_run_seconds: None,
    };
    node.patch(web, |pod| {
        let details = pod.details.as_mut().unwrap();
        let app = ContainerSpec { name: "app".into(), probes: vec![probe], ..ContainerSpec::default() };
        (details.ready, details.spec) = (false, Some(PodSpec { containers: vec![app], ..PodSpec::default() }));
    });
    node.looks.insert(Focus::Pod(node.uid(web)), Look { containers: vec![(web, usage)], ..Look::default() });
    (0..3).for_each(|_| fail(&mut node, web, "Readiness", failure));
    (node, web)
}

fn fail(node: &mut Node, id: ContainerId, probe: &str, failure: ProbeFailure) {
    let (container, message) = (Some("app".into()), Some(format!("{probe} probe failed")));
    let event =
        RaisedEvent { pod: node.uid(id), container, reason: "Unhealthy".into(), message, failure: Some(failure) };
    node.kubelet(KubeletEvent::Raised(event));
    node.wait(2);
}

#[test]
fn a_pod_that_stays_unready_for_one_reason_is_looked_at_rarely_until_that_changes() {
    let looks = |node: &Node| {
        let is_look = |event: &Event| matches!(event, Event::Kernel(KernelEvent::Looked { .. }));
        node.delivered.iter().filter(|(_, observation)| is_look(&observation.event)).count()
    };
    let looks_in_four_minutes = |node: &mut Node, web, failure| {
        let before = looks(node);
        (0..120).for_each(|_| fail(node, web, "Readiness", failure));
        looks(node) - before
    };
    let (mut node, web) = failing(ProbeFailure::TimedOut, Usage::default());
    looks_in_four_minutes(&mut node, web, ProbeFailure::TimedOut);
    assert_eq!(looks_in_four_minutes(&mut node, web, ProbeFailure::TimedOut), 12);

    for (probe, failure) in [("Readiness", ProbeFailure::Dropped), ("Liveness", ProbeFailure::Refused)] {
        let (mut node, web) = failing(ProbeFailure::Refused, Usage::default());
        looks_in_four_minutes(&mut node, web, ProbeFailure::Refused);
        assert_eq!(looks_in_four_minutes(&mut node, web, ProbeFailure::Refused), 2);
        let before = looks(&node);
        fail(&mut node, web, probe, failure);
        assert_eq!(looks(&node), before + 1, "{probe}");
    }
}

#[test]
fn a_pod_that_is_deleted_while_it_is_unready_keeps_what_it_was_short_of() {
    for (failure, kept) in [(ProbeFailure::TimedOut, vec![Resource::Cpu]), (ProbeFailure::Status(404), vec![])] {
        let (mut node, web) = failing(failure, short_of(throttled(95)));
        node.patch(web, |pod| pod.terminating = true);
        for (reason, message, failure) in [
            ("Killing", "Stopping container app", None),
            ("Unhealthy", "Readiness probe failed", Some(ProbeFailure::Dropped)),
        ] {
            let (container, message) = (Some("app".into()), Some(message.into()));
            let event = RaisedEvent { pod: node.uid(web), container, reason: reason.into(), message, failure };
            node.kubelet(KubeletEvent::Raised(event));
            node.wait_ms(100);
        }
        node.exit(web, 0);
        node.spread(web);
        node.delete_pod(web);
        node.wait(60);
        let end = node.engine.exits(None, None, node.now).remove(0).death;
        assert_eq!(end.short_of.iter().map(|it| it.resource).collect::<Vec<_>>(), kept, "{end:?}");
        assert_eq!(end.is_routine(), kept.is_empty());
    }
}

#[test]
fn the_cause_of_a_throttled_probe_has_no_figure() {
    assert_eq!(
        failing(ProbeFailure::TimedOut, short_of(throttled(95))).0.verdict("web").cause.unwrap(),
        "the readiness probe of container app times out, because it is throttled at its CPU limit"
    );
}

#[test]
fn a_shortage_is_named_only_where_it_is_large_enough_and_fits_the_failure() {
    let refaults = |major_faults| {
        Shortage::new(
            Lack::Refaults { major_faults, refaults: major_faults, over: WINDOW, limit: Some(Bytes(8 << 20)) },
            Whose::Container,
        )
    };
    let (period, over) = (Duration::from_millis(100), Duration::from_millis(800));
    let within_one_probe = Shortage::new(
        Lack::Throttled { limit: MilliCpus(50), periods: 8, throttled: 8, period, over },
        Whose::Container,
    );
    let partly_counted = Shortage::new(
        Lack::Throttled { limit: MilliCpus(50), periods: 9, throttled: 6, period, over: Duration::from_secs(1) },
        Whose::Container,
    );
    let busy = || Shortage::new(Lack::Busy { used: MilliCpus(990) }, Whose::Container);
    for (failure, shortage, words) in [
        (ProbeFailure::TimedOut, throttled(95), Some("throttled at its CPU limit of 50m in 95 %")),
        (ProbeFailure::TimedOut, within_one_probe, Some("throttled")),
        (ProbeFailure::TimedOut, partly_counted, Some("throttled")),
        (ProbeFailure::TimedOut, throttled(10), None),
        (ProbeFailure::Status(404), throttled(95), None),
        (ProbeFailure::TimedOut, waited(8), Some("waited 8.0s for a CPU")),
        (ProbeFailure::TimedOut, waited(1), None),
        (ProbeFailure::TimedOut, refaults(5000), Some("thrashed at its memory limit of 8 MiB")),
        (ProbeFailure::TimedOut, refaults(30), None),
        (ProbeFailure::TimedOut, busy(), Some("it was busy, and used 990m")),
        (ProbeFailure::Status(503), busy(), None),
    ] {
        let summary = verdict_on(failure, short_of(shortage));
        assert_says(&summary, words.unwrap_or("readiness probe failed"));
        assert_eq!(summary.contains("because"), words.is_some(), "{summary}");
    }
}

#[test]
fn a_probe_that_times_out_is_told_by_what_its_port_shows() {
    let at_port = |queued, unvisited_for| {
        let sockets = Sockets {
            listeners: vec![Listener { port: 80, is_loopback: false, queued }],
            is_partial: false,
            unvisited_for,
        };
        verdict_on(ProbeFailure::TimedOut, Usage { sockets: Some(sockets), ..Usage::default() })
    };
    assert_says(&at_port(3, Duration::ZERO), "has stopped accepting connections");
    assert_says(&at_port(0, WINDOW), "no connection has reached the pod");
    assert!(at_port(0, Duration::ZERO).ends_with("(port 80 timed out after 1s)"));
}

fn with_runtime_short_of(node: &mut Node, shortage: Shortage) {
    node.looks.insert(Focus::Daemons, Look { daemons: vec![(Daemon::Runtime, short_of(shortage))], ..Look::default() });
}

#[test]
fn a_starved_runtime_is_one_page_whose_account_follows_the_disk() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    with_runtime_short_of(&mut node, disk(false));
    node.begin_call(Method::CreateContainer, Some(Target::Pod(node.uid(sandbox))), 0);
    node.wait(90);
    assert_eq!(node.alerts(), [Kind::NodeStarved]);
    assert_says(&node.verdict("web").summary, "waiting to sync /meta.db on disk sda, which is slow and still works");

    with_runtime_short_of(&mut node, disk(true));
    node.wait(30);
    assert_says(&node.verdict("web").summary, "has stopped completing requests");

    node.looks.clear();
    node.finish_call(Method::CreateContainer);
    node.wait(30);
    assert_eq!(node.open_findings(), [] as [&Finding; 0]);
}

#[test]
fn a_listing_that_hung_before_the_first_late_relist_is_part_of_the_same_page() {
    let mut node = Node::new();
    node.run("web");
    with_runtime_short_of(&mut node, disk(false));
    node.begin_call(Method::ListPodSandbox, None, 0);
    node.wait(20);
    node.hang_relist();
    node.wait(120);
    assert_eq!(node.alerts(), [Kind::NodeStarved]);
}

#[test]
fn a_runtime_that_keeps_up_is_not_looked_at_and_one_that_is_late_for_another_reason_is_not_starved() {
    let mut node = Node::new();
    let web = node.run("web");
    with_runtime_short_of(&mut node, disk(false));
    node.wait(600);
    assert_eq!(node.times_asked(|query| matches!(query, Query::Look(_))), 0);

    with_runtime_short_of(&mut node, waited(1));
    node.begin_call(Method::StopContainer, Some(Target::Container(web)), 0);
    node.wait(90);
    node.expect_only(Kind::RuntimeCallStuck);
}

#[test]
fn an_open_finding_gives_up_an_obstacle_that_has_gone() {
    let mut node = Node::new();
    let web = node.run("web");
    node.inspection.frozen = true;
    node.begin_call(Method::StopContainer, Some(Target::Container(web)), 0);
    node.wait(70);
    assert_says(&node.expect_only(Kind::RuntimeCallStuck).summary, "frozen");
    node.inspection.frozen = false;
    node.wait(600);
    let summary = node.expect_only(Kind::RuntimeCallStuck).summary;
    assert!(!summary.contains("frozen"), "{summary}");
}

#[test]
fn a_call_with_no_obstacle_is_told_by_where_the_runtime_waits_unless_its_like_wait_elsewhere() {
    let handler = |wait: &str| {
        let entry = "k8s.io/cri-api/pkg/apis/runtime/v1._RuntimeService_StopContainer_Handler";
        let frames =
            [wait, "github.com/containerd/containerd/v2/internal/cri/server.(*criService).StopContainer", entry];
        Handler {
            process: Process { pid: Some(Pid(7)), name: "containerd".into() },
            frames: frames.map(String::from).into(),
        }
    };
    let (nri, lock) =
        (handler("github.com/containerd/nri/pkg/adaptation.(*plugin).stopContainer"), handler("sync.(*Mutex).Lock"));
    for (handlers, is_told) in [(vec![nri.clone()], true), (vec![nri, lock], false)] {
        let mut node = Node::new();
        let web = node.run("web");
        node.looks.insert(Focus::Runtime, Look { handlers, ..Look::default() });
        node.begin_call(Method::StopContainer, Some(Target::Container(web)), 0);
        node.wait(70);
        let summary = node.expect_only(Kind::RuntimeCallStuck).summary;
        let place = "containerd (pid 7) waits for an NRI plugin, in server.(*criService).StopContainer";
        assert_eq!(summary.contains(place), is_told, "{summary}");
    }
}
