//! The manual's page of the kinds of finding, made from their detectors' descriptions.

use std::collections::BTreeMap;

use anyhow::Result;
use plegwatch_dashboards::rules::{self, Alert};
use plegwatch_engine::{Cause, Closes, Kind, Need};

use crate::folders::File;

pub fn page() -> Result<Vec<File>> {
    let mut alerts = rules::alerts();
    alerts.retain(|alert| {
        alert.owner == rules::Owner::Node && alert.kind.is_some_and(|kind| alert.name == rules::alert_name(kind))
    });
    let kinds: String = alerts.iter().filter_map(|alert| Some(kind_row(alert.kind?, alert))).collect();
    let text = format!(
        "\
<!-- Written by `cargo xtask generate` from agent/engine/src/detectors. -->
# Kinds of finding

\"Overdue\" means `--stale-after`, 60 s by default: a healthy node with saturated CPUs can take over 20 s to cache an exit.
[Findings](findings.md) has what all kinds share. Only `critical` should page.

| Kind | Severity | Opens when | Quiet on | Closes when | Needs | Explained by | Alert and runbook |
|---|---|---|---|---|---|---|---|
{kinds}
\"Needs\" lists sources, and groups of probes in the kubelet. While one is missing, no finding of that kind opens. Without
one in brackets the detector still works, but can miss faults. Either way `plegwatch_detector_enabled` is 0 for the kind,
and `plegwatch doctor` says why.

## Causes

A finding's `cause` is one of these words. So is the `cause` label of `plegwatch_finding_info`. More may be added.

| Cause | Meaning | Kinds |
|---|---|---|
{}| `{}` | {} | any |
",
        cause_rows(),
        Cause::UNKNOWN.word,
        Cause::UNKNOWN.meaning,
    );
    Ok(vec![("docs/kinds.md".into(), text)])
}

fn kind_row(kind: Kind, alert: &Alert) -> String {
    let detector = kind.detector();
    let closes = match detector.closes {
        Closes::When(words) => words,
        Closes::AfterNotice => "it has not recurred for 10 minutes",
    };
    let optional = detector.also_uses.iter().map(|each| format!("({})", need(each)));
    let cells = [
        format!("`{kind}`"),
        detector.severity.to_string(),
        detector.opens_when.to_owned(),
        detector.quiet_on.to_owned(),
        closes.to_owned(),
        detector.needs.iter().map(need).chain(optional).collect::<Vec<_>>().join(", "),
        listed(detector.explained_by.iter().map(|link| link.kind)),
        format!("[{0}](runbooks/{0}.md)", alert.name),
    ];
    format!("| {} |\n", cells.join(" | "))
}

fn need(need: &Need) -> String {
    match need {
        Need::Source(source) => source.to_string(),
        Need::NodeObject => "api: the Node".to_owned(),
        Need::Probes(group) => format!("kubelet: {group}"),
    }
}

fn cause_rows() -> String {
    let mut causes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for kind in Kind::ALL {
        for Cause { word, meaning } in kind.detector().causes {
            causes.entry((word, meaning)).or_default().push(*kind);
        }
    }
    causes
        .into_iter()
        .map(|((word, meaning), kinds)| format!("| `{word}` | {meaning} | {} |\n", listed(kinds)))
        .collect()
}

fn listed(kinds: impl IntoIterator<Item = Kind>) -> String {
    let mut names: Vec<_> = kinds.into_iter().map(|kind| format!("`{kind}`")).collect();
    names.sort();
    names.dedup();
    names.join(", ")
}
