//! Faults that last, each with the one root that it must be reported as.

use std::cell::Cell;

use plegwatch_engine::*;

use super::{
    kubelet::{Pod, STOPPING},
    simulation::{Actor, Simulation},
    weather, workloads,
};
use crate::{
    detection::BOUND,
    node::{Node, frames},
    stale::stopped_shim,
};

pub struct Fault {
    kind: Kind,
    cause: &'static str,
    /// Otherwise the finding is the node's. No other pod could then come or go, so there are none that do.
    is_the_pods: bool,
    /// Given a running pod and its container. It never returns, unless nothing more happens to the pod.
    strike: for<'a> fn(Pod<'a>, ContainerId) -> Actor<'a>,
}

macro_rules! faults {
    ($($strike:ident: $kind:ident $cause:literal, $is_the_pods:literal;)*) => {
        &[$(Fault {
            kind: Kind::$kind,
            cause: $cause,
            is_the_pods: $is_the_pods,
            strike: |pod, app| Box::pin($strike(pod, app)),
        }),*]
    };
}

pub const FAULTS: &[Fault] = faults! {
    shim_stops: StaleRuntime "shim_stopped", true;
    cache_freezes: StaleCache "cache_refuses_writes", true;
    status_is_refused: StaleApi "unknown", true;
    stop_meets_a_frozen_cgroup: RuntimeCallStuck "cgroup_frozen", true;
    runtime_stops: RuntimeCallStuck "daemon_stopped", false;
    pleg_stops: RelistStalled "unknown", false;
    second_copy_starts: DuplicateContainer "unknown", true;
    network_plugin_fails: PodStuck "network_plugin_fails", true;
    hook_hangs: PodStuck "post_start_hook", true;
    volume_cannot_be_unmounted: PodStuck "foreign_mount", true;
    sync_loop_blocks: KubeletStuck "sync_loop_blocked", false;
    shim_leaks: Leak "leaked_shim", true;
    ready_is_overwritten: StatusConflict "unknown", true;
    status_is_reconciled_for_ever: StatusResyncLoop "unknown", true;
};

/// The agent is disturbed before, as and after the fault strikes, and may be restarted once.
pub fn inject(fault: &Fault, seed: u64) {
    let on = &Simulation::new(seed);
    let (victim, has_struck) = (Pod::new(on, "victim"), Cell::new(false));
    let uid = victim.uid();
    let mut others = workloads::actors(on, if fault.is_the_pods { 3 } else { 0 });
    others.push(Box::pin(async {
        let app = victim.start("app").await;
        victim.rest(0..120).await;
        has_struck.set(true);
        (fault.strike)(victim, app).await;
    }));
    let watch = async {
        let (mut watched, mut restart_after) = (0, on.one_in(2).then(|| on.pick(0..150)));
        while watched < BOUND.as_secs() + 60 {
            weather::disturb(on).await;
            for _ in 0..on.pick(25..55) {
                weather::draw_fates(on, 200);
                on.sleep(1_000..1_001).await;
                watched += u64::from(has_struck.get());
                if restart_after.take_if(|after| *after < watched).is_some() {
                    on.node().restart_agent();
                    watched = 0;
                }
                if watched >= BOUND.as_secs() {
                    expect_root(&on.node(), fault, &uid);
                }
            }
        }
    };
    on.run(watch, others);
}

fn expect_root(node: &Node, fault: &Fault, victim: &PodUid) {
    let roots: Vec<_> = node.open_findings().into_iter().filter(|finding| finding.caused_by.is_none()).collect();
    let found: Vec<_> = roots.iter().map(|root| (root.kind, root.cause.as_str(), root.pod_uid.as_ref())).collect();
    let all = node.engine.findings();
    assert_eq!(found, [(fault.kind, fault.cause, fault.is_the_pods.then_some(victim))], "{all:#?}");
    assert_eq!(node.alerts(), [fault.kind], "{all:#?}");
}

async fn rest(pod: Pod<'_>) {
    pod.rest(100_000..100_001).await;
}

fn show(pod: Pod<'_>, inspection: Inspection) {
    let uid = pod.uid();
    pod.on.node().inspections.insert(uid, inspection);
}

async fn shim_stops(pod: Pod<'_>, app: ContainerId) {
    show(pod, stopped_shim());
    pod.die(app, ExitStatus::Code(1), None);
    rest(pod).await;
}

async fn cache_freezes(pod: Pod<'_>, app: ContainerId) {
    pod.die(app, ExitStatus::Code(1), None);
    pod.on.node().tell_runtime(app);
    loop {
        pod.on.node().refuse_write(app);
        pod.on.node().sync(app);
        pod.on.sleep(1_000..60_000).await;
    }
}

