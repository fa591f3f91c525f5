//! The agent under another kernel: `cargo xtask test --vm` runs this in each of its guests.
//!
//! It is one test on one node, because a node takes minutes to start under emulation.
#![cfg(test)]

mod clock_step;
mod exit_causes;
mod kernel_log;
mod kubelet_bugs;
mod machine;
mod starts_and_exits;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testbed::vm::{KUBERNETES, Machine};
use testbed::{Agent, Node};

/// Longer than any wait, so that a slow emulator is not reported as a stale layer.
const NEVER_STALE: Duration = Duration::from_secs(3600);

#[test]
fn the_agent_is_right_on_this_machine() -> Result<()> {
    let machine = Machine::current()?;
    let mut cases = Cases { began: Instant::now(), failed: Vec::new() };
    let node = Node::builder(KUBERNETES).start()?;
    let resident = starts_and_exits::run_resident(&node)?;
    cases.check("the machine is what its name says", || machine::is_as_named(machine, &node, resident));

    let agent = Agent::on(&node).stale_after(NEVER_STALE).logging_observations().start()?;
    cases.check("every program loads", || machine::accepts_every_program(&agent));
    starts_and_exits::check(&mut cases, &node, &agent, resident)?;
    cases.check("none of that is a finding", || agent.assert_only(&[]));
    if machine.steps_clock {
        cases.check("a step of the clock", || clock_step::is_the_only_finding(&node, &agent));
    }
    exit_causes::check(&mut cases, &node, &agent)?;
    agent.terminate()?;
    cases.check("the demo's three bugs", || kubelet_bugs::are_found(&node));

    ensure!(cases.failed.is_empty(), "these cases failed: {:?}", cases.failed);
    node.keep_quiet();
    Ok(())
}

/// Goes on after a failure, so that one boot tells all that is wrong.
struct Cases {
    began: Instant,
    failed: Vec<&'static str>,
}

impl Cases {
    fn check(&mut self, name: &'static str, case: impl FnOnce() -> Result<()>) {
        let verdict = case().map_or_else(
            |error| {
                self.failed.push(name);
                format!("FAILED: {error:#}")
            },
            |()| "ok".to_owned(),
        );
        println!("[{:>4} s] {name} ... {verdict}", self.began.elapsed().as_secs());
    }
}
