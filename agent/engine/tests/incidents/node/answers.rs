//! What the sources say when they are asked.

use std::time::Duration;

use plegwatch_engine::*;

use super::{Node, delivery::Due, frames, workloads::Run};

const ROUND_TRIP: Duration = Duration::from_millis(2);
const CALL_DEADLINE: Duration = Duration::from_secs(2);

impl Node {
    pub(super) fn answer(&mut self, query: &Query) {
        let asked = self.now;
        let mut takes = ROUND_TRIP;
        let (source, event) = match query.clone() {
            Query::InspectPod(pod) => {
                let inspection = self.inspections.get(&pod).unwrap_or(&self.inspection).clone();
                (Source::Kernel, Event::Kernel(KernelEvent::PodInspected { asked, pod, inspection }))
            }
            Query::Stack(of) => {
                let has_no_worker =
                    matches!(&of, Goroutine::Worker(pod) if self.runs.values().all(|run| run.pod != *pod));
                let stack = self.stacks.get(&of).cloned().or_else(|| (!has_no_worker).then(|| frames::idle(&of)));
                (Source::Kubelet, Event::Kubelet(KubeletEvent::Stack { asked, of, stack }))
            }
            Query::Kernel { id, .. } => {
                (Source::Kernel, Event::Kernel(KernelEvent::Checked { asked, id, presence: self.runs[&id].presence }))
            }
            Query::Inspect(id) => {
                let of_pod = id.and_then(|id| self.inspections.get(&self.uid(id)));
                let inspection = of_pod.unwrap_or(&self.inspection).clone();
                (Source::Kernel, Event::Kernel(KernelEvent::Inspected { asked, id, inspection }))
            }
            Query::Runtime { id, .. } => {
                let answer = self.runtime_answer(id);
                if answer == RuntimeAnswer::TimedOut {
                    takes = CALL_DEADLINE;
                }
                (Source::Runtime, Event::Runtime(RuntimeEvent::Answer { asked, id, answer }))
            }
            Query::Api { pod, .. } => {
                let found = self.pods.get(&pod).filter(|pod| pod.is_served).map(|pod| pod.api.clone());
                (Source::Api, Event::Api(ApiEvent::Checked { asked, pod, found }))
            }
            Query::Daemons => {
                (Source::Kernel, Event::Kernel(KernelEvent::Daemons { asked, seen: self.daemons.clone() }))
            }
            Query::Files => (Source::Kernel, Event::Kernel(KernelEvent::Files { asked, seen: FilesSeen::default() })),
            Query::Look(focus) => {
                let look = self.looks.get(&focus).cloned().unwrap_or_default();
                (Source::Kernel, Event::Kernel(KernelEvent::Looked { asked, focus, look }))
            }
            Query::PodResources => {
                (Source::PodResources, Event::PodResources { asked, holdings: self.holdings.clone() })
            }
        };
        if self.engine.is_up(source) && !self.cut_off.contains(&source) {
            self.schedule(takes, Due::Answer(event));
        }
    }

    fn runtime_answer(&self, id: ContainerId) -> RuntimeAnswer {
        let run = &self.runs[&id];
        let (pod, pod_uid) = (self.pods.get(&run.pod).map(|pod| pod.api.name.clone()), Some(run.pod.clone()));
        match &run.forced_answer {
            Some(answer) => answer.clone(),
            None if run.status.state == State::Absent => RuntimeAnswer::NotFound,
            None if run.is_sandbox() => RuntimeAnswer::Sandbox {
                pod,
                pod_uid,
                handler: self.handler.clone(),
                created_at: run.status.created_at,
                timestamp: CriTime(0),
            },
            None => RuntimeAnswer::Container { pod, pod_uid, status: run.status.clone() },
        }
    }

    pub(super) fn take_census(&mut self) {
        let present = self.runs.iter().filter(|(_, run)| run.presence != Presence::NoCgroup);
        let containers =
            present.map(|(id, run)| Resident { id: *id, pod: run.pod.clone(), presence: run.presence }).collect();
        let shims_alone = self.inspections.keys().filter(|pod| !self.pods.contains_key(pod)).cloned().collect();
        self.kernel(KernelEvent::Census { asked: self.now, containers, shims_alone });
    }

    pub(super) fn list_containers(&mut self) {
        let is_up =
            |run: &Run| run.status.state == State::Running || (run.is_sandbox() && run.presence != Presence::NoCgroup);
        let running = self.runs.iter().filter(|(_, run)| is_up(run)).map(|(id, run)| (*id, run.pod.clone())).collect();
        self.emit(Event::Runtime(RuntimeEvent::Listed { running }));
    }

    pub(super) fn list_pods(&mut self) {
        let served: Vec<_> = self.pods.values().filter(|pod| pod.is_served).map(|pod| pod.api.clone()).collect();
        let pods = served.iter().map(|pod| pod.uid.clone()).collect();
        served.into_iter().for_each(|pod| self.emit(Event::Api(ApiEvent::Pod(pod))));
        self.emit(Event::Api(ApiEvent::Listed { pods }));
        self.emit(Event::Api(ApiEvent::Node(NodeReading::Found(self.api_node.clone()))));
    }
}
