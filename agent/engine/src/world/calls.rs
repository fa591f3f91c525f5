//! The kubelet's slow calls to the runtime. It gives one up after two minutes and makes it again, so a call's age is
//! counted from its first attempt.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Answered, World,
    container::{Container, Role},
    slack,
};
use crate::{
    names::{ContainerId, PodUid},
    observation::{Call, Focus, Handler, Method, Target, Verb},
    subject::{About, CallKey, Subject},
    table::Table,
    time::Instant,
    upstream::errors::CallError,
};

const MAX_CALLS: usize = 4096;

/// This many pods with slow calls are the node's affair.
pub const BACKLOG_PODS: usize = 3;

#[derive(Default)]
pub struct Attempts {
    pub first: Instant,
    /// When the attempt that is under way began.
    pub current: Option<Instant>,
    pub failures: u32,
    /// When the latest attempt that failed began.
    pub failed_attempt: Option<Instant>,
    pub last_failure: Option<Instant>,
    /// The runtime has refused the latest attempt, so it no longer hangs.
    pub is_answered: bool,
    /// How long its attempts may rightly take together. `None` while the request cannot be read.
    pub grace: Option<Duration>,
    /// For a listing, the container that the runtime did not answer for while it answered for others.
    pub held_up_by: Option<ContainerId>,
    /// The runtime's answer on a target that nothing else has heard of.
    pub lookup: Option<Answered>,
}

impl Attempts {
    /// Pod workers back off for up to 15 s before they try again.
    pub const RETRY_WINDOW: Duration = Duration::from_secs(30);

    pub fn overdue_at(&self, stale_after: Duration) -> Instant {
        self.first + self.grace.unwrap_or_default() + stale_after
    }

    /// Its grace, unless that is zero, which for an exec means no limit.
    pub fn timeout(&self) -> Option<Duration> {
        self.grace.filter(|grace| !grace.is_zero())
    }

    pub fn may_be_in_grace(&self, (method, _): &CallKey) -> bool {
        method.verb() == Verb::Stop && self.grace.is_none()
    }

    /// A prompt refusal is an answer. Only an attempt that was given up on adds to the call's age.
    fn fail(&mut self, at: Instant, stale_after: Duration) {
        let Some(began) = self.current.take() else { return };
        let given_up = at - began >= self.grace.unwrap_or_default() + slack(stale_after);
        let counts = given_up || (self.failures > 0 && at >= self.overdue_at(stale_after));
        self.failures = if counts { self.failures.saturating_add(1) } else { 0 };
        self.last_failure = Some(at);
    }
}

#[derive(Default)]
pub struct Calls(pub Table<CallKey, Attempts>);

impl Calls {
    pub fn under_way(&mut self, calls: &[Call]) {
        // A failure would have been reported, so a call that is no longer there has succeeded.
        let going_on: BTreeSet<_> = calls.iter().map(|call| (call.method, &call.target, call.began)).collect();
        self.0.retain(|(method, target), attempts| {
            attempts.current.is_none_or(|began| going_on.contains(&(*method, target, began)))
        });
        let mut oldest_first: Vec<_> = calls.iter().take(MAX_CALLS.saturating_sub(self.0.len())).collect();
        oldest_first.sort_by_key(|call| call.began);
        for call in oldest_first {
            let attempts = self.0.get_or_insert_with((call.method, call.target.clone()), Attempts::default);
            // A look at the map can be older than the news that the call has failed.
            if attempts.current.is_none() && attempts.failed_attempt != Some(call.began) {
                if attempts.failures == 0 {
                    (attempts.first, attempts.grace) = (call.began, call.grace);
                }
                (attempts.current, attempts.is_answered) = (Some(call.began), false);
            }
            attempts.grace = attempts.grace.or(call.grace);
        }
    }

    /// Those of which `calls` tells nothing new.
    pub fn known_among(&self, calls: &[Call]) -> BTreeSet<CallKey> {
        let key_if_known = |call: &Call| {
            let key = (call.method, call.target.clone());
            let attempts = self.0.get(&key)?;
            (attempts.current == Some(call.began) && attempts.grace == call.grace).then_some(key)
        };
        calls.iter().filter_map(key_if_known).collect()
    }

