//! The steps that a sound kubelet and runtime take for one pod, each in its own time.

use std::{ops::Range, time::Duration};

use plegwatch_engine::*;

use super::simulation::Simulation;

pub const STOPPING: &str = "~/kuberuntime.(*kubeGenericRuntimeManager).killContainersWithSyncResult";

#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub on: &'a Simulation,
    pub sandbox: ContainerId,
}

impl<'a> Pod<'a> {
    pub fn new(on: &'a Simulation, name: &str) -> Self {
        Self { on, sandbox: on.node().create_pod(name) }
    }

    pub fn uid(self) -> PodUid {
        self.on.node().uid(self.sandbox)
    }

    pub fn patch(self, change: impl FnOnce(&mut ApiPod)) {
        self.on.node().patch(self.sandbox, change);
    }

    pub fn patch_details(self, change: impl FnOnce(&mut PodDetails)) {
        self.patch(|pod| change(pod.details.as_mut().unwrap()));
    }

    pub fn raise(self, reason: &str, container: Option<&str>) {
        let (pod, container) = (self.uid(), container.map(str::to_owned));
        self.on.node().kubelet(KubeletEvent::Raised(RaisedEvent {
            pod,
            container,
            reason: reason.into(),
            message: None,
            failure: None,
        }));
    }

    /// The worker reads the cache, and is then in `frames` until [`Self::end_sync`].
    pub fn begin_sync(self, frames: &str) {
        let (mut node, id) = (self.on.node(), self.sandbox);
        let now = node.now;
        node.read_cache(id, now);
        node.work_in(id, frames);
    }

    pub fn end_sync(self) {
        self.on.node().end_sync(self.sandbox);
    }

    /// A call that succeeds. The agent hears only of one that lasts over a second.
    pub async fn call(self, method: Method, id: ContainerId, grace_seconds: u64, millis: Range<u64>) {
        let (millis, target) = (self.on.pick(millis), Some(Target::Container(id)));
        if millis > 1_000 {
            self.on.node().begin_call(method, target.clone(), grace_seconds);
        }
        self.on.sleep(millis..millis + 1).await;
        if millis > 1_000 {
            self.on.node().finish_call_for(method, target.as_ref());
        }
    }

    pub fn refuse(self, method: Method, target: Target, error: &str) {
        let (began, target, error) = (self.on.now(), Some(target), Some(error.to_owned()));
        self.on.node().kubelet(KubeletEvent::CallFailed { method, began, target, error });
    }

    pub fn create(self, name: &str) -> ContainerId {
        self.on.count_life();
        self.on.node().create(self.sandbox, name)
    }

    /// Up to the kernel's start. Nobody else knows yet.
    pub async fn launch(self, name: &str) -> ContainerId {
        self.begin_sync("~/kuberuntime.(*kubeGenericRuntimeManager).startContainer");
        let id = self.create(name);
        self.call(Method::StartContainer, id, 0, 10..400 * self.on.slowness).await;
        self.on.node().exec(id);
        id
    }

    pub async fn start(self, name: &str) -> ContainerId {
        let id = self.launch(name).await;
        self.end_sync();
        self.spread(id).await;
        id
    }

    pub fn die(self, id: ContainerId, status: ExitStatus, signal: Option<(u8, &str)>) {
        let sent = |(signal, name): (u8, &str)| SignalSent {
            signal,
            sender: Some(Process { pid: Some(Pid(42)), name: name.into() }),
            at: None,
            is_from_inside: false,
        };
        self.on.node().die(id, status, signal.map(sent));
        if self.on.removes_cgroups {
            self.on.node().remove_cgroup(id);
        }
    }

    pub async fn exit(self, id: ContainerId, code: u8) {
        self.die(id, ExitStatus::Code(code), None);
        self.spread(id).await;
    }

    pub async fn reach_the_cache(self, id: ContainerId) {
        self.on.step(100).await;
        self.on.node().tell_runtime(id);
        self.on.step(1_000).await;
        let mut node = self.on.node();
        let stamp = node.stamp();
        match node.pleg {
            Some(Pleg::Evented) => node.write_from_event(id, stamp, Unit::Nanoseconds),
            _ => node.write_cache(id),
        }
    }

    pub async fn spread(self, id: ContainerId) {
        self.reach_the_cache(id).await;
        self.on.step(20).await;
        self.on.node().sync(id);
        self.on.step(200).await;
        self.on.node().publish(id);
    }

    /// Its worker syncs it every 60 to 90 s, and nothing else happens.
    pub async fn rest(self, seconds: Range<u64>) {
        let mut left = self.on.pick(seconds.start * 1_000..seconds.end * 1_000);
        loop {
            let pause = self.on.pick(60_000..90_000).min(left);
            self.on.sleep(pause..pause + 1).await;
            left -= pause;
            if left == 0 {
                return;
            }
            self.on.node().sync(self.sandbox);
        }
    }

    pub fn ask_to_leave(self, grace_seconds: u64) {
        let grace = Duration::from_secs(grace_seconds);
        let due = self.on.node().wall_in(grace);
        self.patch(|pod| {
            pod.terminating = true;
            pod.details.as_mut().unwrap().deletion = Some(Deletion { due, grace });
        });
    }

    /// Each takes `millis` to obey, and is killed if that is all of its grace period.
    pub async fn stop(self, running: &[ContainerId], grace_seconds: u64, millis: Range<u64>) {
        self.begin_sync(STOPPING);
        for id in running {
            let name = self.on.node().container(*id).status.name.clone();
            self.raise("Killing", Some(&name));
            self.call(Method::StopContainer, *id, grace_seconds, millis.clone()).await;
            match millis.start >= grace_seconds * 1_000 {
                true => self.die(*id, ExitStatus::Signal(9), Some((9, "runc"))),
                false => self.die(*id, ExitStatus::Code(0), Some((15, "runc"))),
            }
            self.reach_the_cache(*id).await;
        }
        self.call(Method::StopPodSandbox, self.sandbox, 0, 10..500 * self.on.slowness).await;
        self.die(self.sandbox, ExitStatus::Signal(9), Some((9, "runc")));
        self.on.node().tell_runtime(self.sandbox);
        self.end_sync();
        self.on.step(200).await;
        self.on.node().publish(self.sandbox);
    }

    pub async fn remove(self) {
        self.begin_sync("~/volumemanager.(*volumeManager).WaitForUnmount");
        self.on.step(500).await;
        self.end_sync();
        self.on.node().delete_pod(self.sandbox);
    }

    pub async fn delete(self, running: &[ContainerId]) {
        self.ask_to_leave(30);
        self.stop(running, 30, 10..3_000).await;
        self.remove().await;
    }
}
