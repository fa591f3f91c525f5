//! Pods on a sound node, however odd or broken they are themselves.

use plegwatch_engine::*;

use super::{
    kubelet::Pod,
    simulation::{Actor, Simulation},
};

type Workload = for<'a> fn(Pod<'a>) -> Actor<'a>;

macro_rules! workloads {
    ($($name:ident),*) => { &[$(|pod| Box::pin($name(pod))),*] };
}

const WORKLOADS: &[Workload] = workloads![
    service,
    instant_job,
    crash_loop,
    failed_starts,
    init_containers_and_a_sidecar,
    slow_pull,
    missing_config_map,
    missing_secret,
    hooks,
    deaf,
    finalized,
    forced,
    probed,
    out_of_memory,
    killed_from_outside,
    init_that_moves,
    evicted,
    marked_unready
];

pub fn actors(on: &Simulation, count: usize) -> Vec<Actor<'_>> {
    (0..count).map(|number| Box::pin(one_after_another(on, format!("pod-{number}"))) as Actor<'_>).collect()
}

/// Under the same name, as in a StatefulSet.
async fn one_after_another(on: &Simulation, name: String) {
    loop {
        on.sleep(0..5_000).await;
        on.one_of(WORKLOADS)(Pod::new(on, &name)).await;
    }
}

fn show_waiting(pod: Pod<'_>, reason: Option<&str>) {
    let waiting = reason.map(|reason| (reason.to_owned(), None));
    let container = ContainerProgress { name: "app".into(), waiting, ..ContainerProgress::default() };
    pod.patch_details(|details| details.containers = vec![container]);
}

async fn service(pod: Pod<'_>) {
    let app = pod.start("app").await;
    pod.rest(0..200).await;
    pod.delete(&[app]).await;
}

async fn instant_job(pod: Pod<'_>) {
    let job = pod.launch("job").await;
    pod.die(job, ExitStatus::Code(0), None);
    pod.end_sync();
    pod.spread(job).await;
    pod.patch(|pod| pod.summary.phase = Phase::Succeeded);
    pod.stop(&[], 30, 0..1).await;
    pod.on.sleep(0..100_000).await;
    pod.ask_to_leave(0);
    pod.remove().await;
}

async fn crash_loop(pod: Pod<'_>) {
    for round in 0..pod.on.pick(2..6) {
        let app = pod.start("app").await;
        show_waiting(pod, None);
        pod.on.sleep(0..3_000).await;
        pod.exit(app, 1).await;
        show_waiting(pod, Some("CrashLoopBackOff"));
        pod.rest(10 << round..(10 << round) + 5).await;
    }
    pod.delete(&[]).await;
}

async fn failed_starts(pod: Pod<'_>) {
    for round in 0..pod.on.pick(1..5) {
        pod.begin_sync("~/kuberuntime.(*kubeGenericRuntimeManager).startContainer");
        let typo = pod.create("app");
        pod.on.node().remove_cgroup(typo);
        pod.refuse(Method::StartContainer, Target::Container(typo), "executable file not found in $PATH");
        pod.end_sync();
        pod.spread(typo).await;
        show_waiting(pod, Some("RunContainerError"));
        pod.rest(10 << round..(10 << round) + 5).await;
    }
    pod.delete(&[]).await;
}

async fn init_containers_and_a_sidecar(pod: Pod<'_>) {
    for name in ["first", "second"] {
        let init = pod.start(name).await;
        let shown = ContainerProgress { name: name.into(), is_init: true, running: true, ..Default::default() };
        pod.patch_details(|details| details.containers = vec![shown]);
        pod.rest(pod.on.one_of(&[0, 0, 120])..150).await;
        pod.exit(init, 0).await;
    }
    show_waiting(pod, None);
    let running = [pod.start("sidecar").await, pod.start("app").await];
    pod.rest(0..30).await;
    pod.delete(&running).await;
}

async fn slow_pull(pod: Pod<'_>) {
    pod.begin_sync("~/images.(*imageManager).EnsureImageExists");
    pod.raise("Pulling", Some("app"));
    pod.on.sleep(60_000..400_000).await;
    service(pod).await;
}

async fn missing_config_map(pod: Pod<'_>) {
    for _ in 0..pod.on.pick(1..3) {
        pod.begin_sync("~/volumemanager.(*volumeManager).WaitForAttachAndMount");
        pod.raise("FailedMount", None);
        pod.on.sleep(123_000..123_001).await;
        pod.end_sync();
        pod.on.sleep(10_000..15_000).await;
    }
    service(pod).await;
}

