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
}

impl Cause {
    pub const UNKNOWN: Self = Self::new("unknown", "nothing that the agent can see explains it");

    pub const fn new(word: &'static str, meaning: &'static str) -> Self {
        Self { word, meaning }
    }
}
