//! Faults on which it would be easy to stay silent, or to reassure.

use plegwatch_engine::*;

use crate::{
    assert_says,
    node::{Disturbance, Node, pod_name},
    stale::{exit_unseen_by_the_cache, stopped_shim},
};

#[test]
fn a_late_turn_each_minute_hides_no_stale_runtime() {
    let mut node = Node::new();
    let web = node.run("web");
    node.exit(web, 1);
    node.wait(40);
    node.disturb(Disturbance::Late(2), |_| {});
    node.wait(19);
    node.expect_only(Kind::StaleRuntime);
}

#[test]
fn a_lost_record_leaves_a_stale_cache_open() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    node.wait(61);
    for _ in 0..10 {
        node.disturb(Disturbance::Loss(Source::Kubelet), |_| {});
        node.wait(55);
        node.expect_only(Kind::StaleCache);
        node.sync(web);
    }
}

#[test]
fn a_runtime_that_keeps_restarting_hides_no_frozen_cache() {
    let mut node = Node::new();
    let web = node.run("web");
    exit_unseen_by_the_cache(&mut node, web);
    for _ in 0..4 {
        node.disturb(Disturbance::Restart(Source::Runtime, 2), |_| {});
        node.wait(17);
    }
    node.expect_only(Kind::StaleCache);
}

#[test]
fn a_pleg_that_hung_before_the_agent_came_is_a_stall_under_either_gate() {
    for pleg in Pleg::ALL {
        let mut node = Node::with(*pleg);
        node.restart_agent();
        node.pleg = None;
        node.wait(79);
        node.expect_quiet();
        node.wait(2);
        node.expect_only(Kind::RelistStalled);
    }
}

#[test]
fn a_later_call_explains_no_older_stale_cache() {
    let mut node = Node::new();
    let (web, db) = (node.run("web"), node.run("db"));
    exit_unseen_by_the_cache(&mut node, web);
    node.wait(100);
    node.begin_call(Method::ContainerStatus, Some(Target::Container(db)), 0);
    node.hang_relist();
    node.wait(100);
    assert_eq!(node.engine.findings()[0].kind, Kind::StaleCache);
    assert_eq!(node.engine.findings()[0].caused_by, None);
}

#[test]
fn a_container_that_died_before_the_agent_came_is_found_with_or_without_its_cgroup() {
    for presence in [Presence::Empty, Presence::NoCgroup] {
        let dead_under = |handler: Option<&str>| {
            let mut node = Node::new();
            let web = node.run("web");
            (node.container(web).presence, node.handler) = (presence, handler.map(str::to_owned));
            node.restart_agent();
            node.sync(web);
            node.wait(70);
            node
        };
        let finding = dead_under(Some("")).expect_only(Kind::StaleRuntime);
        assert_says(&finding.summary, "container app of pod shop/web was found without a process");

        let unknown = dead_under(None);
        unknown.expect_quiet();
        assert_eq!(unknown.verdict("web").healthy, None);
        assert_says(&unknown.verdict("web").summary, "the kernel shows no process of it");
    }
}

#[test]
fn a_container_that_its_handler_puts_to_sleep_has_not_died() {
    let mut node = Node::new();
    node.handler = Some("zeropod".to_owned());
    let web = node.run("web");
    node.exit(web, 137);
    node.wait(300);
    node.expect_quiet();
    assert_says(&node.verdict("web").summary, "its runtime handler zeropod hides its processes");
}

#[test]
fn a_pod_that_cannot_finish_terminating_is_not_healthy() {
    let mut node = Node::new();
    let web = node.run("web");
    node.patch(web, |pod| pod.terminating = true);
    assert_eq!(node.verdict("web").healthy, None);
    exit_unseen_by_the_cache(&mut node, web);
    node.write_cache(web);
    node.sync(web);
    node.wait(900);
    assert_eq!(node.verdict("web").healthy, Some(false));
    assert_says(&node.verdict("web").summary, "stuck terminating");
}

