//! Reads what people type for a pod or a time. Each error says what to write.

use std::{fmt, str::FromStr, time::Duration};

use plegwatch_wire::{Answer, Fit, Match, PodName, choose};

use crate::terminal::plain;

/// What kubectl calls the kind.
const POD_KINDS: [&str; 3] = ["pod", "pods", "po"];
const NODE_KINDS: [&str; 3] = ["node", "nodes", "no"];

/// A pod, by its name, the start of its name, its UID or a container's ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub namespace: Option<String>,
    pub like: String,
    /// As in `pod/web`, where the first word may be a namespace after all.
    kind: Option<String>,
}

/// No pod fits, or several do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoMatch(String);

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // A pod's status writes containerd://ID.
        let parts: Vec<_> = if text.contains("://") { vec![text] } else { text.split('/').collect() };
        let is_kind = |word: &str| POD_KINDS.iter().any(|kind| kind.eq_ignore_ascii_case(word));
        let (kind, namespace, like) = match parts[..] {
            _ if parts.contains(&"") => None,
            [like] => Some((None, None, like)),
            [kind, like] if is_kind(kind) => Some((Some(kind), None, like)),
            [namespace, like] => Some((None, Some(namespace), like)),
            _ => None,
        }
        .ok_or("write the pod as NAMESPACE/POD, POD or pod/POD, or give its UID or a container's ID")?;
        let [kind, namespace] = [kind, namespace].map(|word| word.map(str::to_ascii_lowercase));
        Ok(Self { namespace, like: like.to_owned(), kind })
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.like)
    }
}

impl Wanted {
    /// Applies `--namespace`.
    pub fn within(self, namespace: Option<&str>) -> Result<Self, String> {
        let namespace = namespace.map(|namespace| namespace.trim().to_ascii_lowercase());
        match (&self.namespace, namespace) {
            (Some(own), Some(flag)) if *own != flag => {
                Err(format!("{self} names namespace {own}, and --namespace names {flag}: give one of them"))
            }
            (_, flag) => Ok(Self { namespace: self.namespace.or(flag), ..self }),
        }
    }

    /// Among one node's pods. `None` is that node itself, as in `node/NAME`.
    pub fn find_in(
        &self,
        Answer { answer: matches, node, reach, .. }: &Answer<Vec<Match>>,
    ) -> Result<Option<PodName>, NoMatch> {
        let exact_in =
            |namespace: &str| matches.iter().find(|found| found.fit == Fit::Exact && found.namespace == namespace);
        let as_node = self.namespace.as_deref().filter(|word| NODE_KINDS.contains(word) && exact_in(word).is_none());
        if as_node.is_some() && self.like.eq_ignore_ascii_case(node) {
            return Ok(None);
        }
        // A whole name without a namespace means the default one, if that has such a pod.
        let preferred = self.kind.as_deref().and_then(exact_in).or_else(|| exact_in("default"));
        let found = preferred.map_or_else(|| choose(&self.to_string(), matches), Ok).map_err(|why| {
            let since = reach.since.as_ref().map_or(String::new(), |since| format!(" since {since}"));
            let cut = reach.cut.as_ref().map_or(String::new(), |cut| format!(" ({cut})"));
            NoMatch(format!("on node {node}{since}, {why}{cut}"))
        })?;
        if found.fit != Fit::Exact {
            eprintln!("plegwatch: {}", plain(&format!("{self} is taken to mean {}", found.name())));
        }
        Ok(Some(found.name()))
    }

    pub fn as_whole_name(&self) -> PodName {
        PodName { namespace: self.namespace.as_deref().unwrap_or("default").to_owned(), name: self.like.clone() }
    }
}

/// A day is 24 hours.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.trim().parse::<jiff::Span>();
    let span = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    span.ok()
        .and_then(|span| span.try_into().ok())
        .ok_or_else(|| "write a number and its unit, like 15m, 1h or 2d".into())
}
