//! That the guest tests what it is meant to, and that its kernel takes the agent's programs.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use testbed::vm::{Cgroups, Machine};
use testbed::{Agent, Node, NodePid};

pub fn is_as_named(machine: Machine, node: &Node, container: NodePid) -> Result<()> {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    println!("Linux {}", release.trim());
    ensure!(release.starts_with(&format!("{}.", machine.kernel)), "the kernel is {release}");
    let cgroup = unified_cgroup(node, container)?;
    let fits = match machine.cgroups {
        Cgroups::V1 => cgroup.is_none(),
        Cgroups::V2 | Cgroups::V2BesideSystemd => cgroup.as_ref().is_some_and(|path| path.contains("/kubepods/")),
        Cgroups::V2UnderSystemd => {
            fs::read_to_string("/proc/1/comm")? == "systemd\n"
                && cgroup.as_ref().is_some_and(|path| path.starts_with("/kubepods.slice/") && path.ends_with(".scope"))
        }
    };
    ensure!(fits, "a container's cgroup in the unified hierarchy is {cgroup:?}");
    let is_v2 = Path::new("/sys/fs/cgroup/cgroup.controllers").exists();
    ensure!(is_v2 == (machine.cgroups != Cgroups::V1), "the wrong cgroup version is mounted");
    Ok(())
}

/// As the node sees it. `None` on pure cgroup v1.
pub fn unified_cgroup(node: &Node, process: NodePid) -> Result<Option<String>> {
    let cgroups = node.run(&["cat", &format!("/proc/{}/cgroup", process.0)])?;
    Ok(cgroups.lines().find_map(|line| line.strip_prefix("0::")).map(str::to_owned))
}

pub fn accepts_every_program(agent: &Agent) -> Result<()> {
    for source in ["kernel", "kubelet"] {
        let verdict = testbed::wait::until(&format!("the {source} source to be tried"), || {
            // An emulated machine may be slow enough for the agent to remark on it.
            let is_verdict =
                |line: &&str| line.contains(&format!("{source} source is ")) && !line.contains("has been starting");
            agent.log().lines().find(is_verdict).map(str::to_owned).context("no such line")
        })?;
        ensure!(verdict.contains("source is up"), "{verdict}");
    }
    // A source stays up without its optional programs, and says so.
    let log = agent.log();
    if let Some(line) = log.lines().find(|line| line.contains("refused the program") || line.contains("stay off")) {
        bail!("{line}");
    }
    agent.assert_cheapest_programs()?;
    agent.wait_for_sources(&["runtime", "api"])
}
