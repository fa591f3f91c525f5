//! CPU on the full node with ten crash loops, ten failing probes and a stuck call, and after those are mended.

use anyhow::Result;
use serde_json::json;
use testbed::{Agent, MAIN, Node, NodePid, Pod, Signal};

use super::usage::{STEADY_PERCENT, Usage};
use super::{Report, traps};

const OF_EACH_FAULT: usize = 10;
const MINUTES_TO_RECOVER: u32 = 10;

pub struct Faults {
    pods: Vec<Pod>,
    shim: NodePid,
}

impl Faults {
    /// `victim` is a running pod, whose stop will hang.
    pub fn begin(node: &Node, victim: &str) -> Result<Self> {
        let probe = json!({ "readinessProbe": { "tcpSocket": { "port": 1 }, "periodSeconds": 1 } });
        let sick = |number| {
            let crashing = Pod::new(&format!("crashing-{number}")).script("sleep 1; exit 1");
            [crashing, Pod::new(&format!("unready-{number}")).merge_container(MAIN, probe.clone())]
        };
        let pods: Vec<_> = (0..OF_EACH_FAULT).flat_map(sick).collect();
        node.apply_all(&pods)?;
        let shim = node.signal_shim(victim, MAIN, Signal::STOP)?;
        node.delete(victim)?;
        Ok(Self { pods, shim })
    }

    pub fn mend(self, node: &Node) -> Result<()> {
        node.signal(self.shim, Signal::CONT)?;
        self.pods.iter().try_for_each(|pod| node.delete(pod.name()))
    }
}

pub(super) fn measure(node: &Node, agent: &Agent, trap: traps::Costs, victim: &str, report: &mut Report) -> Result<()> {
    let faults = Faults::begin(node, victim)?;
    agent.wait_for_finding("runtime_call_stuck")?;
    let usage = Usage::over_a_minute(node, agent, trap)?;
    report.at_most("CPU, sick", usage.share(), 5.0, "% of the kubelet's", &usage.to_string());

    faults.mend(node)?;
    let (mut usage, mut minute) = (Usage::over_a_minute(node, agent, trap)?, 1);
    while usage.share() > STEADY_PERCENT && minute < MINUTES_TO_RECOVER {
        (usage, minute) = (Usage::over_a_minute(node, agent, trap)?, minute + 1);
    }
    let detail = format!("In minute {minute} after the mending: {usage}");
    report.at_most("CPU, mended", usage.share(), STEADY_PERCENT, "% of the kubelet's", &detail);
    Ok(())
}
