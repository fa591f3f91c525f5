//! One run's connection to a cluster.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal as _},
};

use anyhow::{Context as _, Result};

use crate::{
    ask::Asker,
    cli::Options,
    cluster::{
        api::Api,
        nodes::{self, Node, Which},
    },
    kubeconfig,
    outcome::Stop,
    target,
};

pub struct Session {
    pub api: Api,
    pub asker: Asker,
    /// `None` is every namespace.
    pub namespace: Option<String>,
    agent_namespace: Option<String>,
}

impl Session {
    /// Sends nothing yet.
    pub async fn open(options: &Options) -> Result<Self> {
        let checked = |name: &Option<String>| target::namespace(name.as_deref()).map_err(Stop::Usage);
        let (given, agent_namespace) = (checked(&options.namespace)?, checked(&options.asking.agent_namespace)?);
        let access = kubeconfig::load(&options.connection)?;
        let namespace = given.or(checked(&access.namespace)?).unwrap_or("default".into());
        let api = Api::new(access, options.asking.timeout()).await?;
        // JSON is printed as it arrives, and would run into the bar.
        let shows_progress = !(options.wants_json() && io::stdout().is_terminal());
        let asker = Asker::new(&api, options.asking.clone(), shows_progress);
        Ok(Self { api, asker, namespace: (!options.all_namespaces).then_some(namespace), agent_namespace })
    }

    pub async fn nodes(&self, which: Which<'_>) -> Result<Vec<Node>> {
        let mut nodes = self.nodes_for_themselves(which).await?;
        if let Some(namespace) = &self.namespace {
            nodes::keep_hosts_in(&self.api, namespace, &mut nodes).await?;
        }
        Ok(nodes)
    }

    /// For a question about no namespace's pods.
    pub async fn nodes_for_themselves(&self, which: Which<'_>) -> Result<Vec<Node>> {
        nodes::find(&self.api, self.agent_namespace.as_deref(), which).await
    }

    pub async fn node(&self, name: &str) -> Result<Node> {
        self.nodes(Which::Named(&BTreeSet::from([name.to_owned()]))).await?.pop().context("the node is gone")
    }

    /// By its name, or the start of it.
    pub async fn node_like(&self, like: &str) -> Result<Node> {
        self.node(&nodes::resolve(&self.api, like).await?).await
    }
}

/// `in namespace shop`
pub fn within(namespace: Option<&str>) -> String {
    namespace.map_or("in any namespace".into(), |namespace| format!("in namespace {namespace}"))
}
