//! An hour on a healthy node that never rests: the agent must find nothing, lose nothing, and not grow.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testbed::{Agent, Component, MAIN, Node, Pod, churn, waiting_pods};

use crate::image;

const PODS_A_ROUND: usize = 4;
const BETWEEN_ROUNDS: Duration = Duration::from_secs(2);
const BETWEEN_RESTARTS: Duration = Duration::from_secs(90);
const RESTARTED: [Component; 4] = [Component::Kubelet, Component::Containerd, Component::ApiServer, Component::Etcd];
const SOURCES: [&str; 5] = ["kernel", "kubelet", "runtime", "api", "podresources"];

/// The last quarter's peak may exceed the second's by this much. The first is for the history to fill.
const MEMORY_GROWTH: f64 = 1.05;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(8..))]
    minutes: u64,
}

#[derive(Clone, Copy)]
struct Reading {
    mebibytes: f64,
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
    let probe = serde_json::json!({ "livenessProbe": { "exec": { "command": ["true"] }, "timeoutSeconds": 30 } });
    node.run_pods(&[Pod::new("steady"), Pod::new("probed").merge_container(MAIN, probe)])?;
    node.apply(&Pod::new("restarting").script("sleep 1; exit 1"))?;
    let length = Duration::from_secs(options.minutes * 60);
    waiting_pods::start(&node, length * 2)?;

    let began = Instant::now();
    let (mut quarters, mut pods, mut restarts) = (<[Vec<Reading>; 4]>::default(), 0, 0_u32);
    while began.elapsed() < length {
        churn::round(&node, PODS_A_ROUND)?;
        pods += PODS_A_ROUND;
        thread::sleep(BETWEEN_ROUNDS);
        let now = measure(&agent)?;
        let quarter = (1..4).filter(|quarter| began.elapsed() >= length * *quarter / 4).count();
        quarters[quarter].push(now);
        if began.elapsed() >= BETWEEN_RESTARTS * (restarts + 1) {
            let component = RESTARTED[restarts as usize % RESTARTED.len()];
            let Reading { mebibytes, descriptors, .. } = now;
            eprintln!(
                "{:>3} min: {pods} pods, {mebibytes:.1} MiB, {descriptors} descriptors; restarting {component:?}",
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
    let lost = agent.metric("plegwatch_lost_events_total", &[])?;
    ensure!(lost == 0.0, "events were lost: {:?}", agent.metrics()?.matching("plegwatch_lost_events_total", &[]));
    node.keep_quiet();
    println!("{} minutes, {pods} pods, {restarts} restarts, no lost event, no finding", options.minutes);
    judge(quarters.map(summarise))
}

/// In the middle of a pod's start, which is the awkward time.
fn restart(node: &Node, component: Component) -> Result<()> {
    node.apply(&Pod::new("interrupted"))?;
    node.restart(component)?;
    node.wait_until_running("interrupted")?;
    node.delete("interrupted")?;
    node.wait_until_gone("interrupted")
}

fn measure(agent: &Agent) -> Result<Reading> {
    let metrics = agent.metrics()?;
    Ok(Reading {
        mebibytes: metrics.value("process_resident_memory_bytes", &[])? / f64::from(1 << 20),
        descriptors: metrics.value("process_open_fds", &[])?,
        series: metrics.samples.len(),
    })
}

/// The peaks, but the median of the descriptors: for a moment after a restart, two kubelets' probes are held.
fn summarise(mut readings: Vec<Reading>) -> Reading {
    readings.sort_by(|one, other| one.descriptors.total_cmp(&other.descriptors));
    Reading {
        mebibytes: readings.iter().map(|reading| reading.mebibytes).fold(0.0, f64::max),
        descriptors: readings.get(readings.len() / 2).map_or(f64::NAN, |reading| reading.descriptors),
        series: readings.iter().map(|reading| reading.series).max().unwrap_or(0),
    }
}

fn judge(quarters: [Reading; 4]) -> Result<()> {
    for (number, Reading { mebibytes, descriptors, series }) in (1..).zip(quarters) {
        println!(
            "quarter {number}: at most {mebibytes:.1} MiB and {series} series, and mostly {descriptors} descriptors"
        );
    }
    let [first, second, _, last] = quarters;
    ensure!(last.mebibytes <= second.mebibytes * MEMORY_GROWTH, "the agent's memory grows");
    ensure!(last.descriptors <= first.descriptors, "the agent's descriptors grow");
    ensure!(last.series <= second.series, "the agent's series grow");
    Ok(())
}
