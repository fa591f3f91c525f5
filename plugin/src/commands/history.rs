//! `kubectl plegwatch timeline` and `bundle`, which read one node's history.

use std::{path::Path, time::Duration};

use anyhow::{Context as _, Result};
use plegwatch_answers::{bundle, timeline};
use plegwatch_wire::{PodName, Request};

use crate::{
    cli::{Options, Subject, View},
    cluster::nodes::Node,
    locate::Locator,
    outcome::Outcome,
    session::Session,
    target::Target,
    words::note,
};

struct Source {
    session: Session,
    node: Node,
    pod: Option<PodName>,
    certainty: Outcome,
}

pub async fn timeline(options: &Options, subject: &Subject, since: Option<Duration>, view: &View) -> Result<Outcome> {
    let Source { session, node, pod, certainty } = Source::of(options, subject).await?;
    let answer = session.asker.ask(&node, &Request::Timeline { pod, since }).await;
    timeline::show(answer.map_err(|failure| failure.on(&node))?, &view.with(options))?;
    Ok(certainty)
}

pub async fn bundle(
    options: &Options,
    subject: &Subject,
    since: Option<Duration>,
    file: Option<&Path>,
) -> Result<Outcome> {
    let Source { session, node, pod, certainty } = Source::of(options, subject).await?;
    let mut target = bundle::Target::create(file, &node.name)?;
    let answer = session.asker.download(&node, &Request::Bundle { pod, since }, &mut target).await;
    target.finish(&answer.map_err(|failure| failure.on(&node))?.reach, options.wants_json())?;
    Ok(certainty)
}

impl View {
    pub fn with(&self, options: &Options) -> timeline::View {
        timeline::View { brief: self.brief, html: self.html.clone(), json: options.wants_json() }
    }
}

impl Source {
    /// Of several pods it takes one, as `kubectl logs` does, and by choice one that is not Ready.
    async fn of(options: &Options, subject: &Subject) -> Result<Self> {
        let target = Target::parse(&subject.words, options)?.required()?;
        let session = Session::open(options).await?;
        if let Target::Node(like) = &target {
            return Ok(Self { node: session.node_like(like).await?, session, pod: None, certainty: Outcome::Fine });
        }
        let mut locator = Locator::new(&session, subject.node.as_deref()).await?;
        let (pods, certainty) = (locator.pods(&target).await?, locator.certainty);
        let pod =
            pods.iter().min_by_key(|pod| (pod.node.is_err(), !pod.is_troubled)).context("there is no such pod")?;
        if pods.len() > 1 {
            note(format!("Found {} pods, using {}.", pods.len(), pod.name));
        }
        Ok(Self { node: session.node(pod.scheduled()?).await?, session, pod: Some(pod.name.clone()), certainty })
    }
}
