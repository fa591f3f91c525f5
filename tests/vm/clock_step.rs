//! A jump of the wall clock, which no namespace confines.

use std::time::Duration;

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime, clock_settime};
use testbed::vm::Machine;
use testbed::{Agent, Node, Pod};

const DAY_SECONDS: i64 = 24 * 60 * 60;

pub fn is_the_only_finding(node: &Node, agent: &Agent) -> Result<()> {
    step_forward_a_day()?;
    agent.wait_for_finding("clock_step")?;
    // Every layer now stamps a container with the new time.
    node.apply(&Pod::new("after-the-step").once().timed(Duration::from_secs(1), 0))?;
    let uid = node.pod_uid("after-the-step")?;
    agent.wait_for_observation("/api/pod", |pod| pod["uid"] == uid && pod["summary"]["phase"] == "Succeeded")?;
    agent.assert_only(&["clock_step"])
}

fn step_forward_a_day() -> Result<()> {
    Machine::current()?;
    let mut time = clock_gettime(ClockId::Realtime);
    time.tv_sec += DAY_SECONDS;
    Ok(clock_settime(ClockId::Realtime, time)?)
}
