//! Takes one pod through its script, and asks about it all the while.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use anyhow::{Context, Result};

use super::answer::{Answer, Question};
use super::api::{Api, Version};
use super::expected::{Expected, Health};
use super::journal::{self, Journal};
use super::outages::Outage;
use super::period::{Period, between};
use super::record::{HEAD_START, KNOWN, Record};
use super::rules::{self, ADVICE_WORKS, Judgement, SETTLES};
use super::script::{DELAY, End, GATE, How, Role, Script, When};
use super::{locked, manifest};
use crate::{Node, Phase, Pod, Signal, Socket, advice, wait};

const BETWEEN_QUESTIONS: Duration = Duration::from_millis(1500);
/// Between any two questions of the trial. An answer reads stacks and processes, and the node needs the CPU more.
const BETWEEN_ALL_QUESTIONS: Duration = Duration::from_millis(80);
/// For the pod to get on with its script, and then for the answer to follow. Outages do not count.
const PATIENCE: Duration = wait::PATIENCE;
/// A command can lose a race with the restart of the container whose log it reads.
const TRIES_OF_A_COMMAND: u32 = 3;

/// What the pods of a trial share.
pub struct Site<'a> {
    pub node: &'a Node,
    pub socket: Socket,
    pub api: Api,
    pub outages: &'a Mutex<Vec<Outage>>,
    pub next_question: Mutex<Instant>,
    /// The pods that have no sandbox yet, which shows whether the node keeps up.
    pub starting: AtomicUsize,
}

pub struct Life<'a> {
    site: &'a Site<'a>,
    journals: PathBuf,
    pub pod: Pod,
    pub record: Record,
    pub questions: Vec<Question>,
    pub judgements: Vec<Judgement>,
    /// The kubelet never took it as far as the script goes.
    pub has_stalled: bool,
    is_starting: bool,
    kills: u32,
    /// How often each advised command has failed in a row. None once it is judged.
    commands: BTreeMap<String, Option<u32>>,
}

impl<'a> Life<'a> {
    /// The caller has counted the pod in [`Site::starting`].
    pub fn live(site: &'a Site<'a>, script: Script) -> Result<Self> {
        let journals = site.node.folder().join(format!("journals/{}", script.number));
        fs::create_dir_all(&journals)?;
        let pod = manifest::pod(&script, &journals);
        if script.has_namesake {
            site.node.apply(&manifest::namesake(&script))?;
            site.node.wait_for_phase(pod.name(), Phase::Failed)?;
            site.node.force_delete(pod.name())?;
        }
        let from = SystemTime::now();
        site.node.apply(&pod)?;
        let record = Record {
            script,
            created: Period { from, to: SystemTime::now() },
            deleted: None,
            volume_withheld: None,
            gate_withheld: None,
            versions: Vec::new(),
            journal: Journal::default(),
            outages: Vec::new(),
        };
        let (questions, judgements, commands) = Default::default();
        let mut life = Self {
            site,
            journals,
            pod,
            record,
            questions,
            judgements,
            commands,
            has_stalled: false,
            is_starting: true,
            kills: 0,
        };
        match life.record.script.deletion.when {
            When::AfterCreation(time) => life.go_on_for(time)?,
            When::AfterSettling(time) => life.settle().and_then(|()| life.go_on_for(time))?,
        }
        life.delete()?;
        life.judgements.extend(rules::judge(&life.record, &life.questions));
        Ok(life)
    }

    fn go_on_for(&mut self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        while Instant::now() + BETWEEN_QUESTIONS < end {
            self.step()?;
        }
        thread::sleep(end.saturating_duration_since(Instant::now()));
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        let is_played_out = |life: &Self| life.record.departure().is_some() || life.record.is_played_out(now());
        if !self.step_until(is_played_out)? {
            self.has_stalled = true;
            return Ok(());
        }
        let has_followed = |life: &Self| {
            let Some((asked, answer)) = life.calm_answer() else { return false };
            life.record.expected(asked).is_some_and(|expected| is_final(&expected, answer))
                && !life.has_command_to_retry()
        };
        let has_followed = self.step_until(|life| life.record.departure().is_some() || has_followed(life))?;
        if let Some(expected) = self.record.expected(now()).filter(|_| self.record.departure().is_none()) {
            self.judge_latest(
                SETTLES,
                if has_followed { Ok(()) } else { Err(format!("{expected:?}, within {PATIENCE:?}")) },
            );
        }
        // An answer is judged only by what still holds a little later.
        thread::sleep(HEAD_START);
        Ok(())
    }

