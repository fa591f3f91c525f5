//! A generated recording of container lives, some with a stop that hangs. An engine runs beside it, so that its
//! questions are answered.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use plegwatch_engine::*;
use plegwatch_recording as recording;

const SECOND: Duration = Duration::from_secs(1);
const LIFETIME: Duration = Duration::from_secs(60);
const LIVES_A_STUCK_STOP: u32 = 200;

/// About a tenth of the pods are stuck at any time.
const STUCK_FOR: Duration = Duration::from_secs(20 * 60);

pub struct Generator<W> {
    to: W,
    now: Instant,
    next_second: Instant,
    engine: Engine,
    pods: u32,
    /// Each running container's life.
    running: BTreeMap<ContainerId, u32>,
    /// Since when each of these lives is being stopped.
    stuck: BTreeMap<u32, Instant>,
    /// As last told. The agent tells them only when they change.
    calls: Vec<Call>,
    pub findings: usize,
}

fn names(life: u32) -> Result<(ContainerId, PodUid)> {
    // Reversed, so that neighbours in time are not neighbours in the engine's tables.
    let id = format!("{:08x}{:056}", life.reverse_bits(), 0).parse().map_err(anyhow::Error::msg)?;
    Ok((id, PodUid::new(&format!("{:08x}", life.reverse_bits()))))
}

fn status(life: u32, state: State) -> Result<(PodName, ContainerStatus)> {
    let name = PodName { namespace: "default".into(), name: format!("pod-{life}") };
    let [created_at, started_at, finished_at] = [CriTime::default(); 3];
    Ok((name, ContainerStatus { id: names(life)?.0, name: "main".into(), state, created_at, started_at, finished_at }))
}

impl<W: Write> Generator<W> {
    pub fn new(mut to: W, pods: u32) -> Result<Self> {
        let engine = Engine::new(Duration::from_secs(60));
        to.write_all(&recording::beginning(&recording::Node::default()))?;
        to.write_all(&recording::snapshot(&engine))?;
        let (now, next_second, running, stuck, calls, findings) = Default::default();
        let mut node = Self { to, now, next_second, engine, pods, running, stuck, calls, findings };
        node.tell(Event::Clock(WallTime::from_unix(1_800_000_000, 0)))?;
        let probes = ProbeGroup::ALL.to_vec();
        node.tell(Event::Kubelet(KubeletEvent::Attached { probes, evented_gate: Some(false) }))?;
        Source::ALL.iter().try_for_each(|source| node.tell(Event::Up(*source)))?;
        Ok(node)
    }

