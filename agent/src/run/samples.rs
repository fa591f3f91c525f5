//! Files the engine's samples under their metrics.

use plegwatch_engine::Sample;
use plegwatch_metrics::{Store, catalogue::*};

pub fn record(metrics: &Store, sample: Sample) {
    match sample {
        Sample::Lag { layer, transition, lag } => {
            metrics.add(&LAG, &[layer.as_str(), transition.as_str()], lag.as_secs_f64())
        }
        Sample::Offset { field, seconds } => metrics.add(&TIMESTAMP_OFFSET, &[field.as_str()], seconds),
        Sample::Phase { phase, took } => metrics.add(&CONTAINER_PHASE, &[phase.as_str()], took.as_secs_f64()),
        Sample::EventDelay(delay) => metrics.add(&EVENT_DELAY, &[], delay.as_secs_f64()),
        Sample::CacheWrite { writer, accepted } => {
            metrics.add(&CACHE_WRITES, &[writer.as_str(), if accepted { "accepted" } else { "refused" }], 1.0);
        }
        Sample::Exit(cause) => metrics.add(&EXITS, &[cause.as_str()], 1.0),
        Sample::Stage { stage, took } => metrics.add(&STAGE, &[stage.as_str()], took.as_secs_f64()),
        Sample::WorkerWait(wait) => metrics.add(&WORKER_WAIT, &[], wait.as_secs_f64()),
        Sample::Relist { took, succeeded } => {
            metrics.add(&RELISTS, &[if succeeded { "succeeded" } else { "failed" }], 1.0);
            metrics.add(&RELIST_DURATION, &[], took.as_secs_f64());
        }
    }
}
