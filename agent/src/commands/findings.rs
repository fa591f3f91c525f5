//! `plegwatch findings`

use std::process::ExitCode;

use anyhow::Result;
use plegwatch_engine::{Finding, Kind};
use serde_json::Value;

use crate::{
    cli::FindingsOptions,
    control::{self, Request},
    terminal::{Page, Style, print_json},
};

pub fn run(options: &FindingsOptions) -> Result<ExitCode> {
    let control::Findings { mut findings, blind } = control::ask(&options.control.socket, &Request::Findings)?;
    findings.retain(|finding| finding.open || options.all);
    if options.output.json {
        print_json(&findings)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut page = Page::for_stdout();
    let none = if options.all { "No findings." } else { "No open findings." };
    list(&mut page, &findings.iter().collect::<Vec<_>>(), none, &blind);
    page.print()?;
    Ok(ExitCode::SUCCESS)
}

pub fn list(page: &mut Page, findings: &[&Finding], if_none: &str, blind: &[Kind]) {
    for finding in findings {
        describe(page, finding);
    }
    if findings.is_empty() {
        page.put(Style::Good, if_none).end_line();
    }
    blind_spots(page, blind);
}

/// So that blind never reads as healthy.
pub fn blind_spots(page: &mut Page, blind: &[Kind]) {
    if !blind.is_empty() {
        let kinds: Vec<_> = blind.iter().map(|kind| kind.as_str()).collect();
        page.paragraph("Blind to:  ", Style::Warning, &kinds.join(", "));
    }
}

pub fn evidence(page: &mut Page, indent: &str, finding: &Finding) {
    let rows: Vec<_> = finding.evidence.iter().flat_map(|(name, value)| evidence_rows(name, value)).collect();
    page.table(indent, &rows);
}

fn describe(page: &mut Page, finding: &Finding) {
    page.put(if finding.open { Style::Bad } else { Style::Strong }, format!("#{} {}", finding.id.0, finding.kind));
    page.put(Style::Faint, format!("  opened {}", finding.opened_at));
    if let Some(cause) = finding.caused_by {
        page.put(Style::Warning, format!("  caused by #{}", cause.0));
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
