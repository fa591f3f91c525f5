//! The table in `docs/compatibility.md`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use testbed::Pleg;

use crate::setup::Setup;

const PAGE: &str = include_str!("../../docs/compatibility.md");

/// Each kubelet, with its findings under the Generic and the Evented PLEG.
pub fn rows() -> impl Iterator<Item = (&'static str, [&'static str; 2])> {
    let table = PAGE.lines().skip_while(|line| !line.starts_with("| kubelet | Generic PLEG |"));
    table.take_while(|line| line.starts_with('|')).skip(2).flat_map(|line| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        cells[1].split(", ").map(move |kubelet| (kubelet, [cells[2], cells[3]]))
    })
}

pub fn assert_has_row(setup: &Setup, found: &BTreeSet<String>) -> Result<()> {
    let kinds: Vec<_> = found.iter().map(|kind| format!("`{kind}`")).collect();
    let findings = if kinds.is_empty() { "none".to_owned() } else { kinds.join(", ") };
    let row = rows().find(|(kubelet, _)| *kubelet == setup.kubelet);
    let written = row.map(|(_, cells)| cells[usize::from(setup.pleg == Pleg::Evented)]);
    ensure!(written == Some(&findings), "docs/compatibility.md has {written:?}, and this run found {findings}");
    Ok(())
}
