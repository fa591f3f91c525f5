//! A panel's query, and the variables in it.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Query {
    /// PromQL, with Grafana's variables still in it.
    pub expr: String,
    /// With `{{label}}` for a label's value.
    pub legend: String,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// One value a series, at the end of the time range.
    Instant,
    Range,
}

/// What Grafana would put in place of the variables. The default selects everything.
#[derive(Clone, Debug)]
pub struct Variables {
    /// A regular expression, as are the next three.
    pub cluster: String,
    pub node: String,
    pub namespace: String,
    pub workload: String,
    /// The dashboard's time range.
    pub range: Duration,
    /// From one point of a range to the next.
    pub interval: Duration,
    /// At least four scrape intervals.
    pub rate_interval: Duration,
}

impl Default for Variables {
    fn default() -> Self {
        let [cluster, node, namespace, workload] = [".*"; 4].map(str::to_owned);
        let [range, interval, rate_interval] = [3600, 60, 120].map(Duration::from_secs);
        Self { cluster, node, namespace, workload, range, interval, rate_interval }
    }
}

impl Query {
    /// The expression as Prometheus would receive it.
    pub fn filled(&self, variables: &Variables) -> String {
        let escaped = |pattern: &str| pattern.replace('\\', r"\\").replace('"', r#"\""#);
        self.expr
            .replace("$__rate_interval", &format!("{}ms", variables.rate_interval.as_millis()))
            .replace("$__interval", &format!("{}ms", variables.interval.as_millis()))
            .replace("$__range_s", &variables.range.as_secs().to_string())
            .replace("$__range", &format!("{}s", variables.range.as_secs()))
            .replace("$namespace", &escaped(&variables.namespace))
            .replace("$workload", &escaped(&variables.workload))
            .replace("$cluster", &escaped(&variables.cluster))
            .replace("$node", &escaped(&variables.node))
    }
}
