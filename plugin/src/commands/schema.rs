//! `kubectl plegwatch schema`

use anyhow::Result;
use plegwatch_answers::{bundle::Saved, terminal::print_json};
use plegwatch_wire::{Explanation, Finding, Step};
use schemars::{JsonSchema, generate::SchemaSettings};

use super::{exits, explain, findings, starts, status};
use crate::{failed::Failed, outcome::Outcome};

/// What each command prints with `-o json`, under its name. Fields and words may be added, and are never changed.
#[derive(JsonSchema)]
#[schemars(title = "kubectl plegwatch")]
#[expect(dead_code, reason = "it is only described")]
struct Answers {
    explain: explain::Explained,
    findings: AllFindings,
    exits: exits::ExitList,
    /// With `--summary`.
    exits_summary: exits::ExitSummary,
    starts: starts::Starts,
    status: status::Report,
    timeline: Vec<Step>,
    bundle: Saved,
    replay: Replayed,
    /// In place of any of the others.
    error: Failed,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "its findings are printed as they arrive, so it is never whole")]
struct AllFindings {
    findings: Vec<Finding>,
    #[serde(flatten)]
    rest: findings::Overview,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it is only described")]
enum Replayed {
    Findings(Vec<Finding>),
    Timeline(Vec<Step>),
    Explanation(Box<Explanation>),
}

pub fn run() -> Result<Outcome> {
    let mut schema = SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<Answers>();
    schema.remove("required");
    print_json(&schema)?;
    Ok(Outcome::Fine)
}
