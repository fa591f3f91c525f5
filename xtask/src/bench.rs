//! What the agent costs, each figure beside the thing that it is compared with, in one run.

mod accuracy;
mod bpftrace;
mod full_folder;
mod full_node;
mod kernel_programs;
mod lag;
mod lives;
mod loader;
mod pod_start;
mod restarts;
mod scale;
pub mod sick_node;
mod traps;
mod usage;

use std::alloc::System;
use std::collections::BTreeMap;
use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cap::Cap;
use testbed::{Agent, Metrics};

use crate::image;

const KUBERNETES: &str = "1.34.3";
/// So many are timed for one median.
const ANSWERS: usize = 21;

/// Counts the heap of what runs in this process.
#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// The kernel's times against a workload's own clock
    Accuracy,
    /// Pod start times with the agent and without
    PodStart,
    /// CPU, memory and lag at 110 pods, steady, under churn and sick
    FullNode,
    /// Answers from a full state folder, against those from a nearly empty one
    FullFolder,
    /// Ten times the load, through the engine by replay
    Scale,
    /// The heap over 200 restarts of the kubelet
    Restarts,
    /// The memory that the agent spares by its way of loading the kernel programs
    Loader,
}

#[derive(clap::Args)]
pub struct Options {
    /// Which parts to run [default: all]
    parts: Vec<Part>,
}

pub fn run(options: &Options) -> Result<()> {
    let agent = image::release_agent()?;
    let mut report = Report::default();
    let wanted = |part| options.parts.is_empty() || options.parts.contains(&part);
    if wanted(Part::Accuracy) {
        accuracy::measure(&agent, &mut report)?;
    }
    if wanted(Part::PodStart) {
        pod_start::measure(&agent, &mut report)?;
    }
    if wanted(Part::FullNode) {
        full_node::measure(&agent, &mut report)?;
    }
    if wanted(Part::FullFolder) {
        full_folder::measure(&agent, &mut report)?;
    }
    if wanted(Part::Scale) {
        scale::measure(&agent, &mut report)?;
    }
    if wanted(Part::Restarts) {
        restarts::measure(&agent, &mut report)?;
    }
    if wanted(Part::Loader) {
        loader::measure();
    }
    ensure!(report.missed == 0, "{} targets were missed", report.missed);
    Ok(())
}

#[derive(Default)]
pub struct Report {
    pub missed: u32,
}

impl Report {
    pub fn at_most(&mut self, what: &str, value: f64, limit: f64, unit: &str, detail: &str) {
        let met = value <= limit;
        self.missed += u32::from(!met);
        println!("{:6} {what}: {value:.2} {unit} (at most {limit:.2}). {detail}", if met { "ok" } else { "MISSED" });
    }

    /// A figure that has no target.
    pub fn note(text: &str) {
        println!("       {text}");
    }
}

/// A line of `/proc/PID/status` such as `VmRSS`, in MiB.
pub fn memory(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    Ok(line.with_context(|| format!("process {pid} has no {field}"))?.trim().parse::<f64>()? / 1024.0)
}

/// User and system time in seconds, without that of its children.
fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit_once(") ").context("not a stat line")?.1.split(' ');
    let ticks = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
}

/// Resident memory and BPF maps, in MiB. The ring buffer is a map that is also mapped, twice over, and counts once.
pub fn memory_with_maps(pid: u32) -> Result<f64> {
    let (mut is_map, mut mapped_kib) = (false, 0.0);
    for line in fs::read_to_string(format!("/proc/{pid}/smaps"))?.lines() {
        is_map |= line.ends_with("anon_inode:bpf-map");
        if let Some(resident) = line.strip_prefix("Rss:").filter(|_| std::mem::take(&mut is_map)) {
            mapped_kib += resident.trim_end_matches("kB").trim().parse::<f64>()?;
        }
    }
    Ok(memory(pid, "VmRSS")? - mapped_kib / 1024.0 + map_memory(pid)?)
}

/// How much of a process's program file is not resident in it, in MiB. The page cache may still hold all of that.
pub fn unmapped_code(pid: u32) -> Result<f64> {
    let (program, mut is_program, mut kib) = (fs::read_link(format!("/proc/{pid}/exe"))?, false, 0.0);
    for line in fs::read_to_string(format!("/proc/{pid}/smaps"))?.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Size:", size, _] if is_program => kib += size.parse::<f64>()?,
            ["Rss:", resident, _] if std::mem::take(&mut is_program) => kib -= resident.parse::<f64>()?,
            _ => is_program |= line.ends_with(&*program.to_string_lossy()),
        }
    }
    Ok(kib / 1024.0)
}

/// The memory of a process's BPF maps, in MiB.
fn map_memory(pid: u32) -> Result<f64> {
    let infos =
        fs::read_dir(format!("/proc/{pid}/fdinfo"))?.flatten().filter_map(|fd| fs::read_to_string(fd.path()).ok());
    let number = |info: &str, name| info.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
    let maps: BTreeMap<_, _> =
        infos.filter_map(|info| number(&info, "map_id:").zip(number(&info, "memlock:"))).collect();
    Ok(maps.values().sum::<u64>() as f64 / f64::from(1 << 20))
}

/// The series that must not grow. Those by workload come and go, within a bound of their own.
pub fn fixed_series(metrics: &Metrics) -> usize {
    metrics.samples.iter().filter(|sample| !sample.name.starts_with("plegwatch_workload_")).count()
}

/// With the start of the command's process.
fn milliseconds_to_answer(agent: &Agent, arguments: &[&str]) -> Result<f64> {
    let began = Instant::now();
    agent.command(arguments)?.success()?;
    Ok(began.elapsed().as_secs_f64() * 1e3)
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}
