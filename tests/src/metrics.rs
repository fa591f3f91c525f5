//! A scrape in the Prometheus text format or OpenMetrics.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

/// A label set to look for. A series matches if it has at least these.
pub type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

#[derive(Clone, Debug)]
pub struct Metrics {
    pub samples: Vec<Sample>,
}

impl Metrics {
    pub fn parse(text: &str) -> Result<Self> {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let samples = lines.map(|line| parse_sample(line).with_context(|| format!("not a sample: {line}")));
        Ok(Self { samples: samples.collect::<Result<_>>()? })
    }

    pub fn matching(&self, name: &str, labels: Labels) -> Vec<&Sample> {
        let has = |sample: &Sample, key: &str, value: &str| sample.labels.get(key).is_some_and(|own| own == value);
        let named = self.samples.iter().filter(|sample| sample.name == name);
        named.filter(|sample| labels.iter().all(|(key, value)| has(sample, key, value))).collect()
    }

    /// The value of the one series that matches.
    pub fn value(&self, name: &str, labels: Labels) -> Result<f64> {
        match self.matching(name, labels)[..] {
            [sample] => Ok(sample.value),
            ref others => bail!("{} series match {name}{labels:?}", others.len()),
        }
    }

    /// The sum of the series that match. None is an error, so that a misspelt name never reads as 0.
    pub fn sum(&self, name: &str, labels: Labels) -> Result<f64> {
        let values = self.matching(name, labels).into_iter().map(|sample| sample.value);
        values.reduce(|sum, value| sum + value).with_context(|| format!("no series matches {name}{labels:?}"))
    }
}

fn parse_sample(line: &str) -> Option<Sample> {
    let (name, mut rest) = line.split_at(line.find(['{', ' '])?);
    let mut labels = BTreeMap::new();
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside;
        while !rest.starts_with('}') {
            let (key, quoted) = rest.split_once("=\"")?;
            let (value, after) = unquote(quoted)?;
            labels.insert(key.to_owned(), value);
            rest = after.trim_start_matches(',');
        }
        rest = &rest[1..];
    }
    Some(Sample { name: name.to_owned(), labels, value: rest.split_whitespace().next()?.parse().ok()? })
}

/// The text up to the closing quote, and what follows that.
fn unquote(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => value.push(characters.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?),
            plain => value.push(plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCRAPE: &str = r#"# HELP lag A lag.
lag{layer="cache",pod="a \"b\",}\n"} 2
lag{layer="api",pod="c"} 0.5
up 1
"#;

    #[test]
    fn finds_series_by_a_subset_of_their_labels() {
        let metrics = Metrics::parse(SCRAPE).unwrap();
        assert_eq!(metrics.value("lag", &[("pod", "a \"b\",}\n")]).unwrap(), 2.0);
        assert_eq!(metrics.sum("lag", &[]).unwrap(), 2.5);
        assert_eq!(metrics.value("up", &[]).unwrap(), 1.0);
    }

    #[test]
    fn an_absent_or_ambiguous_series_is_an_error() {
        let metrics = Metrics::parse(SCRAPE).unwrap();
        assert!(metrics.value("lag", &[]).is_err());
        assert!(metrics.sum("lag", &[("layer", "runtime")]).is_err());
    }
}
