//! `clock_step`: the wall clock jumps against the monotonic one. Slewing moves both alike, so it never shows.

use serde_json::json;

use crate::{
    context::Context,
    finding::Kind,
    ledger::{About, Report, Subject},
    names::Layer,
    time::{Instant, WallClock, WallTime},
};

/// Below a leap second, and above the steps that NTP daemons make in normal work (128 ms).
const SMALLEST_STEP_SECONDS: f64 = 0.5;

pub fn clock_read(wall: WallTime, at: Instant, stepped_at: &mut Option<Instant>, cx: &mut Context) {
    let before = std::mem::replace(&mut cx.clock, WallClock::reading(wall, at));
    let step = wall.seconds_after(before.at(at));
    if !before.is_set() || step.abs() < SMALLEST_STEP_SECONDS {
        return;
    }
    *stepped_at = Some(cx.now);
    let (direction, effect) = if step < 0.0 {
        ("back", "Under the Evented PLEG the kubelet's cache refuses every status until the clock has caught up.")
    } else {
        ("forward", "Ages and durations that span the step are wrong, and leases and tokens expire early.")
    };
    let report = Report {
        layer: Layer::Kernel,
        about: About::default(),
        summary: format!("the node's clock jumped {direction} by {:.1}s", step.abs()),
        evidence: json!({ "step_seconds": (step * 1e3).round() / 1e3, "from": before.at(at).to_string(), "to": wall.to_string() }),
        next_step: format!(
            "{effect} Find what set the clock (the time daemon's log, or a paused VM), and make it slew instead."
        ),
    };
    cx.report(Kind::ClockStep, Subject::Node(Layer::Kernel), report);
}
