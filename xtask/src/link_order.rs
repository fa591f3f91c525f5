//! Finds the functions that a running agent calls, so that a release has them side by side.
//!
//! They are a sixth of the code. The kernel maps a program 64 KiB at a time, so scattered they keep most of it resident.

mod coverage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use testbed::{Agent, Component, Cpu, Node, Pod, churn, wait, waiting_pods};

use crate::bench::sick_node::Faults;
use crate::image::{self, Profile};
use crate::{command, linker_script};

const RESIDENT_PODS: usize = 40;
/// Enough to make the runtime slow, and to fill a segment of the history.
const CHURNING_PODS: usize = 20;
const SCRAPES: usize = 8;
const BETWEEN_SCRAPES: Duration = Duration::from_secs(15);

pub fn run() -> Result<()> {
    ensure!(Cpu::HOST == Cpu::Amd64, "this sets amd64's breakpoints, so run it on such a machine");
    let program = image::agent(Profile::ReleaseWithSymbols)?;
    let functions = functions(&program)?;
    let node = Node::builder("1.34.3").start()?;
    node.run_pods(&(0..RESIDENT_PODS).map(|number| Pod::new(&format!("pod-{number}"))).collect::<Vec<_>>())?;
    let agent = Agent::on(&node).program(program).patient().flags(&["--state-dir=state", "--events"]).watch()?;
    agent.wait_for_all_detectors()?;
    let (pid, offsets) = (agent.host_pid(), functions.keys().copied().collect::<Vec<_>>());
    let tracer = thread::spawn(move || coverage::until_it_ends(pid, &offsets));
    keep_busy(&node, &agent)?;
    let busy_until = Instant::now();
    interrupt(&node, &agent)?;
    agent.kill()?;
    let called = tracer.join().map_err(|_| anyhow!("the tracer panicked"))??;

    let group = |is_busy: bool| {
        let offsets = called.iter().filter(|(_, first)| (**first < busy_until) == is_busy);
        let names: BTreeSet<_> = offsets.filter_map(|(offset, _)| functions.get(offset)).flatten().collect();
        names.iter().map(|name| format!("{name}\n")).collect::<String>()
    };
    fs::write(linker_script::list(), [true, false].map(group).join("\n"))?;
    println!("{} of {} functions were called", called.len(), functions.len());
    node.keep_quiet();
    Ok(())
}

/// With what may go on for hours.
fn keep_busy(node: &Node, agent: &Agent) -> Result<()> {
    node.apply(&Pod::new("probed").probed())?;
    waiting_pods::start(node, Duration::from_secs(3600))?;
    let scrape = |_| agent.metrics().map(|_| thread::sleep(BETWEEN_SCRAPES));
    churn::during(node, CHURNING_PODS, || (0..SCRAPES).try_for_each(scrape))?;
    let faults = Faults::begin(node, "pod-0")?;
    // The agent's own waits would take the tracer's stops for its end, and a question would count as busy.
    let logged = |words: &str| wait::until(words, || agent.log().contains(words).then_some(()).context("no such line"));
    logged("runtime_call_stuck")?;
    faults.mend(node)?;
    logged("finding closed")
}

/// With what is soon over. The agent hands those pages back, so they lie apart.
fn interrupt(node: &Node, agent: &Agent) -> Result<()> {
    let comebacks = || agent.log().matches("source is up").count();
    for component in [Component::Kubelet, Component::Runtime, Component::ApiServer] {
        let before = comebacks();
        node.restart(component)?;
        wait::until("a source to be back", || (comebacks() > before).then_some(()).context("none is"))?;
    }
    let questions = ["findings --all", "explain", "explain crashing", "exits", "timeline crashing", "bundle -"];
    questions.iter().try_for_each(|words| agent.command(&Vec::from_iter(words.split(' ')))?.success().map(drop))
}

/// The names at each offset, without the numbers that tell local namesakes apart in one build.
fn functions(program: &Path) -> Result<BTreeMap<u64, BTreeSet<String>>> {
    let symbols = command::output(Command::new("nm").args(["--defined-only", "--print-size"]).arg(program))?;
    let mut functions = BTreeMap::<_, BTreeSet<_>>::new();
    for line in symbols.lines() {
        if let [offset, _, "t" | "T", name] = line.split(' ').collect::<Vec<_>>()[..] {
            let offset = u64::from_str_radix(offset, 16).with_context(|| format!("nm printed {line}"))?;
            let unnumbered =
                name.rsplit_once('.').filter(|(_, end)| end.parse::<u32>().is_ok()).map_or(name, |it| it.0);
            functions.entry(offset).or_default().insert(unnumbered.to_owned());
        }
    }
    ensure!(!functions.is_empty(), "{} has no symbols", program.display());
    Ok(functions)
}