async fn status_is_refused(pod: Pod<'_>, app: ContainerId) {
    pod.die(app, ExitStatus::Code(1), None);
    pod.reach_the_cache(app).await;
    pod.on.node().sync(app);
    rest(pod).await;
}

async fn stop_meets_a_frozen_cgroup(pod: Pod<'_>, app: ContainerId) {
    show(pod, Inspection { frozen: true, ..Inspection::default() });
    pod.ask_to_leave(30);
    pod.begin_sync(STOPPING);
    pod.on.node().begin_call(Method::StopContainer, Some(Target::Container(app)), 30);
}

/// With all that follows from it: relists stall, and an exit goes unreported.
async fn runtime_stops(pod: Pod<'_>, app: ContainerId) {
    let mut daemon = stopped_shim();
    daemon.threads[0].part = Part::Daemon;
    pod.on.node().inspection = daemon;
    let bystander = Pod::new(pod.on, "bystander").start("app").await;
    for id in [app, bystander] {
        pod.on.node().container(id).forced_answer = Some(RuntimeAnswer::TimedOut);
    }
    pod.on.node().hang_relist();
    pod.on.sleep(0..30_000).await;
    pod.die(app, ExitStatus::Code(1), None);
}

async fn pleg_stops(pod: Pod<'_>, app: ContainerId) {
    pod.on.node().pleg = None;
    pod.on.sleep(0..30_000).await;
    pod.die(app, ExitStatus::Code(1), None);
    pod.on.node().tell_runtime(app);
}

async fn second_copy_starts(pod: Pod<'_>, _: ContainerId) {
    pod.start("app").await;
    rest(pod).await;
}

async fn network_plugin_fails(pod: Pod<'_>, app: ContainerId) {
    pod.die(app, ExitStatus::Signal(9), None);
    pod.die(pod.sandbox, ExitStatus::Signal(9), None);
    pod.on.node().tell_runtime(pod.sandbox);
    pod.spread(app).await;
    loop {
        pod.begin_sync("~/kuberuntime.(*kubeGenericRuntimeManager).createPodSandbox");
        pod.refuse(
            Method::RunPodSandbox,
            Target::Pod(pod.uid()),
            "plugin type=\"bridge\" failed (add): no IP addresses",
        );
        pod.on.sleep(2..20).await;
        pod.end_sync();
        pod.on.sleep(10_000..15_000).await;
    }
}

async fn hook_hangs(pod: Pod<'_>, _: ContainerId) {
    let hooked = pod.launch("hooked").await;
    pod.on.node().work_in(hooked, "~/lifecycle.(*handlerRunner).Run");
    pod.on.node().begin_call(Method::ExecSync, Some(Target::Container(hooked)), 0);
    pod.reach_the_cache(hooked).await;
}

async fn volume_cannot_be_unmounted(pod: Pod<'_>, app: ContainerId) {
    let mount = Mount {
        path: "/data/inner".into(),
        filesystem: "tmpfs".into(),
        trouble: MountTrouble::Foreign,
        is_only_a_daemons: false,
    };
    show(pod, Inspection { mounts: vec![mount], ..Inspection::default() });
    pod.ask_to_leave(30);
    pod.stop(&[app], 30, 10..3_000).await;
    pod.begin_sync("~/volumemanager.(*volumeManager).WaitForUnmount");
}

async fn sync_loop_blocks(pod: Pod<'_>, _: ContainerId) {
    let stack = frames::busy(&Goroutine::SyncLoop, "sync.(*Mutex).Lock < ~.(*Kubelet).HandlePodAdditions");
    pod.on.node().stacks.insert(Goroutine::SyncLoop, stack);
}

async fn shim_leaks(pod: Pod<'_>, app: ContainerId) {
    let mut shim = stopped_shim();
    shim.threads[0].state = 'S';
    show(pod, shim);
    pod.delete(&[app]).await;
}

async fn ready_is_overwritten(pod: Pod<'_>, _: ContainerId) {
    for writer in ["meddler", "kubelet"].into_iter().cycle() {
        pod.patch_details(|details| (details.ready, details.ready_writer) = (writer == "kubelet", writer.into()));
        pod.on.sleep(1_000..10_000).await;
    }
}

async fn status_is_reconciled_for_ever(pod: Pod<'_>, _: ContainerId) {
    let reconcile = KubeletEvent::Reconcile { pod: pod.uid(), version: 7 };
    for tick in 0_u64.. {
        pod.on.node().kubelet(reconcile.clone());
        if tick.is_multiple_of(8) {
            pod.on.node().sync(pod.sandbox);
        }
        pod.on.sleep(10_000..10_001).await;
    }
}
