//! Every metric that the agent serves. Names and labels are public: they may be added, never changed.

use crate::{
    Metric,
    Shape::{Counter, Gauge, Histogram},
};

/// Finest around the Generic PLEG's one-second period.
const LAG_BUCKETS: &[f64] = &[0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.5, 5.0, 10.0, 30.0, 60.0, 180.0];
/// Few, since each of thirteen stages has them all.
const STAGE_BUCKETS: &[f64] = &[1.0, 10.0, 60.0];
const WAIT_BUCKETS: &[f64] = &[0.01, 0.1, 0.5, 1.0, 3.0, 10.0, 120.0];
/// A wrong unit is off by decades, and lands beyond the outermost bounds, which are a day.
const OFFSET_BUCKETS: &[f64] = &[-86400.0, -10.0, -1.0, -0.1, -0.01, 0.0, 0.01, 0.1, 1.0, 10.0, 86400.0];

/// These share what the other metrics leave of an agent's 600 series.
pub const MAX_FINDING_INFO: usize = 32;
pub const MAX_WORKLOAD_ENDS: usize = 20;
/// For each of the two metrics.
pub const MAX_WORKLOAD_SLOW_STARTS: usize = 8;
/// The workload under which an agent counts those that do not fit.
pub const OTHER: &str = "(other)";

macro_rules! catalogue {
    ($($constant:ident: $shape:expr, $name:literal {$($label:ident),*} $help:literal;)*) => {
        $(#[doc = $help]
        pub const $constant: Metric =
            Metric { name: $name, shape: $shape, labels: &[$(stringify!($label)),*], help: $help };)*

        pub const ALL: &[Metric] = &[$($constant),*];
    };
}

