//! The Prometheus rules, and the promtool tests of them.

mod agent;
mod cases;
mod findings;
mod pleg;
pub mod recorded;
mod yaml;

pub use cases::Case;
pub use findings::paging_kinds;
use plegwatch_engine::{Kind, Severity};
pub use recorded::{Recording, recordings};
pub use yaml::{rules_file, tests_file};

#[derive(Clone, Debug)]
pub struct Alert {
    pub name: String,
    /// The kind of finding that it reports, if it reports one.
    pub kind: Option<Kind>,
    pub severity: Severity,
    pub expr: String,
    /// The rule's `for`.
    pub wait_seconds: u32,
    pub summary: &'static str,
    /// May hold `{{ $labels.NAME }}`.
    pub description: String,
    pub cases: Vec<Case>,
}

impl Alert {
    /// From the root of the repository.
    pub fn runbook(&self) -> String {
        format!("docs/runbooks/{}.md", self.name)
    }
}

pub fn alerts() -> Vec<Alert> {
    [findings::alerts(), pleg::alerts(), agent::alerts()].concat()
}
