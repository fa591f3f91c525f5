//! What an agent can see.

use std::collections::BTreeMap;

use crate::extensible;

extensible! {
    pub struct Status {
        pub node: Node,
        /// The kinds that it cannot find now.
        pub blind: Vec<String>,
        /// How many containers cannot be compared with the kernel, by reason.
        pub unjudged: BTreeMap<String, usize>,
        pub running_containers: usize,
        pub open_findings: usize,
        /// Since the engine last ran.
        pub engine_age_seconds: f64,
        pub engine_stalled: bool,
    }

    pub struct Node {
        pub name: String,
        pub versions: Versions,
        /// Each source that has been tried.
        pub sources: BTreeMap<String, SourceStatus>,
    }

    /// Each is empty until it is known.
    pub struct Versions {
        pub plegwatch: String,
        pub kernel: String,
        pub kubelet: String,
        pub runtime: String,
        pub runtime_version: String,
    }

    pub struct SourceStatus {
        pub up: bool,
        pub detail: String,
    }
}

impl Status {
    /// A phrase for each thing that the agent cannot see. Without any, its silence can be trusted.
    pub fn gaps(&self) -> Vec<String> {
        let stall = format!("its engine has not run for {:.0}s", self.engine_age_seconds);
        let down = self.node.sources.iter().filter(|(_, source)| !source.up);
        let blind = Some(&self.blind).filter(|kinds| !kinds.is_empty() && !self.engine_stalled);
        (self.engine_stalled.then_some(stall).into_iter())
            .chain(down.map(|(name, source)| format!("{name} is down: {}", source.detail)))
            .chain(blind.map(|kinds| format!("blind to {}", kinds.join(", "))))
            .chain(self.unjudged.iter().map(|(reason, count)| format!("{count} unjudged ({reason})")))
            .collect()
    }
}