async fn missing_secret(pod: Pod<'_>) {
    show_waiting(pod, Some("CreateContainerConfigError"));
    for _ in 0..pod.on.pick(5..15) {
        pod.begin_sync("~/kuberuntime.(*kubeGenericRuntimeManager).startContainer");
        pod.on.step(50).await;
        pod.end_sync();
        pod.on.sleep(10_000..15_000).await;
    }
    pod.delete(&[]).await;
}

/// The kubelet's cache hears of the start while the worker is still in the postStart hook.
async fn hooks(pod: Pod<'_>) {
    let app = pod.launch("app").await;
    pod.on.node().work_in(app, "~/lifecycle.(*handlerRunner).Run");
    pod.reach_the_cache(app).await;
    pod.call(Method::ExecSync, app, 0, 0..20_000).await;
    pod.end_sync();
    pod.spread(app).await;
    pod.ask_to_leave(300);
    pod.begin_sync("~/kuberuntime.(*kubeGenericRuntimeManager).executePreStopHook");
    pod.call(Method::ExecSync, app, 0, 60_000..290_000).await;
    pod.stop(&[app], 10, 10..3_000).await;
    pod.remove().await;
}

async fn deaf(pod: Pod<'_>) {
    let (app, grace) = (pod.start("app").await, pod.on.one_of(&[2, 30, 200]));
    pod.ask_to_leave(grace);
    pod.stop(&[app], grace, grace * 1_000..grace * 1_000 + 300).await;
    pod.remove().await;
}

async fn finalized(pod: Pod<'_>) {
    let app = pod.start("app").await;
    pod.patch_details(|details| details.finalizers.push("example.com/keep".into()));
    pod.ask_to_leave(30);
    pod.stop(&[app], 30, 10..3_000).await;
    pod.ask_to_leave(0);
    pod.on.sleep(60_000..200_000).await;
    pod.on.node().delete_pod(app);
}

async fn forced(pod: Pod<'_>) {
    let app = pod.start("app").await;
    pod.on.node().withdraw(app);
    pod.stop(&[app], 100, 0..100_000).await;
    pod.remove().await;
}

/// Its probe is slow, then fails, and the kubelet restarts it.
async fn probed(pod: Pod<'_>) {
    let first = pod.start("app").await;
    for _ in 0..3 {
        pod.call(Method::ExecSync, first, 30, 0..30_000).await;
        pod.raise("Unhealthy", Some("app"));
    }
    pod.begin_sync("~/kuberuntime.(*kubeGenericRuntimeManager).killContainer");
    pod.raise("Killing", Some("app"));
    pod.call(Method::StopContainer, first, 30, 0..30_000).await;
    pod.die(first, ExitStatus::Signal(15), Some((15, "runc")));
    pod.reach_the_cache(first).await;
    service(pod).await;
}

async fn out_of_memory(pod: Pod<'_>) {
    let app = pod.start("app").await;
    let victim = Process { pid: Some(pod.on.node().container(app).pid), name: "java".into() };
    let kill = KernelEvent::OomKill { id: app, pod: pod.uid(), victim, limit: None };
    pod.on.node().kernel(kill);
    pod.die(app, ExitStatus::Signal(9), None);
    pod.on.node().container(app).end = Some(ReportedEnd { exit_code: 137, reason: "OOMKilled".into() });
    pod.spread(app).await;
    service(pod).await;
}

async fn killed_from_outside(pod: Pod<'_>) {
    let app = pod.start("app").await;
    pod.die(app, ExitStatus::Signal(9), Some((9, "bash")));
    pod.spread(app).await;
    service(pod).await;
}

/// As systemd does when it is a container's init.
async fn init_that_moves(pod: Pod<'_>) {
    let app = pod.start("app").await;
    let moved = KernelEvent::CgroupRemoved { id: app, pod: pod.uid() };
    pod.on.node().kernel(moved);
    pod.rest(60..200).await;
    pod.delete(&[app]).await;
}

async fn evicted(pod: Pod<'_>) {
    let app = pod.start("app").await;
    pod.raise("Evicted", None);
    pod.stop(&[app], 100, 0..100_000).await;
    pod.patch(|pod| {
        pod.summary = PodSummary { phase: Phase::Failed, reason: "Evicted".into(), message: String::new() }
    });
    pod.on.sleep(0..100_000).await;
    pod.ask_to_leave(0);
    pod.remove().await;
}

/// Once, by the node controller.
async fn marked_unready(pod: Pod<'_>) {
    let app = pod.start("app").await;
    for writer in ["kubelet", "kube-controller-manager", "kubelet"] {
        pod.patch_details(|details| (details.ready, details.ready_writer) = (writer == "kubelet", writer.into()));
        pod.rest(1..50).await;
    }
    pod.delete(&[app]).await;
}
