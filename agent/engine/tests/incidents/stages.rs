//! `pod_stuck`, and what `explain` says a pod waits for.

use std::time::Duration;

use plegwatch_engine::*;

use crate::{
    assert_says,
    node::{Disturbance, Node, api_pod, frames, pod_name},
};

/// containerd sends SIGTERM on the first try alone. Each later one waits out the grace period, and sends SIGKILL.
fn refuse_stop(node: &mut Node, id: ContainerId, after_seconds: u64) {
    let (method, began, target) = (Method::StopContainer, node.now, Some(Target::Container(id)));
    node.read_cache(id, began);
    node.work_in(id, "~/kuberuntime.(*kubeGenericRuntimeManager).killContainersWithSyncResult");
    node.begin_call(method, target.clone(), 120);
    node.wait(after_seconds);
    node.kubelet(KubeletEvent::CallFailed { method, began, target, error: Some("runc is broken".into()) });
    node.finish_call(method);
    node.end_sync(id);
    node.wait(12);
}

#[test]
fn stops_that_fail_as_their_grace_period_ends_are_counted() {
    let mut node = Node::new();
    let web = node.run("web");
    node.patch(web, |pod| pod.terminating = true);
    refuse_stop(&mut node, web, 0);
    refuse_stop(&mut node, web, 120);
    node.expect_quiet();
    refuse_stop(&mut node, web, 120);
    assert_says(&node.expect_only(Kind::PodStuck).summary, "StopContainer, which has failed 3 times: runc is broken");

    node.read_cache(web, node.now);
    node.begin_call(Method::StopContainer, Some(Target::Container(web)), 120);
    node.wait(100);
    node.expect_only(Kind::PodStuck);
}

#[test]
fn the_advised_command_quotes_a_path_that_the_workload_chose() {
    let mut node = Node::new();
    let web = node.run("web");
    let path = "/data/$(id) it's".to_owned();
    node.inspection.mounts.push(Mount {
        path,
        filesystem: "tmpfs".into(),
        trouble: MountTrouble::Foreign,
        is_only_a_daemons: false,
    });
    node.patch(web, |pod| pod.terminating = true);
    node.exit(web, 0);
    node.spread(web);
    node.read_cache(web, node.now);
    node.work_in(web, "~/volumemanager.(*volumeManager).WaitForUnmount");
    node.wait(90);
    assert_says(&node.expect_only(Kind::PodStuck).next_step, r"`umount '/data/$(id) it'\''s'`");
}

#[test]
fn a_late_agent_tells_a_failed_stop_from_one_that_hangs() {
    let mut node = Node::new();
    let (hung, refused) = (node.run("hung"), node.run("refused"));
    for id in [hung, refused] {
        node.begin_call(Method::StopContainer, Some(Target::Container(id)), 0);
    }
    node.restart_agent();
    let (method, began) = (Method::StopContainer, node.now);
    node.wait(2);
    node.kubelet(KubeletEvent::CallFailed { method, began, target: Some(Target::Container(refused)), error: None });
    node.wait(70);
    assert_eq!(node.expect_only(Kind::RuntimeCallStuck).pod.as_deref(), Some("hung"));
}

#[test]
fn a_routine_sync_that_a_look_catches_is_no_stage_and_no_finding() {
    let mut node = Node::new();
    let (running, waiting) = (node.run("running"), node.create_pod("waiting"));
    let secret = Some(("CreateContainerConfigError".to_owned(), Some("secret not found".to_owned())));
    let container = ContainerProgress { name: "app".into(), waiting: secret, ..ContainerProgress::default() };
    node.patch(waiting, |pod| pod.details.as_mut().unwrap().containers.push(container));
    node.wait(300);
    for (name, id, stage) in [("running", running, PodStage::Running), ("waiting", waiting, PodStage::Create)] {
        node.read_cache(id, node.now);
        node.show_work_in(id, "~/kuberuntime.(*kubeGenericRuntimeManager).startContainer");
        node.wait(1);
        let given = node.engine.explain_pod(&pod_name(name), node.now).unwrap().stage;
        assert!(given.name == stage && given.age_seconds > 299.0, "{given:?}");
        node.expect_quiet();
        node.end_sync(id);
    }
}

#[test]
fn a_look_that_catches_the_step_after_a_long_pull_dates_it_from_then() {
    let mut node = Node::new();
    let web = node.create_pod("web");
    node.read_cache(web, node.now);
    node.wait(79);
    node.work_in(web, "~/kuberuntime.(*kubeGenericRuntimeManager).startContainer");
    node.wait(50);
    node.expect_quiet();
    node.wait(15);
    assert_eq!(node.expect_only(Kind::PodStuck).evidence["stage"], "create");
}

