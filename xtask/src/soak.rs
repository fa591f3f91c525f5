//! An hour on a healthy node that never rests: the agent must find nothing, lose nothing, and not grow.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testbed::{Agent, Component, Node, Pod, churn, waiting_pods};

use crate::bench::{Report, fixed_series, median, memory, memory_with_maps, unmapped_code};
use crate::image;

/// With those that wait and those that churn, the node has its 110.
const IDLE_PODS: usize = 94;
const PODS_A_ROUND: usize = 4;
const BETWEEN_ROUNDS: Duration = Duration::from_secs(2);
const BETWEEN_RESTARTS: Duration = Duration::from_secs(90);
const RESTARTED: [Component; 4] = [Component::Kubelet, Component::Runtime, Component::ApiServer, Component::Etcd];
const SOURCES: [&str; 5] = ["kernel", "kubelet", "runtime", "api", "podresources"];

/// From the third quarter to the last, by when the bounded tables are full. It admits about 1 MiB a day.
const HEAP_GROWTH_BYTES_A_MINUTE: f64 = 750.0;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(8..))]
    minutes: u64,
}

#[derive(Clone, Copy)]
struct Reading {
    /// Resident memory and maps.
    mebibytes: f64,
    kubelet_mebibytes: f64,
    /// Without the history.
    heap_bytes: f64,
    descriptors: f64,
    series: usize,
}

pub fn run(options: &Options) -> Result<()> {
    let program = image::release_agent()?;
    let node = Node::builder("1.34.3").start()?;
    let agent =
        Agent::on(&node).program(program.clone()).patient().flags(&["--state-dir=state", "--events"]).watch()?;
    // Growth shows only in an agent that stays up, so another one takes the restarts.
    let start_other =
        || Agent::on(&node).program(program.clone()).patient().flags(&["--state-dir=other"]).beside_others().watch();
    let mut other = start_other()?;
    node.run_pods(&[Pod::new("steady"), Pod::new("probed").probed()])?;
    node.run_pods(&(0..IDLE_PODS).map(|number| Pod::new(&format!("idle-{number}"))).collect::<Vec<_>>())?;
    node.apply(&Pod::new("restarting").script("sleep 1; exit 1"))?;
    let length = Duration::from_secs(options.minutes * 60);
    waiting_pods::start(&node, length * 2)?;

    let began = Instant::now();
    let (mut quarters, mut pods, mut restarts) = (<[Vec<Reading>; 4]>::default(), 0, 0_u32);
    while began.elapsed() < length {
        churn::round(&node, PODS_A_ROUND)?;
        pods += PODS_A_ROUND;
        thread::sleep(BETWEEN_ROUNDS);
        let now = measure(&node, &agent)?;
        let quarter = (1..4).filter(|quarter| began.elapsed() >= length * *quarter / 4).count();
        quarters[quarter].push(now);
        if began.elapsed() >= BETWEEN_RESTARTS * (restarts + 1) {
            let component = RESTARTED[restarts as usize % RESTARTED.len()];
            let Reading { mebibytes, heap_bytes, descriptors, .. } = now;
            eprintln!(
                "{:>3} min: {pods} pods, {mebibytes:.1} MiB, {heap_bytes} bytes of heap, {descriptors} descriptors; restarting {component:?}",
                began.elapsed().as_secs() / 60
            );
            restart(&node, component)?;
            agent.wait_for_sources(&SOURCES)?;
            agent.assert_only(&[])?;
            other.assert_only(&[])?;
            drop(other);
            other = start_other()?;
            restarts += 1;
        }
    }
    agent.assert_only(&[])?;
    other.assert_only(&[])?;
    println!("{} minutes, {pods} pods, {restarts} restarts, no finding", options.minutes);
    let (metrics, mut report) = (agent.metrics()?, Report::default());
    let mut losses = metrics.matching("plegwatch_lost_events_total", &[]);
    losses.retain(|loss| loss.value > 0.0);
    report.at_most(
        "lost events",
        losses.iter().fold(0.0, |sum, loss| sum + loss.value),
        0.0,
        "",
        &format!("{losses:?}"),
    );
    if report.missed == 0 {
        node.keep_quiet();
    }
    Report::note(&format!(
        "{:.1} MiB of the program file are left to the page cache",
        unmapped_code(agent.host_pid())?
    ));
    judge(quarters.map(|readings| summarise(&readings)), length, report)
}

/// In the middle of a pod's start, which is the awkward time.
fn restart(node: &Node, component: Component) -> Result<()> {
    node.apply(&Pod::new("interrupted"))?;
    node.restart(component)?;
    node.wait_until_running("interrupted")?;
    node.delete("interrupted")?;
    node.wait_until_gone("interrupted")
}

fn measure(node: &Node, agent: &Agent) -> Result<Reading> {
    let metrics = agent.metrics()?;
    Ok(Reading {
        mebibytes: memory_with_maps(agent.host_pid())?,
        kubelet_mebibytes: memory(node.process(Component::Kubelet)?.host_pid(), "VmRSS")?,
        heap_bytes: metrics.value("plegwatch_heap_bytes", &[])?,
        descriptors: metrics.value("process_open_fds", &[])?,
        series: fixed_series(&metrics),
    })
}

/// Medians, since a restart holds two kubelets' probes for a moment. The series are the most that were seen.
fn summarise(readings: &[Reading]) -> Reading {
    let median = |of: fn(&Reading) -> f64| median(&readings.iter().map(of).collect::<Vec<_>>());
    Reading {
        mebibytes: median(|reading| reading.mebibytes),
        kubelet_mebibytes: median(|reading| reading.kubelet_mebibytes),
        heap_bytes: median(|reading| reading.heap_bytes),
        descriptors: median(|reading| reading.descriptors),
        series: readings.iter().map(|reading| reading.series).max().unwrap_or(0),
    }
}

fn judge(quarters: [Reading; 4], length: Duration, mut report: Report) -> Result<()> {
    for (number, Reading { mebibytes, heap_bytes, descriptors, series, .. }) in (1..).zip(quarters) {
        Report::note(&format!(
            "quarter {number}: {mebibytes:.1} MiB, {heap_bytes:.0} bytes of heap, {descriptors} descriptors, {series} series"
        ));
    }
    let [first, second, third, last] = quarters;
    let detail = format!("{:.1} MiB against {:.0} MiB", last.mebibytes, last.kubelet_mebibytes);
    let share = last.mebibytes / last.kubelet_mebibytes * 100.0;
    report.at_most("resident memory and maps", share, 100.0 / 7.0, "% of the kubelet's", &detail);
    let growth = (last.heap_bytes - third.heap_bytes) / (length / 4).div_duration_f64(Duration::from_secs(60));
    report.at_most("growth of the heap", growth, HEAP_GROWTH_BYTES_A_MINUTE, "bytes a minute", "");
    report.at_most("descriptors", last.descriptors, first.descriptors, "", "");
    report.at_most("series", last.series as f64, second.series as f64, "", "");
    ensure!(report.missed == 0, "{} targets were missed", report.missed);
    Ok(())
}
