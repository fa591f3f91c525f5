//! The metrics that describe the present, brought up to date for each scrape.

use std::fs;

use plegwatch_engine::{
    ContainerPhase, Engine, ExitCause, Kind, Layer, OffsetField, Pleg, PodStage, Reason, Source, Transition, Unjudged,
    Verb,
};
use plegwatch_metrics::{Store, catalogue::*};

use crate::{
    clock,
    memory::heap,
    state::{Agent, Stage},
};

/// Every series with fixed labels exists from the first scrape.
pub fn declare(metrics: &Store) {
    for layer in Layer::ABOVE_KERNEL {
        for transition in Transition::ALL {
            metrics.declare(&LAG, &[layer.as_str(), transition.as_str()]);
        }
    }
    for writer in Pleg::ALL {
        for result in ["accepted", "refused"] {
            metrics.declare(&CACHE_WRITES, &[writer.as_str(), result]);
        }
    }
    let by_one_label: [(_, Vec<_>); _] = [
        (&EXITS, ExitCause::ALL.iter().map(|cause| cause.as_str()).collect()),
        (&ENDS, Reason::ALL.iter().map(|reason| reason.as_str()).collect()),
        (&TIMESTAMP_OFFSET, OffsetField::ALL.iter().map(|field| field.as_str()).collect()),
        (&STAGE, PodStage::ALL.iter().filter(|stage| stage.is_timed()).map(|stage| stage.as_str()).collect()),
        (&CONTAINER_PHASE, ContainerPhase::ALL.iter().map(|phase| phase.as_str()).collect()),
        (&FINDINGS, Kind::ALL.iter().map(|kind| kind.as_str()).collect()),
        (&LOST_EVENTS, Stage::ALL.iter().map(|stage| stage.as_str()).collect()),
        (&RELISTS, vec!["succeeded", "failed"]),
    ];
    for (metric, values) in by_one_label {
        for value in values {
            metrics.declare(metric, &[value]);
        }
    }
    for metric in [&EVENT_DELAY, &WORKER_WAIT, &RELIST_DURATION, &CRI_SUBSCRIBED, &DISK_ERRORS] {
        metrics.declare(metric, &[]);
    }
}

pub fn refresh(agent: &Agent) {
    let metrics = &agent.metrics;
    {
        let engine = agent.engine.lock();
        node(&engine, metrics);
        // A zero would resolve the alerts of findings that are still open.
        if !agent.is_reading_its_past() {
            findings(&engine, metrics);
        }
    }
    let versions = agent.node.lock().versions.clone();
    metrics.clear(&NODE_INFO);
    let labels =
        [&versions.plegwatch, &versions.kernel, &versions.kubelet, &versions.runtime, &versions.runtime_version];
    let api = agent.api_is_off.get().map_or("on", |()| "off");
    metrics.set(&NODE_INFO, &[&labels.map(String::as_str)[..], &[api]].concat(), 1.0);
    agent.workloads.lock().publish(metrics, clock::now());
    process(metrics);
    let history = agent.history.lock().heap_bytes();
    metrics.set(&HEAP, &[], heap::bytes_in_use().saturating_sub(history) as f64);
}