    fn delete(&mut self) -> Result<()> {
        let (node, name, how) = (self.site.node, self.record.script.name(), self.record.script.deletion.how);
        self.record.deleted = Some(SystemTime::now());
        if how == How::Forced { node.force_delete(&name) } else { node.delete(&name) }?;
        if how == How::HeldByFinalizer {
            if self.step_until(|life| life.latest(|version| version.is_released))? {
                let is_named =
                    |life: &Self| life.calm_answer().is_some_and(|(_, answer)| answer.stage.name == "finalizer");
                let is_named = self.step_until(|life| is_named(life) && !life.has_command_to_retry())?;
                self.judge_latest(SETTLES, if is_named { Ok(()) } else { Err("the stage finalizer".to_owned()) });
            }
            node.remove_finalizers(&name)?;
        }
        if !self.step_until(|life| life.latest(|version| version.is_gone))? {
            self.has_stalled = true;
            node.force_delete(&name)?;
        }
        // Once more, when the reasons of the last ends are final. A forced deletion leaves the stop still to come.
        thread::sleep(if how == How::Forced { KNOWN * 2 } else { KNOWN });
        self.ask();
        thread::sleep(HEAD_START);
        self.refresh()
    }

    /// False if it ran out of patience.
    fn step_until(&mut self, holds: impl Fn(&Self) -> bool) -> Result<bool> {
        let from = SystemTime::now();
        while !holds(self) {
            let waited = Period { from, to: SystemTime::now() };
            let away: Duration = self.record.outages.iter().map(|outage| outage.period.overlap(waited)).sum();
            if waited.length().saturating_sub(away) > wait::stretched(PATIENCE) {
                return Ok(false);
            }
            self.step()?;
        }
        Ok(true)
    }

    fn step(&mut self) -> Result<()> {
        thread::sleep(BETWEEN_QUESTIONS);
        self.refresh()?;
        self.act()?;
        self.ask();
        self.refresh()?;
        self.follow_advice();
        Ok(())
    }

