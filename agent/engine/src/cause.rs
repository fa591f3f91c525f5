//! How bad a fault is, and the word for what is behind it.

use crate::names::vocabulary;

vocabulary! {
    /// The worst first.
    Severity {
        /// Pages: a pod is wrongly served or duplicated, or the node's software is stuck.
        Critical = "critical",
        Warning = "warning",
        Info = "info",
    }
}

/// One word for what is behind a finding. The words are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    pub word: &'static str,
    pub meaning: &'static str,
    /// For the runbooks. Empty where only the finding's own next step can say.
    pub fix: &'static str,
}

impl Cause {
    pub const UNKNOWN: Self = Self::new("unknown", "nothing that the agent can see explains it");

    /// The words of those that lie in a pod's own spec or code, and that harm no other pod.
    pub const OF_THE_WORKLOAD: [&str; 3] = ["child_oom_killed", "exec_overdue", "post_start_hook"];

    pub const fn new(word: &'static str, meaning: &'static str) -> Self {
        Self { word, meaning, fix: "" }
    }

    pub const fn mended_by(self, fix: &'static str) -> Self {
        Self { fix, ..self }
    }
}
