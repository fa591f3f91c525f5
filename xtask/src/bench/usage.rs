//! The CPU that the agent takes, all in, beside the kubelet's.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::Result;
use testbed::{Agent, Component, Node};

use super::{cpu_seconds, kernel_programs, traps};

pub const STEADY_PERCENT: f64 = 1.5;
pub const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);
const SCRAPES: u32 = 4;
const DEAREST_PROGRAMS: usize = 5;

/// In cores.
pub struct Usage {
    agent: f64,
    /// By name, each with its own time and that of its traps.
    programs: BTreeMap<String, [f64; 2]>,
    kubelet: f64,
}

impl Usage {
    pub fn over_a_minute(node: &Node, agent: &Agent, trap: traps::Costs) -> Result<Self> {
        let kubelet = node.process(Component::Kubelet)?.host_pid();
        let seconds_so_far = || {
            let (agent, programs) =
                (agent.metric("process_cpu_seconds_total", &[])?, kernel_programs::seconds_and_traps(agent, trap)?);
            anyhow::Ok(Self { agent, programs, kubelet: cpu_seconds(kubelet)? })
        };
        let (before, began) = (seconds_so_far()?, Instant::now());
        for _ in 1..SCRAPES {
            thread::sleep(SCRAPE_INTERVAL);
            agent.metrics()?;
        }
        thread::sleep(SCRAPE_INTERVAL);
        let (mut usage, seconds) = (seconds_so_far()?, began.elapsed().as_secs_f64());
        for (name, times) in &mut usage.programs {
            let earlier = before.programs.get(name).copied().unwrap_or_default();
            *times = [0, 1].map(|part| (times[part] - earlier[part]) / seconds);
        }
        // The kernel has charged the traps to the kubelet.
        let kubelet = (usage.kubelet - before.kubelet) / seconds - usage.in_kernel()[1];
        Ok(Self { agent: (usage.agent - before.agent) / seconds, kubelet, ..usage })
    }

    /// The programs, and the traps.
    fn in_kernel(&self) -> [f64; 2] {
        [0, 1].map(|part| self.programs.values().map(|times| times[part]).sum())
    }

    /// In percent of the kubelet's.
    pub fn share(&self) -> f64 {
        (self.agent + self.in_kernel().iter().sum::<f64>()) / self.kubelet * 100.0
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [programs, traps] = self.in_kernel();
        let [agent, programs, traps, kubelet] = [self.agent, programs, traps, self.kubelet].map(|cores| cores * 1e3);
        write!(f, "{agent:.2}m for the agent, {programs:.2}m for its kernel programs and {traps:.2}m for traps, ")?;
        let mut dearest: Vec<_> =
            self.programs.iter().map(|(name, [own, traps])| ((own + traps) * 1e3, name)).collect();
        dearest.sort_by(|one, other| other.0.total_cmp(&one.0));
        let dearest = dearest.iter().take(DEAREST_PROGRAMS).map(|(cost, name)| format!("{name} {cost:.2}m"));
        write!(
            f,
            "against {kubelet:.0}m. The dearest programs, with their traps: {}",
            dearest.collect::<Vec<_>>().join(", ")
        )
    }
}
