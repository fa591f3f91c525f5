//! A pod's life as a list of spans, each beginning where the one before ends. The open one is its stage.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use super::{progress::Progress, stage::Stage};
use crate::{
    names::PodName,
    time::{Elapsed, Instant},
};

/// With the open one, and without that for the time before the agent. The first half stays, since it holds the pod's start.
const SPANS_KEPT: usize = 63;

/// A restart of the agent that is shorter than this leaves no span of its own.
const SHORTEST_GAP: Duration = Duration::from_secs(1);

pub const UNWATCHED: &str = "something that passed while no agent watched";

const SHORTEST_TOLD: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Span {
    pub stage: Stage,
    pub began: Instant,
    /// The last thing that it waited for there.
    pub waiting_for: Option<String>,
    /// For how long its pull waited for another pod's.
    pub queued: Option<(Duration, PodName)>,
}

#[derive(Clone, Default)]
pub struct Spans {
    pub closed: VecDeque<Span>,
    /// These two are the open span's.
    pub waiting_for: Option<String>,
    pub queued: Option<(Duration, PodName)>,
    /// The agent saw the pod arrive, so the first span's beginning is no estimate.
    pub is_whole: bool,
    /// When its first start was over.
    pub started: Option<Instant>,
    /// When an earlier run of the agent last saw the open span, and when this one took it over.
    pub unwatched: Option<(Instant, Instant)>,
}

/// When a stage began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Began {
    At(Instant),
    Now,
    /// The kubelet was found at it when the probes went on.
    Unseen,
}

impl Progress {
    /// Returns the span that this closes, if all of it was seen. `estimate` is for a beginning that was not.
    pub fn enter(
        &mut self,
        stage: Stage,
        began: Began,
        estimate: Option<Instant>,
        now: Instant,
    ) -> Option<(Stage, Duration)> {
        let estimate = estimate.map(|estimate| estimate.min(now));
        if let Some((last_seen, _)) = self.spans.unwatched.take() {
            // A container may have gone once round since.
            let is_anew = matches!(stage, Stage::Running | Stage::BackOff) && estimate > Some(last_seen);
            if stage != self.stage || is_anew {
                let began = estimate.unwrap_or(now).max(last_seen);
                if began - last_seen > SHORTEST_GAP {
                    self.open(Stage::Unknown, last_seen);
                    self.spans.waiting_for = Some(UNWATCHED.to_owned());
                }
                self.open(stage, began);
            }
            return None;
        }
        let is_first = self.spans.closed.is_empty();
        let is_guess = is_first && !self.spans.is_whole;
        let is_corrected =
            self.stage == Stage::Unknown || (is_guess && began == Began::Unseen && !self.stage.is_rest());
        if is_first && (stage == self.stage || is_corrected) {
            let first_seen = if self.stage_since == Instant::default() && self.stage == Stage::Unknown {
                now
            } else {
                self.stage_since
            };
            let exact = if let Began::At(at) = began { Some(at) } else { None };
            // A pod that has been a riddle for long has not been in this stage all the while.
            let is_same_wait = stage == self.stage || exact.is_none_or(|at| at <= first_seen);
            if is_same_wait {
                self.stage = stage;
                self.stage_since =
                    estimate.filter(|_| is_guess).map_or(first_seen, |estimate| estimate.min(first_seen));
                return None;
            }
            self.stage_since = first_seen;
        }
        if stage == self.stage {
            return None;
        }
        let (left, since) = (self.stage, self.stage_since);
        self.open(stage, if let Began::At(at) = began { at.min(now) } else { now });
        (self.stage_since > since && !is_guess).then(|| (left, self.stage_since - since))
    }

    /// The time in which a pod ran and was not yet Ready gets its own name once that is over.
    pub fn became_ready(&mut self, now: Instant) -> Duration {
        let took = now - self.stage_since;
        self.stage = Stage::Probes;
        self.open(Stage::Running, now);
        took
    }

    /// A span that turns out to have taken no time is dropped.
    fn open(&mut self, stage: Stage, began: Instant) {
        let spans = &mut self.spans;
        let (waiting_for, queued) = (spans.waiting_for.take(), spans.queued.take());
        if began > self.stage_since {
            spans.closed.push_back(Span { stage: self.stage, began: self.stage_since, waiting_for, queued });
            self.stage_since = began;
        } else if let Some(earlier) = spans.closed.pop_back_if(|earlier| earlier.stage == stage) {
            (self.stage_since, spans.queued) = (earlier.began, earlier.queued);
        }
        self.stage = stage;
        if spans.closed.len() >= SPANS_KEPT {
            spans.closed.remove(SPANS_KEPT / 2 + 1);
            let middle = &mut spans.closed[SPANS_KEPT / 2];
            let waiting_for = Some("one thing after another: these spans are too many to keep".to_owned());
            *middle = Span { stage: Stage::Unknown, began: middle.began, waiting_for, queued: None };
        }
    }

    /// `None` unless the agent saw that.
    pub fn arrived(&self) -> Option<Instant> {
        self.spans.is_whole.then(|| self.spans.closed.front().map_or(self.stage_since, |first| first.began))
    }

    pub fn stage_at(&self, at: Instant) -> Stage {
        let closed = self.spans.closed.iter().rfind(|span| span.began <= at).filter(|_| at < self.stage_since);
        closed.map_or(self.stage, |span| span.stage)
    }

    /// Each span with its end, the open one last.
    pub fn spans(&self, now: Instant) -> Vec<(Span, Instant)> {
        let Spans { closed, waiting_for, queued, .. } = self.spans.clone();
        let open = Span { stage: self.stage, began: self.stage_since, waiting_for, queued };
        let ends = closed.iter().skip(1).map(|next| next.began).chain(closed.back().map(|_| open.began)).chain([now]);
        let ends: Vec<_> = ends.collect();
        closed.into_iter().chain([open]).zip(ends).collect()
    }
}

/// The time that each stage has taken in all, the longest first.
pub fn totals(spans: &[(Span, Instant)]) -> Vec<(Stage, Duration)> {
    let mut totals = BTreeMap::<Stage, Duration>::new();
    for (span, end) in spans {
        *totals.entry(span.stage).or_default() += *end - span.began;
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, took)| std::cmp::Reverse(*took));
    totals
}

/// Their whole time, and words such as "image 1m06s (1m05s of it behind shop/big-0), sandbox 2.1s".
pub fn by_stage(spans: Vec<(Span, Instant)>) -> Option<(Elapsed, String)> {
    let whole = spans.last()?.1 - spans.first()?.0.began;
    let totals = totals(&spans);
    let notable = totals.iter().enumerate().filter(|(place, (_, took))| *place == 0 || *took >= SHORTEST_TOLD);
    let words = notable.map(|(_, (stage, took))| {
        let queued = spans.iter().filter(|(span, _)| span.stage == *stage).find_map(|(span, _)| span.queued.as_ref());
        let queued =
            queued.map_or(String::new(), |(waited, pod)| format!(" ({} of it behind {pod})", Elapsed(*waited)));
        format!("{stage} {}{queued}", Elapsed(*took))
    });
    Some((Elapsed(whole), words.collect::<Vec<_>>().join(", ")))
}
