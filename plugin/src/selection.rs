//! For the commands that list things: which nodes to ask, and which pods count.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use plegwatch_wire::{Filter, Period, PodName};

use crate::{
    cli::{Options, Subject},
    cluster::{
        api::Listing,
        nodes::{Node, Which},
        workload::{Kind, Workload},
    },
    locate::{Located, Locator},
    outcome::Outcome,
    session::{Session, within},
    target::Target,
    words::note,
};

pub struct Selection {
    pub nodes: Vec<Node>,
    pub namespace: Option<String>,
    /// Each with its node. `None` is all of the namespace.
    pods: Option<BTreeMap<PodName, Option<String>>>,
    /// Its deleted pods count too.
    workload: Option<Workload>,
    /// The workload is not in the API: it was deleted, or its name is misspelt.
    is_missing: bool,
    /// `--node`
    only: Option<Node>,
    /// The nodes that run a selected pod now. `None` is all.
    hosts: Option<BTreeSet<String>>,
    pub is_of_every_node: bool,
    /// Such as `in namespace shop`.
    pub phrase: String,
    pub certainty: Outcome,
}

impl Selection {
    pub async fn open(options: &Options, subject: &Subject) -> Result<(Session, Self)> {
        let target = Target::parse(&subject.words, options)?;
        let session = Session::open(options).await?;
        let selection = Self::of(&target, Locator::new(&session, subject.node.as_deref()).await?, options).await?;
        Ok((session, selection))
    }

    async fn of(target: &Target, mut locator: Locator<'_>, options: &Options) -> Result<Self> {
        let session = locator.session;
        let namespace = session.namespace.clone();
        let phrase = within(namespace.as_deref());
        let mut selection = Self {
            nodes: vec![],
            namespace,
            pods: None,
            workload: None,
            is_missing: false,
            only: locator.only.clone(),
            hosts: None,
            is_of_every_node: false,
            phrase,
            certainty: Outcome::Fine,
        };
        match target {
            // A pod that the API has forgotten may still be on any node.
            Target::Everything => {
                selection.is_of_every_node = locator.only.is_none();
                selection.nodes = locator.nodes().await?;
            }
            Target::Workload(workload) if workload.kind != Kind::Service => {
                let found = locator.of_workload(workload).await?;
                selection.is_of_every_node = locator.only.is_none();
                selection.is_missing = found.is_none();
                selection.narrow_to(found.map(|found| found.pods).unwrap_or_default());
                selection.nodes = locator.nodes().await?;
                selection.workload = Some(workload.clone());
                selection.phrase = format!("for {workload}");
            }
            Target::Node(like) => {
                let node = session.node_like(like).await?;
                // The context's namespace says nothing about a node.
                selection.namespace.take_if(|_| options.namespace.as_deref().is_none_or(str::is_empty));
                selection.phrase = format!("on node {} {}", node.name, within(selection.namespace.as_deref()));
                selection.nodes = vec![node];
            }
            Target::Pod(_) | Target::Labelled(_) | Target::Workload(_) => {
                let pods = locator.pods(target).await?;
                selection.phrase = "for these pods".into();
                if let [pod] = &pods[..] {
                    pod.scheduled()?;
                    selection.namespace = Some(pod.name.namespace.clone());
                    selection.phrase = format!("for {}", pod.name);
                }
                let hosts = selection.narrow_to(pods);
                selection.nodes = session.nodes(Which::Named(hosts)).await?;
            }
        }
        Ok(Self { certainty: locator.certainty, ..selection })
    }

    /// Returns their nodes.
    fn narrow_to(&mut self, pods: Vec<Located>) -> &BTreeSet<String> {
        self.pods = Some(pods.iter().map(|pod| (pod.name.clone(), pod.node.clone().ok())).collect());
        self.hosts.insert(pods.into_iter().filter_map(|pod| pod.node.ok()).collect())
    }

    /// Lets [`Self::runs_on`] answer for a whole namespace, at the cost of listing it.
    pub async fn find_hosts(&mut self, session: &Session) -> Result<()> {
        if self.hosts.is_none() && self.namespace.is_some() && self.nodes.len() > 1 {
            let listing = Listing { namespace: self.namespace.as_deref(), ..Listing::default() };
            let pods = Locator::new(session, None).await?.list(listing, |_| true).await?;
            self.hosts = Some(pods.into_iter().filter_map(|pod| pod.node.ok()).collect());
        }
        Ok(())
    }

    pub fn runs_on(&self, node: &Node) -> bool {
        self.hosts.as_ref().is_none_or(|hosts| hosts.contains(&node.name))
    }

    /// `None` if that depends on a workload that the agent does not know.
    pub fn includes(
        &self,
        namespace: Option<&str>,
        pod: Option<&str>,
        workload: Option<&plegwatch_wire::Workload>,
    ) -> Option<bool> {
        let name = PodName { namespace: namespace.unwrap_or_default().into(), name: pod.unwrap_or_default().into() };
        if self.namespace.as_ref().is_some_and(|wanted| *wanted != name.namespace) {
            return Some(false);
        }
        let is_chosen = self.pods.as_ref().is_none_or(|pods| pods.contains_key(&name));
        match &self.workload {
            Some(wanted) if !is_chosen => workload.map(|workload| workload.includes(&wanted.on_the_wire())),
            _ => Some(is_chosen),
        }
    }

    /// Together they select on this node what [`Self::includes`] does.
    pub fn filters(&self, node: &Node, period: Period) -> Vec<Filter> {
        let workload = self.workload.as_ref().map(Workload::on_the_wire);
        let Some(pods) = self.pods.as_ref().filter(|_| workload.is_none()) else {
            return vec![Filter { namespace: self.namespace.clone(), pod: None, workload, period }];
        };
        let here = pods.iter().filter(|(_, host)| host.as_ref() == Some(&node.name)).map(|(pod, _)| pod.clone());
        here.map(|pod| Filter { namespace: Some(pod.namespace), pod: Some(pod.name), workload: None, period }).collect()
    }

    pub fn only_pod(&self) -> Option<&PodName> {
        self.pods.as_ref().filter(|pods| pods.len() == 1 && self.workload.is_none())?.keys().next()
    }

    pub fn is_of_a_workload(&self) -> bool {
        self.workload.is_some()
    }

    /// What has no workload may be this one's.
    pub fn certainty_with(&self, unassigned: u64) -> Outcome {
        if self.is_of_a_workload() && unassigned > 0 { Outcome::Unknown } else { self.certainty }
    }

    /// An empty answer about a workload that has never existed would read as good news, so it fails.
    pub async fn confirm(&self, session: &Session, is_empty: bool) -> Result<()> {
        let Some(workload) = self.workload.as_ref().filter(|_| self.is_missing) else { return Ok(()) };
        let mut locator = Locator { session, only: self.only.clone(), certainty: self.certainty };
        let last = if is_empty { Some(locator.latest_end(workload, false).await?.death.at) } else { None };
        let last = last.map_or(String::new(), |at| format!(" Its last container ended at {at}."));
        note(format!("{workload} no longer exists.{last}"));
        Ok(())
    }
}
