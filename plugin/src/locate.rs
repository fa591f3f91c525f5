//! From what was typed to pods and their nodes. The API server knows those that exist, and the agents the deleted ones.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, anyhow, bail};
use plegwatch_answers::arguments::Wanted;
use plegwatch_wire::{Fit, Match, PodName, Request, choose, fit};
use serde_json::Value;

use crate::{
    cluster::{
        api::{Listing, is_name},
        nodes::{Node, Which},
        pod::Pod,
        workload::Workload,
    },
    gap::Coverage,
    outcome::{Outcome, Stop},
    session::{Session, within},
    target::Target,
    words::note,
};

/// Of the matches of a whole cluster, only the best are kept.
const MAX_MATCHES: usize = 1000;

pub struct Located {
    pub name: PodName,
    /// Or why it has none.
    pub node: Result<String, String>,
    pub is_troubled: bool,
}

impl From<&Pod> for Located {
    fn from(pod: &Pod) -> Self {
        let name = PodName { namespace: pod.metadata.namespace.clone(), name: pod.metadata.name.clone() };
        Self { name, node: pod.node(), is_troubled: pod.is_troubled() }
    }
}

impl From<&Match> for Located {
    fn from(found: &Match) -> Self {
        Self { name: found.name(), node: Ok(found.node.clone()), is_troubled: false }
    }
}

impl Located {
    pub fn scheduled(&self) -> Result<&str> {
        self.node.as_deref().map_err(|why| anyhow!("{} is on no node yet: {why}", self.name))
    }
}

pub struct Locator<'a> {
    pub session: &'a Session,
    /// `--node`
    pub only: Option<Node>,
    /// Unknown, once a silent node might have known a better match.
    pub certainty: Outcome,
}

impl<'a> Locator<'a> {
    pub async fn new(session: &'a Session, only: Option<&str>) -> Result<Self> {
        let only = match only.map(str::trim).filter(|like| !like.is_empty()) {
            Some(like) => Some(session.node_like(like.trim_start_matches("node/")).await?),
            None => None,
        };
        Ok(Self { session, only, certainty: Outcome::Fine })
    }

    /// At least one. A workload that has no pod now stands for its last.
    pub async fn pods(&mut self, target: &Target) -> Result<Vec<Located>> {
        let namespace = self.session.namespace.as_deref();
        match target {
            Target::Pod(wanted) => Ok(vec![self.pod(wanted).await?]),
            Target::Workload(workload) => {
                let pods = self.of_workload(workload).await?;
                if pods.is_empty() { Ok(vec![self.last_of(workload).await?]) } else { Ok(pods) }
            }
            Target::Labelled(labels) => {
                let pods = self.list(Listing { namespace, labels, ..Listing::default() }, |_| true).await?;
                if pods.is_empty() {
                    bail!("no pod {} has the labels {labels}. A deleted pod is found by its name", within(namespace));
                }
                Ok(pods)
            }
            Target::Everything | Target::Node(_) => bail!("name a pod"),
        }
    }

    pub async fn of_workload(&self, workload: &Workload) -> Result<Vec<Located>> {
        let namespace = self.session.namespace.as_deref();
        let namespace =
            namespace.ok_or_else(|| Stop::Usage(format!("{workload} needs its namespace: give -n, not -A")))?;
        let labels = &workload.selector(&self.session.api, namespace).await?;
        self.list(Listing { namespace: Some(namespace), labels, ..Listing::default() }, |pod| workload.owns(pod)).await
    }

    /// The pods that exist now.
    pub async fn list(&self, listing: Listing<'_>, mut keeps: impl FnMut(&Pod) -> bool) -> Result<Vec<Located>> {
        let mut pods = Vec::new();
        let add = |pod: Pod| {
            let is_here = self.only.as_ref().is_none_or(|only| pod.spec.node_name.as_ref() == Some(&only.name));
            pods.extend((is_here && keeps(&pod)).then(|| Located::from(&pod)));
        };
        self.session.api.list(Listing { resource: "pods", ..listing }, add).await.context("cannot list the pods")?;
        Ok(pods)
    }

