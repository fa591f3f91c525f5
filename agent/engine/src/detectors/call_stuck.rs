//! `runtime_call_stuck`: a call of the kubelet's to the runtime is overdue.
//!
//! The kubelet gives a call up after two minutes and makes it again, so its age is counted from the first attempt.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    ledger::{About, Report, Subject},
    names::{ContainerId, Layer, Source},
    observation::{Call, Inspection, Method, Target, Verb},
    pending::runtime_query,
    scene::Scene,
    time::{Instant, Span},
    world::{World, container::Reply},
};

/// Pod workers back off for up to 15 s before they try again.
const RETRY_WINDOW: Duration = Duration::from_secs(30);
const MAX_CALLS: usize = 4096;

type Key = (Method, Option<Target>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempts {
    pub first: Instant,
    /// When the attempt that is under way began.
    current: Option<Instant>,
    failures: u32,
    /// When the latest attempt that failed began.
    failed_attempt: Option<Instant>,
    last_failure: Option<Instant>,
    grace: Duration,
    /// What it is about. For a listing, that is the container that holds it up, where one can be singled out.
    pub container: Option<ContainerId>,
    reported: bool,
    /// What the finding names, which is rewritten if `container` changes.
    reported_container: Option<ContainerId>,
    scene: Scene,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Calls(#[serde(with = "crate::pairs")] BTreeMap<Key, Attempts>);

impl Calls {
    pub fn under_way(&mut self, calls: &[Call]) {
        for (key, attempts) in &mut self.0 {
            let goes_on = calls
                .iter()
                .any(|call| (call.method, &call.target) == (key.0, &key.1) && Some(call.began) == attempts.current);
            if attempts.current.is_some() && !goes_on {
                // A failure would have been reported, so it has succeeded.
                *attempts = Attempts::default();
            }
        }
        let mut oldest_first: Vec<_> = calls
            .iter()
            .filter(|call| call.method != Method::ExecSync)
            .take(MAX_CALLS.saturating_sub(self.0.len()))
            .collect();
        oldest_first.sort_by_key(|call| call.began);
        for call in oldest_first {
            let attempts = self.0.entry((call.method, call.target.clone())).or_default();
            // A look at the map can be older than the news that the call has failed.
            if attempts.current.is_none() && attempts.failed_attempt != Some(call.began) {
                if attempts.failures == 0 {
                    (attempts.first, attempts.grace) = (call.began, call.grace.unwrap_or_default());
                }
                attempts.current = Some(call.began);
            }
        }
    }

    pub fn failed(&mut self, method: Method, began: Instant, at: Instant, cx: &Context) {
        if let Some((_, attempts)) =
            self.0.iter_mut().find(|(key, attempts)| key.0 == method && attempts.current == Some(began))
        {
            attempts.failed_attempt = attempts.current.take();
            // A prompt refusal is an answer. Only an attempt that was given up on adds to the call's age.
            let given_up = attempts.reported || at - began >= cx.stale_after / 4;
            attempts.failures = if given_up { attempts.failures.saturating_add(1) } else { 0 };
            attempts.last_failure = Some(at);
        }
    }

    /// The kubelet is gone, and its calls with it.
    pub fn abandon(&mut self) {
        self.0.values_mut().for_each(|attempts| *attempts = Attempts::default());
    }

    pub fn inspected(&mut self, id: Option<ContainerId>, asked: Instant, inspection: &Inspection, at: Instant) {
        for attempts in self.0.values_mut().filter(|attempts| attempts.container == id) {
            attempts.scene.answered(asked, inspection, at);
        }
    }

    pub fn subjects(&self) -> Vec<Subject> {
        self.0.keys().map(|(method, target)| Subject::Call(*method, target.clone())).collect()
    }

    pub fn get(&self, subject: &Subject) -> Option<&Attempts> {
        let Subject::Call(method, target) = subject else { return None };
        self.0.get(&(*method, target.clone()))
    }

    pub fn unfinished(&self) -> impl Iterator<Item = (&Key, &Attempts)> {
        self.0.iter().filter(|(_, attempts)| attempts.current.is_some())
    }

    pub fn oldest(&self, verb: Verb) -> Option<Instant> {
        self.unfinished().filter(|((method, _), _)| method.verb() == verb).map(|(_, attempts)| attempts.first).min()
    }

    pub fn review(&mut self, method: Method, target: &Option<Target>, world: &mut World, cx: &mut Context) {
        let (key, subject) = ((method, target.clone()), Subject::Call(method, target.clone()));
        let Some(attempts) = self.0.get_mut(&key) else { return };
        if !attempts.reported {
            cx.close(Kind::RuntimeCallStuck, &subject, "the call has ended");
        }
        if attempts.current.is_none() {
            if attempts.last_failure.is_none_or(|failure| cx.reached(failure + RETRY_WINDOW)) {
                self.0.remove(&key);
                cx.close(Kind::RuntimeCallStuck, &subject, "the call has ended");
            }
            return;
        }
        let container = match target {
            Some(Target::Container(id)) => Some(*id),
            None if method.verb() == Verb::List => holding_up(attempts.first + cx.stale_after / 2, world, cx),
            Some(Target::Pod(uid)) => {
                world.containers_of(uid).find(|starting| starting.truth().is_none()).map(|starting| starting.id)
            }
            None => None,
        };
        if container.is_some() && std::mem::replace(&mut attempts.container, container) != container {
            attempts.scene = Scene::default();
        }
        let deadline = attempts.first + attempts.grace + cx.stale_after;
        if (!attempts.reported || attempts.reported_container != attempts.container)
            && cx.reached(deadline)
            && attempts.scene.is_taken(attempts.container, deadline, cx)
        {
            (attempts.reported, attempts.reported_container) = (true, attempts.container);
            cx.report(Kind::RuntimeCallStuck, subject, report(&key, attempts, world, cx));
        }
    }
}

/// A listing takes each container's lock in turn. From `since` on, this asks for each container alone: one that hangs
/// while others answer holds the listing up.
fn holding_up(since: Instant, world: &mut World, cx: &mut Context) -> Option<ContainerId> {
    if !cx.sight.is_up(Source::Runtime) || !cx.reached(since) {
        return None;
    }
    let (mut hung, mut answering, mut unheard) = (Vec::new(), 0, 0);
    for container in world.containers.values_mut().filter(|container| container.name().is_some()) {
        let query = runtime_query(container);
        if !container.runtime_check.is_fresh(since, || query, cx) {
            unheard += 1;
        } else if container.runtime_reply == Some(Reply::TimedOut) {
            hung.push(container);
        } else {
            answering += 1;
        }
    }
    // With nothing to compare, a single container is named only if the kernel has something against it.
    let singled_out =
        answering > 0 || (unheard == 0 && matches!(&hung[..], [only] if only.runtime.behind_since.is_some()));
    hung.first().filter(|_| singled_out).map(|container| container.id)
}

pub fn about(target: Option<&Target>, container: Option<ContainerId>, world: &World) -> About {
    match (container.and_then(|id| world.containers.get(&id)), target) {
        (Some(known), _) => world.about(known),
        (None, Some(Target::Pod(uid))) => world.about_pod(uid),
        (None, _) => About { container_id: container, ..About::default() },
    }
}

fn report((method, target): &Key, attempts: &Attempts, world: &World, cx: &Context) -> Report {
    let about = about(target.as_ref(), attempts.container, world);
    let age = cx.now - attempts.first;
    let whom = match (target, attempts.container) {
        (None, None) => String::new(),
        (None, Some(_)) => format!(", held up by {},", about.text()),
        (Some(_), _) => format!(" for {}", about.text()),
    };
    let obstacle = attempts.scene.obstacle();
    let why = obstacle.as_ref().map_or(String::new(), |obstacle| format!(": {}", obstacle.what));
    Report {
        layer: Layer::Runtime,
        summary: format!("the kubelet's {method} call{whom} has been unfinished for over {}{why}", Span(age)),
        about,
        evidence: json!({
            "call": method,
            "first_attempt_at": cx.date(attempts.first),
            "age_seconds": age.as_secs(),
            "attempts": attempts.failures.saturating_add(1),
            "grace_seconds": (method.verb() == Verb::Stop).then_some(attempts.grace.as_secs()),
            "threads": attempts.scene.evidence(),
        }),
        next_step: obstacle.map_or_else(
            || {
                "The wait is inside the runtime, or in a plugin that it calls. Before restarting it, save its goroutines: \
                 SIGUSR1 makes containerd and CRI-O write them out. Restarting the kubelet will not help."
                    .to_owned()
            },
            |obstacle| obstacle.next_step,
        ),
    }
}
