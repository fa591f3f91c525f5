//! The manual's tables that the code holds. A page asks for one by name, between two comments.

use std::fs;

use anyhow::{Context, Result, bail};
use plegwatch_dashboards::rules::{self, Alert};
use plegwatch_engine::{Cause, Closes, Kind, Need, PodStage, Reason};

use crate::folders::{self, File};

const BEGIN: &str = "<!-- generated: ";
const END: &str = "<!-- end -->\n";

pub fn pages() -> Result<Vec<File>> {
    let mut pages = Vec::new();
    for folder in ["docs", "docs/runbooks"] {
        for entry in fs::read_dir(folders::workspace().join(folder))? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "md") {
                let text = filled(&fs::read_to_string(&path)?).with_context(|| format!("in {}", path.display()))?;
                pages.push((path.strip_prefix(folders::workspace())?.to_owned(), text));
            }
        }
    }
    Ok(pages)
}

fn filled(page: &str) -> Result<String> {
    let mut parts = page.split(BEGIN);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_once(" -->\n").context("a table's comment is not closed")?;
        let (_, after) = rest.split_once(END).with_context(|| format!("{END} does not follow the table {name}"))?;
        text += &format!("{BEGIN}{name} -->\n{}\n{END}{after}", table_named(name)?);
    }
    Ok(text)
}

fn table_named(name: &str) -> Result<String> {
    let row = |word: &str, meaning: &str| vec![format!("`{word}`"), meaning.to_owned()];
    let kind = name.strip_prefix("causes of ").and_then(|word| Kind::ALL.iter().find(|kind| kind.as_str() == word));
    Ok(match (name, kind) {
        ("stages", _) => {
            table(&["Stage", "The pod waits for"], PodStage::ALL.iter().map(|it| row(it.as_str(), it.meaning())))
        }
        ("reasons", _) => {
            table(&["Reason", "The container"], Reason::ALL.iter().map(|it| row(it.as_str(), it.meaning())))
        }
        ("kinds", _) => {
            let is_its_own = |alert: &&Alert| alert.kind.is_some_and(|kind| alert.name == rules::alert_name(kind));
            let alerts = rules::alerts();
            let rows = alerts.iter().filter(is_its_own).filter_map(|alert| Some(kind_row(alert.kind?, alert)));
            table(&["Kind", "Severity", "Opens when", "Quiet on"], rows)
        }
        (_, Some(kind)) => causes(*kind),
        _ => bail!("there is no table named {name}"),
    })
}

fn table(heads: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    format!("| {} |\n|{}\n{rows}", heads.join(" | "), "---|".repeat(heads.len()))
}

fn kind_row(kind: Kind, alert: &Alert) -> Vec<String> {
    let detector = kind.detector();
    let link = format!("[`{kind}`](runbooks/{}.md)", alert.name);
    vec![link, detector.severity.to_string(), detector.opens_when.to_owned(), detector.quiet_on.to_owned()]
}

fn causes(kind: Kind) -> String {
    let detector = kind.detector();
    let has_fixes = detector.causes.iter().any(|cause| !cause.fix.is_empty());
    let heads = &["`cause`", "Meaning", "Fix"][..2 + usize::from(has_fixes)];
    let row = |cause: &Cause| {
        let fix = if cause.fix.is_empty() { "follow the finding's next step" } else { cause.fix };
        [format!("`{}`", cause.word), cause.meaning.to_owned(), fix.to_owned()][..heads.len()].to_vec()
    };
    let table =
        if detector.causes.is_empty() { String::new() } else { table(heads, detector.causes.iter().map(row)) + "\n" };
    let closes = match detector.closes {
        Closes::When(words) => words,
        Closes::AfterNotice => "it has not recurred for 10 minutes",
    };
    let facts = [
        ("It needs", detector.needs.iter().map(need).collect()),
        ("It can miss faults without", detector.also_uses.iter().map(need).collect()),
        ("It can be explained by", detector.explained_by.iter().map(|link| format!("`{}`", link.kind)).collect()),
    ];
    let sentence = |(opening, mut names): (&str, Vec<String>)| {
        names.sort();
        names.dedup();
        if names.is_empty() { String::new() } else { format!("{opening} {}.\n", names.join(", ")) }
    };
    format!("{table}`{kind}` closes when {closes}.\n{}", facts.map(sentence).concat())
}

fn need(need: &Need) -> String {
    match need {
        Need::Source(source) => format!("the {source} source"),
        Need::NodeObject => "the Node".to_owned(),
        Need::Probes(group) => format!("the `{group}` probes"),
    }
}