    fn refresh(&mut self) -> Result<()> {
        let script = &self.record.script;
        let app = script.containers.iter().find(|container| container.role == Role::App).context("no app")?;
        self.record.versions = self.site.api.versions(&app.name)?;
        self.record.journal = Journal::read(&self.journals, script);
        self.record.outages.clone_from(&locked(self.site.outages));
        let waits_for_volume = manifest::has_settings(script) && self.latest(|version| !version.containers.is_empty());
        let is_past_it =
            self.latest(|version| version.has_sandbox || version.has_ended() || version.is_deleted || version.is_gone);
        if self.is_starting && (waits_for_volume || is_past_it) {
            self.is_starting = false;
            self.site.starting.fetch_sub(1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The trial's own part in the script.
    fn act(&mut self) -> Result<()> {
        let (node, record) = (self.site.node, &mut self.record);
        if record.deleted.is_some() {
            return Ok(());
        }
        let withheld = |is_awaited: fn(&Version) -> bool| {
            let from = record.versions.iter().find(|version| is_awaited(version))?.seen;
            Some(Period { from, to: SystemTime::now() }).filter(|period| period.length() >= DELAY)
        };
        let (volume, gate) =
            (withheld(|version| !version.containers.is_empty()), withheld(|version| version.are_containers_ready));
        let script = &record.script;
        if script.has_late_volume && record.volume_withheld.is_none() && volume.is_some() {
            node.create_config_map(&script.config_map())?;
            record.volume_withheld = volume;
        }
        if script.has_late_gate && record.gate_withheld.is_none() && gate.is_some() {
            node.meet_condition(&script.name(), GATE)?;
            record.gate_withheld = gate;
        }
        if let Some(subject) =
            script.subject().filter(|subject| script.failure_of(subject, self.kills) == Some(End::Killed))
        {
            let status = record.versions.last().and_then(|version| version.container(&subject.name));
            let is_up = status.is_some_and(|status| status.is_running && status.restarts == self.kills);
            // It fails if a restart has ended this run meanwhile, and then the pod has left its script.
            if is_up && node.signal_container(&script.name(), &subject.name, Signal::KILL).is_ok() {
                journal::note(&self.journals, subject, "killed")?;
                self.kills += 1;
            }
        }
        Ok(())
    }

    /// An agent that is away or busy gives no answer, and then the pod does not settle.
    fn ask(&mut self) {
        let turn = {
            let mut next = locked(&self.site.next_question);
            *next = Instant::now().max(*next + BETWEEN_ALL_QUESTIONS);
            *next
        };
        thread::sleep(turn.saturating_duration_since(Instant::now()));
        let from = SystemTime::now();
        if let Ok(reply) = self.site.socket.explain(self.pod.name()) {
            self.questions.push(Question::new(Period { from, to: SystemTime::now() }, reply));
        }
    }

    fn follow_advice(&mut self) {
        let Some((asked, answer)) =
            self.calm_answer().filter(|(asked, _)| self.record.always(*asked, |_| true).is_some())
        else {
            return;
        };
        let advised = advice::kubectl_commands(answer.verdict.next_step.as_deref().unwrap_or_default());
        let advised: Vec<_> = advised.map(str::to_owned).collect();
        self.commands.retain(|command, failures| failures.is_none() || advised.contains(command));
        for command in advised {
            let Some(failures) = *self.commands.entry(command.clone()).or_insert(Some(0)) else { continue };
            let outcome =
                advice::run(self.site.node, &command).map(drop).map_err(|error| format!("no error, and {error:#}"));
            self.record.outages.clone_from(&locked(self.site.outages));
            let period = Period { from: asked.from, to: SystemTime::now() };
            // A new kubelet can take a minute to load its pods, and until then knows no log.
            let is_unloaded =
                outcome.as_ref().is_err_and(|error| error.contains("could not find the requested resource"));
            let is_to_blame = self.record.was_calm(period) && self.record.node_was_well(period) && !is_unloaded;
            let failures = failures + u32::from(is_to_blame);
            let is_judged = outcome.is_ok() || failures == TRIES_OF_A_COMMAND;
            self.commands.insert(command, (!is_judged).then_some(failures));
            if is_judged {
                self.judge_latest(ADVICE_WORKS, outcome);
            }
        }
    }

    fn has_command_to_retry(&self) -> bool {
        self.commands.values().any(Option::is_some)
    }

    /// The latest answer, if it is fresh and nothing was away.
    fn calm_answer(&self) -> Option<(Period, &Answer)> {
        let question =
            self.questions.last().filter(|question| between(question.asked.to, SystemTime::now()) < KNOWN)?;
        Some((question.asked, question.answer.as_ref().ok()?)).filter(|(asked, _)| self.record.was_calm(*asked))
    }

    fn judge_latest(&mut self, rule: &'static str, outcome: Result<(), String>) {
        self.judgements.push(Judgement { rule, question: self.questions.len().saturating_sub(1), outcome });
    }

    fn latest(&self, holds: impl Fn(&Version) -> bool) -> bool {
        self.record.versions.last().is_some_and(holds)
    }
}

fn now() -> Period {
    Period::at(SystemTime::now())
}

/// Waiting would bring no other answer. Whether this one is right is for the rules to say.
fn is_final(expected: &Expected, answer: &Answer) -> bool {
    let is_decided = answer.verdict.healthy.is_some() || matches!(expected.health, Health::Gated | Health::Open);
    let is_on_the_way =
        expected.stages.split_last().is_some_and(|(_, earlier)| earlier.contains(&answer.stage.name.as_str()));
    is_decided && !is_on_the_way
}