    /// The calls that a late agent finds all have the same beginning, so only their targets tell them apart.
    pub fn failed(
        &mut self,
        method: Method,
        target: Option<&Target>,
        began: Instant,
        at: Instant,
        stale_after: Duration,
    ) {
        let is_other = |key: &CallKey| key.1.as_ref().zip(target).is_some_and(|(its, failed)| its != failed);
        let is_it = |(key, attempts): &(&CallKey, &Attempts)| {
            key.0 == method && attempts.current == Some(began) && !is_other(key)
        };
        let key = self.0.iter().find(is_it).map(|(key, _)| key.clone());
        if let Some(attempts) = key.and_then(|key| self.0.get_mut(&key)) {
            attempts.fail(at, stale_after);
            attempts.failed_attempt = Some(began);
        }
        // Only the container's record tells whose call it is, and a dead sandbox's would be gone by the next try.
        if method.verb() == Verb::Stop && target.is_some() && self.0.len() < MAX_CALLS {
            let new = || Attempts { first: began, failed_attempt: Some(began), ..Attempts::default() };
            self.0.get_or_insert_with((method, target.cloned()), new).last_failure = Some(at);
        }
    }

    /// An error of the runtime's own ends a run of attempts that were given up on, unless it took about as long.
    /// CRI-O runs the OCI runtime to create a container, so a missing command fails that call for ever, and slowly on a
    /// busy node. That is an answer, however long it took.
    pub fn refused(&mut self, method: Method, target: &Target, error: &str, took: Duration, stale_after: Duration) {
        let goes_on = match CallError::of(Some(error)) {
            CallError::NoAnswer | CallError::NameInUse => true,
            _ if method == Method::CreateContainer => false,
            kind => kind == CallError::NoConnection || took >= slack(stale_after),
        };
        if let Some(attempts) = self.0.get_mut(&(method, Some(target.clone()))).filter(|_| !goes_on) {
            (attempts.failures, attempts.is_answered) = (0, attempts.current.is_none());
        }
    }

    /// The kubelet has stopped. The next one makes the same calls, if they are still needed.
    pub fn interrupt(&mut self, at: Instant, stale_after: Duration) {
        for ((method, _), attempts) in self.0.iter_mut() {
            // Or a kubelet that keeps restarting would give a stop that hangs a new grace period each time.
            let grace = attempts.timeout();
            let has_overrun = attempts.current.zip(grace).is_some_and(|(began, grace)| at > began + grace);
            // The next kubelet's first relist shows whether the runtime lists again.
            let is_listing = method.verb() == Verb::List && attempts.current.is_some();
            attempts.fail(at, stale_after);
            attempts.failures = attempts.failures.max((has_overrun || is_listing).into());
        }
    }

    /// A listing that is tried again and succeeds at once is never seen, but the relist that it belongs to is.
    pub fn relist_succeeded(&mut self) {
        self.0.retain(|(method, _), attempts| method.verb() != Verb::List || attempts.current.is_some());
    }

    /// Looked up and not searched for, since every review of a pod asks, and a sick node has a call for each pod.
    pub fn on(&self, target: Target) -> impl Iterator<Item = (&CallKey, &Attempts)> {
        let ends = self.0.keys().next().zip(self.0.keys().next_back());
        let may_have = move |method: &&Method| ends.is_some_and(|(first, last)| (first.0..=last.0).contains(method));
        let mut key = (Method::ExecSync, Some(target));
        Method::ALL.iter().filter(may_have).filter_map(move |method| {
            key.0 = *method;
            self.0.get_key_value(&key)
        })
    }

    pub fn any_on(&self, id: ContainerId) -> bool {
        self.on(Target::Container(id)).next().is_some()
    }

    pub fn unfinished(&self) -> impl Iterator<Item = (&CallKey, &Attempts)> {
        self.0.iter().filter(|(_, attempts)| attempts.current.is_some())
    }

    pub fn oldest(&self, verb: Verb) -> Option<Instant> {
        self.unfinished().filter(|((method, _), _)| method.verb() == verb).map(|(_, attempts)| attempts.first).min()
    }
}

/// A call that starts, changes or stops a pod.
pub struct PodCall<'a> {
    pub pod: PodUid,
    pub key: &'a CallKey,
    pub attempts: &'a Attempts,
    pub slow_from: Instant,
}

