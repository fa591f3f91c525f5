//! The CPU that the agent takes, all in, beside the kubelet's.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::Result;
use testbed::{Agent, Component, Node};

use super::kernel_programs::{self, Time};
use super::{cpu_seconds, traps};

pub const STEADY_PERCENT: f64 = 1.5;
pub const SCRAPE_INTERVAL: Duration = Duration::from_secs(15);
const SCRAPES: u32 = 4;
const DEAREST_PROGRAMS: usize = 5;

/// In cores.
pub struct Usage {
    agent: f64,
    programs: BTreeMap<String, Time>,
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
            *times = Time { own: (times.own - earlier.own) / seconds, traps: (times.traps - earlier.traps) / seconds };
        }
        // The kernel has charged the traps to the kubelet.
        let kubelet = (usage.kubelet - before.kubelet) / seconds - usage.in_kernel().traps;
        Ok(Self { agent: (usage.agent - before.agent) / seconds, kubelet, ..usage })
    }

    fn in_kernel(&self) -> Time {
        let add = |sum: Time, more: &Time| Time { own: sum.own + more.own, traps: sum.traps + more.traps };
        self.programs.values().fold(Time::default(), add)
    }

    /// In percent of the kubelet's.
    pub fn share(&self) -> f64 {
        let Time { own, traps } = self.in_kernel();
        (self.agent + own + traps) / self.kubelet * 100.0
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Time { own: programs, traps } = self.in_kernel();
        let [agent, programs, traps, kubelet] = [self.agent, programs, traps, self.kubelet].map(|cores| cores * 1e3);
        write!(f, "{agent:.2}m for the agent, {programs:.2}m for its kernel programs and {traps:.2}m for traps, ")?;
        let mut dearest: Vec<_> =
            self.programs.iter().map(|(name, Time { own, traps })| ((own + traps) * 1e3, name)).collect();
        dearest.sort_by(|one, other| other.0.total_cmp(&one.0));
        let dearest = dearest.iter().take(DEAREST_PROGRAMS).map(|(cost, name)| format!("{name} {cost:.2}m"));
        write!(
            f,
            "against {kubelet:.0}m. The dearest programs, with their traps: {}",
            dearest.collect::<Vec<_>>().join(", ")
        )
    }
}