#[test]
fn without_the_sync_probes_the_resync_detector_says_that_it_is_blind() {
    let mut node = Node::new();
    let probes = ProbeGroup::ALL.iter().copied().filter(|group| *group != ProbeGroup::Syncs).collect();
    node.kubelet(KubeletEvent::Attached { probes, evented_gate: Some(false) });
    assert!(node.engine.blind().contains(&Kind::StatusResyncLoop));
}

#[test]
fn without_the_cache_probes_the_cache_is_neither_behind_nor_said_to_agree() {
    let mut node = Node::new();
    let web = node.run("web");
    let probes = vec![ProbeGroup::Relists, ProbeGroup::Calls];
    node.kubelet(KubeletEvent::Attached { probes, evented_gate: Some(false) });
    assert_eq!(node.verdict("web").healthy, None);
    node.exit(web, 0);
    node.tell_runtime(web);
    node.wait(300);
    node.expect_quiet();
    assert!(node.engine.oldest_pending(Layer::Cache, node.now).is_zero());
    assert!(node.engine.supports(Kind::RuntimeCallStuck));
}

#[test]
fn an_init_that_leaves_its_cgroup_runs_on_and_its_exit_counts_even_for_a_late_agent() {
    for is_late in [false, true] {
        let mut node = Node::new();
        let web = node.run("web");
        node.kernel(KernelEvent::CgroupRemoved { id: web, pod: node.uid(web) });
        if is_late {
            node.restart_agent();
            node.sync(web);
        }
        node.wait(300);
        node.expect_quiet();
        assert_eq!(node.verdict("web").healthy, Some(true));
        node.exit(web, 1);
        node.wait(61);
        node.expect_only(Kind::StaleRuntime);
    }
}

#[test]
fn the_exit_of_a_process_that_was_taken_for_init_is_taken_back() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let (id, pod) = (node.create(sandbox, "app"), node.uid(sandbox));
    node.kernel(KernelEvent::Started { id, pod: pod.clone(), pid: Pid(5) });
    node.kernel(KernelEvent::Exited { id, pod, status: ExitStatus::Code(0), last_signal: None });
    node.container(id).presence = Presence::Alive(Pid(4));
    node.spread(id);
    node.wait(300);
    node.expect_quiet();
    assert_eq!(node.verdict("web").healthy, Some(true));
}

#[test]
fn an_oom_kill_at_an_inner_limit_is_named_and_alerts_nobody() {
    let mut node = Node::new();
    let web = node.run("web");
    let limit = MemoryLimit { owner: LimitOwner::Inner("build".into()), bytes: Some(8 << 20), usage: Vec::new() };
    let victim = Process { pid: Some(Pid(5)), name: "cc".into() };
    node.kernel(KernelEvent::OomKill { id: web, pod: node.uid(web), victim, limit: Some(limit) });
    node.wait(60);
    node.expect_quiet();
    let notes = node.engine.explain_pod(&pod_name("web"), node.now).unwrap().notes;
    assert_says(&notes[0], "at the memory limit of 8 MiB of its own inner cgroup build");
}

#[test]
fn a_runtime_that_resumes_leaves_its_finding_with_its_cause_and_no_pod() {
    let mut node = Node::new();
    let pods = ["web", "db"].map(|name| node.run(name));
    node.inspection = stopped_shim();
    node.inspection.threads[0].part = Part::Daemon;
    pods.iter().for_each(|id| node.container(*id).forced_answer = Some(RuntimeAnswer::TimedOut));
    node.hang_relist();
    node.wait(66);

    // One is heard from before the kubelet's call is seen to have ended.
    node.inspection = Inspection::default();
    node.container(pods[0]).forced_answer = None;
    let inspections = |node: &Node| node.times_asked(|query| matches!(query, Query::Inspect(_)));
    let before = inspections(&node);
    let is_looked_at = (0..300).any(|_| {
        node.wait(1);
        inspections(&node) > before
    });
    assert!(is_looked_at);
    node.wait(2);
    node.resume_relists();
    let finding = node.engine.findings().into_iter().find(|finding| finding.kind == Kind::RuntimeCallStuck).unwrap();
    assert_eq!((finding.open, finding.cause.as_str(), &finding.pod), (false, "daemon_stopped", &None));
    assert!(finding.evidence["threads"][0].is_object());
}

