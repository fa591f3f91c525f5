//! Restarts of the kubelet, the runtime and the agent, and when each was away.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::draw::Dice;
use super::locked;
use super::period::Period;
use crate::{Agent, Component, Node};

pub const RECORDING: &str = "trial.pwr";
/// Stands for the end of an outage that still lasts.
const FAR_OFF: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    Kubelet,
    Runtime,
    Agent,
}

/// It lasts until the agent has every source again.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub daemon: Daemon,
    pub period: Period,
}

/// Its priority keeps it from falling behind the API on a loaded machine.
pub fn start_agent(node: &Node) -> Result<Agent> {
    let flags = ["--state-dir=state", &format!("--record={RECORDING}"), "--record-mib=1024"];
    Agent::on(node).patient().wrapper(&["nice", "-n", "-10"]).flags(&flags).watch()
}

/// Restarts all three in a drawn order, again and again, until the sender of `stop` is dropped.
pub fn cause(
    node: &Node,
    agent: &mut Agent,
    mut dice: Dice,
    outages: &Mutex<Vec<Outage>>,
    stop: &Receiver<()>,
) -> Result<()> {
    // A short trial gets one of each. A kubelet takes long to recover, and a long trial would do little else.
    let mut pauses = 25..40;
    loop {
        let mut daemons = [Daemon::Agent, Daemon::Kubelet, Daemon::Runtime];
        // The agent is the very first, so that a short trial still has pods that live through its restart.
        dice.shuffle(&mut daemons[usize::from(locked(outages).is_empty())..]);
        for daemon in daemons {
            if stop.recv_timeout(dice.seconds(pauses.clone())) != Err(RecvTimeoutError::Timeout) {
                return Ok(());
            }
            locked(outages)
                .push(Outage { daemon, period: Period::at(SystemTime::now()).widened(Duration::ZERO, FAR_OFF) });
            restart(node, agent, daemon, &mut dice)?;
            if let Some(outage) = locked(outages).last_mut() {
                outage.period.to = SystemTime::now();
            }
        }
        pauses = 30..90;
    }
}

fn restart(node: &Node, agent: &mut Agent, daemon: Daemon, dice: &mut Dice) -> Result<()> {
    let pause = dice.seconds(0..3);
    let (component, source) = match daemon {
        Daemon::Kubelet => (Component::Kubelet, "kubelet"),
        Daemon::Runtime => (Component::Runtime, "runtime"),
        Daemon::Agent => {
            if dice.one_in(2) { agent.kill() } else { agent.terminate() }?;
            thread::sleep(pause);
            *agent = start_agent(node)?;
            return Ok(());
        }
    };
    node.stop(component)?;
    thread::sleep(pause);
    node.start(component)?;
    agent.wait_for_sources(&[source])
}
