//! `relist_stalled`: relists hang or keep failing. After three minutes the kubelet says "PLEG is not healthy".

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::call_stuck::{self, Calls};
use crate::{
    context::Context,
    finding::Kind,
    ledger::{Report, Subject},
    names::{Layer, Source},
    observation::{Method, Verb},
    output::Pleg,
    pleg::PlegWatch,
    sight::Sight,
    time::{Instant, Span},
    world::World,
};

/// The Generic PLEG rests for a second between relists.
const OVERDUE: Duration = Duration::from_secs(2);

/// Under the Evented PLEG a failed relist is not tried again for 300 s, which is no stall.
const STILL_FAILING: Duration = Duration::from_secs(10);

/// How long to wait for the stuck call behind it to be reported first, so that one cause alerts once.
const CAUSE_FIRST: Duration = Duration::from_secs(10);

const SUBJECT: Subject = Subject::Node(Layer::Cache);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Relists {
    last_success: Option<Instant>,
    last_end: Instant,
    /// When the first of an unbroken run of failures began.
    failing_since: Option<Instant>,
    failures: u32,
    failing_call: Option<Method>,
    under_way_since: Option<Instant>,
}

impl Relists {
    pub fn ended(&mut self, began: Instant, succeeded: bool, at: Instant) {
        if succeeded {
            *self = Self { last_success: Some(at), ..Self::default() };
        } else if self.failing_since.is_some() && began - self.last_end < STILL_FAILING {
            self.failures = self.failures.saturating_add(1);
        } else {
            (self.failing_since, self.failures) = (Some(began), 1);
        }
        (self.last_end, self.under_way_since) = (at, None);
    }

    pub fn under_way(&mut self, began: Option<Instant>) {
        self.under_way_since = began.filter(|began| *began >= self.last_end);
    }

    pub fn call_failed(&mut self, method: Method) {
        if method.verb() == Verb::List {
            self.failing_call = Some(method);
        }
    }

    /// Since when a successful relist has been owed. In the Generic PLEG's steady state that lies in the future.
    fn owed_since(&self, pleg: &PlegWatch, sight: &Sight, now: Instant) -> Option<Instant> {
        let silence = self.last_success.filter(|_| pleg.mode == Some(Pleg::Generic)).map(|success| success + OVERDUE);
        let latest = self.under_way_since.unwrap_or(now);
        let failing = self.failing_since.filter(|_| latest - self.last_end < STILL_FAILING);
        let since = [silence, failing, self.under_way_since].into_iter().flatten().min()?;
        // Relists that were lost with a full ring may have succeeded. One that is seen to be unfinished has not.
        Some(since.max(sight.since(Source::Kubelet)?).min(self.under_way_since.unwrap_or(Instant::NEVER)))
    }

    pub fn stalled_since(&self, pleg: &PlegWatch, sight: &Sight, now: Instant) -> Option<Instant> {
        self.owed_since(pleg, sight, now).filter(|since| *since <= now)
    }

    pub fn review(&self, calls: &Calls, pleg: &PlegWatch, world: &World, cx: &mut Context) {
        let since = self.owed_since(pleg, &cx.sight, cx.now);
        if since.is_none_or(|since| since > cx.now) {
            let because = if cx.sight.is_up(Source::Kubelet) { "relists have resumed" } else { "the kubelet stopped" };
            cx.close(Kind::RelistStalled, &SUBJECT, because);
        }
        if self.failing_since.is_some() {
            cx.reached(self.last_end + STILL_FAILING);
        }
        let Some(since) = since else { return };
        if cx.ledger.is_open(Kind::RelistStalled, &SUBJECT) || !cx.reached(since + cx.stale_after) {
            return;
        }
        let blocking = calls.unfinished().filter(|((method, _), _)| matches!(method.verb(), Verb::List | Verb::Status));
        let blocking = blocking.min_by_key(|(_, attempts)| attempts.first);
        let unreported = blocking.is_some_and(|((method, target), _)| {
            !cx.ledger.is_open(Kind::RuntimeCallStuck, &Subject::Call(*method, target.clone()))
        });
        if unreported && !cx.reached(since + cx.stale_after + CAUSE_FIRST) {
            return;
        }
        let about = blocking
            .map(|((_, target), attempts)| call_stuck::about(target.as_ref(), attempts.container, world))
            .unwrap_or_default();
        let call = blocking.map(|((method, _), _)| *method).or(self.failing_call);
        let (why, next_step) = match (blocking, call) {
            (Some(_), Some(call)) => (
                if about.container_id.is_some() {
                    format!("{call} hangs on {}", about.text())
                } else {
                    format!("{call} hangs")
                },
                "Free the stuck call: see the runtime_call_stuck finding. Restarting the kubelet will not help.",
            ),
            (_, Some(call)) if self.failures > 0 => (
                format!("{call} keeps failing"),
                "The runtime is down or refuses the call. Search the kubelet's log for \"GenericPLEG: Unable to retrieve pods\".",
            ),
            _ => (
                "no call to the runtime is stuck".to_owned(),
                "Either the kubelet is stopped or starved, or there are so many slow calls that a relist never ends. Look at \
                 its state and the node's CPU and memory pressure.",
            ),
        };
        let report = Report {
            layer: Layer::Cache,
            summary: format!(
                "no relist has succeeded for over {}, so the kubelet sees no container change: {why}",
                Span(cx.now - since)
            ),
            about,
            evidence: json!({
                "call": call,
                "failed_relists": self.failures,
                "last_success_at": self.last_success.map(|at| cx.date(at)),
                "unfinished_since": self.under_way_since.map(|at| cx.date(at)),
                "pleg_mode": pleg.mode,
            }),
            next_step: next_step.to_owned(),
        };
        cx.report(Kind::RelistStalled, SUBJECT, report);
    }
}