#[test]
fn the_nodes_verdict_is_its_worst_root() {
    let mut node = Node::new();
    let web = node.run("web");
    let victim = Process { pid: Some(Pid(5)), name: "java".into() };
    node.kernel(KernelEvent::OomKill { id: web, pod: node.uid(web), victim, limit: None });
    node.wait(10);
    node.hang_relist();
    node.wait(70);
    let explanation = node.engine.explain_node(node.now);
    let kinds: Vec<_> = explanation.findings.iter().map(|finding| finding.kind).collect();
    assert_eq!(
        kinds,
        [Kind::RuntimeCallStuck, Kind::RelistStalled, Kind::ExitMisreported],
        "a tenant's own comes last"
    );
    assert_eq!(explanation.verdict.summary, explanation.findings[0].summary);
}

#[test]
fn a_finding_is_promised_only_where_one_is_coming() {
    let mut node = Node::new();
    let sandbox = node.create_pod("hooked");
    node.read_cache(sandbox, node.now);
    let hooked = node.start(sandbox, "app");
    node.tell_runtime(hooked);
    node.wait(1);
    assert_says(&node.verdict("hooked").next_step.unwrap(), "it is a finding");
    node.write_cache(hooked);
    node.wait(300);
    node.expect_quiet();
    assert!(!node.verdict("hooked").next_step.unwrap_or_default().contains("finding"));
    let api = &node.engine.explain_node(node.now).layers[2];
    assert_eq!((api.containers_behind, api.oldest_pending_seconds), (1, 301.0));
}

#[test]
fn a_stop_whose_grace_cannot_be_read_is_not_overdue_until_it_can() {
    let mut node = Node::new();
    let (web, began) = (node.run("web"), node.now);
    let show = |node: &mut Node, target, grace| {
        let calls = vec![Call { method: Method::StopContainer, began, target, grace }];
        node.kubelet(KubeletEvent::Unfinished { relist_began: None, calls });
    };
    show(&mut node, None, None);
    node.wait(300);
    node.expect_quiet();
    show(&mut node, Some(Target::Container(web)), Some(std::time::Duration::from_secs(30)));
    node.wait(1);
    assert_eq!(node.expect_only(Kind::RuntimeCallStuck).evidence["grace_seconds"], 30);
}

#[test]
fn a_call_on_a_sandbox_that_only_the_runtime_remembers_is_found_on_its_pod_with_the_same_uid() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    node.exit(sandbox, 0);
    node.remove_cgroup(sandbox);
    node.begin_call(Method::StopPodSandbox, Some(Target::Container(sandbox)), 0);
    node.wait(61);
    let before = node.expect_only(Kind::RuntimeCallStuck);
    node.restart_agent();
    node.wait(61);
    let after = node.expect_only(Kind::RuntimeCallStuck);
    assert_eq!((before.pod.as_deref(), after.pod.as_deref(), &after.uid), (Some("web"), Some("web"), &before.uid));
}

#[test]
fn a_call_that_ends_while_the_agent_is_frozen_is_not_stuck() {
    let mut node = Node::new();
    let web = node.run("web");
    node.begin_call(Method::UpdateContainerResources, Some(Target::Container(web)), 0);
    node.disturb(Disturbance::Late(300), |_| {});
    node.wait(1);
    node.finish_call(Method::UpdateContainerResources);
    node.wait(60);
    node.expect_quiet();
}

#[test]
fn an_engine_that_has_not_run_for_a_while_vouches_for_nothing() {
    let mut node = Node::new();
    node.run("web");
    let later = node.now + std::time::Duration::from_secs(6);
    let verdict = node.engine.explain_pod(&pod_name("web"), later).unwrap().verdict;
    assert_eq!(verdict.healthy, None);
    assert_says(&verdict.summary, "the agent's engine has not run for 6.0s");
    assert_eq!((node.engine.blind_at(node.now), node.engine.blind_at(later)), (Vec::new(), Kind::ALL.to_vec()));
}
