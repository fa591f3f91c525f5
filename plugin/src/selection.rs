//! For the commands that list things: which nodes to ask, and which pods count.

use std::collections::BTreeSet;

use anyhow::Result;
use plegwatch_wire::PodName;

use crate::{
    cli::{Options, Subject},
    cluster::{
        api::Listing,
        nodes::{Node, Which},
        workload::Workload,
    },
    locate::{Located, Locator},
    outcome::Outcome,
    session::{Session, within},
    target::Target,
};

pub struct Selection {
    pub nodes: Vec<Node>,
    pub namespace: Option<String>,
    /// `None` is all of the namespace.
    pods: Option<BTreeSet<PodName>>,
    /// Its deleted pods count too.
    workload: Option<Workload>,
    /// The nodes that run a selected pod now. `None` is all.
    hosts: Option<BTreeSet<String>>,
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
            hosts: None,
            phrase,
            certainty: Outcome::Fine,
        };
        match target {
            // A pod that the API has forgotten may still be on any node.
            Target::Everything => {
                selection.nodes = locator.nodes().await?;
            }
            Target::Workload(workload) => {
                selection.narrow_to(locator.of_workload(workload).await?);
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
            Target::Pod(_) | Target::Labelled(_) => {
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
        self.pods = Some(pods.iter().map(|pod| pod.name.clone()).collect());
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

    pub fn includes(&self, namespace: Option<&str>, pod: Option<&str>) -> bool {
        let name = PodName { namespace: namespace.unwrap_or_default().into(), name: pod.unwrap_or_default().into() };
        let is_chosen = self.pods.as_ref().is_none_or(|pods| pods.contains(&name));
        self.namespace.as_ref().is_none_or(|wanted| *wanted == name.namespace)
            && (is_chosen || self.workload.as_ref().is_some_and(|workload| workload.would_name(&name.name)))
    }

    pub fn only_pod(&self) -> Option<&PodName> {
        self.pods.as_ref().filter(|pods| pods.len() == 1 && self.workload.is_none())?.first()
    }
}
