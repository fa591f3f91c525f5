//! Public names, read from what the product prints, each as one line.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use serde_json::Value;
use testbed::Metrics;

/// Their values are names too. Those of other labels describe one node, or the agent's insides.
const ENUMERATED_LABELS: [&str; 13] = [
    "call",
    "cause",
    "field",
    "kind",
    "layer",
    "mode",
    "phase",
    "result",
    "side",
    "source",
    "stage",
    "transition",
    "writer",
];

#[derive(Default)]
pub struct Names(BTreeSet<String>);

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|name| writeln!(f, "{name}"))
    }
}

pub fn commands(help: &str) -> Vec<&str> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    section.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help").collect()
}

impl Names {
    pub fn add(&mut self, name: String) {
        self.0.insert(name);
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn add_command(&mut self, command: &str, help: &str) {
        self.add(format!("command {command}"));
        for line in help.lines() {
            let flags = line.split_whitespace().take_while(|word| word.starts_with('-'));
            self.0.extend(
                flags.map(|flag| format!("flag {command} {}", flag.split([',', '[', '=']).next().unwrap_or(flag))),
            );
            let variable = line.split_once("[env: ").and_then(|(_, rest)| rest.split_once('='));
            self.0.extend(variable.map(|(variable, _)| format!("variable {command} {variable}")));
        }
    }

    /// Evidence differs by kind, so it is not entered where it is part of something else.
    pub fn add_fields(&mut self, path: &str, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_fields(&format!("{path}[]"), item)),
            Value::Object(members) if !path.ends_with(".evidence") => {
                for (name, member) in members {
                    self.add(format!("{path}.{name}"));
                    self.add_fields(&format!("{path}.{name}"), member);
                }
            }
            _ => {}
        }
    }

    /// From the chart's schema, which refuses any other.
    pub fn add_values(&mut self, path: &str, schema: &Value) {
        for (name, member) in schema["properties"].as_object().into_iter().flatten() {
            self.add(format!("{path}.{name}"));
            self.add_values(&format!("{path}.{name}"), member);
        }
    }

    pub fn add_metrics(&mut self, scrape: &str) -> Result<()> {
        self.0.extend(scrape.lines().filter_map(|line| Some(format!("metric {}", line.strip_prefix("# TYPE ")?))));
        // A histogram's count has the labels of its other series.
        let is_repeat = |name: &str| name.ends_with("_bucket") || name.ends_with("_sum");
        for sample in Metrics::parse(scrape)?.samples.iter().filter(|sample| !is_repeat(&sample.name)) {
            for (label, value) in &sample.labels {
                let value = if ENUMERATED_LABELS.contains(&label.as_str()) { value } else { "" };
                self.add(format!("metric {} {label}={value}", sample.name));
            }
        }
        Ok(())
    }

    pub fn add_log_line(&mut self, line: &str) -> Result<()> {
        let line: Value = serde_json::from_str(line)?;
        let message = line["message"].as_str().unwrap_or_default();
        let sort = ["finding opened", "finding closed"].into_iter().find(|sort| message.starts_with(sort));
        self.add_fields(&format!("log {} ", sort.unwrap_or("other")), &line);
        Ok(())
    }
}