#[test]
fn a_late_agent_finds_a_hung_hook_in_a_pod_that_is_shown_ready() {
    let mut node = Node::new();
    let web = node.run("web");
    node.read_cache(web, node.now);
    node.exit(web, 1);
    node.tell_runtime(web);
    let again = node.start(web, "app");
    node.tell_runtime(again);
    node.write_cache(again);
    node.work_in(again, "~/lifecycle.(*handlerRunner).Run");
    node.restart_agent();
    node.wait(80);
    assert_eq!(node.expect_only(Kind::PodStuck).cause, "post_start_hook");
}

#[test]
fn restarts_of_the_runtime_during_a_long_grace_period_are_no_refusals() {
    let cut_off = [(0, "connection error: desc = \"transport: Error while dialing\""), (300, "ttrpc: closed")];
    for (after_seconds, error) in cut_off {
        let mut node = Node::new();
        let web = node.run("web");
        node.patch(web, |pod| pod.terminating = true);
        for _ in 0..5 {
            node.read_cache(web, node.now);
            node.work_in(web, "~/kuberuntime.(*kubeGenericRuntimeManager).executePreStopHook");
            node.wait(300);
            let (method, began, target) = (Method::StopContainer, node.now, Some(Target::Container(web)));
            node.begin_call(method, target.clone(), 7200);
            node.wait(after_seconds);
            node.kubelet(KubeletEvent::CallFailed { method, began, target, error: Some(error.into()) });
            node.finish_call(method);
            node.end_sync(web);
            assert_eq!(node.verdict("web").healthy, None);
        }
        node.expect_quiet();
    }
}

const IN_SYSTEMD: &str = "github.com/coreos/go-systemd/v22/dbus.(*Conn).SetUnitPropertiesContext < \
                          ~/cm.(*podContainerManagerImpl).EnsureExists";

fn pod_that_waits_for_systemd() -> (Node, ContainerId) {
    let mut node = Node::new();
    let web = node.create_pod("web");
    node.read_cache(web, node.now);
    node.work_in(web, IN_SYSTEMD);
    node.wait(90);
    (node, web)
}

#[test]
fn a_worker_that_waits_for_systemd_says_so() {
    let (node, _) = pod_that_waits_for_systemd();
    let finding = node.expect_only(Kind::PodStuck);
    assert_eq!(finding.cause, "cgroup_manager");
    assert_says(&finding.summary, "waiting for its cgroup to be made");
}

#[test]
fn a_finding_is_not_rewritten_for_a_stage_that_has_only_just_begun() {
    let (mut node, web) = pod_that_waits_for_systemd();
    node.show_work_in(web, "~/lifecycle.(*handlerRunner).Run");
    node.wait(5);
    assert_eq!(node.expect_only(Kind::PodStuck).cause, "cgroup_manager");
    node.wait(60);
    assert_eq!(node.expect_only(Kind::PodStuck).cause, "post_start_hook");
}

#[test]
fn a_slow_probe_keeps_no_finding_open_until_it_is_past_its_timeout() {
    let mut node = Node::new();
    let web = node.run("web");
    let target = Some(Target::Container(web));
    node.begin_call(Method::ExecSync, target.clone(), 30);
    node.wait(85);
    node.expect_quiet();
    node.wait(15);
    assert_eq!(node.expect_only(Kind::PodStuck).cause, "exec_overdue");

    // The next probe is under way by the time that the agent looks.
    let calls = vec![Call { method: Method::ExecSync, began: node.now, target, grace: Some(Duration::from_secs(30)) }];
    node.kubelet(KubeletEvent::Unfinished { relist_began: None, calls });
    node.wait(5);
    assert_eq!(node.open_findings().len(), 0);
}

#[test]
fn a_daemons_wait_in_the_kernel_explains_only_what_nothing_of_the_pods_own_does() {
    let process = |name: &str| Process { pid: Some(Pid(7)), name: name.into() };
    let threads = |part, state| Threads { part, process: process("any"), state, waiting_in: None, count: 1 };
    let cases = [
        (None, vec![], "kernel_wait", "the daemon any"),
        (None, vec![process("sleep")], "exec_overdue", "held open by sleep"),
        (Some(threads(Part::OciRuntime, 'S')), vec![], "oci_runtime", "the OCI runtime any"),
        (Some(threads(Part::Container, 'D')), vec![process("sleep")], "kernel_wait", "its process any"),
    ];
    for (own, exec_holders, cause, phrase) in cases {
        let mut node = Node::new();
        let web = node.run("web");
        let threads = own.into_iter().chain([threads(Part::Daemon, 'D')]).collect();
        node.inspection = Inspection { threads, exec_holders, ..Inspection::default() };
        node.begin_call(Method::ExecSync, Some(Target::Container(web)), 30);
        node.wait(100);
        let finding = node.expect_only(Kind::PodStuck);
        assert_eq!(finding.cause, cause);
        assert_says(&finding.summary, phrase);
    }
}

