//! The fault injector changes what a real kubelet sees, and nothing while it has no rules.

use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use testbed::cri::fields::{ONLY_FIELD, container, sandbox, sandbox_status_response, version_response};
use testbed::cri::{EventType, Fate, Message, TimeField, TimeUnit};
use testbed::{Component, MAIN, Node, Phase, Pleg, Pod, RestartPolicy, Signal, faults, wait};

fn list(node: &Node, method: &str) -> Result<Vec<Message>> {
    node.cri_call(method, &Message::default())?.messages(ONLY_FIELD)
}

fn now_in_seconds() -> Result<i64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs().try_into()?)
}

#[test]
fn the_proxy_rewrites_times_and_the_version() -> Result<()> {
    let node = Node::builder("1.32.3").pleg(Pleg::Evented).with_cri_proxy().start()?;
    let proxy = node.cri_proxy()?;
    let began = now_in_seconds()?;
    proxy.rewrite_time(TimeField::ContainerStartedAt, TimeUnit::Seconds);
    proxy.rewrite_time(TimeField::EventCreatedAt, TimeUnit::Milliseconds);
    proxy.rewrite_time(TimeField::SandboxStatusTimestamp, TimeUnit::Seconds);
    node.apply(&Pod::new("pod"))?;

    // The kubelet takes an event's age as its latency.
    wait::for_count("an event decades old", 1e9, || {
        node.kubelet_metrics()?.value("kubelet_evented_pleg_connection_latency_seconds_sum", &[])
    })?;
    let status = node.wait_for_container("pod", MAIN, "to run", |status| status["state"]["running"].is_object())?;
    assert_eq!(status["state"]["running"]["startedAt"], "1970-01-01T00:00:01Z");

    let request = Message::default().with_text(ONLY_FIELD, &list(&node, "ListPodSandbox")?[0].text(sandbox::ID));
    let reply = node.cri_call("PodSandboxStatus", &request)?;
    assert!((began..=now_in_seconds()?).contains(&reply.integer(sandbox_status_response::TIMESTAMP)));
    assert_eq!(reply.messages(sandbox_status_response::CONTAINER_STATUSES)?.len(), 1);

    proxy.heal();
    assert_eq!(node.cri_call("PodSandboxStatus", &request)?.integer(sandbox_status_response::TIMESTAMP), 0);
    proxy.pose_as("cri-o", "1.29.0");
    assert_eq!(node.cri_call("Version", &Message::default())?.text(version_response::RUNTIME_NAME), "cri-o");
    let error = node.cri_call("ContainerStatus", &Message::default().with_text(ONLY_FIELD, "absent")).unwrap_err();
    assert!(error.to_string().contains("not found"), "{error}");
    Ok(())
}

#[test]
fn the_proxy_holds_delays_and_drops() -> Result<()> {
    let node = Node::builder("1.34.3").pleg(Pleg::Evented).with_cri_proxy().start()?;
    let proxy = node.cri_proxy()?;
    let received = || node.kubelet_metrics()?.value("kubelet_evented_pleg_connection_latency_seconds_count", &[]);
    proxy.treat_events(EventType::Created, Fate::Drop);
    proxy.treat_events(EventType::Started, Fate::Hold);
    node.apply(&Pod::new("pod").restart_policy(RestartPolicy::Never))?;
    wait::for_count("the sandbox and the container to start", 2.0, || Ok(proxy.events(EventType::Started) as f64))?;
    assert_eq!(received()?, 0.0);
    proxy.heal();
    node.wait_until_running("pod")?;
    assert_eq!(wait::for_count("the two held events", 2.0, received)?, 2.0);

    let delay = Duration::from_secs(2);
    proxy.treat_events(EventType::Stopped, Fate::Delay(delay));
    let killed = Instant::now();
    node.signal_container("pod", MAIN, Signal::KILL)?;
    wait::for_count("the delayed event", 3.0, received)?;
    assert!(killed.elapsed() >= delay, "it came early");
    node.wait_for_phase("pod", Phase::Failed)?;

    // The kubelet never calls this, so the one call is ours.
    let method = "ListPodSandboxStats";
    proxy.treat_replies(method, Fate::Hold);
    thread::scope(|scope| {
        let call = scope.spawn(|| list(&node, method));
        wait::for_count("the call", 1.0, || Ok(proxy.calls(method) as f64))?;
        list(&node, "ListContainerStats")?;
        assert!(!call.is_finished());
        proxy.heal();
        call.join().unwrap().map(drop)
    })
}

/// They send an HTTP/2 authority that has to be mended.
#[test]
fn old_kubelets_work_through_the_proxy_across_a_runtime_restart() -> Result<()> {
    let node = Node::builder("1.29.4").pleg(Pleg::Evented).with_cri_proxy().start()?;
    node.run_pod(&Pod::new("before"))?;
    faults::fall_back_to_relisting(&node)?;
    node.run_pod(&Pod::new("after"))?;
    // By then the client's header table has overflowed, and it has spelt the authority out again.
    wait::for_count("many calls", 60.0, || Ok(node.cri_proxy()?.calls("ListContainers") as f64))?;
    assert!(!node.log(Component::Kubelet).contains("PROTOCOL_ERROR"));
    Ok(())
}

#[test]
fn a_container_can_be_duplicated() -> Result<()> {
    let node = Node::builder("1.31.4").start()?;
    node.run_pod(&Pod::new("pod"))?;
    let original = node.container_pid("pod", MAIN)?;

    let copy = node.duplicate_container("pod", MAIN)?;

    node.wait_for_container("pod", MAIN, "to be the copy", |status| status["restartCount"] == 1)?;
    assert_eq!(node.container_id("pod", MAIN)?, copy);
    let process = node.container_pid("pod", MAIN)?;
    assert!(node.is_alive(original) && node.is_alive(process));
    assert!(node.run(&["cat", &format!("/proc/{}/cgroup", process.0)])?.contains(&node.pod_uid("pod")?));
    assert!(list(&node, "ListContainers")?.iter().any(|listed| listed.text(container::ID) == copy));
    Ok(())
}