impl World {
    /// The kubelet's slow calls for the pod, the oldest first.
    pub fn calls_for(&self, uid: &PodUid) -> Vec<(&CallKey, &Attempts)> {
        if self.calls.0.is_empty() {
            return Vec::new();
        }
        let containers = self.containers_of(uid).map(|container| Target::Container(container.id));
        let targets = containers.chain([Target::Pod(uid.clone())]);
        let mut calls: Vec<_> = targets.flat_map(|target| self.calls.on(target)).collect();
        calls.sort_by_key(|(key, attempts)| (attempts.first, *key));
        calls
    }

    /// Each pod's oldest, the oldest first.
    pub fn pod_calls(&self) -> Vec<PodCall<'_>> {
        let calls = self
            .calls
            .unfinished()
            .filter(|(key, attempts)| key.0.verb().changes_a_pod() && !attempts.may_be_in_grace(key));
        let mut calls: Vec<_> = calls
            .filter_map(|(key, attempts)| {
                let pod = self.pod_of(&Subject::Call(key.clone()))?;
                Some(PodCall { pod, key, attempts, slow_from: attempts.overdue_at(self.slack()) })
            })
            .collect();
        calls.sort_by_key(|call| call.slow_from);
        let mut seen = BTreeSet::new();
        calls.retain(|call| seen.insert(call.pod.clone()));
        calls
    }

    /// The calls that news of `target` can bear on: those of its pod, and those that name nothing, as listings do.
    pub fn calls_near(&self, target: Option<Target>) -> Vec<CallKey> {
        let pod = match &target {
            Some(Target::Container(id)) => self.containers.get(id).map(|container| &container.pod),
            Some(Target::Pod(uid)) => Some(uid),
            None => None,
        };
        let aimed = match (pod, &target) {
            (Some(uid), _) => self.calls_for(uid),
            (None, Some(target)) => self.calls.on(target.clone()).collect(),
            // What the daemons' threads show is evidence for any call.
            (None, None) => return self.calls.0.keys().cloned().collect(),
        };
        let unaimed = Method::ALL.iter().map(|method| (*method, None)).filter(|key| self.calls.0.contains_key(key));
        let keys: BTreeSet<_> = unaimed.chain(aimed.into_iter().map(|(key, _)| key.clone())).collect();
        keys.into_iter().collect()
    }

    pub fn has_call_backlog(&self) -> bool {
        self.pod_calls().get(BACKLOG_PODS - 1).is_some_and(|call| call.slow_from <= self.now)
    }

    /// The container that a call is waiting for, where there is one.
    pub fn container_of_call(&self, key: &CallKey) -> Option<ContainerId> {
        match &key.1 {
            Some(Target::Container(id)) => Some(*id),
            Some(Target::Pod(uid)) => {
                // CRI-O's sandboxes have no process, so they look as if they were still starting.
                let is_made = |each: &&Container| key.0 == Method::RunPodSandbox || each.role != Role::Sandbox;
                self.containers_of(uid).filter(is_made).find(|each| self.truth(each).is_none()).map(|each| each.id)
            }
            None => self.calls.0.get(key)?.held_up_by,
        }
    }

    /// The runtime's goroutine that serves the call. A stack does not tell its pod, so all for that method must agree.
    pub fn handler_of(&self, (method, _): &CallKey, attempts: &Attempts) -> Option<&Handler> {
        let mut handlers = self.look(&Focus::Runtime, attempts.first)?.handlers.iter().filter(|it| it.serves(*method));
        let first = handlers.next()?;
        handlers.all(|other| other.place() == first.place()).then_some(first)
    }

    pub fn about_call(&self, key: &CallKey) -> About {
        let container = self.container_of_call(key);
        match (container.and_then(|id| self.containers.get(&id)), &key.1) {
            (Some(known), _) => self.about(known),
            (None, Some(Target::Pod(uid))) => self.about_pod(uid),
            (None, _) => About { container_id: container, ..About::default() },
        }
    }

    /// Since when the runtime is asked for each container alone, to find the one that holds a listing up. A listing
    /// takes each container's lock in turn.
    pub fn holder_sought_from(&self, (method, _): &CallKey, attempts: &Attempts) -> Option<Instant> {
        let is_sought = method.verb() == Verb::List && attempts.current.is_some() && attempts.held_up_by.is_none();
        is_sought.then(|| attempts.first + self.stale_after / 2)
    }
}
