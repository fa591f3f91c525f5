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

/// What Grafana would put in place of the variables. The default selects every node.
#[derive(Clone, Debug)]
pub struct Variables {
    /// A regular expression.
    pub cluster: String,
    /// A regular expression.
    pub node: String,
    /// At least four scrape intervals.
    pub rate_interval: Duration,
}

impl Default for Variables {
    fn default() -> Self {
        Self { cluster: ".*".to_owned(), node: ".*".to_owned(), rate_interval: Duration::from_secs(120) }
    }
}

impl Query {
    /// Tells its result from that of any other query.
    pub fn key(&self) -> String {
        format!("{:?} {}", self.span, self.expr)
    }

    /// The expression as Prometheus would receive it.
    pub fn filled(&self, variables: &Variables) -> String {
        let escaped = |pattern: &str| pattern.replace('\\', r"\\").replace('"', r#"\""#);
        self.expr
            .replace("$__rate_interval", &format!("{}ms", variables.rate_interval.as_millis()))
            .replace("$cluster", &escaped(&variables.cluster))
            .replace("$node", &escaped(&variables.node))
    }
}
