//! Times every rule, and every panel of Fleet and Workloads, on a real Prometheus that holds a generated fleet.

mod fleet;
mod prometheus;
mod remote_write;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use plegwatch_dashboards::{Dashboard, PanelType, Span, Variables, rules, rules::counts};

use prometheus::{Answer, Prometheus};
use remote_write::Batch;

const SCRAPE_INTERVAL: Duration = Duration::from_secs(30);
/// The longest window over which a rule takes a rate.
const RAW_HISTORY: Duration = Duration::from_secs(600);
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
/// Workloads that are counted once in the week, as Jobs and bare pods are.
const SHORT_LIVED: u32 = 20_000;
/// As many as Grafana asks for.
const BARS: u32 = 60;
const PANEL_BUDGET: Duration = Duration::from_secs(2);
const RUNS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// The size of the fleet. Prometheus needs about 0.5 MB a node
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..))]
    nodes: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let prometheus = Prometheus::start()?;
    let fleet = plegwatch_dashboards::fleet();
    load_fleet(&prometheus, options.nodes)?;

    heading("recording rule");
    for rule in rules::recorded::recordings() {
        record(&prometheus, &rule, fleet.range, SCRAPE_INTERVAL)?;
    }
    for group in counts::groups() {
        group.rules.iter().try_for_each(|rule| record(&prometheus, rule, WEEK, group.interval))?;
    }
    heading("alert");
    for alert in rules::alerts() {
        timed(&alert.name, || prometheus.query(&alert.expr))?;
    }

    let workloads = Dashboard { range: WEEK, ..plegwatch_dashboards::workloads() };
    for dashboard in [fleet, workloads] {
        time_panels(&prometheus, &dashboard)?;
    }
    println!("Prometheus's peak memory: {}", prometheus.peak_memory()?);
    Ok(())
}

/// Times the rule, and stores its result as if it had given that for all of `history`.
fn record(prometheus: &Prometheus, rule: &rules::Recording, history: Duration, interval: Duration) -> Result<()> {
    let mut results = timed(rule.name, || prometheus.query(&rule.expr))?.series;
    let mut batch = Batch::new(prometheus, history, interval);
    for (labels, value) in &mut results {
        labels.insert("__name__".to_owned(), rule.name.to_owned());
        batch.add(labels, |_| *value)?;
    }
    let of_workloads = results.iter().filter(|(labels, _)| labels.contains_key("workload"));
    for (job, (labels, value)) in (0..SHORT_LIVED).zip(of_workloads.cycle()) {
        let mut labels = labels.clone();
        labels.insert("workload".to_owned(), format!("job/batch-{job}"));
        batch.add_once(labels, history / SHORT_LIVED * job, *value);
    }
    batch.flush()
}

fn time_panels(prometheus: &Prometheus, dashboard: &Dashboard) -> Result<()> {
    let range = dashboard.range;
    heading(&format!("panel of {}, over {} hours", dashboard.title, range.as_secs() / 3600));
    let mut times = Vec::new();
    for panel in dashboard.panels() {
        let interval = if panel.panel_type == PanelType::Bars { range / BARS } else { SCRAPE_INTERVAL };
        let mut took = Duration::ZERO;
        for query in &panel.queries {
            let expr = query.filled(&Variables { range, interval, ..Variables::default() });
            let answer = timed(&panel.title, || match query.span {
                Span::Instant => prometheus.query(&expr),
                Span::Range => prometheus.query_range(&expr, range, interval),
            })?;
            ensure!(!answer.series.is_empty(), "\"{}\" is empty, so its time means nothing: {expr}", panel.title);
            took += answer.took;
        }
        times.push((took, &panel.title));
    }
    let (took, title) = times.iter().max().context("the dashboard has no panel")?;
    let verdict = if *took < PANEL_BUDGET { "within" } else { "OVER" };
    let all: Duration = times.iter().map(|(took, _)| took).sum();
    println!("\nAll {} panels take {all:.2?}.", times.len());
    println!("The slowest is \"{title}\": {took:.2?}, {verdict} the budget of {PANEL_BUDGET:?}.");
    Ok(())
}

fn load_fleet(prometheus: &Prometheus, nodes: u32) -> Result<()> {
    let began = Instant::now();
    let (templates, mut count) = (fleet::templates()?, 0);
    let mut batch = Batch::new(prometheus, RAW_HISTORY, SCRAPE_INTERVAL);
    for series in (0..nodes).flat_map(|node| fleet::series(node, &templates)) {
        batch.add(&series.labels, |scrape| series.value(scrape))?;
        count += 1;
    }
    batch.flush()?;
    println!("{}: loaded {count} series of {nodes} nodes in {:.0?}", prometheus.version()?, began.elapsed());
    Ok(())
}

fn heading(what: &str) {
    println!("\n{what:<54} {:>7} {:>7} {:>7}", "ms", "CPU ms", "series");
}

/// Prints and returns the median run.
fn timed(name: &str, ask: impl Fn() -> Result<Answer>) -> Result<Answer> {
    let mut runs =
        (0..RUNS).map(|_| ask()).collect::<Result<Vec<_>>>().with_context(|| format!("cannot time {name}"))?;
    runs.sort_by_key(|run| run.took);
    let median = runs.swap_remove(RUNS / 2);
    println!("{name:<54} {:>7} {:>7} {:>7}", median.took.as_millis(), median.cpu.as_millis(), median.series.len());
    Ok(median)
}
