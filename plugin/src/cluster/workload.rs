//! The kinds of object that stand for a set of pods.

use std::fmt;

use anyhow::{Context as _, Result, bail};
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde_json::{Value, json};

use super::{
    api::{Api, Rejection},
    pod::Pod,
};

#[derive(Debug, PartialEq)]
pub struct Kind {
    pub name: &'static str,
    short: &'static str,
    group: &'static str,
    /// What its controller may add to its name to name a pod.
    suffixes: &'static [&'static [Part]],
}

#[derive(Debug, PartialEq)]
enum Part {
    Number,
    TemplateHash,
    Random,
}

const fn kind(name: &'static str, short: &'static str, group: &'static str, suffixes: &'static [&[Part]]) -> Kind {
    Kind { name, short, group, suffixes }
}

pub const KINDS: &[Kind] = &[
    kind("deployment", "deploy", "apps", &[&[Part::TemplateHash, Part::Random]]),
    kind("statefulset", "sts", "apps", &[&[Part::Number]]),
    kind("daemonset", "ds", "apps", &[&[Part::Random]]),
    kind("replicaset", "rs", "apps", &[&[Part::Random]]),
    kind("job", "job", "batch", &[&[Part::Random], &[Part::Number, Part::Random]]),
    kind("cronjob", "cj", "batch", &[&[Part::Number, Part::Random]]),
    kind("replicationcontroller", "rc", "", &[&[Part::Random]]),
    kind("service", "svc", "", &[]),
];

impl Kind {
    /// By its singular, plural or short name, with or without its group, as in `deployment.apps`.
    pub fn named(text: &str) -> Option<&'static Self> {
        let (name, group) = text.split_once('.').map_or((text, None), |(name, group)| (name, Some(group)));
        KINDS.iter().find(|kind| {
            let is_its_name = name == kind.short || name.strip_suffix('s').unwrap_or(name) == kind.name;
            is_its_name && group.is_none_or(|group| group.trim_start_matches("v1.") == kind.group)
        })
    }
}

impl Part {
    fn fits(&self, text: &str) -> bool {
        // Generated names have no vowels: `alphanums` in k8s.io/apimachinery/pkg/util/rand.
        let is_generated = text.chars().all(|c| "bcdfghjklmnpqrstvwxz2456789".contains(c));
        match self {
            Self::Number => text.parse::<u64>().is_ok(),
            Self::TemplateHash => is_generated && (6..=10).contains(&text.len()),
            Self::Random => is_generated && text.len() == 5,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: &'static Kind,
    pub name: String,
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name, self.name)
    }
}

impl Workload {
    /// The label selector of its pods. They must pass [`Self::owns`] too.
    pub async fn selector(&self, api: &Api, namespace: &str) -> Result<String> {
        let Kind { name: kind, group, .. } = self.kind;
        let root = if group.is_empty() { "api".into() } else { format!("apis/{group}") };
        let object: Value = match api.get(&format!("/{root}/v1/namespaces/{namespace}/{kind}s/{}", self.name)).await {
            Err(error) if Rejection::has_code(&error, StatusCode::NOT_FOUND) => {
                bail!("namespace {namespace} has no {self}: name its namespace with -n")
            }
            found => found.with_context(|| format!("cannot read {self}"))?,
        };
        if self.is_cron_job() {
            return Ok("job-name".into());
        }
        let written = &object["spec"]["selector"];
        let selector = if group.is_empty() { json!({ "matchLabels": written }) } else { written.clone() };
        let selector = Selector::try_from(serde_json::from_value::<LabelSelector>(selector)?)?;
        if selector.selects_all() {
            bail!("{self} has no selector, so no pod is its own");
        }
        Ok(selector.to_string())
    }

    /// A CronJob has no selector. Its Jobs bear its name and their time.
    pub fn owns(&self, pod: &Pod) -> bool {
        let mut jobs = pod.metadata.owner_references.iter().filter(|owner| owner.kind == "Job");
        !self.is_cron_job() || jobs.any(|job| self.suffix_of(&job.name).is_some_and(|time| Part::Number.fits(time)))
    }

    /// Whether its controller would name a pod so. A deleted pod's labels are gone with it.
    pub fn would_name(&self, pod: &str) -> bool {
        let parts: Vec<_> = self.suffix_of(pod).into_iter().flat_map(|suffix| suffix.split('-')).collect();
        let fits = |shape: &&[Part]| shape.len() == parts.len() && shape.iter().zip(&parts).all(|(a, b)| a.fits(b));
        self.kind.suffixes.iter().any(fits)
    }

    fn suffix_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&self.name)?.strip_prefix('-')
    }

    fn is_cron_job(&self) -> bool {
        self.kind.name == "cronjob"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deleted_pod_is_told_from_a_neighbours_by_its_name() {
        for (kind, its_own, foreign) in [
            ("deploy", "web-7d4b9c8f6d-x2x5k", ["web-api-7d4b9c8f6d-x2x5k", "web-db-x2x5k", "web-backend-x2x5k"]),
            ("sts", "web-10", ["web-db-0", "web", "web2-0"]),
            ("ds", "web-x2x5k", ["web-cache", "web-7d4b9c8f6d-x2x5k", "web-0"]),
            ("cj", "web-29311040-x2x5k", ["web-x2x5k", "web-sync-29311040-x2x5k", "web-29311040"]),
        ] {
            let workload = Workload { kind: Kind::named(kind).unwrap(), name: "web".into() };
            assert!(workload.would_name(its_own), "{its_own}");
            assert_eq!(foreign.map(|pod| workload.would_name(pod)), [false; 3], "{kind}");
        }
    }
}
