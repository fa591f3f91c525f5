//! A promtool test of an alert: some series, and what fires after them. No other alert may.

/// Every case has this many samples, a minute apart, and is judged at the last.
pub const MINUTES: u32 = 30;
pub const NODE: &str = "node-1";

#[derive(Clone, Debug)]
pub struct Case {
    pub story: &'static str,
    /// Each with its values in promtool's notation.
    pub series: Vec<(String, String)>,
    pub firing: Vec<Firing>,
}

#[derive(Clone, Debug)]
pub struct Firing {
    pub alert: String,
    /// Apart from its name and its severity.
    pub labels: Vec<(&'static str, &'static str)>,
}

impl Case {
    /// Nothing but an agent that is up.
    pub(super) fn new(story: &'static str) -> Self {
        Self::without_agent(story).steady("up", "", 1)
    }

    pub(super) fn without_agent(story: &'static str) -> Self {
        Self { story, series: Vec::new(), firing: Vec::new() }
    }

    pub(super) fn with(mut self, name: &str, labels: &str, values: &str) -> Self {
        let separator = if labels.is_empty() { "" } else { ", " };
        let series = format!(r#"{name}{{job="plegwatch", node="{NODE}"{separator}{labels}}}"#);
        self.series.push((series, values.to_owned()));
        self
    }

    pub(super) fn steady(self, name: &str, labels: &str, value: u32) -> Self {
        self.with(name, labels, &format!("{value}x{MINUTES}"))
    }

    /// Expects `alert` for the node, with these labels besides.
    pub(super) fn fires(mut self, alert: &str, labels: &[(&'static str, &'static str)]) -> Self {
        self.firing.push(Firing { alert: alert.to_owned(), labels: [&[("node", NODE)], labels].concat() });
        self
    }

    pub fn expects(&self, alert: &str) -> bool {
        self.firing.iter().any(|firing| firing.alert == alert)
    }
}
