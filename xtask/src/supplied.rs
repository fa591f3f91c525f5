//! Scenarios on a CRI-O and a kubelet that whoever runs them supplies, since no package has either.

use std::process::Command;

use anyhow::{Result, ensure};
use testbed::Supplied::{self, Crio, Kubelet};

use crate::command;
use crate::suites::{CORE_SCENARIOS, step, suite_command};

/// It needs an update that holds a lock while it waits for the shim. CRI-O's updates do not go through conmon.
const ONLY_ON_CONTAINERD: &str = "a_stopped_shim_and_a_pending_update";

struct Pass {
    name: &'static str,
    needs: &'static [Supplied],
    oci_runtime: &'static str,
    scenarios: &'static [&'static str],
    /// The module of the `supplied` suite.
    own_tests: &'static str,
}

const PASSES: [Pass; 4] = [
    Pass {
        name: "CRI-O with runc",
        needs: &[Crio],
        oci_runtime: "runc",
        scenarios: &CORE_SCENARIOS,
        own_tests: "crio::",
    },
    Pass {
        name: "CRI-O with crun",
        needs: &[Crio],
        oci_runtime: "crun",
        scenarios: &CORE_SCENARIOS,
        own_tests: "crio::",
    },
    Pass {
        name: "the kubelet on containerd",
        needs: &[Kubelet],
        oci_runtime: "runc",
        scenarios: &CORE_SCENARIOS,
        own_tests: "kubelet::",
    },
    Pass {
        name: "the kubelet on CRI-O",
        needs: &[Crio, Kubelet],
        oci_runtime: "crun",
        scenarios: &["stale_runtime::"],
        own_tests: "together::",
    },
];

/// `filter` picks passes by their names.
pub fn run(filter: Option<&str>, build: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut not_run = Vec::new();
    let mut passes = Vec::new();
    for pass in &PASSES {
        match pass.obstacle(filter) {
            Some(obstacle) => not_run.push(format!("NOT RUN: {}, since {obstacle}", pass.name)),
            None => passes.push(pass),
        }
    }
    ensure!(!passes.is_empty(), "nothing was run. See docs/testing.md.\n{}", not_run.join("\n"));
    passes.iter().flat_map(|pass| pass.needs).try_for_each(|program| program.file().map(drop))?;
    build()?;
    for pass in &passes {
        step(pass.name, || pass.run())?;
    }
    passes.iter().for_each(|pass| eprintln!("passed: {}", pass.name));
    if passes.iter().any(|pass| pass.needs.contains(&Crio)) {
        eprintln!("NOT RUN: {ONLY_ON_CONTAINERD} on CRI-O, since that fault is containerd's own");
    }
    not_run.iter().for_each(|line| eprintln!("{line}"));
    Ok(())
}

impl Pass {
    fn obstacle(&self, filter: Option<&str>) -> Option<String> {
        let unset: Vec<_> = self.needs.iter().filter(|each| !each.is_given()).map(|each| each.variable()).collect();
        if !unset.is_empty() {
            return Some(format!("no binary is named in {}", unset.join(" or ")));
        }
        let missed = filter.filter(|filter| !self.name.to_lowercase().contains(&filter.to_lowercase()));
        missed.map(|filter| format!("its name does not contain `{filter}`"))
    }

    fn run(&self) -> Result<()> {
        let mut scenarios = self.suite("scenarios");
        if self.needs.contains(&Crio) {
            scenarios.args(["--skip", ONLY_ON_CONTAINERD]);
        }
        command::run(scenarios.args(self.scenarios))?;
        command::run(self.suite("supplied").arg(self.own_tests))
    }

    fn suite(&self, name: &str) -> Command {
        let mut suite = suite_command(name);
        for unwanted in [Crio, Kubelet].into_iter().filter(|program| !self.needs.contains(program)) {
            suite.env_remove(unwanted.variable());
        }
        suite.env("PLEGWATCH_TEST_OCI_RUNTIME", self.oci_runtime);
        suite
    }
}
