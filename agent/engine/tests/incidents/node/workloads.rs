//! Pods and containers, in the kernel, the runtime and the API. A container's ID stands for its pod too.

use plegwatch_engine::*;

use super::Node;

const SANDBOX: &str = "POD";

pub struct Run {
    pub pod: PodUid,
    pub pid: Pid,
    pub presence: Presence,
    /// As the runtime has it.
    pub status: ContainerStatus,
    /// The runtime's reply, whatever the status.
    pub forced_answer: Option<RuntimeAnswer>,
    /// What Kubernetes will say of its end.
    pub end: Option<ReportedEnd>,
}

impl Run {
    pub fn is_sandbox(&self) -> bool {
        self.status.name == SANDBOX
    }
}

pub struct Pod {
    pub cached: Vec<ContainerStatus>,
    pub api: ApiPod,
    pub is_served: bool,
}

pub fn pod_name(name: &str) -> PodName {
    PodName { namespace: "shop".into(), name: name.into() }
}

/// One that the kubelet has taken on.
pub fn api_pod(uid: PodUid, name: &str) -> ApiPod {
    ApiPod {
        uid,
        mirror_uid: None,
        name: pod_name(name),
        terminating: false,
        guaranteed: false,
        summary: PodSummary { phase: Phase::Running, ..PodSummary::default() },
        containers: Vec::new(),
        invented_ends: Vec::new(),
        details: Some(Box::new(PodDetails { acknowledged: true, ..PodDetails::default() })),
    }
}

impl Node {
    /// A new pod with one container, `app`, that every layer knows to be running.
    pub fn run(&mut self, name: &str) -> ContainerId {
        let sandbox = self.create_pod(name);
        let id = self.start(sandbox, "app");
        self.spread(id);
        id
    }

    /// [`Self::create_pod`], and the engine sees it arrive before the kubelet takes it on.
    pub fn schedule_pod(&mut self, name: &str) -> ContainerId {
        let details = Some(Box::new(PodDetails { spec: Some(PodSpec::default()), ..PodDetails::default() }));
        self.bind(ApiPod { details, ..api_pod(self.next_uid(), name) });
        self.create_pod(name)
    }

    fn next_uid(&self) -> PodUid {
        PodUid::new(&format!("uid-{}", self.runs.len()))
    }

    /// Returns its sandbox.
    pub fn create_pod(&mut self, name: &str) -> ContainerId {
        let uid = self.next_uid();
        self.bind(api_pod(uid.clone(), name));
        let sandbox = self.create_in(uid, SANDBOX);
        self.exec(sandbox);
        sandbox
    }

    pub fn bind(&mut self, api: ApiPod) {
        self.pods.insert(api.uid.clone(), Pod { cached: Vec::new(), api: api.clone(), is_served: true });
        self.emit(Event::Api(ApiEvent::Pod(api)));
    }

    /// A cgroup with no process yet, in the pod of `beside`.
    pub fn create(&mut self, beside: ContainerId, name: &str) -> ContainerId {
        self.create_in(self.uid(beside), name)
    }

    /// Only the kernel knows of the start.
    pub fn start(&mut self, beside: ContainerId, name: &str) -> ContainerId {
        let id = self.create(beside, name);
        self.exec(id);
        id
    }

    /// Only the kernel knows of the end.
    pub fn exit(&mut self, id: ContainerId, code: u8) {
        self.die(id, ExitStatus::Code(code), None);
    }

    pub fn die(&mut self, id: ContainerId, status: ExitStatus, last_signal: Option<SignalSent>) {
        let run = self.container(id);
        run.presence = Presence::Dead;
        run.end = Some(ReportedEnd { exit_code: status.exit_code(), reason: "Error".into() });
        self.kernel(KernelEvent::Exited { id, pod: self.uid(id), status, last_signal });
    }

    pub fn remove_cgroup(&mut self, id: ContainerId) {
        if std::mem::replace(&mut self.container(id).presence, Presence::NoCgroup) != Presence::NoCgroup {
            self.kernel(KernelEvent::CgroupRemoved { id, pod: self.uid(id) });
        }
    }

