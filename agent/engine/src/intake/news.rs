//! When each pod last had news, which is whatever its timeline may show. The history in between need not be replayed.

use super::Intake;
use crate::{
    input::Event,
    names::{ContainerId, PodUid},
    observation::*,
    subject::Subject,
    time::Instant,
    world::pod::NOTABLE_WAIT,
};

impl Intake<'_> {
    /// Before the event is applied. The node's news is every pod's.
    pub(super) fn note_news_of_node(&mut self, event: &Event) {
        let node = &self.world.node_state;
        let is_news = match event {
            Event::Up(_) | Event::Down(_) | Event::Inherited(_) => true,
            Event::Kernel(KernelEvent::DaemonExited { .. } | KernelEvent::Census { .. }) => true,
            Event::Runtime(RuntimeEvent::Listed { .. }) | Event::Api(ApiEvent::Listed { .. }) => true,
            Event::Kubelet(KubeletEvent::Heartbeat { beat, outcome }) => {
                node.pulse(*beat).failing.is_some() || *outcome != BeatOutcome::Renewed
            }
            Event::Api(ApiEvent::Node(NodeReading::Found(now))) => {
                node.api.as_ref().is_none_or(|before| before.unready().is_some() != now.unready().is_some())
            }
            _ => false,
        };
        if is_news {
            self.world.last_news = self.world.now;
        }
    }

    /// After the event, which may have made the pod's record.
    pub(super) fn note_news_of_pods(&mut self, event: &Event, at: Instant) {
        match event {
            Event::Kernel(event) => self.news_from_kernel(event),
            Event::Kubelet(event) => self.news_from_kubelet(event, at),
            Event::Runtime(RuntimeEvent::Answer { id, .. } | RuntimeEvent::CriEvent(CriEvent { id, .. })) => {
                self.has_news_of_container(*id)
            }
            Event::Api(
                ApiEvent::Pod(ApiPod { uid: pod, .. }) | ApiEvent::Deleted { pod } | ApiEvent::SetAside { pod },
            ) => self.has_news(pod),
            _ => {}
        }
    }

    fn news_from_kernel(&mut self, event: &KernelEvent) {
        match event {
            KernelEvent::CgroupCreated { pod, .. }
            | KernelEvent::Started { pod, .. }
            | KernelEvent::Exited { pod, .. }
            | KernelEvent::OomKill { pod, .. }
            | KernelEvent::CgroupRemoved { pod, .. }
            | KernelEvent::ShimExited { pod, .. } => self.has_news(pod),
            _ => {}
        }
    }

    fn news_from_kubelet(&mut self, event: &KubeletEvent, at: Instant) {
        match event {
            KubeletEvent::CacheWrite(CacheWrite { pod, .. })
            | KubeletEvent::CacheDelete { pod }
            | KubeletEvent::Reconcile { pod, .. }
            | KubeletEvent::Raised(RaisedEvent { pod, .. }) => self.has_news(pod),
            KubeletEvent::CacheRead { pod, began, .. } => {
                let has_changed =
                    self.world.containers_of(pod).any(|run| [run.runtime.since, run.cache.since].contains(&at));
                if has_changed || at - *began >= NOTABLE_WAIT {
                    self.has_news(pod);
                }
            }
            KubeletEvent::CriEvent(event) => self.has_news_of_container(event.id),
            KubeletEvent::Unfinished { calls, .. } => {
                for call in calls {
                    let pod = self.world.pod_of(&Subject::Call((call.method, call.target.clone())));
                    pod.iter().for_each(|pod| self.has_news(pod));
                }
            }
            _ => {}
        }
    }

    pub(super) fn has_news_of_container(&mut self, id: ContainerId) {
        self.world.pod_of(&Subject::Container(id)).iter().for_each(|pod| self.has_news(pod));
    }

    pub(super) fn has_news(&mut self, uid: &PodUid) {
        if let Some(pod) = self.world.pods.get_mut(uid) {
            pod.last_news = self.world.now;
        }
    }
}
