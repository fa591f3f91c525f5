//! From what was typed to pods and their nodes. The API server knows those that exist, and the agents the deleted ones.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, anyhow, bail};
use plegwatch_answers::arguments::Wanted;
use plegwatch_wire::{Exit, ExitTally, Filter, Fit, Match, PodName, Request, choose, fit};
use serde_json::Value;

use crate::{
    cluster::{
        api::{Listing, is_name},
        controller::Controller,
        family::{self, Family, Key, Reader},
        nodes::{Node, Which},
        pod::{Pod, Standing},
        workload::{Kind, Workload},
    },
    gap::Coverage,
    outcome::{Outcome, Stop},
    session::{Session, within},
    target::Target,
    words::{count, note, some_of},
};

/// Of the matches of a whole cluster, only the best are kept.
const MAX_MATCHES: usize = 1000;

pub struct Located {
    pub name: PodName,
    /// Or why it has none.
    pub node: Result<String, String>,
    pub is_troubled: bool,
    pub standing: Standing,
}

/// A workload that exists.
pub struct Found<'a> {
    pub family: Family,
    pub pods: Vec<Located>,
    pub reader: Reader<'a>,
}

pub fn owners(pods: &[Located]) -> BTreeSet<Key> {
    pods.iter().filter_map(Located::owner).collect()
}

impl From<&Pod> for Located {
    fn from(pod: &Pod) -> Self {
        let name = PodName { namespace: pod.metadata.namespace.clone(), name: pod.metadata.name.clone() };
        Self { name, node: pod.node(), is_troubled: pod.is_troubled(), standing: pod.standing() }
    }
}

impl From<&Match> for Located {
    fn from(found: &Match) -> Self {
        Self::gone(found.name(), found.node.clone())
    }
}

impl Located {
    fn gone(name: PodName, node: String) -> Self {
        Self { name, node: Ok(node), is_troubled: false, standing: Standing::default() }
    }

    pub fn owner(&self) -> Option<Key> {
        family::key(&self.name.namespace, self.standing.owner.as_ref()?)
    }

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
            Target::Workload(workload) => match self.of_workload(workload).await? {
                Some(Found { pods, .. }) if !pods.is_empty() => Ok(pods),
                found => Ok(vec![self.last_of(workload, found.is_some()).await?]),
            },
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

    /// `None` if it does not exist.
    pub async fn of_workload(&self, workload: &Workload) -> Result<Option<Found<'a>>> {
        let namespace = self.namespace_of(workload)?;
        let mut reader = Reader::new(&self.session.api, Some(namespace));
        let head = reader.get(namespace, workload).await.with_context(|| format!("cannot read {workload}"))?;
        let Some(head) = head else { return Ok(None) };
        let listing = Listing { namespace: Some(namespace), labels: &head.selector()?, ..Listing::default() };
        let mut pods = self.list(listing, |_| true).await?;
        let family = reader.family(head, &owners(&pods)).await?;
        pods.retain(|pod| workload.kind == Kind::Service || family.owner_of(&pod.standing).is_some());
        Ok(Some(Found { family, pods, reader }))
    }

    fn namespace_of(&self, workload: &Workload) -> Result<&'a str, Stop> {
        let namespace = self.session.namespace.as_deref();
        namespace.ok_or_else(|| Stop::Usage(format!("{workload} needs its namespace: give -n, not -A")))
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

    /// The pod of its latest end. Fails if there is none, as for a misspelt name.
    pub async fn last_of(&mut self, workload: &Workload, exists: bool) -> Result<Located> {
        let last = self.latest_end(workload, exists).await?;
        let name = PodName { namespace: last.namespace.unwrap_or_default(), name: last.pod.unwrap_or_default() };
        note(format!("{workload} has no pod now. Taking its last, {name}."));
        Ok(Located::gone(name, last.node.unwrap_or_default()))
    }

    pub async fn latest_end(&mut self, workload: &Workload, exists: bool) -> Result<Exit> {
        let namespace = self.namespace_of(workload)?;
        let filter =
            Filter { namespace: Some(namespace.into()), workload: Some(workload.on_the_wire()), ..Filter::default() };
        let (asker, request, mut latest, mut unassigned) =
            (&self.session.asker, Request::ExitTally(filter), None::<Exit>, 0);
        let ask = async |node| Ok(asker.ask::<ExitTally>(node, &request).await?.answer);
        let keep = |node: &Node, tally: ExitTally, _: &mut Coverage| {
            unassigned += tally.unassigned;
            let own = tally.latest.map(|exit| Exit { node: Some(node.name.clone()), ..exit });
            latest = latest.take().into_iter().chain(own).max_by(|one, other| one.death.at.cmp(&other.death.at));
        };
        // A Service owns nothing.
        let nodes = if workload.kind == Kind::Service { Vec::new() } else { self.nodes().await? };
        let coverage = asker.survey(&nodes, ask, keep).await;
        if let Some(latest) = latest {
            self.admit(&coverage);
            return Ok(latest);
        }
        let problem = if exists {
            format!("{workload} has no pod, and no agent remembers one")
        } else {
            format!(
                "namespace {namespace} has no {workload}, and no agent remembers one: {}",
                self.advice(workload).await
            )
        };
        if unassigned > 0 {
            let ends = count(usize::try_from(unassigned).unwrap_or(usize::MAX), "end");
            bail!(Stop::Unknown(format!("{problem}. It may own some of {ends} there whose workload is not known")));
        }
        Err(coverage.doubt(problem))
    }

    async fn advice(&self, Workload { kind, name: like }: &Workload) -> String {
        let mut near = Vec::new();
        let add = |it: Controller| {
            let name = PodName { namespace: it.metadata.namespace, name: it.metadata.name };
            near.extend(fit(None, like, &name, [""; 0]).map(|_| name.name));
        };
        // Only a suggestion, so an error is no matter.
        _ = self.session.api.list(kind.listing(self.session.namespace.as_deref()), add).await;
        if near.is_empty() {
            "check its name, or name its namespace with -n".into()
        } else {
            format!("did you mean {}", some_of(near))
        }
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
