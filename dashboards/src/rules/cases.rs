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
    /// Its situation and its command, where they hold more than its labels.
    pub says: Option<(String, String)>,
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

    /// A series of another node, which is always 1.
    pub(super) fn raw(mut self, series: String) -> Self {
        self.series.push((series, format!("1x{MINUTES}")));
        self
    }

    /// Expects `alert` for the node, with these labels besides.
    pub(super) fn fires(mut self, alert: &str, labels: &[(&'static str, &'static str)]) -> Self {
        self.firing.push(Firing { alert: alert.to_owned(), labels: [&[("node", NODE)], labels].concat(), says: None });
        self
    }

    /// Expects this text of the alert that was named last.
    pub(super) fn says(mut self, situation: &str, command: &str) -> Self {
        if let Some(firing) = self.firing.last_mut() {
            firing.says = Some((situation.to_owned(), command.to_owned()));
        }
        self
    }

    pub fn expects(&self, alert: &str) -> bool {
        self.firing.iter().any(|firing| firing.alert == alert)
    }
}