    pub fn tell_runtime(&mut self, id: ContainerId) {
        let now = self.stamp();
        let run = self.container(id);
        if run.presence != Presence::NoCgroup && !run.status.started_at.is_set() {
            run.status.started_at = now;
        }
        if let Presence::Alive(_) = run.presence {
            run.status.state = State::Running;
        } else {
            (run.status.state, run.status.finished_at) = (State::Exited, now);
            self.remove_cgroup(id);
        }
    }

    /// The API takes the status that is in the cache.
    pub fn publish(&mut self, id: ContainerId) {
        let listed = |status: &ContainerStatus| ApiContainer {
            id: status.id,
            name: status.name.clone(),
            state: status.state,
            end: self.runs[&status.id].end.clone().filter(|_| status.state == State::Exited),
            finished_at: None,
            started_at: None,
        };
        let containers = self.pods[&self.uid(id)].cached.iter().map(listed).collect();
        self.patch(id, |pod| {
            pod.containers = containers;
            let runs = pod.containers.iter().any(|run: &ApiContainer| run.state == State::Running);
            pod.details.as_mut().unwrap().ready = runs;
        });
    }

    pub fn patch(&mut self, id: ContainerId, change: impl FnOnce(&mut ApiPod)) {
        let pod = self.pod(id);
        change(&mut pod.api);
        if let Some(served) = pod.is_served.then(|| pod.api.clone()) {
            self.emit(Event::Api(ApiEvent::Pod(served)));
        }
    }

    /// The API drops the pod, whatever still runs.
    pub fn withdraw(&mut self, id: ContainerId) {
        if std::mem::take(&mut self.pod(id).is_served) {
            self.emit(Event::Api(ApiEvent::Deleted { pod: self.uid(id) }));
        }
    }

    /// The news reaches the runtime at once, the cache after 500 ms and the API after 600 ms.
    pub fn spread(&mut self, id: ContainerId) {
        self.tell_runtime(id);
        self.wait_ms(500);
        self.write_cache(id);
        self.sync(id);
        self.wait_ms(100);
        self.publish(id);
    }

    pub fn delete_pod(&mut self, id: ContainerId) {
        let pod = self.uid(id);
        self.patch(id, |pod| pod.terminating = true);
        let members: Vec<_> = self.runs.iter().filter(|(_, run)| run.pod == pod).map(|(id, _)| *id).collect();
        for &member in &members {
            if let Presence::Alive(_) = self.runs[&member].presence {
                self.exit(member, 0);
                self.spread(member);
            }
        }
        for member in members {
            self.remove_cgroup(member);
            self.container(member).status.state = State::Absent;
        }
        self.kubelet(KubeletEvent::CacheDelete { pod: pod.clone() });
        self.withdraw(id);
        self.pods.remove(&pod);
    }

    pub fn container(&mut self, id: ContainerId) -> &mut Run {
        self.runs.get_mut(&id).unwrap()
    }

    pub fn uid(&self, id: ContainerId) -> PodUid {
        self.runs[&id].pod.clone()
    }

    pub fn kernel(&mut self, event: KernelEvent) {
        self.emit(Event::Kernel(event));
    }

    pub(super) fn pod(&mut self, id: ContainerId) -> &mut Pod {
        self.pods.get_mut(&self.runs[&id].pod).unwrap()
    }

    fn create_in(&mut self, pod: PodUid, name: &str) -> ContainerId {
        let number = u32::try_from(self.runs.len()).unwrap() + 1000;
        let id = format!("{number:04x}").repeat(16).parse().unwrap();
        let (created_at, started_at, finished_at) = (self.stamp(), CriTime(0), CriTime(0));
        let status =
            ContainerStatus { id, name: name.into(), state: State::Created, created_at, started_at, finished_at };
        let (pid, presence) = (Pid(number), Presence::Empty);
        self.runs.insert(id, Run { pod: pod.clone(), pid, presence, status, forced_answer: None, end: None });
        self.kernel(KernelEvent::CgroupCreated { id, pod });
        self.wait_ms(30);
        id
    }

    pub fn exec(&mut self, id: ContainerId) {
        let run = self.container(id);
        run.presence = Presence::Alive(run.pid);
        let started = KernelEvent::Started { id, pod: run.pod.clone(), pid: run.pid };
        self.kernel(started);
    }
}
