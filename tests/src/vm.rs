//! The virtual machines of `cargo xtask test --vm`: the kernels and cgroup set-ups that a host cannot switch to.

#[path = "../keeper/guest.rs"]
mod guest;

use anyhow::{Context, Result};

use crate::Cpu;
use crate::programs::Bundle;

/// The last release that has the demo's three bugs.
pub const KUBERNETES: &str = "1.31.4";

const USUAL: Machine =
    Machine { kernel: "6.12", suite: "trixie", cpu: Cpu::Amd64, cgroups: Cgroups::V2, steps_clock: false };

pub const MACHINES: [Machine; 6] = [
    Machine { kernel: "5.10", suite: "bullseye", ..USUAL },
    Machine { kernel: "6.1", suite: "bookworm", steps_clock: true, ..USUAL },
    Machine { cgroups: Cgroups::V2UnderSystemd, ..USUAL },
    Machine { cgroups: Cgroups::V2BesideSystemd, ..USUAL },
    Machine { kernel: "5.10", suite: "bullseye", cgroups: Cgroups::V1, ..USUAL },
    Machine { cpu: Cpu::Arm64, ..USUAL },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cgroups {
    /// With no unified hierarchy beside it.
    V1,
    V2,
    /// systemd is PID 1, the kubelet and runc use its driver, and the node is not confined.
    V2UnderSystemd,
    /// As on a laptop: systemd is PID 1, with few controllers enabled, and the node is confined.
    V2BesideSystemd,
}

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub kernel: &'static str,
    pub suite: &'static str,
    pub cpu: Cpu,
    pub cgroups: Cgroups,
    pub steps_clock: bool,
}

impl Machine {
    /// The one that this process runs in. Whatever would harm a real host asks for it first.
    pub fn current() -> Result<Self> {
        let machine = guest::name().and_then(|name| MACHINES.into_iter().find(|machine| machine.name() == name));
        machine.context("this changes the whole machine, so it runs only in a guest of `cargo xtask test --vm`")
    }

    pub fn name(self) -> String {
        let cgroups = match self.cgroups {
            Cgroups::V1 => "v1",
            Cgroups::V2 => "v2",
            Cgroups::V2UnderSystemd => "v2-systemd",
            Cgroups::V2BesideSystemd => "v2-laptop",
        };
        format!("{}-{cgroups}{}", self.kernel, if self.cpu == Cpu::Arm64 { "-arm64" } else { "" })
    }

    /// What tells the guest which machine it is.
    pub fn kernel_parameter(self) -> String {
        format!("{}{}", guest::KERNEL_PARAMETER, self.name())
    }

    pub fn kernel_bundle(self) -> Bundle {
        // The package's name changes with each point release, so apt is asked for what the metapackage leads to.
        let current_image =
            format!("?and(?name(^linux-image-),?reverse-depends(?exact-name(linux-image-{})))", self.cpu.name());
        Bundle::debian_for(self.cpu, &format!("linux-{}", self.kernel), self.suite, &[&current_image])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_is_not_taken_for_a_guest() {
        assert!(Machine::current().is_err());
    }
}
