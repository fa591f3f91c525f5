//! What the text and the page of a timeline both say of a step.

use plegwatch_wire::{Step, Timeline};

pub fn time_of_day(step: &Step) -> &str {
    step.time.split_once('T').map_or(&step.time, |(_, time)| time.trim_end_matches('Z'))
}

/// Its name, and enough of its ID to tell one run from the next. In the node's timeline, its pod comes first.
pub fn container(timeline: &Timeline, step: &Step) -> String {
    let pod = step.namespace.as_ref().zip(step.pod.as_ref()).map(|(namespace, pod)| format!("{namespace}/{pod}"));
    let pod = pod.or_else(|| Some(step.pod_uid.clone())).filter(|pod| timeline.pod.is_none() && !pod.is_empty());
    let id = step.container_id.as_ref().map(|id| format!("{id:.6}"));
    pod.iter().chain(&step.container).chain(&id).map(String::as_str).collect::<Vec<_>>().join(" ")
}
