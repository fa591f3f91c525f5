//! CPU, memory and lag on a node with 110 pods, of which 30 run an exec probe each second.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use aya::sys::{Stats, enable_stats};
use serde_json::json;
use testbed::{Agent, Component, MAIN, Node, Pod, churn, programs, wait};

use super::usage::{SCRAPE_INTERVAL, STEADY_PERCENT, Usage};
use super::{
    ANSWERS, KUBERNETES, Report, bpftrace, fixed_series, kernel_programs, lag, map_memory, median, memory,
    memory_with_maps, milliseconds_to_answer, sick_node, traps, unmapped_code,
};

const PODS: usize = 110;
const PROBED_PODS: usize = 30;
const CHURNING_PODS: usize = 20;
const STARTS: usize = 5;
const READY_POLL: Duration = Duration::from_millis(20);

pub fn measure(program: &Path, report: &mut Report) -> Result<()> {
    let node = Node::builder(KUBERNETES).without_kubelet().start()?;
    let kubelet = node.folder().join("kubelet");
    fs::copy(programs::kubelet(KUBERNETES)?, &kubelet)?;
    node.use_kubelet(kubelet.clone());
    node.start(Component::Kubelet)?;
    let probe =
        json!({ "readinessProbe": { "exec": { "command": ["true"] }, "periodSeconds": 1, "timeoutSeconds": 30 } });
    let pod = |number| match Pod::new(&format!("pod-{number}")) {
        pod if number >= PODS - PROBED_PODS => pod.merge_container(MAIN, probe.clone()),
        pod => pod,
    };
    // For as long as this lives, the kernel times every BPF program.
    let _statistics = enable_stats(Stats::RunTime)?;
    // Probes would slow the start of the others.
    for numbers in [0..PODS - PROBED_PODS, PODS - PROBED_PODS..PODS] {
        node.run_pods(&numbers.map(pod).collect::<Vec<_>>())?;
    }
    let tracer = bpftrace::resident_mebibytes(&node, program, &kubelet)?;

    let starts = (0..STARTS).map(|_| Ok(start(&node, program)?.1)).collect::<Result<Vec<_>>>()?;
    Report::note(&format!("start to ready: {:.2} s, the median of {starts:.2?}", median(&starts)));
    let trap = traps::costs(&node)?;
    let (agent, _) = start(&node, program)?;
    thread::sleep(SCRAPE_INTERVAL / 3);

    let steady = Usage::over_a_minute(&node, &agent, trap)?;
    report.at_most("CPU, steady", steady.share(), STEADY_PERCENT, "% of the kubelet's", &steady.to_string());
    let (explain, findings) = (median_answer(&agent, &["explain", "pod-50"])?, median_answer(&agent, &["findings"])?);
    let detail = format!("`findings`, which asks no source, takes {findings:.0} ms when it is run the same way");
    report.at_most("explain a pod", explain, 100.0, "ms", &detail);
    let series = fixed_series(&agent.metrics()?);
    (0..CHURNING_PODS).try_for_each(|number| node.delete(pod(number).name()))?;
    (0..CHURNING_PODS).try_for_each(|number| node.wait_until_gone(pod(number).name()))?;
    let (churning, pods) = churn::during(&node, CHURNING_PODS, || Usage::over_a_minute(&node, &agent, trap))?;
    report.at_most(
        "CPU, churn",
        churning.share(),
        5.0,
        "% of the kubelet's",
        &format!("{churning}; {pods} pods came and went"),
    );
    let metrics = agent.metrics()?;
    report.at_most("series after churn", metrics.samples.len() as f64, 600.0, "", "");
    report.at_most("of those, all but the workloads'", fixed_series(&metrics) as f64, series as f64, "", "");

    Report::note(&format!(
        "memory: {:.1} MiB, of which {:.1} are anonymous and {:.1} maps, beside {:.1} that are left to the page cache; \
         the kubelet has {:.0} MiB and bpftrace {tracer:.0} MiB",
        memory_with_maps(agent.host_pid())?,
        memory(agent.host_pid(), "RssAnon")?,
        map_memory(agent.host_pid())?,
        unmapped_code(agent.host_pid())?,
        memory(node.process(Component::Kubelet)?.host_pid(), "VmRSS")?
    ));

    let (added, whole) = kernel_programs::cost_of_a_command(&node, &agent)?;
    let detail = format!("{added:.2?} of {whole:.0?}");
    report.at_most("added to a foreign fork, exec and exit", added.div_duration_f64(whole) * 100.0, 0.5, "%", &detail);
    lag::measure(&node, &agent, CHURNING_PODS, report)?;
    node.restart(Component::Kubelet)?;
    agent.wait_for_log("has stopped")?;
    agent.wait_for_all_detectors()?;
    let peak = memory(agent.host_pid(), "VmHWM")?;
    report.at_most("peak memory", peak, 48.0, "MiB", "Over the start, a timeline and a kubelet restart");
    agent.assert_only(&[])?;
    sick_node::measure(&node, &agent, trap, pod(CHURNING_PODS).name(), report)?;
    node.keep_quiet();
    Ok(())
}

fn median_answer(agent: &Agent, arguments: &[&str]) -> Result<f64> {
    Ok(median(&(0..ANSWERS).map(|_| milliseconds_to_answer(agent, arguments)).collect::<Result<Vec<_>>>()?))
}

/// Also returns how many seconds it took to be ready.
fn start(node: &Node, program: &Path) -> Result<(Agent, f64)> {
    let began = Instant::now();
    let agent = Agent::on(node).program(program.into()).patient().flags(&["--state-dir=state", "--events"]).spawn()?;
    // The testbed's own waits back off, which would add up to a quarter of a second.
    while !agent.get("/readyz").is_ok_and(|reply| reply.status == 200) && began.elapsed() < wait::PATIENCE {
        thread::sleep(READY_POLL);
    }
    let seconds = began.elapsed().as_secs_f64();
    agent.wait_for_all_detectors()?;
    Ok((agent, seconds))
}