    /// Each pod is replaced once a minute, however many there are.
    pub fn replace_a_pod(&mut self, life: u32) -> Result<()> {
        self.now = self.now + LIFETIME / self.pods;
        match life.checked_sub(self.pods) {
            Some(ending) if ending % LIVES_A_STUCK_STOP == 0 => _ = self.stuck.insert(ending, self.now),
            Some(ending) => self.end(ending)?,
            None => {}
        }
        self.start(life)?;
        if self.now >= self.next_second {
            self.next_second = self.now + SECOND;
            self.relist()?;
        }
        self.answer()
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.to.flush()?)
    }

    fn tell(&mut self, event: Event) -> Result<()> {
        self.now = self.now + Duration::from_micros(10);
        let observation = Observation { at: self.now, event };
        self.to.write_all(&recording::observation(&observation, &self.engine))?;
        self.engine.observe(&observation);
        Ok(())
    }

    fn relist(&mut self) -> Result<()> {
        let now = self.now;
        let freed: Vec<_> = self.stuck.extract_if(.., |_, since| now - *since > STUCK_FOR).collect();
        let call = |(life, began): (&u32, &Instant)| {
            let target = Some(Target::Container(names(*life)?.0));
            Ok(Call { method: Method::StopContainer, began: *began, target, grace: Some(SECOND) })
        };
        let calls: Vec<_> = self.stuck.iter().map(call).collect::<Result<_>>()?;
        if calls != self.calls {
            self.calls.clone_from(&calls);
            self.tell(Event::Kubelet(KubeletEvent::Unfinished { relist_began: None, calls }))?;
        }
        freed.into_iter().try_for_each(|(life, _)| self.end(life))?;
        self.tell(Event::Kubelet(KubeletEvent::Relist { began: now, succeeded: true }))
    }

    fn answer(&mut self) -> Result<()> {
        for output in self.engine.take_outputs() {
            let (asked, inspection) = (self.now, Inspection::default());
            let query = match output {
                Output::Ask(query) => query,
                Output::Finding(Change::Opened, _) => {
                    self.findings += 1;
                    continue;
                }
                _ => continue,
            };
            self.tell(match query {
                Query::Kernel { id, .. } => {
                    let presence = self.running.get(&id).map_or(Presence::NoCgroup, |life| Presence::Alive(Pid(*life)));
                    Event::Kernel(KernelEvent::Checked { asked, id, presence })
                }
                Query::Runtime { id, .. } => {
                    let known = self.running.get(&id).map(|life| status(*life, State::Running)).transpose()?;
                    let answer = known.map_or(RuntimeAnswer::NotFound, |(pod, status)| RuntimeAnswer::Container {
                        pod: Some(pod),
                        pod_uid: None,
                        status,
                    });
                    Event::Runtime(RuntimeEvent::Answer { asked, id, answer })
                }
                Query::Inspect(id) => Event::Kernel(KernelEvent::Inspected { asked, id, inspection }),
                Query::InspectPod(pod) => Event::Kernel(KernelEvent::PodInspected { asked, pod, inspection }),
                Query::Stack(of) => Event::Kubelet(KubeletEvent::Stack { asked, of, stack: None }),
                Query::Daemons => Event::Kernel(KernelEvent::Daemons { asked, seen: Default::default() }),
                Query::Look(focus) => Event::Kernel(KernelEvent::Looked { asked, focus, look: Default::default() }),
                Query::Api { .. } | Query::PodResources | Query::Files => continue,
            })?;
        }
        Ok(())
    }

    fn start(&mut self, life: u32) -> Result<()> {
        let (id, pod) = names(life)?;
        self.running.insert(id, life);
        self.tell(Event::Kernel(KernelEvent::CgroupCreated { id, pod: pod.clone() }))?;
        self.tell(Event::Kernel(KernelEvent::Started { id, pod, pid: Pid(life) }))?;
        self.layers_learn(life, State::Running)
    }

    fn end(&mut self, life: u32) -> Result<()> {
        let (id, pod) = names(life)?;
        self.running.remove(&id);
        self.tell(Event::Kernel(KernelEvent::Exited {
            id,
            pod: pod.clone(),
            status: ExitStatus::Code(0),
            last_signal: None,
        }))?;
        self.tell(Event::Kernel(KernelEvent::CgroupRemoved { id, pod: pod.clone() }))?;
        self.layers_learn(life, State::Exited)?;
        self.tell(Event::Api(ApiEvent::Deleted { pod: pod.clone() }))?;
        self.tell(Event::Kubelet(KubeletEvent::CacheDelete { pod }))
    }

    fn layers_learn(&mut self, life: u32, state: State) -> Result<()> {
        let (id, pod) = names(life)?;
        let (name, status) = status(life, state)?;
        let entry = Entry::Status { name: Some(name.clone()), containers: vec![status] };
        let write = CacheWrite {
            pod: pod.clone(),
            time: WallTime::default(),
            event_time: None,
            accepted: true,
            entry: entry.clone(),
        };
        self.tell(Event::Kubelet(KubeletEvent::CacheWrite(write)))?;
        self.tell(Event::Kubelet(KubeletEvent::CacheRead { pod: pod.clone(), began: self.now, entry }))?;
        self.tell(Event::Kubelet(KubeletEvent::SyncEnded { pod: pod.clone() }))?;
        self.tell(Event::Api(ApiEvent::Pod(ApiPod {
            uid: pod,
            mirror_uid: None,
            name,
            terminating: false,
            guaranteed: false,
            summary: PodSummary { phase: Phase::Running, reason: String::new(), message: String::new() },
            containers: vec![ApiContainer {
                id,
                name: "main".into(),
                state,
                end: None,
                finished_at: None,
                started_at: None,
            }],
            invented_ends: Vec::new(),
            details: None,
        })))
    }
}
