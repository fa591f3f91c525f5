//! Replays generated container lives, and then ten times as many on ten times the pods.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use plegwatch_engine::*;
use plegwatch_recording as recording;

use super::{Report, cpu_seconds, memory};

struct Replayed {
    cpu_seconds: f64,
    /// Peak memory after half of the lives, and after all.
    mebibytes: [f64; 2],
}

pub fn measure(program: &Path, report: &mut Report) -> Result<()> {
    let (small, large) = (replay(program, 110, 10_000)?, replay(program, 1100, 100_000)?);
    let detail =
        format!("{:.1} s for 100,000 lives on 1,100 pods, {:.2} s for a tenth", large.cpu_seconds, small.cpu_seconds);
    report.at_most("time at ten times the load", large.cpu_seconds / small.cpu_seconds, 13.0, "times", &detail);
    let [half, all] = large.mebibytes;
    report.at_most(
        "memory over its second half",
        all / half,
        1.05,
        "times",
        &format!("{half:.1} MiB, then {all:.1} MiB"),
    );
    Ok(())
}

fn replay(program: &Path, pods: u32, lives: u32) -> Result<Replayed> {
    let mut child =
        Command::new(program).args(["replay", "-", "--json"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut node = Generator {
        to: BufWriter::new(child.stdin.take().context("no pipe")?),
        now: Instant::default(),
        blank: Engine::default(),
    };
    node.to.write_all(&recording::beginning(&recording::Node::default()))?;
    node.to.write_all(&recording::snapshot(&Engine::new(Duration::from_secs(60))))?;
    node.tell(Event::Clock(WallTime::from_unix(1_800_000_000, 0)))?;
    node.tell(Event::Kubelet(KubeletEvent::Attached { probes: ProbeGroup::ALL.to_vec(), evented_gate: Some(false) }))?;
    Source::ALL.iter().try_for_each(|source| node.tell(Event::Up(*source)))?;
    let mut mebibytes = [0.0; 2];
    for life in 0..lives + pods {
        // Each pod is replaced once a minute, however many there are.
        node.now = node.now + Duration::from_secs(60) / pods;
        if let Some(ending) = life.checked_sub(pods) {
            node.end(ending)?;
        }
        if life < lives {
            node.start(life)?;
        }
        if life == lives / 2 {
            mebibytes[0] = memory(child.id(), "VmHWM")?;
        }
    }
    node.to.flush()?;
    // All but a pipe's worth has been replayed, and the process is still there to be measured.
    mebibytes[1] = memory(child.id(), "VmHWM")?;
    let cpu_seconds = cpu_seconds(child.id())?;
    drop(node);
    let output = child.wait_with_output()?;
    ensure!(
        output.status.success() && output.stdout == b"[]\n",
        "healthy lives gave {}",
        String::from_utf8_lossy(&output.stdout)
    );
    Ok(Replayed { cpu_seconds, mebibytes })
}

struct Generator<W> {
    to: W,
    now: Instant,
    blank: Engine,
}

fn names(life: u32) -> Result<(ContainerId, PodUid)> {
    // Reversed, so that neighbours in time are not neighbours in the engine's tables.
    let id = format!("{:08x}{:056}", life.reverse_bits(), 0).parse().map_err(anyhow::Error::msg)?;
    Ok((id, PodUid::new(&format!("{:08x}", life.reverse_bits()))))
}

impl<W: Write> Generator<W> {
    fn tell(&mut self, event: Event) -> Result<()> {
        self.now = self.now + Duration::from_micros(10);
        Ok(self.to.write_all(&recording::observation(&Observation { at: self.now, event }, &self.blank))?)
    }

    fn start(&mut self, life: u32) -> Result<()> {
        let (id, pod) = names(life)?;
        self.tell(Event::Kernel(KernelEvent::CgroupCreated { id, pod: pod.clone() }))?;
        self.tell(Event::Kernel(KernelEvent::Started { id, pod, pid: Pid(life) }))?;
        self.layers_learn(life, State::Running)
    }

    fn end(&mut self, life: u32) -> Result<()> {
        let (id, pod) = names(life)?;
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
        let name = PodName { namespace: "default".into(), name: format!("pod-{life}") };
        let [created_at, started_at, finished_at] = [CriTime::default(); 3];
        let status = ContainerStatus { id, name: "main".into(), state, created_at, started_at, finished_at };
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
            containers: vec![ApiContainer { id, name: "main".into(), state, end: None }],
            invented_ends: Vec::new(),
            details: None,
        })))
    }
}
