//! Loads the embedded kernel programs. Nothing is pinned: all of it goes when the process does.

pub mod btf;
mod loader;
mod tables;

use std::{io, path::Path};

use anyhow::{Context as _, Result, anyhow};
use aya::{
    Ebpf,
    maps::{Array, Map, MapData, PerCpuArray, RingBuf},
    programs::{
        RawTracePoint, UProbe,
        uprobe::{UProbeLink, UProbeScope},
    },
};
use goelf::FileOffset;
use parking_lot::Mutex;
use plegwatch_engine::Pid;
use plegwatch_metrics::{Store, catalogue::*};
use plegwatch_records::{
    Counter,
    kernel::{KernelLayout, NodeScope},
    kubelet::KubeletLayout,
};
use rustix::process::{Resource, Rlimit};

pub use self::{
    loader::Loader,
    tables::{ProcessTable, Tables},
};
use crate::{cli::Sizes, privileges};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../../../ebpf/plegwatch.bpf.o");

const NEEDS_PRIVILEGES: &str = "no permission to load eBPF programs: run as root, or in a privileged container";

pub struct Bpf {
    programs: Mutex<Ebpf>,
    counters: PerCpuArray<MapData, u64>,
    kubelet_layout: Mutex<Array<MapData, [u8; size_of::<KubeletLayout>()]>>,
    pub tables: Tables,
}

impl Bpf {
    /// Without the kernel's layout, only the kubelet's probes can be attached.
    pub fn load(
        loader: Loader,
        kernel: Option<(KernelLayout, NodeScope)>,
        sizes: Sizes,
    ) -> Result<(Self, RingBuf<MapData>)> {
        // Kernels before 5.11 charge maps to this limit. Later ones need no help, so failure is for the load to report.
        _ = rustix::process::setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None });
        let (layout, scope) = kernel.unwrap_or((bytemuck::zeroed(), bytemuck::zeroed()));
        let mut loader = loader.0;
        loader
            .override_global("KERNEL_LAYOUT", bytemuck::bytes_of(&layout), true)
            .override_global("NODE_SCOPE", bytemuck::bytes_of(&scope), true)
            .map_max_entries("RING", (sizes.ring_kib * 1024).next_power_of_two());
        for map in Tables::SIZED_BY_CONTAINERS {
            loader.map_max_entries(map, sizes.max_containers);
        }
        let mut programs = loader.load(OBJECT).map_err(|error| explain(error.into()))?;
        let ring = take(&mut programs, "RING")?;
        let bpf = Self {
            counters: take(&mut programs, "COUNTERS")?,
            kubelet_layout: Mutex::new(take(&mut programs, "KUBELET_LAYOUT")?),
            tables: Tables::take(&mut programs)?,
            programs: Mutex::new(programs),
        };
        Ok((bpf, ring))
    }

    /// Each tracepoint's program has its name. The busy ones have a cheaper twin, which older kernels refuse.
    pub fn attach_tracepoint(&self, name: &str) -> Result<()> {
        let mut programs = self.programs.lock();
        let mut attach = |program: &str| {
            let program: &mut RawTracePoint = programs.program_mut(program).context("no such program")?.try_into()?;
            let loaded = if program.fd().is_ok() { Ok(()) } else { program.load() };
            loaded.and_then(|()| program.attach(name)).map(drop).map_err(|error| explain(error.into()))
        };
        attach(&format!("{name}_direct")).or_else(|_| attach(name)).with_context(|| format!("cannot trace {name}"))
    }

    /// Has the kernel verify it, once.
    pub fn load_uprobe(&self, name: &str) -> Result<()> {
        let mut programs = self.programs.lock();
        let program: &mut UProbe = programs.program_mut(name).context("no such program")?.try_into()?;
        let loaded = if program.fd().is_ok() { Ok(()) } else { program.load() };
        loaded.map_err(|error| explain(error.into())).with_context(|| format!("cannot load the {name} probe"))
    }

    /// The probe lasts as long as the link.
    pub fn attach_uprobe(&self, name: &str, file: &Path, site: FileOffset, pid: Pid) -> Result<UProbeLink> {
        let scope = UProbeScope::OneProcess(pid.0.try_into()?);
        self.load_uprobe(name)?;
        let mut programs = self.programs.lock();
        let program: &mut UProbe = programs.program_mut(name).context("no such program")?.try_into()?;
        let link = program.attach(site.get(), file, scope).and_then(|id| program.take_link(id));
        link.map_err(|error| explain(error.into())).with_context(|| format!("cannot attach the {name} probe"))
    }

    /// Only while no probe can fire.
    pub fn prepare_for_kubelet(&self, layout: &KubeletLayout) -> Result<()> {
        self.tables.forget_kubelet();
        Ok(self.kubelet_layout.lock().set(0, bytemuck::cast::<_, [u8; size_of::<KubeletLayout>()]>(*layout), 0)?)
    }

    pub fn count(&self, counter: Counter) -> u64 {
        self.counters.get(&(counter as u32), 0).map_or(0, |per_cpu| per_cpu.iter().sum())
    }

    pub fn report_cost(&self, metrics: &Store) {
        // An attach holds the lock for milliseconds, and these figures can wait.
        let Some(programs) = self.programs.try_lock() else { return };
        for (name, info) in programs.programs().filter_map(|(name, program)| Some((name, program.info().ok()?))) {
            metrics.set(&PROGRAM_RUN_TIME, &[name], info.run_time().as_secs_f64());
            metrics.set(&PROGRAM_RUNS, &[name], info.run_count() as f64);
        }
    }
}

fn take<T: TryFrom<Map, Error = aya::maps::MapError>>(programs: &mut Ebpf, name: &str) -> Result<T> {
    let map = programs.take_map(name).with_context(|| format!("the eBPF object has no map {name}"))?;
    T::try_from(map).with_context(|| format!("the eBPF object's map {name} does not match the agent"))
}

/// Puts the remedy in place of a bare errno, and keeps only the end of a verifier's log.
fn explain(error: anyhow::Error) -> anyhow::Error {
    let denied = error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::PermissionDenied);
    let text = format!("{error:#}");
    let is_statistic = |line: &&str| {
        ["verification time", "stack depth", "subprog ", "processed "].iter().any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = text.lines().filter(|line| !is_statistic(line)).collect();
    let lockdown = std::fs::read_to_string("/sys/kernel/security/lockdown").unwrap_or_default();
    match lines.as_slice() {
        _ if lockdown.contains("[confidentiality]") => {
            anyhow!("the kernel's lockdown forbids reading its memory: boot with lockdown=integrity")
        }
        [] | [_] if denied => anyhow!("{NEEDS_PRIVILEGES}{}", privileges::advice()),
        [] | [_] => anyhow!("{text} (plegwatch needs Linux 5.10 or later, with BPF and uprobes)"),
        _ => anyhow!("the kernel refused the program: {}", lines[lines.len().saturating_sub(6)..].join("; ")),
    }
}
