//! The table in `docs/compatibility.md`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::setup::Setup;

const PAGE: &str = include_str!("../../docs/compatibility.md");

pub fn rows() -> impl Iterator<Item = &'static str> {
    let table = PAGE.lines().skip_while(|line| !line.starts_with("| kubelet | PLEG |"));
    table.take_while(|line| line.starts_with('|')).skip(2)
}

pub fn assert_has_row(setup: &Setup, found: &BTreeSet<String>) -> Result<()> {
    let kinds: Vec<_> = found.iter().map(|kind| format!("`{kind}`")).collect();
    let findings = if kinds.is_empty() { "none".to_owned() } else { kinds.join(", ") };
    let runtime = format!("containerd {}, {}", setup.containerd_series(), setup.oci_runtime.name());
    let row = format!("| {} | {:?} | {runtime} | {findings} |", setup.kubelet, setup.pleg);
    ensure!(rows().any(|written| written == row), "docs/compatibility.md lacks this run's row:\n{row}");
    Ok(())
}
