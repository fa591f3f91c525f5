//! The Prometheus rules, and the promtool tests of them.

mod agent;
mod cases;
pub mod counts;
mod findings;
mod page;
mod pleg;
pub mod recorded;
mod yaml;

use std::collections::BTreeMap;

pub use cases::Case;
pub use findings::{alert_name, paging_kinds};
use plegwatch_engine::{Kind, Severity};
pub use recorded::Recording;
pub use yaml::{rules_file, tests_file};

/// Who can mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Node,
    Workload,
}

#[derive(Clone, Debug)]
pub struct Alert {
    pub name: String,
    /// The kind of finding that it reports, if it reports one.
    pub kind: Option<Kind>,
    pub owner: Owner,
    pub severity: Severity,
    pub expr: String,
    /// The rule's `for`.
    pub wait_seconds: u32,
    pub summary: &'static str,
    /// What is wrong, and where. This and the command are templates.
    pub situation: String,
    /// What to run first, from a laptop.
    pub command: String,
    /// The name of the one that shows it.
    pub dashboard: &'static str,
    pub cases: Vec<Case>,
}

impl Alert {
    /// From the root of the repository.
    pub fn runbook(&self) -> String {
        format!("docs/runbooks/{}.md", self.name)
    }

    pub fn labels(&self) -> BTreeMap<&'static str, &'static str> {
        let owner = (self.owner == Owner::Workload).then_some(("owner", "workload"));
        owner.into_iter().chain([("severity", self.severity.as_str())]).collect()
    }

    /// The chart makes links of the two paths.
    pub fn annotations(&self) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("summary", self.summary.to_owned()),
            // Many receivers show no other annotation.
            ("description", format!("{} Run `{}`.", self.situation, self.command)),
            ("command", self.command.clone()),
            ("runbook", self.runbook()),
            ("dashboard", page::dashboard(self.dashboard)),
        ])
    }

    /// The common part of those that report no finding. None of them pages, and none is `info`, which
    /// kube-prometheus-stack's `InfoInhibitor` mutes.
    fn warning(name: &str, dashboard: &'static str) -> Self {
        Self {
            name: name.to_owned(),
            kind: None,
            owner: Owner::Node,
            severity: Severity::Warning,
            expr: String::new(),
            wait_seconds: 0,
            summary: "",
            situation: String::new(),
            command: page::explain_node(),
            dashboard,
            cases: Vec::new(),
        }
    }
}

pub fn recordings() -> Vec<Recording> {
    recorded::recordings().into_iter().chain(counts::groups().into_iter().flat_map(|group| group.rules)).collect()
}

pub fn alerts() -> Vec<Alert> {
    [findings::alerts(), pleg::alerts(), agent::alerts()].concat()
}