fn node(engine: &Engine, metrics: &Store) {
    let now = clock::now();
    metrics.set(&ENGINE_AGE, &[], (now - engine.now()).as_secs_f64());
    let blind = engine.blind_at(now);
    for kind in Kind::ALL {
        metrics.set(&DETECTOR_ENABLED, &[kind.as_str()], (!blind.contains(kind)).into());
    }
    let unjudged: Vec<_> = engine.unjudged().collect();
    for reason in Unjudged::ALL {
        metrics.set(&UNJUDGED, &[reason.as_str()], unjudged.iter().filter(|each| *each == reason).count() as f64);
    }
    for layer in Layer::ABOVE_KERNEL {
        metrics.set(&OLDEST_PENDING, &[layer.as_str()], engine.oldest_pending(layer, now).as_secs_f64());
    }
    for verb in Verb::ALL {
        metrics.set(&OLDEST_CALL, &[verb.as_str()], engine.oldest_call(*verb, now).as_secs_f64());
    }
    for stage in PodStage::ALL {
        metrics.set(&OLDEST_STAGE, &[stage.as_str()], engine.oldest_in_stage(*stage, now).as_secs_f64());
    }
    // The latest relists may still be in the ring.
    metrics.set(&RELIST_AGE, &[], engine.relist_age(engine.now()).as_secs_f64());
    for source in Source::ALL {
        metrics.set(&SOURCE_UP, &[source.as_str()], engine.is_up(*source).into());
    }
    for mode in Pleg::ALL {
        metrics.set(&PLEG_MODE, &[mode.as_str()], (engine.pleg_mode() == Some(*mode)).into());
    }
    metrics.set(&PLEG_FALLBACK, &[], engine.pleg_fell_back().into());
    metrics.set(&TRACKED, &["containers"], engine.tracked_containers() as f64);
    metrics.set(&TRACKED, &["pods"], engine.tracked_pods() as f64);
}

fn findings(engine: &Engine, metrics: &Store) {
    let all = engine.findings();
    let mut open: Vec<_> = all.iter().filter(|finding| finding.open).collect();
    for kind in Kind::ALL {
        let of_kind = || open.iter().filter(|finding| finding.kind == *kind);
        let explained = of_kind().filter(|finding| finding.caused_by.is_some());
        metrics.set(&FINDINGS_OPEN, &[kind.as_str()], of_kind().count() as f64);
        metrics.set(&FINDINGS_EXPLAINED, &[kind.as_str()], explained.count() as f64);
    }
    // Causes come before what they explain, so that the cap never hides one.
    open.sort_by_key(|finding| (finding.caused_by.is_some(), finding.severity));
    metrics.clear(&FINDING_INFO);
    for finding in open.iter().take(MAX_FINDING_INFO) {
        let [namespace, pod, container] =
            [&finding.namespace, &finding.pod, &finding.container].map(|name| name.as_deref().unwrap_or_default());
        let root = finding.caused_by.and_then(|id| all.iter().find(|other| other.id == id));
        let root = root.map_or("", |root| root.kind.as_str());
        metrics.set(&FINDING_INFO, &[finding.kind.as_str(), namespace, pod, container, &finding.cause, root], 1.0);
    }
}

fn process(metrics: &Store) {
    metrics.set(&PROCESS_CPU, &[], clock::cpu_time().as_secs_f64());
    let statm = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    if let Some(pages) = statm.split(' ').nth(1).and_then(|pages| pages.parse::<f64>().ok()) {
        metrics.set(&PROCESS_MEMORY, &[], pages * rustix::param::page_size() as f64);
    }
    if let Ok(fds) = fs::read_dir("/proc/self/fd") {
        metrics.set(&PROCESS_FDS, &[], fds.count() as f64);
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Arc, time::Duration};

    use plegwatch_engine::snapshot::Inheritance;
    use plegwatch_metrics::Format;

    use super::*;

    fn counts_findings(agent: &Agent) -> bool {
        refresh(agent);
        agent.metrics.encode(Format::Prometheus).unwrap().contains("plegwatch_findings_open{")
    }

    #[test]
    fn findings_are_not_counted_until_the_state_folder_is_read_or_fails() {
        let [working, failing] = [(); 2].map(|()| Agent::new(Duration::from_secs(60), 1 << 20));
        let archive = working.archive.get_or_init(Arc::default);
        assert!(!counts_findings(&working));
        *archive.inheritance.lock() = Some(Inheritance::default());
        *archive.segments.lock() = Some(Vec::new());
        assert!(!counts_findings(&working));
        *archive.inheritance.lock() = None;
        assert!(counts_findings(&working));

        failing.archive.get_or_init(Arc::default).health.set_trouble(Some("it is read-only".to_owned()));
        assert!(counts_findings(&failing));
    }
}