#[track_caller]
fn expect_stage(node: &Node, stage: PodStage, seconds: f64) {
    let given = node.engine.explain_pod(&pod_name("web"), node.now).unwrap().stage;
    assert!(given.name == stage && (given.age_seconds - seconds).abs() < 1.0, "{given:?}");
}

/// Returns its sandbox, which is dead too.
fn stopped_pod(node: &mut Node) -> ContainerId {
    let sandbox = node.create_pod("web");
    let web = node.start(sandbox, "app");
    node.spread(web);
    node.patch(web, |pod| pod.terminating = true);
    node.exit(web, 0);
    node.spread(web);
    node.exit(sandbox, 0);
    node.remove_cgroup(sandbox);
    sandbox
}

fn fail_teardown(node: &mut Node, sandbox: ContainerId) {
    let (method, began, target) = (Method::StopPodSandbox, node.now, Target::Container(sandbox));
    node.read_cache(sandbox, began);
    node.kubelet(KubeletEvent::CallBegan(LifecycleCall { method, target: target.clone(), container: None }));
    let error = Some("failed to destroy network for sandbox: the datastore is away".into());
    node.kubelet(KubeletEvent::CallFailed { method, began, target: Some(target), error });
    node.end_sync(sandbox);
    node.wait(15);
}

#[test]
fn a_teardown_that_keeps_failing_has_one_stage_and_one_clock() {
    let mut node = Node::new();
    let sandbox = stopped_pod(&mut node);
    for round in 0..12 {
        fail_teardown(&mut node, sandbox);
        expect_stage(&node, PodStage::NetworkTeardown, f64::from(round + 1) * 15.0);
    }
    assert_eq!(node.expect_only(Kind::PodStuck).cause, "network_plugin_fails");
}

#[test]
fn a_late_agent_finds_the_pod_of_a_dead_sandbox_whose_teardown_fails() {
    let mut node = Node::new();
    let sandbox = stopped_pod(&mut node);
    node.restart_agent();
    (0..12).for_each(|_| fail_teardown(&mut node, sandbox));
    assert_eq!(node.expect_only(Kind::PodStuck).cause, "network_plugin_fails");
}

#[test]
fn the_clock_of_a_slow_volume_goes_on_past_the_kubelets_timeout() {
    let mut node = Node::new();
    let (uid, name) = (PodUid::new("web"), pod_name("web"));
    let containers = vec![ContainerProgress { name: "app".into(), ..ContainerProgress::default() }];
    let details = Some(Box::new(PodDetails { acknowledged: true, containers, ..PodDetails::default() }));
    let summary = PodSummary { phase: Phase::Pending, ..PodSummary::default() };
    node.bind(ApiPod { summary, details, ..api_pod(uid.clone(), "web") });
    let worker = Goroutine::Worker(uid.clone());
    let waiting = frames::busy(&worker, "~/volumemanager.(*volumeManager).WaitForAttachAndMount");
    let sync = |node: &mut Node, seconds| {
        let entry = Entry::Status { name: Some(name.clone()), containers: Vec::new() };
        node.kubelet(KubeletEvent::CacheRead { pod: uid.clone(), began: node.now, entry });
        node.stacks.insert(worker.clone(), waiting.clone());
        node.wait(seconds);
    };
    sync(&mut node, 123);
    node.stacks.clear();
    node.kubelet(KubeletEvent::SyncEnded { pod: uid.clone() });
    node.wait(12);
    sync(&mut node, 15);
    expect_stage(&node, PodStage::Volumes, 150.0);
    node.expect_quiet();
}

/// As kubelet 1.30 does when a later sidecar has never started.
#[test]
fn a_sidecar_that_waits_for_its_turn_has_been_sent_no_signal() {
    let mut node = Node::new();
    let web = node.run("web");
    node.patch(web, |pod| pod.terminating = true);
    node.read_cache(web, node.now);
    node.work_in(
        web,
        "~/kuberuntime.(*terminationOrdering).waitForTurn < ~/kuberuntime.(*kubeGenericRuntimeManager).killContainer",
    );
    node.wait(10);
    assert_says(&node.verdict("web").summary, "which has been sent no signal yet");
    node.expect_quiet();
}

