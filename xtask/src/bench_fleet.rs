//! Times every rule and every fleet panel on a real Prometheus that holds a generated fleet.

mod fleet;
mod prometheus;
mod remote_write;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use plegwatch_dashboards::{Span, Variables, rules};

use prometheus::{Answer, Prometheus};
use remote_write::Batch;

const SCRAPE_INTERVAL: Duration = Duration::from_secs(30);
/// The longest window over which a rule takes a rate.
const RAW_HISTORY: Duration = Duration::from_secs(600);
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
    let dashboard = plegwatch_dashboards::fleet();
    load_fleet(&prometheus, options.nodes)?;

    heading("recording rule");
    for rule in rules::recordings() {
        let answer = timed(rule.name, || prometheus.query(&rule.expr))?;
        // As if the rule had been running, with this result, for all the time that the dashboard shows.
        let mut batch = Batch::new(&prometheus, dashboard.range);
        for (mut labels, value) in answer.series {
            labels.insert("__name__".to_owned(), rule.name.to_owned());
            batch.add(&labels, |_| value)?;
        }
        batch.flush()?;
    }
    heading("alert");
    for alert in rules::alerts() {
        timed(&alert.name, || prometheus.query(&alert.expr))?;
    }

    heading("fleet panel");
    let mut slowest = (Duration::ZERO, "");
    for panel in dashboard.panels() {
        for query in &panel.queries {
            let expr = query.filled(&Variables::default());
            let answer = timed(&panel.title, || match query.span {
                Span::Instant => prometheus.query(&expr),
                Span::Range => prometheus.query_range(&expr, dashboard.range),
            })?;
            ensure!(!answer.series.is_empty(), "\"{}\" is empty, so its time means nothing: {expr}", panel.title);
            slowest = slowest.max((answer.took, &panel.title));
        }
    }
    let (took, title) = slowest;
    let verdict = if took < PANEL_BUDGET { "within" } else { "OVER" };
    println!("\nThe slowest panel is \"{title}\": {took:.2?}, {verdict} the budget of {PANEL_BUDGET:?}.");
    println!("Prometheus's peak memory: {}", prometheus.peak_memory()?);
    Ok(())
}

fn load_fleet(prometheus: &Prometheus, nodes: u32) -> Result<()> {
    let began = Instant::now();
    let (templates, mut count) = (fleet::templates()?, 0);
    let mut batch = Batch::new(prometheus, RAW_HISTORY);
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