catalogue! {
    LAG: Histogram(LAG_BUCKETS), "plegwatch_lag_seconds" {layer, transition}
        "Time from a container's start or exit in the kernel to a layer knowing of it";
    OLDEST_PENDING: Gauge, "plegwatch_oldest_pending_seconds" {layer}
        "Age of the oldest kernel event that a layer should know and does not";
    TIMESTAMP_OFFSET: Histogram(OFFSET_BUCKETS), "plegwatch_timestamp_offset_seconds" {field}
        "A time that the runtime or the kubelet claims, minus the kernel's";
    CONTAINER_PHASE: Histogram(WAIT_BUCKETS), "plegwatch_container_phase_seconds" {phase}
        "Time from a container's cgroup being made to its exec, and from its exit to the cgroup's removal";
    STAGE: Histogram(STAGE_BUCKETS), "plegwatch_stage_seconds" {stage}
        "Time that pods spend in each stage of a start or a stop";
    EVENT_DELAY: Histogram(WAIT_BUCKETS), "plegwatch_cri_event_delay_seconds" {}
        "Time from a container's start or exit in the kernel to the arrival of its CRI event";
    CRI_SUBSCRIBED: Gauge, "plegwatch_cri_events_subscribed" {}
        "1 while the agent holds its own subscription to CRI events";
    CACHE_WRITES: Counter, "plegwatch_cache_writes_total" {writer, result}
        "Writes to the kubelet's pod cache";
    WORKER_WAIT: Histogram(WAIT_BUCKETS), "plegwatch_worker_wait_seconds" {}
        "Time that pod workers wait on the kubelet's pod cache";
    RELISTS: Counter, "plegwatch_relists_total" {result}
        "Relists that have ended";
    RELIST_DURATION: Histogram(WAIT_BUCKETS), "plegwatch_relist_duration_seconds" {}
        "Time that relists take";
    RELIST_AGE: Gauge, "plegwatch_relist_age_seconds" {}
        "For how long relists have been hanging or failing; 0 while they succeed";
    OLDEST_CALL: Gauge, "plegwatch_oldest_runtime_call_seconds" {call}
        "Age, across retries, of the kubelet's oldest unfinished call of each kind to the runtime";
    EXITS: Counter, "plegwatch_container_exits_total" {cause}
        "Containers that have ended, by the cause that the kernel saw";
    ENDS: Counter, "plegwatch_container_ends_total" {reason}
        "Containers that have ended or failed to start, by the reason";
    WORKLOAD_ENDS: Counter, "plegwatch_workload_ends_total" {namespace, workload, reason, short_of}
        "Ends that were not routine, by workload, and the resource that was short";
    WORKLOAD_SLOW_STARTS: Counter, "plegwatch_workload_slow_starts_total" {namespace, workload, stage}
        "Starts of pods that took 10 s or more, by workload and the stage that took longest";
    WORKLOAD_SLOW_START_TIME: Counter, "plegwatch_workload_slow_start_seconds_total" {namespace, workload, stage}
        "Time that those starts took";
    OLDEST_STAGE: Gauge, "plegwatch_oldest_stage_seconds" {stage}
        "For how long the pod that has been longest in each stage has been there; 0 with none";
    PLEG_MODE: Gauge, "plegwatch_pleg_mode" {mode}
        "1 for the PLEG that is seen at work; 0 for both until one is";
    PLEG_FALLBACK: Gauge, "plegwatch_pleg_fallback" {}
        "1 when the kubelet was meant to use the Evented PLEG and has fallen back to relisting";
    FINDINGS: Counter, "plegwatch_findings_total" {kind}
        "Findings opened";
    FINDINGS_OPEN: Gauge, "plegwatch_findings_open" {kind}
        "Findings open now";
    FINDINGS_EXPLAINED: Gauge, "plegwatch_findings_explained" {kind}
        "Open findings that another finding causes, and that should raise no alert of their own";
    DETECTOR_ENABLED: Gauge, "plegwatch_detector_enabled" {kind}
        "0 where this node cannot fully support a detector, and for all of them while the engine is stalled";
    UNJUDGED: Gauge, "plegwatch_unjudged_containers" {reason}
        "Containers that are said to run and cannot be compared with the kernel";
    ENGINE_AGE: Gauge, "plegwatch_engine_age_seconds" {}
        "Time since the engine last ran. Over 5, the other gauges are that old";
    FINDING_INFO: Gauge, "plegwatch_finding_info" {kind, namespace, pod, container, cause, explained_by}
        "1 for whatever an open finding affects, for at most 32 findings";
    SOURCE_UP: Gauge, "plegwatch_source_up" {source}
        "1 while a source delivers";
    LOST_EVENTS: Counter, "plegwatch_lost_events_total" {stage}
        "Events that were lost, by where";
    DISK_ERRORS: Counter, "plegwatch_disk_errors_total" {}
        "Times that the state folder or the recording could not be written, hung, or was found damaged";
    RECORDS: Counter, "plegwatch_ring_records_total" {side}
        "Records that the kernel programs produced, and that the agent consumed";
    TRACKED: Gauge, "plegwatch_tracked" {table}
        "Entries in the agent's tables";
    MAP_ENTRIES: Gauge, "plegwatch_map_entries" {map}
        "Entries in each kernel hash map";
    MAP_CAPACITY: Gauge, "plegwatch_map_capacity" {map}
        "Room in each kernel hash map";
    PROGRAM_RUN_TIME: Counter, "plegwatch_program_run_seconds_total" {program}
        "Time spent in each kernel program, counted only while the kernel keeps BPF statistics";
    PROGRAM_RUNS: Counter, "plegwatch_program_runs_total" {program}
        "Runs of each kernel program, counted only while the kernel keeps BPF statistics";
    NODE_INFO: Gauge, "plegwatch_node_info" {version, kernel_version, kubelet_version, runtime, runtime_version, api}
        "1, with the versions of the agent and of the node's software";
    HEAP: Gauge, "plegwatch_heap_bytes" {}
        "The agent's heap in use, without the history, which fills up to its limit";
    PROCESS_CPU: Counter, "process_cpu_seconds_total" {}
        "The agent's CPU time";
    PROCESS_MEMORY: Gauge, "process_resident_memory_bytes" {}
        "The agent's resident memory";
    PROCESS_FDS: Gauge, "process_open_fds" {}
        "The agent's open file descriptors";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_lists_exactly_these_metrics() {
        let row = |metric: &Metric| {
            let labels = format!("{{{}}}", metric.labels.join(",")).replace("{}", "");
            let shape = match metric.shape {
                Counter => "counter",
                Gauge => "gauge",
                Histogram(_) => "histogram",
            };
            format!("| `{}{labels}` | {shape} | {} |\n", metric.name, metric.help)
        };
        let table = format!("|---|---|---|\n{}\n", ALL.iter().map(row).collect::<String>());
        assert!(
            include_str!("../../../docs/monitoring.md").contains(&table),
            "docs/monitoring.md should have:\n{table}"
        );
    }
}
