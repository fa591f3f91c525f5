//! The samples that a container's life yields. Each is taken once, as soon as both of its ends are known.

use crate::{
    context::Context,
    detectors::unit_mismatch::{Claim, Field},
    names::{Layer, Source, Transition},
    output::{ContainerPhase, OffsetField, Sample},
    time::{CriTime, Instant, Unit},
    world::{
        container::{Container, Role},
        life::Moment,
    },
};

/// Takes the samples that are ready, and returns the timestamps whose units can now be judged.
pub fn measure(container: &mut Container, cx: &mut Context) -> Vec<Claim> {
    let mut claims = Vec::new();
    let created = container.life.created.and_then(Moment::exact);
    if let Some((sent, truth)) = container.claims.created_at.pair(created) {
        let field = if container.role == Role::Sandbox { Field::SandboxCreatedAt } else { Field::CreatedAt };
        claims.push(Claim { field, sent, truth });
    }
    if container.name().is_some() {
        for transition in Transition::ALL {
            if let Some(truth) = container.life.exact(*transition) {
                lags(container, *transition, truth, cx);
                claims.extend(offsets(container, *transition, truth, cx));
            }
        }
        phases(container, cx);
    }
    claims
}

fn lags(container: &mut Container, transition: Transition, truth: Instant, cx: &mut Context) {
    for layer in Layer::BELIEVERS {
        let learned = container.belief_mut(layer).learned(transition).pair(Some(truth));
        if let Some((learned, truth)) = learned
            && cx.sight.has_watched_since(layer.source(), truth)
        {
            cx.sample(Sample::Lag { layer, transition, lag: learned - truth });
        }
    }
}

fn offsets(container: &mut Container, transition: Transition, truth: Instant, cx: &mut Context) -> Option<Claim> {
    if let Some(((sent, arrived), _)) = container.event_claim(transition).pair(Some(truth)) {
        offset(OffsetField::EventCreatedAt, sent, truth, cx);
        if cx.sight.has_watched_since(Source::Runtime, truth) {
            cx.sample(Sample::EventDelay(arrived - truth));
        }
    }
    let (slot, label, field) = match transition {
        Transition::Start => (&mut container.claims.started_at, OffsetField::StartedAt, Field::StartedAt),
        Transition::Exit => (&mut container.claims.finished_at, OffsetField::FinishedAt, Field::FinishedAt),
    };
    let (sent, _) = slot.pair(Some(truth))?;
    offset(label, sent, truth, cx);
    Some(Claim { field, sent, truth })
}

fn offset(field: OffsetField, sent: CriTime, truth: Instant, cx: &mut Context) {
    if sent.is_set() {
        cx.sample(Sample::Offset { field, seconds: sent.read_as(Unit::Nanoseconds).seconds_after(cx.clock.at(truth)) });
    }
}

fn phases(container: &mut Container, cx: &mut Context) {
    let life = &mut container.life;
    for (phase, slot, from, to) in [
        (ContainerPhase::Setup, &mut life.setup, life.created, life.start),
        (ContainerPhase::Teardown, &mut life.teardown, life.end, life.removed),
    ] {
        if let Some(from) = from.and_then(Moment::exact) {
            slot.offer(from);
        }
        if let Some((from, to)) = slot.pair(to.and_then(Moment::exact)) {
            cx.sample(Sample::Phase { phase, took: to - from });
        }
    }
}
