//! The log: one line an event, on stderr. It holds each finding whole, since `kubectl exec` may not work when it matters.

mod queue;

use std::{io, sync::Arc, thread, time::Duration};

use plegwatch_answers::terminal::plain;
use plegwatch_engine::{Change, Finding, explain::ExitView};
use tracing::{Level, info, warn};
use tracing_subscriber::{Layer as _, filter::Targets, fmt, layer::SubscriberExt as _, util::SubscriberInitExt as _};

use self::queue::Queue;
use crate::{
    cli::LogFormat,
    state::{Agent, Stage},
};

const FLUSH_DEADLINE: Duration = Duration::from_secs(1);

pub struct Log(Arc<Queue>);

impl Log {
    /// From now on, no thread but the log's own waits for stderr.
    pub fn start(format: LogFormat, level: Level, agent: &Arc<Agent>) -> io::Result<Self> {
        let agent = Arc::clone(agent);
        let queue = Arc::new(Queue::new(move || agent.lost(Stage::Log, 1)));
        let lines = fmt::layer().with_writer(Arc::clone(&queue)).with_target(false);
        let lines = match format {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
        };
        // Libraries stay silent: some log the bodies that they fail to parse.
        tracing_subscriber::registry().with(lines.with_filter(Targets::new().with_target("plegwatch", level))).init();
        let report = |dropped| {
            warn!(
                dropped,
                "{dropped} lines were dropped while the log was not read; `plegwatch findings --all` has the findings"
            );
        };
        let own = Arc::clone(&queue);
        thread::Builder::new().name("log".into()).spawn(move || own.write_to(io::stderr(), report))?;
        Ok(Self(queue))
    }

    pub fn write_raw(&self, line: &str) {
        self.0.push(line.as_bytes());
    }

    /// Waits a moment for what is queued.
    pub fn finish(self) {
        self.0.flush_within(FLUSH_DEADLINE);
    }
}

pub fn ended(ExitView { namespace, pod, pod_uid, death }: &ExitView) {
    if !death.is_routine() {
        info!(
            reason = death.reason.as_str(),
            namespace,
            pod,
            pod_uid = pod_uid.to_string(),
            workload = death.workload.as_ref().map(ToString::to_string),
            container = death.container,
            container_id = String::from(death.container_id),
            exit_code = death.exit_code,
            "container ended: it {}",
            plain(&death.description)
        );
    }
}

pub fn finding(change: Change, finding: &Finding) {
    let Finding { uid, node, kind, severity, cause, layer, summary, .. } = finding;
    let (id, kind, severity, summary) = (finding.id.0, kind.as_str(), severity.as_str(), plain(summary));
    if change == Change::Closed {
        return info!(
            id,
            uid,
            node,
            kind,
            severity,
            cause,
            because = finding.closed_because,
            "finding closed: {summary}"
        );
    }
    warn!(
        id,
        uid,
        node,
        kind,
        severity,
        cause,
        layer = layer.as_str(),
        namespace = finding.namespace,
        pod = finding.pod,
        pod_uid = finding.pod_uid.as_ref().map(ToString::to_string),
        container = finding.container,
        container_id = finding.container_id.map(String::from),
        caused_by = finding.caused_by.map(|cause| cause.0),
        evidence = %plain(&serde_json::to_string(&finding.evidence).unwrap_or_default()),
        next_step = finding.advice(),
        "finding {change}: {summary}"
    );
}
