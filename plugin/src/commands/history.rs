//! `kubectl plegwatch timeline` and `bundle`, which read one node's history.

use std::{path::Path, time::Duration};

use anyhow::{Context as _, Result};
use plegwatch_answers::{bundle, timeline};
use plegwatch_wire::{PodName, Request};

use crate::{
    cli::{Options, Subject, View},
    cluster::nodes::Node,
    locate::{Located, Locator},
    outcome::Outcome,
    session::Session,
    target::Target,
    words::{note, some_of},
};

/// Their names have to fit in one request.
const MOST_PODS: usize = 15;

struct Source {
    session: Session,
    node: Node,
    /// Those on that node, the most telling first. None if the node is the subject.
    pods: Vec<PodName>,
    certainty: Outcome,
}

pub async fn timeline(options: &Options, subject: &Subject, since: Option<Duration>, view: &View) -> Result<Outcome> {
    let Source { session, node, pods, certainty } = Source::of(options, subject, 1).await?;
    let answer = session.asker.ask(&node, &Request::Timeline { pod: pods.first().cloned(), since }).await;
    timeline::show(answer.map_err(|failure| failure.on(&node))?, &view.with(options))?;
    Ok(certainty)
}

pub async fn bundle(
    options: &Options,
    subject: &Subject,
    since: Option<Duration>,
    file: Option<&Path>,
) -> Result<Outcome> {
    let Source { session, node, pods, certainty } = Source::of(options, subject, MOST_PODS).await?;
    let is_of_the_node = pods.is_empty();
    let mut target = bundle::Target::create(file, &node.name)?;
    let answer = session.asker.download(&node, &Request::Bundle { pods, since }, &mut target).await;
    target.finish(&answer.map_err(|failure| failure.on(&node))?.reach, is_of_the_node, options.wants_json())?;
    Ok(certainty)
}

impl View {
    pub fn with(&self, options: &Options) -> timeline::View {
        timeline::View { brief: self.brief, html: self.html.clone(), json: options.wants_json() }
    }
}

impl Source {
    /// Of several pods it takes one, as `kubectl logs` does, and by choice one that is not Ready. Others on its node follow.
    async fn of(options: &Options, subject: &Subject, most: usize) -> Result<Self> {
        let target = Target::parse(&subject.words, options)?.required()?;
        let session = Session::open(options).await?;
        if let Target::Node(like) = &target {
            return Ok(Self {
                node: session.node_like(like).await?,
                session,
                pods: Vec::new(),
                certainty: Outcome::Fine,
            });
        }
        let mut locator = Locator::new(&session, subject.node.as_deref()).await?;
        let (pods, certainty) = (locator.pods(&target).await?, locator.certainty);
        let pod =
            pods.iter().min_by_key(|pod| (pod.node.is_err(), !pod.is_troubled)).context("there is no such pod")?;
        let node = pod.scheduled()?;
        let is_neighbour = |other: &&Located| {
            other.name.namespace == pod.name.namespace && other.scheduled().is_ok_and(|its| its == node)
        };
        let others = pods.iter().filter(is_neighbour).filter(|other| other.name != pod.name);
        let taken: Vec<_> = [pod].into_iter().chain(others).take(most).map(|pod| pod.name.clone()).collect();
        if taken.len() < pods.len() {
            note(format!("Found {} pods, using {}.", pods.len(), some_of(&taken)));
        }
        Ok(Self { node: session.node(node).await?, session, pods: taken, certainty })
    }
}
