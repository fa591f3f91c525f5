//! Which sources are up: those that say so, and whose threads are not stuck.

use std::{collections::BTreeMap, time::Duration};

use plegwatch_answers::terminal::plain;
use plegwatch_engine::{Elapsed, Event, Instant, Source};
use plegwatch_recording::SourceStatus;
use tracing::{info, warn};

use super::feed::Status;
use crate::{state::Agent, worker::Activity};

const STUCK_AFTER: Duration = Duration::from_secs(20);

/// Longer than any source takes to try once, with every call timing out. Until then the agent is not ready.
const START_DEADLINE: Duration = Duration::from_secs(60);

/// Any more time between two looks passed with the whole agent frozen, which is no one thread's fault.
const LONGEST_STEP: Duration = Duration::from_secs(3);

/// A thread, and the sources that are blind without it.
pub struct Watched {
    name: &'static str,
    activity: Activity,
    serves: Vec<Source>,
    spell: Option<u64>,
    busy_for: Duration,
}

impl Watched {
    pub fn new(name: &'static str, activity: Activity, serves: &[Source]) -> Self {
        Self { name, activity, serves: serves.to_vec(), spell: None, busy_for: Duration::ZERO }
    }

    fn is_stuck(&self) -> bool {
        self.busy_for >= STUCK_AFTER
    }
}

#[derive(Default)]
pub struct Health {
    threads: Vec<Watched>,
    said: BTreeMap<Source, Status>,
    shown: BTreeMap<Source, Status>,
    unannounced: Vec<(Source, Status)>,
    last_look: Option<Instant>,
    age: Duration,
}

impl Health {
    pub fn new(threads: Vec<Watched>) -> Self {
        Self { threads, ..Self::default() }
    }

    /// Takes a source's own word. Returns what the engine must be told.
    pub fn hear(&mut self, source: Source, status: Status) -> Option<Event> {
        self.said.insert(source, status);
        self.review(source)
    }

    /// Looks at each thread. Returns what the engine must be told.
    pub fn look(&mut self, now: Instant) -> Vec<Event> {
        let step = (now - self.last_look.replace(now).unwrap_or(now)).min(LONGEST_STEP);
        let mut has_changed = self.age < START_DEADLINE && self.age + step >= START_DEADLINE;
        self.age += step;
        for thread in &mut self.threads {
            let (was_stuck, spell) = (thread.is_stuck(), thread.activity.spell());
            thread.busy_for =
                if spell.is_some() && spell == thread.spell { thread.busy_for + step } else { Duration::ZERO };
            thread.spell = spell;
            has_changed |= thread.is_stuck() != was_stuck;
        }
        Source::ALL.iter().filter(|_| has_changed).filter_map(|source| self.review(*source)).collect()
    }

    pub fn is_stuck(&self, thread: &str) -> bool {
        self.threads.iter().any(|watched| watched.name == thread && watched.is_stuck())
    }

    /// Only after the engine has been told, or the log and readiness would run ahead of `plegwatch_detector_enabled`.
    pub fn announce(&mut self, agent: &Agent) {
        for (source, status) in self.unannounced.drain(..) {
            let (Status::Up(detail) | Status::Down(detail) | Status::Off(detail)) = &status;
            let up = matches!(status, Status::Up(_));
            agent.node.lock().sources.insert(source, SourceStatus { up, detail: detail.clone() });
            if source == Source::Api && matches!(status, Status::Off(_)) {
                _ = agent.api_is_off.set(());
            }
            match status {
                Status::Up(_) => info!("{source} source is up: {}", plain(detail)),
                Status::Down(_) => warn!("{source} source is down: {}", plain(detail)),
                Status::Off(_) => info!("{source} source is off: {}", plain(detail)),
            }
        }
    }

    fn review(&mut self, source: Source) -> Option<Event> {
        let status = self.status_of(source).filter(|status| self.shown.get(&source) != Some(status))?;
        let is_up = matches!(status, Status::Up(_));
        let was_up = matches!(self.shown.insert(source, status.clone()), Some(Status::Up(_)));
        self.unannounced.push((source, status));
        (is_up != was_up).then_some(if is_up { Event::Up(source) } else { Event::Down(source) })
    }

    /// `None` while it is starting.
    fn status_of(&self, source: Source) -> Option<Status> {
        let hung = |what: &str, span| {
            let advice = "a read of /proc or of the node's disk may hang. The other sources go on";
            Status::Down(format!("{what} for {}: {advice}", Elapsed(span)))
        };
        let Some(said) = self.said.get(&source) else {
            return (self.age >= START_DEADLINE).then(|| hung("it has been starting", START_DEADLINE));
        };
        Some(match self.threads.iter().find(|thread| thread.is_stuck() && thread.serves.contains(&source)) {
            Some(thread) => hung(&format!("the agent's {} thread has been stuck", thread.name), STUCK_AFTER),
            None => said.clone(),
        })
    }
}
