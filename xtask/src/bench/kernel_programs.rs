//! What the agent's kernel programs cost, by the kernel's own timing.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::{Agent, Node, probes};

use super::median;

const ROUNDS: usize = 5;
const COMMANDS_IN_A_ROUND: u32 = 1000;

/// The exec and exit programs, whose names the kernel cuts to the same 15 bytes, and the one that sees the SIGCHLD.
const RUN_FOR_EACH_COMMAND: [&str; 2] = ["sched_process_e", "signal_generate"];

struct Cost {
    name: String,
    time: Duration,
    runs: u64,
}

fn costs(agent: &Agent) -> Result<Vec<Cost>> {
    let own = probes::programs_of(Path::new(&format!("/proc/{}", agent.host_pid())))?;
    let programs = aya::programs::loaded_programs().flatten().filter(|program| own.contains(&program.id()));
    let cost = |program: aya::programs::ProgramInfo| Cost {
        name: program.name_as_str().unwrap_or_default().to_owned(),
        time: program.run_time(),
        runs: program.run_count(),
    };
    Ok(programs.map(cost).collect())
}

pub fn total_seconds(agent: &Agent) -> Result<f64> {
    Ok(costs(agent)?.iter().map(|cost| cost.time.as_secs_f64()).sum())
}

/// What they add to each command of a shell's loop, in the median round.
pub fn microseconds_a_command(node: &Node, agent: &Agent) -> Result<f64> {
    let round = |_| {
        let before = costs(agent)?;
        node.run(&["sh", "-c", &format!("for i in $(seq {COMMANDS_IN_A_ROUND}); do /bin/true; done")])?;
        let programs = costs(agent)?.into_iter().zip(before);
        let means: Vec<_> = programs
            .filter(|(now, _)| RUN_FOR_EACH_COMMAND.contains(&now.name.as_str()))
            .map(|(now, earlier)| (now.time - earlier.time).as_secs_f64() * 1e6 / (now.runs - earlier.runs) as f64)
            .collect();
        ensure!(means.len() == 3 && means.iter().all(|mean| *mean > 0.0), "the three programs were timed at {means:?}");
        Ok(means.iter().sum())
    };
    Ok(median(&(0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?))
}
