//! Whose each observation is. No match here has a catch-all, so a new kind of event cannot leak unnoticed.

use super::Selection;
use crate::{
    engine::Engine,
    input::Event,
    names::{ContainerId, PodUid},
    observation::*,
};

impl Selection {
    /// Takes the other pods out of an event that `engine` has just been given. Returns whether anything is left.
    pub fn narrow(&mut self, event: &mut Event, engine: &Engine) -> bool {
        match event {
            Event::Clock(_) | Event::NodeNamed(_) | Event::Late { .. } => {}
            Event::Up(_) | Event::Down(_) | Event::Gap(_) => {}
            Event::Inherited(inheritance) => {
                inheritance.open.retain_mut(|open| self.narrow_finding(&mut open.finding));
                if let Some(pasts) = &mut inheritance.pods {
                    pasts.retain(|uid, past| {
                        let is_kept = self.subjects.contains(uid);
                        if is_kept {
                            self.disguise.spans(&mut past.spans);
                            self.disguise.ends(&mut past.history.ends);
                        }
                        is_kept
                    });
                }
            }
            Event::PodResources { holdings, .. } => self.narrow_holdings(holdings),
            Event::Kernel(event) => return self.narrow_kernel(event, engine),
            Event::Kubelet(event) => return self.narrow_kubelet(event, engine),
            Event::Runtime(event) => return self.narrow_runtime(event, engine),
            Event::Api(event) => return self.narrow_api(event),
        }
        true
    }

    fn narrow_kernel(&mut self, event: &mut KernelEvent, engine: &Engine) -> bool {
        match event {
            KernelEvent::CgroupCreated { id, pod }
            | KernelEvent::Started { id, pod, .. }
            | KernelEvent::Exited { id, pod, .. }
            | KernelEvent::OomKill { id, pod, .. }
            | KernelEvent::CgroupRemoved { id, pod } => self.has_container(*id, pod),
            KernelEvent::ShimExited { pod, .. } | KernelEvent::PodInspected { pod, .. } => self.has(pod),
            KernelEvent::Checked { id, .. } => self.pod_of(*id, engine).is_some(),
            KernelEvent::Inspected { id, .. } => id.is_none_or(|id| self.pod_of(id, engine).is_some()),
            KernelEvent::DaemonExited { .. } | KernelEvent::Daemons { .. } => true,
            KernelEvent::Looked { focus, .. } => self.has_focus(focus),
            KernelEvent::Files { seen, .. } => {
                self.narrow_files(seen, &engine.world.node);
                true
            }
            KernelEvent::Census { containers, shims_alone, .. } => {
                containers.retain(|resident| self.has_container(resident.id, &resident.pod));
                shims_alone.retain(|pod| self.has(pod));
                true
            }
        }
    }

    fn narrow_kubelet(&mut self, event: &mut KubeletEvent, engine: &Engine) -> bool {
        match event {
            KubeletEvent::Attached { .. } | KubeletEvent::CacheTick | KubeletEvent::Relist { .. } => true,
            KubeletEvent::Heartbeat { .. } => true,
            KubeletEvent::Stack {
                of: Goroutine::SyncLoop | Goroutine::StatusWorker | Goroutine::Heartbeat(_), ..
            } => true,
            // Any pod's event shows that the Evented PLEG is at work.
            KubeletEvent::CriEvent(event) => {
                if self.pod_of(event.id, engine).is_none() {
                    event.id = ContainerId::default();
                }
                true
            }
            KubeletEvent::CacheWrite(CacheWrite { pod, entry, .. }) | KubeletEvent::CacheRead { pod, entry, .. } => {
                if self.is_a_cause(pod) {
                    self.disguise.entry(entry);
                }
                self.has(pod)
            }
            KubeletEvent::CacheDelete { pod }
            | KubeletEvent::SyncEnded { pod }
            | KubeletEvent::Reconcile { pod, .. }
            | KubeletEvent::Stack { of: Goroutine::Worker(pod), .. } => self.has(pod),
            KubeletEvent::CallBegan(call) | KubeletEvent::CallEnded(call) => {
                if matches!(&call.target, Target::Pod(uid) if self.is_a_cause(uid)) {
                    call.container.iter_mut().for_each(|name| self.disguise.container(name));
                }
                self.has_target(Some(&call.target), engine)
            }
            KubeletEvent::Unfinished { calls, .. } => {
                calls.retain(|call| self.has_target(call.target.as_ref(), engine));
                true
            }
            KubeletEvent::CallFailed { method, target, error, .. } => {
                let pod = match target {
                    Some(Target::Pod(uid)) => Some(uid.clone()),
                    Some(Target::Container(id)) => self.pod_of(*id, engine),
                    None => None,
                };
                match (pod, error.as_mut()) {
                    (Some(pod), Some(error)) if self.is_a_cause(&pod) => {
                        self.disguise.text(error, self.causes.get(&pod).and_then(Option::as_ref));
                    }
                    // Its request could not be read, so its error may be any pod's.
                    (None, _) if method.verb() != Verb::List => *error = None,
                    _ => {}
                }
                self.has_target(target.as_ref(), engine)
            }
            KubeletEvent::Raised(event) => {
                if self.is_a_cause(&event.pod) {
                    self.disguise.event(event);
                }
                self.has(&event.pod)
            }
        }
    }

    fn narrow_runtime(&mut self, event: &mut RuntimeEvent, engine: &Engine) -> bool {
        match event {
            RuntimeEvent::Identified(_) => true,
            RuntimeEvent::CriEvent(event) => self.pod_of(event.id, engine).is_some(),
            RuntimeEvent::Listed { running } => {
                running.retain(|(id, pod)| self.has_container(*id, pod));
                true
            }
            RuntimeEvent::Answer { id, answer, .. } => {
                let pod = self.pod_of(*id, engine);
                if pod.as_ref().is_some_and(|pod| self.is_a_cause(pod)) {
                    self.disguise.runtime_answer(answer);
                }
                pod.is_some()
            }
        }
    }

    fn narrow_api(&mut self, event: &mut ApiEvent) -> bool {
        let (uid, served) = match event {
            ApiEvent::Pod(pod) => (pod.uid.clone(), Some(pod)),
            ApiEvent::Checked { pod, found, .. } => (pod.clone(), found.as_mut()),
            ApiEvent::Deleted { pod } | ApiEvent::SetAside { pod } => (pod.clone(), None),
            ApiEvent::Node(_) => return true,
            ApiEvent::Listed { pods } => {
                pods.retain(|pod| self.has(pod));
                return true;
            }
        };
        if let Some(served) = served.filter(|_| self.is_a_cause(&uid)) {
            self.disguise.api_pod(served);
        }
        self.has(&uid)
    }

    fn is_a_cause(&self, uid: &PodUid) -> bool {
        self.has(uid) && !self.subjects.contains(uid)
    }

    fn has_container(&mut self, id: ContainerId, pod: &PodUid) -> bool {
        self.containers.extend(self.has(pod).then(|| (id, pod.clone())));
        self.has(pod)
    }
}
