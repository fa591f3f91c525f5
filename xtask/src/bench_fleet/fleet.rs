//! The series of a fleet with one bad node image. Only the metrics that a rule or a fleet panel reads are made.

use anyhow::{Result, bail};
use plegwatch_dashboards::rules;
use plegwatch_engine::{Kind, Layer, PodStage, Reason, Source, Transition, Unjudged};
use plegwatch_metrics::{Metric, Shape, catalogue};

use super::remote_write::Labels;

/// One node in this many runs the bad image, and has [`FAULTS`] open.
const BAD_IMAGE_EVERY: u32 = 10;
const FAULTS: [(&str, u32); 3] = [("unit_mismatch", 1), ("stale_cache", 10), ("status_resync_loop", 1)];

/// Each fails and starts slowly in every minute, on many nodes.
const SICK_WORKLOADS: u32 = 500;
/// With the series for all others, they fill an agent's room for slow starts.
const SICK_WORKLOADS_A_NODE: u32 = 7;

/// A series that every node has.
pub struct Template {
    metric: &'static Metric,
    labels: Labels,
}

pub struct Series {
    pub labels: Labels,
    first: f64,
    per_scrape: f64,
}

impl Series {
    pub fn value(&self, scrape: u32) -> f64 {
        self.first + self.per_scrape * f64::from(scrape)
    }
}

pub fn templates() -> Result<Vec<Template>> {
    let mut expressions: Vec<_> = rules::recordings().into_iter().map(|rule| rule.expr).collect();
    expressions.extend(rules::alerts().into_iter().map(|alert| alert.expr));
    expressions.extend(
        plegwatch_dashboards::fleet().panels().flat_map(|panel| &panel.queries).map(|query| query.expr.clone()),
    );
    let is_read = |metric: &&Metric| expressions.iter().any(|expr| expr.contains(metric.name));
    let differs_by_node =
        |metric: &&Metric| metric.labels.contains(&"namespace") || metric.name == catalogue::NODE_INFO.name;

    let mut templates = Vec::new();
    for metric in catalogue::ALL.iter().filter(is_read).filter(|metric| !differs_by_node(metric)) {
        let mut sets = vec![labels(&[("__name__", metric.name)])];
        for label in metric.labels {
            sets = crossed(&sets, label, &values_of(metric, label)?);
        }
        if let Shape::Histogram(bounds) = metric.shape {
            let bounds: Vec<_> = bounds.iter().map(|bound| format!("{bound:?}")).chain(["+Inf".to_owned()]).collect();
            sets = crossed(&crossed(&sets, "le", &bounds), "__name__", &[format!("{}_bucket", metric.name)]);
        }
        templates.extend(sets.into_iter().map(|labels| Template { metric, labels }));
    }
    Ok(templates)
}

fn values_of(metric: &Metric, label: &str) -> Result<Vec<String>> {
    fn words(all: impl IntoIterator<Item: ToString>) -> Vec<String> {
        all.into_iter().map(|each| each.to_string()).collect()
    }
    const LOSSES: &str = "kernel_ring kernel_map kernel_read kubelet_ring kubelet_map kubelet_read query_queue engine_table history log \
         kubernetes_events";
    Ok(match label {
        "kind" => words(Kind::ALL),
        "layer" => words(Layer::ABOVE_KERNEL),
        "transition" => words(Transition::ALL),
        "source" => words(Source::ALL),
        "reason" if metric.name == catalogue::ENDS.name => words(Reason::ALL),
        "reason" => words(Unjudged::ALL),
        "stage" if metric.name == catalogue::OLDEST_STAGE.name => words(PodStage::ALL),
        "stage" => words(LOSSES.split(' ')),
        _ => bail!("the values of the label `{label}` are unknown: add them to {}", file!()),
    })
}

fn crossed(sets: &[Labels], label: &str, values: &[impl AsRef<str>]) -> Vec<Labels> {
    let with =
        |set: &Labels, value: &str| set.clone().into_iter().chain([(label.to_owned(), value.to_owned())]).collect();
    sets.iter().flat_map(|set| values.iter().map(|value| with(set, value.as_ref()))).collect()
}

fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

pub fn series(node: u32, templates: &[Template]) -> Vec<Series> {
    let is_bad = node.is_multiple_of(BAD_IMAGE_EVERY);
    let present = |pairs: &[(&str, &str)]| Series { labels: labels(pairs), first: 1.0, per_scrape: 0.0 };
    let mut series: Vec<_> = templates.iter().map(|template| filled(template, is_bad)).collect();
    series.push(present(&[("__name__", "up")]));
    series.push(present(&[
        ("__name__", catalogue::NODE_INFO.name),
        ("version", env!("CARGO_PKG_VERSION")),
        ("kubelet_version", if is_bad { "v1.31.4" } else { "v1.34.3" }),
        ("kernel_version", &format!("6.12.{}", node % 7)),
        ("runtime", "containerd"),
        ("runtime_version", &format!("2.1.{}", node % 3)),
    ]));
    for (kind, open) in FAULTS.into_iter().filter(|_| is_bad) {
        series.extend((0..open).map(|pod| {
            let (name, pod) = (catalogue::FINDING_INFO.name, format!("web-{node}-{pod}"));
            present(&[
                ("__name__", name),
                ("kind", kind),
                ("namespace", "shop"),
                ("pod", &pod),
                ("container", "app"),
                ("cause", "unknown"),
            ])
        }));
    }
    series.extend(
        (0..SICK_WORKLOADS_A_NODE).flat_map(|slot| of_workload((node * SICK_WORKLOADS_A_NODE + slot) % SICK_WORKLOADS)),
    );
    let (name, instance) = (format!("node-{node:05}"), format!("node-{node:05}:9877"));
    let target = labels(&[("job", "plegwatch"), ("cluster", "bench"), ("node", &name), ("instance", &instance)]);
    for series in &mut series {
        series.labels.extend(target.clone());
    }
    series
}

fn of_workload(number: u32) -> [Series; 3] {
    let (namespace, workload) = (format!("team-{}", number % 50), format!("deployment/app-{number}"));
    let rising = |metric: Metric, more: &[(&str, &str)], per_scrape| {
        let names = [("__name__", metric.name), ("namespace", &namespace), ("workload", &workload)];
        Series { labels: labels(&[&names, more].concat()), first: 0.0, per_scrape }
    };
    [
        rising(catalogue::WORKLOAD_ENDS, &[("reason", "oom_container"), ("short_of", "memory")], 1.0),
        rising(catalogue::WORKLOAD_SLOW_STARTS, &[("stage", "image")], 1.0),
        rising(catalogue::WORKLOAD_SLOW_START_TIME, &[("stage", "image")], f64::from(10 + number)),
    ]
}

fn filled(Template { metric, labels }: &Template, is_bad: bool) -> Series {
    let label = |name| labels.get(name).map(String::as_str);
    let is = |other: Metric| metric.name == other.name;
    let (mut first, mut per_scrape) = (0.0, 0.0);
    if let Some(bound) = label("le").and_then(|bound| bound.parse::<f64>().ok()) {
        // Ten samples a scrape, spread evenly up to the node's worst lag.
        per_scrape = (10.0 * bound / if is_bad { 20.0 } else { 1.0 }).min(10.0).floor();
    } else if is(catalogue::SOURCE_UP) || is(catalogue::DETECTOR_ENABLED) {
        first = 1.0;
    } else if is_bad && is(catalogue::FINDINGS_OPEN) {
        first = FAULTS.into_iter().find(|(kind, _)| label("kind") == Some(kind)).map_or(0.0, |(_, open)| open.into());
    } else if is_bad && is(catalogue::OLDEST_PENDING) && label("layer") == Some("cache") {
        per_scrape = super::SCRAPE_INTERVAL.as_secs_f64();
    }
    Series { labels: labels.clone(), first, per_scrape }
}
