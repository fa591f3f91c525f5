//! CPU, memory and start-up on a node with 110 pods, of which 30 run an exec probe each second.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use aya::sys::{Stats, enable_stats};
use serde_json::json;
use testbed::{Agent, Component, MAIN, Node, Pod, churn, probes, programs};

use super::{KUBERNETES, Report, bpftrace, cpu_seconds, memory};

const PODS: usize = 110;
const PROBED_PODS: usize = 30;
const CHURNING_PODS: usize = 20;
const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);
const SCRAPES: u32 = 4;
const FOREIGN_EXECS: u32 = 3000;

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
    node.run_pods(&(0..PODS).map(pod).collect::<Vec<_>>())?;
    let tracer = bpftrace::resident_mebibytes(&node, program, &kubelet)?;

    // For as long as this lives, the kernel times every BPF program.
    let _statistics = enable_stats(Stats::RunTime)?;
    let began = Instant::now();
    let agent = Agent::on(&node).program(program.into()).patient().start()?;
    report.at_most("start to ready", began.elapsed().as_secs_f64(), 1.0, "s", "With every source up");
    agent.wait_for_all_detectors()?;
    thread::sleep(SCRAPE_INTERVAL / 3);

    let steady = Usage::over_a_minute(&node, &agent)?;
    report.at_most("CPU, steady", steady.share(), 2.0, "% of the kubelet's", &steady.to_string());
    let series = agent.metrics()?.samples.len();
    (0..CHURNING_PODS).try_for_each(|number| node.delete(pod(number).name()))?;
    (0..CHURNING_PODS).try_for_each(|number| node.wait_until_gone(pod(number).name()))?;
    let (churning, pods) = churn::during(&node, CHURNING_PODS, || Usage::over_a_minute(&node, &agent))?;
    report.at_most(
        "CPU, churn",
        churning.share(),
        3.0,
        "% of the kubelet's",
        &format!("{churning}; {pods} pods came and went"),
    );
    report.at_most("series after churn", agent.metrics()?.samples.len() as f64, series.min(500) as f64, "", "");

    let (own, kubelets) =
        (memory(agent.host_pid(), "VmRSS")?, memory(node.process(Component::Kubelet)?.host_pid(), "VmRSS")?);
    let detail = format!(
        "{own:.1} MiB ({:.1} anonymous) and {:.1} MiB of maps; the kubelet has {kubelets:.0} MiB and bpftrace {tracer:.0} MiB",
        memory(agent.host_pid(), "RssAnon")?,
        map_mebibytes(agent.host_pid())?
    );
    report.at_most("resident memory", own / kubelets.min(tracer) * 100.0, 20.0, "% of the smaller", &detail);

    foreign_processes(&node, &agent, report)?;
    node.restart(Component::Kubelet)?;
    agent.wait_for_log("has stopped")?;
    agent.wait_for_all_detectors()?;
    report.at_most(
        "peak memory",
        memory(agent.host_pid(), "VmHWM")?,
        48.0,
        "MiB",
        "Over the start and a kubelet restart",
    );
    agent.assert_only(&[])?;
    node.keep_quiet();
    Ok(())
}

/// In cores.
struct Usage {
    agent: f64,
    programs: f64,
    kubelet: f64,
}

impl Usage {
    fn over_a_minute(node: &Node, agent: &Agent) -> Result<Self> {
        let kubelet = node.process(Component::Kubelet)?.host_pid();
        let read = || {
            let programs = program_costs(agent)?.iter().map(|(_, time, _)| time.as_secs_f64()).sum();
            anyhow::Ok([agent.metric("process_cpu_seconds_total", &[])?, programs, cpu_seconds(kubelet)?])
        };
        let (before, began) = (read()?, Instant::now());
        let mut after = before;
        for _ in 0..SCRAPES {
            thread::sleep(SCRAPE_INTERVAL);
            after = read()?;
        }
        let [agent, programs, kubelet] =
            [0, 1, 2].map(|part| (after[part] - before[part]) / began.elapsed().as_secs_f64());
        Ok(Self { agent, programs, kubelet })
    }

    fn share(&self) -> f64 {
        (self.agent + self.programs) / self.kubelet * 100.0
    }
}

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [agent, programs, kubelet] = [self.agent, self.programs, self.kubelet].map(|cores| cores * 1e3);
        write!(f, "{agent:.2}m for the agent and {programs:.2}m for its kernel programs, against {kubelet:.0}m")
    }
}

/// The name, run time and runs of each of the agent's programs. The kernel cuts names at 15 bytes.
fn program_costs(agent: &Agent) -> Result<Vec<(String, Duration, u64)>> {
    let own = probes::programs_of(Path::new(&format!("/proc/{}", agent.host_pid())))?;
    let programs = aya::programs::loaded_programs().flatten().filter(|program| own.contains(&program.id()));
    Ok(programs
        .map(|program| (program.name_as_str().unwrap_or_default().to_owned(), program.run_time(), program.run_count()))
        .collect())
}

fn map_mebibytes(pid: u32) -> Result<f64> {
    let infos =
        fs::read_dir(format!("/proc/{pid}/fdinfo"))?.flatten().filter_map(|fd| fs::read_to_string(fd.path()).ok());
    let number = |info: &str, name| info.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
    let maps: std::collections::BTreeMap<_, _> =
        infos.filter_map(|info| number(&info, "map_id:").zip(number(&info, "memlock:"))).collect();
    Ok(maps.values().sum::<u64>() as f64 / f64::from(1 << 20))
}

fn foreign_processes(node: &Node, agent: &Agent, report: &mut Report) -> Result<()> {
    let before = program_costs(agent)?;
    node.run(&["sh", "-c", &format!("for i in $(seq {FOREIGN_EXECS}); do /bin/true; done")])?;
    let after = program_costs(agent)?;
    let microseconds_a_run = |name: &str| -> f64 {
        let programs = after.iter().zip(&before).filter(|(now, _)| now.0 == name);
        programs.map(|(now, earlier)| (now.1 - earlier.1).as_secs_f64() * 1e6 / (now.2 - earlier.2) as f64).sum()
    };
    let added = microseconds_a_run("sched_process_e");
    ensure!(added > 0.0, "the agent's exec and exit programs did not run");
    // On SIGCHLD this program tests one bit, so it shows what this machine charges for any program at all.
    let floor = microseconds_a_run("signal_generate");
    let detail = format!("For the two programs; one that returns at once is timed at {floor:.2} µs");
    report.at_most("added to a foreign exec and exit", added, 1.0, "µs", &detail);
    Ok(())
}
