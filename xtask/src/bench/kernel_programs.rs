//! What the agent's kernel programs cost, by the kernel's own timing.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use testbed::{Agent, Node, probes};

use super::{median, traps};

const ROUNDS: usize = 5;
const COMMANDS_IN_A_ROUND: u32 = 1000;

/// The exec and exit programs, whose names the kernel cuts to the same 15 bytes, and the one that sees the SIGCHLD.
const RUN_FOR_EACH_COMMAND: [&str; 2] = ["sched_process_e", "signal_generate"];

struct Cost {
    name: String,
    is_uprobe: bool,
    time: Duration,
    runs: u64,
}

fn costs(agent: &Agent) -> Result<Vec<Cost>> {
    let own = probes::programs_of(Path::new(&format!("/proc/{}", agent.host_pid())))?;
    let programs = aya::programs::loaded_programs().flatten().filter(|program| own.contains(&program.id()));
    let cost = |program: aya::programs::ProgramInfo| Cost {
        name: program.name_as_str().unwrap_or_default().to_owned(),
        is_uprobe: program.program_type() == aya::programs::ProgramType::KProbe.into(),
        time: program.run_time(),
        runs: program.run_count(),
    };
    Ok(programs.map(cost).collect())
}

/// A program's run time, and the time that the kubelet has spent trapping into it.
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub own: f64,
    pub traps: f64,
}

/// So far, by name.
pub fn seconds_and_traps(agent: &Agent, trap: traps::Costs) -> Result<BTreeMap<String, Time>> {
    let mut programs = BTreeMap::<_, Time>::new();
    for Cost { name, is_uprobe, time, runs } in costs(agent)? {
        // The kernel cuts a name to 15 bytes.
        let each = if name.contains("_retur") { trap.exit } else { trap.entry };
        let Time { own, traps } = programs.entry(name).or_default();
        *own += time.as_secs_f64();
        *traps += if is_uprobe { runs as f64 * each.as_secs_f64() } else { 0.0 };
    }
    ensure!(programs.values().any(|time| time.traps > 0.0), "no uprobe has run");
    Ok(programs)
}

/// What the programs add to each command of a shell's loop, and the CPU time of such a command, in the median round.
pub fn cost_of_a_command(node: &Node, agent: &Agent) -> Result<(Duration, Duration)> {
    let (mut added, mut whole) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let before = costs(agent)?;
        let script = format!("for i in $(seq {COMMANDS_IN_A_ROUND}); do /bin/true; done; times");
        let times = node.run(&["sh", "-c", &script])?;
        let programs = costs(agent)?.into_iter().zip(before);
        let means: Vec<_> = programs
            .filter(|(now, _)| RUN_FOR_EACH_COMMAND.contains(&now.name.as_str()))
            .map(|(now, earlier)| (now.time - earlier.time).as_secs_f64() / (now.runs - earlier.runs) as f64)
            .collect();
        ensure!(means.len() == 3 && means.iter().all(|mean| *mean > 0.0), "the three programs were timed at {means:?}");
        added.push(means.iter().sum());
        whole.push(times.split_whitespace().map(seconds).sum::<Result<f64>>()? / f64::from(COMMANDS_IN_A_ROUND));
    }
    Ok((Duration::from_secs_f64(median(&added)), Duration::from_secs_f64(median(&whole))))
}

/// As the shell's `times` writes them, such as `0m0.25s`.
fn seconds(word: &str) -> Result<f64> {
    let (minutes, seconds) =
        word.trim_end_matches('s').split_once('m').with_context(|| format!("not a time: {word}"))?;
    Ok(minutes.parse::<f64>()? * 60.0 + seconds.parse::<f64>()?)
}
