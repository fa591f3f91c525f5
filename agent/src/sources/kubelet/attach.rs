//! Puts the probes on one kubelet process.

use std::{fs::File, sync::Arc};

use anyhow::{Context as _, Result, anyhow};
use aya::programs::uprobe::UProbeLink;
use plegwatch_engine::ProbeGroup;
use plegwatch_records::kubelet::{KubeletLayout, Raised};
use tokio::sync::mpsc;

use super::{
    Plan, Probed, Process, code::Code, goroutines::KubeletGoroutines, plan::is_read_error, reader::KubeletMemory,
};
use crate::{bpf::Bpf, sources::rootfs::path_of, state::Agent};

pub struct Attached {
    pub bpf: Arc<Bpf>,
    pub plan: Plan,
    pub links: Vec<UProbeLink>,
    pub memory: KubeletMemory,
    pub goroutines: Option<KubeletGoroutines>,
    pub unfinished_events: mpsc::Receiver<Box<Raised>>,
}

pub enum Failure {
    /// Another try with this process would end the same way.
    Lasting(anyhow::Error),
    Passing(anyhow::Error),
}

/// It blocks.
pub fn attach(
    bpf: Result<Arc<Bpf>, String>,
    probed: &Probed,
    process: &Process,
    agent: &Agent,
) -> Result<Attached, Failure> {
    let of_file = |error| if is_read_error(&error) { Failure::Passing(error) } else { Failure::Lasting(error) };
    let mut code = process.code();
    let version = code.as_mut().ok().and_then(Code::version);
    agent.node.lock().versions.kubelet = version.unwrap_or_default();
    let mut code = code.map_err(of_file)?;
    let load_bias = process.load_bias(&code).map_err(of_file)?;
    let memory = File::open(format!("/proc/{}/mem", process.pid));
    let refusal = |error| anyhow!("cannot open its memory ({error}); the agent needs CAP_SYS_PTRACE");
    let plan = Plan::make(&mut code, load_bias, memory.as_ref().map(drop).map_err(refusal)).map_err(of_file)?;
    let bpf = bpf.map_err(|reason| Failure::Lasting(anyhow!(reason)))?;

    let memory = KubeletMemory(memory.ok().map(Arc::new));
    let unfinished_events = probed.set(plan.dialect.clone());
    let links = put_on(&bpf, &plan, process).map_err(Failure::Passing)?;

    code.binary.empty_caches();
    let goroutines = KubeletGoroutines::new(code.binary, memory.clone(), &plan);
    Ok(Attached { bpf, plan, links, memory, goroutines, unfinished_events })
}

fn put_on(bpf: &Bpf, plan: &Plan, process: &Process) -> Result<Vec<UProbeLink>> {
    let layout = KubeletLayout { reports_calls: plan.has(ProbeGroup::Calls).into(), ..plan.layout };
    bpf.prepare_for_kubelet(&layout).context("cannot tell the programs the kubelet's layout")?;
    // By descriptor, so that the probes go on the very file that the sites were proven from.
    let file = path_of(&process.executable);
    plan.probes().map(|probe| bpf.attach_uprobe(probe.program, &file, probe.site, process.pid)).collect()
}
