//! Where a pod's time has gone.

use std::time::Duration;

use super::{DeathView, SpanView, StageView};
use crate::{
    engine::Engine,
    names::{PodUid, Source},
    time::{Instant, seconds},
    world::{
        pod::Pod,
        spans::{Span, UNWATCHED, by_stage},
        stage::Stage,
    },
};

impl Engine {
    pub(super) fn stage_view(&self, pod: Option<(&PodUid, &Pod)>, deaths: &[DeathView], now: Instant) -> StageView {
        let Some((uid, pod)) = pod else {
            let age_seconds = deaths.last().map_or(0.0, |last| last.age_seconds);
            return StageView {
                // An agent that has only just started has no record of a pod that runs either.
                name: if self.is_up(Source::Kernel) { Stage::Ended } else { Stage::Unknown },
                age_seconds,
                waiting_for: None,
                stack: Vec::new(),
                is_stack_telling: false,
            };
        };
        let (progress, position) = (&pod.progress, self.world.position(uid, pod));
        let description = position.description;
        StageView {
            name: progress.stage,
            age_seconds: seconds(now - progress.stage_since),
            waiting_for: description
                .what
                .filter(|_| position.stage == progress.stage)
                .or(progress.spans.waiting_for.clone()),
            stack: self.world.worker_stack(uid).map(|stack| stack.evidence()).unwrap_or_default(),
            is_stack_telling: description.is_told_by_stack,
        }
    }

    pub(super) fn span_views(&self, pod: &Pod, now: Instant) -> Vec<SpanView> {
        let spans = pod.progress.spans(now);
        let created = pod.details().and_then(|details| details.created_at).map(|at| self.world.instant_of(at));
        // The API rounds its times down to the second.
        let unwatched = created.zip(spans.first()).filter(|(created, (first, _))| {
            !pod.progress.spans.is_whole && first.began - *created > Duration::from_secs(1)
        });
        let waiting_for = Some(UNWATCHED.to_owned());
        let unwatched =
            unwatched.map(|(began, (first, _))| (Span { began, waiting_for, ..Span::default() }, first.began));
        (unwatched.into_iter().chain(spans))
            .map(|(span, end)| SpanView {
                stage: span.stage,
                began_at: self.world.date(span.began),
                seconds: seconds(end - span.began),
                waiting_for: span.waiting_for,
            })
            .collect()
    }
}

/// Completes "it started …". `None` unless the agent saw it arrive, or if it may have started and gone unseen.
pub fn started(pod: &Pod, now: Instant) -> Option<String> {
    let progress = &pod.progress;
    let is_over = progress.deleted.is_some() || progress.stage == Stage::Ended;
    let mut spans = progress.spans(now);
    // A container that its startup probe stops is still on its way up.
    let last = spans.iter().rposition(|(span, _)| match progress.spans.started {
        Some(started) => span.began < started,
        None => !is_over || (!span.stage.is_stop() && span.stage != Stage::Ended),
    });
    spans.truncate(last? + 1);
    let has_gap = spans.iter().any(|(span, _)| span.waiting_for.as_deref() == Some(UNWATCHED));
    let (took, stages) = by_stage(spans).filter(|_| progress.spans.is_whole)?;
    Some(match progress.spans.started {
        Some(_) => format!("in {took}: {stages}"),
        None if is_over && has_gap => return None,
        None if is_over => format!("never, in {took}: {stages}"),
        None => format!("not yet, after {took}: {stages}"),
    })
}

/// Completes "it has been stopping …", while it does.
pub fn stopping(pod: &Pod, now: Instant) -> Option<String> {
    let mut spans = pod.progress.spans(now);
    let has_ended = spans.pop_if(|(span, _)| span.stage == Stage::Ended).is_some();
    let first = spans.iter().rposition(|(span, _)| !span.stage.is_stop()).map_or(0, |last| last + 1);
    let (took, stages) = by_stage(spans.split_off(first)).filter(|_| !has_ended || pod.progress.deleted.is_some())?;
    Some(format!("{} {took}: {stages}", if has_ended { "took" } else { "for" }))
}
