//! Dead or frozen, the agent changes nothing on the node. These take a whole machine: `cargo xtask test --full`.

mod api_restart;
mod looks;
mod reasons;
mod stacks;
mod state;

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use testbed::{Agent, Component, Containerd, Node, Pleg, Pod, churn, probes, wait};

fn pods_start_beside_a_frozen_agent(containerd: Containerd) -> Result<()> {
    const PODS: usize = 60;
    // The Evented PLEG is the one that a careless subscriber would hurt.
    let node = Node::builder("1.34.3").pleg(Pleg::Evented).containerd(containerd).start()?;
    let agent = Agent::on(&node).patient().flags(&["--cri-events"]).watch()?;
    agent.freeze()?;
    node.run_pods(&(0..PODS).map(|number| Pod::new(&format!("pod-{number}"))).collect::<Vec<_>>())?;
    ensure!(node.probed_bytes()? > 0, "the frozen agent's probes were not in place");
    agent.thaw()?;
    // An overloaded Evented kubelet starts a container twice now and then. The runtime's log says whether it has.
    let is_a_start = |line: &&str| line.contains("StartContainer for") && line.contains("returns successfully");
    let started = || node.log(Component::Runtime).lines().filter(is_a_start).count();
    agent.wait_for_metric("plegwatch_tracked", &[("table", "cgroups")], |cgroups| {
        cgroups == (PODS + started()) as f64
    })?;
    agent.wait_until_settled()?;
    wait::until("a finding for each second copy, and no other", || {
        agent.assert_none_but(&vec!["duplicate_container"; started().saturating_sub(PODS)], &["worker_blocked"])
    })
}

#[test]
fn sixty_pods_start_beside_a_frozen_agent_on_containerd_1_7() -> Result<()> {
    pods_start_beside_a_frozen_agent(Containerd::V1_7)
}

#[test]
fn sixty_pods_start_beside_a_frozen_agent_on_containerd_2() -> Result<()> {
    pods_start_beside_a_frozen_agent(Containerd::V2)
}

#[test]
fn a_hundred_kills_under_churn_leave_the_kubelet_whole_and_no_probe_behind() -> Result<()> {
    let node = Node::builder("1.34.3").start()?;
    let mut programs = BTreeSet::new();
    let ((), pods) = churn::during(&node, 4, || {
        for round in 0..100_u32 {
            // Every other one dies at some point of its start, perhaps between two attachments.
            let builder = Agent::on(&node).patient();
            let agent = if round % 2 == 0 { builder.watch() } else { builder.spawn() }?;
            thread::sleep(Duration::from_millis(10) * round);
            programs.extend(probes::programs_of(Path::new(&format!("/proc/{}", agent.host_pid())))?);
            agent.kill()?;
        }
        Ok(())
    })?;
    assert!(pods >= 20 && programs.len() >= 50 * 20, "{pods} pods and {} programs", programs.len());
    assert_eq!(node.process(Component::Kubelet)?.exit_status(), None);
    assert_eq!(node.probed_bytes()?, 0);
    wait::until("the programs to be unloaded", || {
        let left = probes::still_loaded(&programs);
        ensure!(left.is_empty(), "{left:?}");
        Ok(())
    })
}
