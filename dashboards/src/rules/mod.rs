//! The Prometheus rules, and the promtool tests of them.

mod agent;
mod cases;
mod findings;
mod pleg;
pub mod recorded;
mod yaml;

pub use cases::Case;
pub use recorded::{Recording, recordings};
pub use yaml::{rules_file, tests_file};

#[derive(Clone, Debug)]
pub struct Alert {
    pub name: &'static str,
    /// The kind of finding that it reports, if it reports one.
    pub kind: Option<&'static str>,
    pub severity: Severity,
    pub expr: String,
    /// The rule's `for`.
    pub wait_seconds: u32,
    pub summary: &'static str,
    /// May hold `{{ $labels.NAME }}`.
    pub description: String,
    pub cases: Vec<Case>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Pages: a pod is wrongly served or duplicated, or the runtime is stuck.
    Critical,
    Warning,
    Info,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::Warning => "warning",
            Self::Info => "info",
        }
    }

    /// The kinds of finding that alert at this severity.
    pub fn kinds(self) -> Vec<&'static str> {
        findings::alerts().into_iter().filter(|alert| alert.severity == self).filter_map(|alert| alert.kind).collect()
    }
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
