//! Findings and their evidence, as text.

use plegwatch_wire::{Finding, Findings};
use serde_json::Value;

use crate::terminal::{Page, Style};

pub fn list(page: &mut Page, found: &Findings, if_none: &str) {
    for finding in &found.findings {
        describe(page, finding);
    }
    if found.findings.is_empty() {
        page.put(if found.engine_stalled { Style::Warning } else { Style::Good }, if_none).end_line();
    }
    if found.engine_stalled {
        page.paragraph("Stalled:   ", Style::Warning, "the agent's engine is not running, so this is out of date");
    }
    if found.unjudged_containers > 0 {
        let text = format!("{} containers cannot be compared with the kernel", found.unjudged_containers);
        page.paragraph("Unjudged:  ", Style::Warning, &text);
    }
    blind_spots(page, &found.blind);
}

/// So that blind never reads as healthy.
pub fn blind_spots(page: &mut Page, blind: &[String]) {
    if !blind.is_empty() {
        page.paragraph("Blind to:  ", Style::Warning, &blind.join(", "));
    }
}

pub fn evidence(page: &mut Page, indent: &str, finding: &Finding) {
    let rows: Vec<_> = finding.evidence.iter().flat_map(|(name, value)| evidence_rows(name, value)).collect();
    page.table(indent, &rows);
}

pub fn describe(page: &mut Page, finding: &Finding) {
    page.put(if finding.open { Style::Bad } else { Style::Strong }, format!("#{} {}", finding.id, finding.kind));
    page.put(Style::Faint, format!("  opened {}", finding.opened_at));
    if let Some(cause) = finding.caused_by {
        page.put(Style::Warning, format!("  caused by #{cause}"));
    }
    page.end_line().paragraph("  ", Style::Strong, &finding.summary);
    evidence(page, "    ", finding);
    match (&finding.closed_at, &finding.closed_because) {
        (Some(at), Some(because)) => page.paragraph("  Closed: ", Style::Good, &format!("{at}, {because}")),
        _ => page.paragraph("  Next: ", Style::Plain, &finding.advice()),
    };
    page.end_line();
}

/// A list gets a row for each item, and an object is written as `name=value` pairs.
fn evidence_rows(name: &str, value: &Value) -> Vec<Vec<(Style, String)>> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |item: &Value| match item.as_object() {
        Some(members) => {
            let set = members.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| format!("{name}={}", text(value))).collect::<Vec<_>>().join("  ")
        }
        None => text(item),
    };
    let items = match value {
        Value::Array(items) if !items.iter().all(Value::is_number) => items.iter().map(line).collect(),
        value => vec![line(value)],
    };
    let labels = std::iter::once(name).chain(std::iter::repeat(""));
    labels.zip(items).map(|(label, item)| vec![(Style::Faint, label.to_owned()), (Style::Plain, item)]).collect()
}
