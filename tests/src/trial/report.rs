//! What came of a trial.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write as _};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use super::life::Life;
use super::period::{self, Period};
use super::rules;
use crate::folders;

/// Restarts take a few pods off their scripts. Beyond one in so many, the trial shows too little.
const PODS_FOR_EACH_STRAY: usize = 4;

#[derive(Default)]
pub struct Report {
    pub(super) seed: u64,
    pub(super) pods: usize,
    pub(super) restarts: usize,
    pub(super) length: Duration,
    answers: usize,
    /// Each pod that left its script, with where.
    strays: Vec<String>,
    tallies: BTreeMap<&'static str, Tally>,
    failures: Vec<Failure>,
    folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    checks: usize,
    failed_checks: usize,
    failed_pods: usize,
}

/// The first answer about one pod that broke one rule.
struct Failure {
    size: usize,
    number: u32,
    rule: &'static str,
    /// What was wanted, and the verdict.
    brief: String,
    evidence: String,
}

impl Report {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub(super) fn add(&mut self, life: &Life) {
        let script = &life.record.script;
        self.pods += 1;
        self.answers += life.questions.len();
        let stall = life.record.versions.iter().rfind(|version| !version.is_deleted).filter(|_| life.has_stalled);
        let stray = life.record.departure().or(stall.map(|version| format!("stalled at {version}")));
        self.strays.extend(stray.map(|stray| format!("pod {} ({:?}): {stray}", script.number, script.trouble)));
        let mut broken = BTreeSet::new();
        for judgement in &life.judgements {
            let tally = self.tallies.entry(judgement.rule).or_default();
            tally.checks += 1;
            let Err(wanted) = &judgement.outcome else { continue };
            tally.failed_checks += 1;
            if broken.insert(judgement.rule) {
                tally.failed_pods += 1;
                let question = life.questions.get(judgement.question);
                let asked = question.map(|question| period::show(question.asked.from)).unwrap_or_default();
                let reply = question.map(|question| question.reply.clone()).unwrap_or_default();
                let (stage, verdict) = (&reply["stage"]["name"], &reply["verdict"]);
                self.failures.push(Failure {
                    size: script.size(),
                    number: script.number,
                    rule: judgement.rule,
                    brief: format!("wanted: {wanted}\n  got, at {asked}: stage {stage}, {verdict}"),
                    evidence: format!(
                        "script: {script:?}\nmanifest: {}\n{}answer: {reply}",
                        life.pod.manifest(),
                        story(life)
                    ),
                });
            }
        }
    }

    /// Keeps every failure, and the agent's recording, beyond the end of the node.
    pub(super) fn keep_evidence(&mut self, recording: &Path) -> Result<()> {
        self.failures.sort_by_key(|failure| (failure.size, failure.number));
        if self.outcome().is_ok() {
            return Ok(());
        }
        let folder = folders::profile().with_file_name(format!("trial/seed-{}", self.seed));
        fs::create_dir_all(&folder)?;
        fs::copy(recording, folder.join("agent.pwr"))?;
        let failures = self.failures.iter().map(|failure| format!("{failure}\n{}\n\n", failure.evidence));
        fs::write(folder.join("failures.txt"), failures.collect::<String>())?;
        fs::write(folder.join("strays.txt"), self.strays.join("\n") + "\n")?;
        self.folder = Some(folder);
        Ok(())
    }

    pub(super) fn failed_pods(&self) -> usize {
        self.failures.iter().map(|failure| failure.number).collect::<BTreeSet<_>>().len()
    }

    pub fn outcome(&self) -> Result<()> {
        let (seed, pods, strays) = (self.seed, self.pods, self.strays.len());
        ensure!(self.failures.is_empty(), "seed {seed}: {} of {pods} pods got a wrong answer", self.failed_pods());
        ensure!(
            strays * PODS_FOR_EACH_STRAY <= pods,
            "seed {seed}: {strays} of {pods} pods left their scripts, so too few were judged"
        );
        Ok(())
    }

    /// For a run that is large enough to meet every rule.
    pub fn assert_every_rule_applied(&self) -> Result<()> {
        let idle: Vec<_> = rules::names().filter(|rule| !self.tallies.contains_key(rule)).collect();
        ensure!(idle.is_empty(), "no answer was checked by these rules: {idle:?}");
        Ok(())
    }
}

/// What the API, the containers and the trial did, in order.
fn story(life: &Life) -> String {
    let record = &life.record;
    let line = |at: SystemTime, text: String| format!("{} {text}", period::show(at));
    let mut lines: Vec<_> =
        record.versions.iter().map(|version| version.to_string().replacen(' ', " API: ", 1)).collect();
    lines.extend(
        record.journal.entries.iter().map(|entry| line(entry.at, format!("{}: {}", entry.container, entry.event))),
    );
    lines.extend(record.deleted.map(|at| line(at, "the trial deletes it".to_owned())));
    let whole =
        Period { from: record.created.from, to: SystemTime::now() }.widened(Duration::from_secs(20), Duration::ZERO);
    for outage in record.outages.iter().filter(|outage| outage.period.meets(whole)) {
        lines.push(line(
            outage.period.from,
            format!("{:?} away until {}", outage.daemon, period::show(outage.period.to)),
        ));
    }
    lines.sort();
    lines.iter().fold(String::new(), |mut story, line| {
        let _ = writeln!(story, "  {line}");
        story
    })
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "pod {} broke the rule that {}\n  {}", self.number, self.rule, self.brief)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, pods, restarts, answers, .. } = self;
        if let Some(smallest) = self.failures.first() {
            writeln!(formatter, "The smallest {smallest}\n{}\n", smallest.evidence)?;
            writeln!(formatter, "To run it alone: cargo xtask trial --seed {seed} --only {}", smallest.number)?;
        }
        if let Some(folder) = &self.folder {
            writeln!(
                formatter,
                "Every failure, and a recording for `plegwatch replay`, are in {}\n",
                folder.display()
            )?;
        }
        writeln!(formatter, "{:<50}{:>8}{:>8}{:>12}", "RULE", "CHECKS", "FAILED", "IN PODS")?;
        for rule in rules::names() {
            let Tally { checks, failed_checks, failed_pods } = self.tallies.get(rule).copied().unwrap_or_default();
            writeln!(formatter, "{rule:<50}{checks:>8}{failed_checks:>8}{failed_pods:>12}")?;
        }
        let (seconds, failed, strays) = (self.length.as_secs(), self.failed_pods(), self.strays.len());
        write!(
            formatter,
            "\nseed {seed}: {pods} pods, {restarts} restarts and {answers} answers in {seconds} s. \
             {failed} pods got a wrong answer, and {strays} left their scripts"
        )
    }
}