#[test]
fn a_runtime_that_was_away_for_an_images_inspection_is_no_fault_of_the_image() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    node.patch(sandbox, |pod| {
        let app = ContainerSpec { name: "app".into(), ..ContainerSpec::default() };
        pod.details.as_mut().unwrap().spec = Some(PodSpec { containers: vec![app], ..PodSpec::default() });
    });
    let (container, message) = (Some("app".into()), Some(r#"Failed to inspect image "": rpc error"#.into()));
    let event =
        RaisedEvent { pod: node.uid(sandbox), container, reason: "InspectFailed".into(), message, failure: None };
    node.kubelet(KubeletEvent::Raised(event));
    node.wait(1);
    let verdict = node.verdict("web");
    assert_says(&verdict.summary, "waiting for the runtime to say whether it has the image");
    assert_eq!(verdict.healthy, None);
}

#[test]
fn an_init_container_that_ended_unseen_is_not_awaited_until_the_api_hears_of_it() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let init = node.start(sandbox, "init");
    node.spread(init);
    node.patch(init, |pod| {
        let details = pod.details.as_mut().unwrap();
        let spec = |name: &str, purpose| ContainerSpec {
            name: name.into(),
            purpose,
            restart: Restart::OnFailure,
            ..Default::default()
        };
        let containers = vec![spec("init", Purpose::Init), spec("app", Purpose::App)];
        details.spec = Some(PodSpec { containers, ..PodSpec::default() });
        details.containers =
            vec![ContainerProgress { name: "init".into(), is_init: true, running: true, ..Default::default() }];
    });
    node.exit(init, 0);
    node.tell_runtime(init);
    node.start(sandbox, "app");
    node.restart_agent();
    node.wait(5);
    let stage = node.engine.explain_pod(&pod_name("web"), node.now).unwrap().stage;
    assert_eq!(stage.name, PodStage::Running, "{stage:?}");
}

#[test]
fn the_calls_of_a_sync_that_began_before_the_agent_date_its_stages() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    node.restart_agent();
    node.wait(20);
    let (target, container) = (Target::Pod(node.uid(sandbox)), Some("app".to_owned()));
    node.work_in(sandbox, "~/kuberuntime.(*kubeGenericRuntimeManager).startContainer");
    node.kubelet(KubeletEvent::CallBegan(LifecycleCall { method: Method::CreateContainer, target, container }));
    node.wait(1);
    expect_stage(&node, PodStage::Create, 1.0);
}

#[test]
fn a_failure_to_create_an_init_container_is_forgotten_once_that_has_run() {
    let mut node = Node::new();
    let sandbox = node.create_pod("web");
    let (container, message) = (Some("init".into()), Some("error reading from server".into()));
    let event = RaisedEvent { pod: node.uid(sandbox), container, reason: "Failed".into(), message, failure: None };
    node.kubelet(KubeletEvent::Raised(event));
    node.wait(1);
    let init = node.start(sandbox, "init");
    node.spread(init);
    node.exit(init, 0);
    node.spread(init);
    let app = node.start(sandbox, "app");
    node.spread(app);
    node.patch(app, |pod| {
        let spec =
            |name: &str, purpose, restart| ContainerSpec { name: name.into(), purpose, restart, ..Default::default() };
        let containers =
            vec![spec("init", Purpose::Init, Restart::OnFailure), spec("app", Purpose::App, Restart::Always)];
        let details = pod.details.as_mut().unwrap();
        details.spec = Some(PodSpec { containers, ..PodSpec::default() });
        details.containers = vec![
            ContainerProgress { name: "init".into(), is_init: true, exit_code: Some(0), ..Default::default() },
            ContainerProgress { name: "app".into(), running: true, ready: true, ..Default::default() },
        ];
    });
    for _ in 0..30 {
        node.wait(10);
        let verdict = node.verdict("web");
        assert_eq!(verdict.healthy, Some(true), "{verdict:?}");
    }
}

#[test]
fn what_a_new_kubelet_finds_of_a_deleted_pod_does_not_bring_it_back() {
    let mut node = Node::new();
    let sandbox = stopped_pod(&mut node);
    node.withdraw(sandbox);
    node.wait(120);
    node.disturb(Disturbance::Restart(Source::Kubelet, 3), |_| {});
    node.write_cache(sandbox);
    node.wait(1);
    let answer = node.engine.explain_pod(&pod_name("web"), node.now).unwrap();
    assert_eq!(answer.stage.name, PodStage::Ended, "{:?}", answer.verdict);
}

#[test]
fn two_looks_that_catch_different_syncs_are_not_one_long_sync() {
    let starting = "~/kuberuntime.(*kubeGenericRuntimeManager).startContainer";
    for is_end_heard in [true, false] {
        let mut node = Node::new();
        let web = node.run("web");
        node.patch(web, |pod| pod.details = Some(Box::default()));
        node.sync(web);
        node.wait(90);
        for _ in 0..2 {
            node.show_work_in(web, starting);
            node.wait(1);
            match is_end_heard {
                true => node.end_sync(web),
                false => node.stacks.clear(),
            }
            node.wait(80);
        }
        node.expect_quiet();
    }
}
