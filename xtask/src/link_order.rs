//! Finds the functions that a running agent calls, so that a release has them side by side.
//!
//! They are a sixth of the code. The kernel maps a program 64 KiB at a time, so scattered they keep most of it resident.

mod coverage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use testbed::{Agent, Cpu, Node, Pod, churn, wait};

use crate::bench::sick_node::Faults;
use crate::command;
use crate::image::{self, Profile};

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
    let (pid, offsets) = (agent.host_pid(), functions.keys().copied().collect::<Vec<_>>());
    let tracer = thread::spawn(move || coverage::until_it_ends(pid, &offsets));
    keep_busy(&node, &agent)?;
    agent.kill()?;
    let called = tracer.join().map_err(|_| anyhow!("the tracer panicked"))??;

    let names: BTreeSet<_> = called.iter().filter_map(|offset| functions.get(offset)).flatten().collect();
    let sections: String = names.iter().map(|name| format!(".text.{name}*\n")).collect();
    let head = "/* Written by `cargo xtask link-order`. */";
    let script = format!("{head}\nSECTIONS {{ .text.busy : {{ *(\n{sections}) }} }} INSERT BEFORE .text;\n");
    fs::write(image::link_order(), script)?;
    println!("{} of {} functions were called", called.len(), functions.len());
    node.keep_quiet();
    Ok(())
}

/// With what may go on for hours. A question or a restart of the kubelet is soon over.
fn keep_busy(node: &Node, agent: &Agent) -> Result<()> {
    let scrape = |_| agent.metrics().map(|_| thread::sleep(BETWEEN_SCRAPES));
    churn::during(node, CHURNING_PODS, || (0..SCRAPES).try_for_each(scrape))?;
    let faults = Faults::begin(node, "pod-0")?;
    // The agent's own waits would take the tracer's stops for its end, and a question would count as busy.
    let logged = |words: &str| wait::until(words, || agent.log().contains(words).then_some(()).context("no such line"));
    logged("runtime_call_stuck")?;
    faults.mend(node)?;
    logged("finding closed")
}

/// The names at each offset, without the hash that changes with each build.
fn functions(program: &Path) -> Result<BTreeMap<u64, BTreeSet<String>>> {
    let symbols = command::output(Command::new("nm").args(["--defined-only", "--print-size"]).arg(program))?;
    let mut functions = BTreeMap::<_, BTreeSet<_>>::new();
    for line in symbols.lines() {
        if let [offset, _, "t" | "T", name] = line.split(' ').collect::<Vec<_>>()[..] {
            let offset = u64::from_str_radix(offset, 16).with_context(|| format!("nm printed {line}"))?;
            functions.entry(offset).or_default().insert(without_hash(name).to_owned());
        }
    }
    ensure!(!functions.is_empty(), "{} has no symbols", program.display());
    Ok(functions)
}

fn without_hash(name: &str) -> &str {
    const MARK: &str = "17h";
    let is_hash = |at: &usize| name.get(at + MARK.len() + 16..).is_some_and(|rest| rest.starts_with('E'));
    name.match_indices(MARK).map(|(at, _)| at).find(is_hash).map_or(name, |at| &name[..at + MARK.len()])
}

#[test]
fn a_name_keeps_all_but_its_hash() {
    assert_eq!(without_hash("_ZN2h217handle_data_frame17h0123456789abcdefE.42"), "_ZN2h217handle_data_frame17h");
    assert_eq!(without_hash("ZSTD_compressStream2"), "ZSTD_compressStream2");
}
