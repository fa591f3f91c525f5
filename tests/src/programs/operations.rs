//! What an operator installs and watches the agent with.

use std::path::PathBuf;

use anyhow::Result;

use super::Bundle;

/// Pinned, since its output is checked in.
pub fn helm() -> Result<PathBuf> {
    Bundle::conda("helm-3.19.0", &["kubernetes-helm=3.19.0"]).program("helm")
}

/// Prometheus 3 and its promtool.
pub fn prometheus() -> Bundle {
    Bundle::debian("prometheus-3", "forky", &["prometheus", "promtool"])
}

pub fn alertmanager() -> Bundle {
    Bundle::debian("alertmanager", "trixie", &["prometheus-alertmanager"])
}