    async fn pod(&mut self, wanted: &Wanted) -> Result<Located> {
        let (namespace, like) = (wanted.namespace.as_deref().or(self.session.namespace.as_deref()), &*wanted.like);
        let in_scope = Listing { namespace, ..Listing::default() };
        let mut existing = Vec::new();
        if is_name(like) {
            existing = self.list(Listing { fields: &format!("metadata.name={like}"), ..in_scope }, |_| true).await?;
        }
        let mut fits = vec![Fit::Exact; existing.len()];
        // Listing every pod of a cluster costs far more than asking the agents.
        if existing.is_empty() && namespace.is_some() {
            let keeps = |pod: &Pod| {
                let fit = fit(namespace, like, &Located::from(pod).name, pod.ids());
                fits.extend(fit);
                fit.is_some()
            };
            existing = self.list(in_scope, keeps).await?;
        }
        let as_match = |(pod, fit): (&Located, &Fit)| {
            let PodName { namespace, name: pod } = pod.name.clone();
            Match { namespace, pod, fit: *fit, present: true, ..Match::default() }
        };
        let mut matches: Vec<_> = existing.iter().zip(&fits).map(as_match).collect();

        // Even if a name starts so: the deleted web-1 is not web-10.
        let mut coverage = Coverage::default();
        if !fits.contains(&Fit::Exact) {
            let remembered;
            (remembered, coverage) = self.remembered(namespace, like).await?;
            matches.extend(remembered);
        }
        let found = choose(like, &matches).map_err(|problem| {
            coverage.doubt(if matches.is_empty() { format!("{problem} {}", within(namespace)) } else { problem })
        })?;
        if found.fit != Fit::Exact {
            note(format!("Taking {like} for {}.", found.name()));
            self.admit(&coverage);
        }
        Ok(existing.into_iter().find(|pod| pod.name == found.name()).unwrap_or_else(|| found.into()))
    }

    /// What the agents know of it. Where its Events name the node, the others need not be asked.
    async fn remembered(&self, namespace: Option<&str>, like: &str) -> Result<(Vec<Match>, Coverage)> {
        let hosts = self.hosts_in_events(namespace, like).await;
        if !hosts.is_empty() {
            let nodes = self.session.nodes(Which::Named(&hosts)).await?;
            let (matches, coverage) = self.search(&nodes, namespace, like, |_| true).await;
            if matches.iter().any(|found| found.fit == Fit::Exact) {
                return Ok((matches, coverage));
            }
        }
        Ok(self.search(&self.nodes().await?, namespace, like, |_| true).await)
    }

    /// Only a short cut, so an error is no matter.
    async fn hosts_in_events(&self, namespace: Option<&str>, pod: &str) -> BTreeSet<String> {
        let mut hosts = BTreeSet::new();
        if namespace.is_some() && is_name(pod) && self.only.is_none() {
            let fields = &format!("involvedObject.kind=Pod,involvedObject.name={pod}");
            let add = |event: Value| hosts.extend(event["source"]["host"].as_str().map(str::to_owned));
            _ = self
                .session
                .api
                .list(Listing { resource: "events", namespace, fields, ..Listing::default() }, add)
                .await;
        }
        hosts
    }

    async fn last_of(&mut self, workload: &Workload) -> Result<Located> {
        let namespace = self.session.namespace.as_deref();
        let is_its = |found: &Match| Some(&*found.namespace) == namespace && workload.would_name(&found.pod);
        let (matches, coverage) = self.search(&self.nodes().await?, namespace, &workload.name, is_its).await;
        let last = matches
            .first()
            .ok_or_else(|| coverage.doubt(format!("{workload} has no pod, and no agent remembers one")))?;
        note(format!("{workload} has no pod now. Taking its last, {}.", last.name()));
        self.admit(&coverage);
        Ok(last.into())
    }

    /// The best first, and of those the latest.
    async fn search(
        &self,
        nodes: &[Node],
        namespace: Option<&str>,
        like: &str,
        keeps: impl Fn(&Match) -> bool,
    ) -> (Vec<Match>, Coverage) {
        let request = Request::Pods { namespace: namespace.map(str::to_owned), like: like.to_owned() };
        let (asker, mut matches) = (&self.session.asker, Vec::new());
        let ask = async |node| Ok(asker.ask::<Vec<Match>>(node, &request).await?.answer);
        let keep = |node: &Node, found: Vec<Match>, _: &mut Coverage| {
            matches.extend(found.into_iter().filter(&keeps).map(|found| Match { node: node.name.clone(), ..found }));
            matches.sort_by(|a, b| (a.fit, b.present, &b.last_seen).cmp(&(b.fit, a.present, &a.last_seen)));
            matches.truncate(MAX_MATCHES);
        };
        let coverage = asker.survey(nodes, ask, keep).await;
        (matches, coverage)
    }

    /// Every node, or that of `--node`.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        match &self.only {
            Some(only) => Ok(vec![only.clone()]),
            None => self.session.nodes(Which::Labelled("")).await,
        }
    }

    fn admit(&mut self, coverage: &Coverage) {
        if !coverage.is_whole() {
            note(format!("A node that did not answer may know a better match. {}.", coverage.in_brief()));
            self.certainty = Outcome::Unknown;
        }
    }
}
