//! Creates the Events, one at a time and in order. It outlasts an API server that is down, and needs no right but `create`.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use kube::{Client, api::PostParams, core::Request};
use plegwatch_answers::terminal::plain;
use tokio::{sync::mpsc, time};
use tracing::{info, warn};

use super::{announcer::Queued, notice::Notice};
use crate::{
    apiserver::{self, ApiServer, Backoff},
    cli::NodeOptions,
    clock,
    state::{Agent, Stage},
};

const DEADLINE: Duration = Duration::from_secs(10);
const BETWEEN_REQUESTS: Duration = Duration::from_millis(200);

/// By default the API server would have deleted it by now.
const TOO_OLD: Duration = Duration::from_secs(3600);

/// More than the limits let through in the hour for which Events are kept.
const NUMBERED_EPISODES: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    /// An earlier agent made it, or an earlier try whose answer was lost.
    Exists,
    /// Its namespace has gone or is going, and takes no new object.
    Homeless,
    /// The same request would be refused again.
    Refused(u16),
    Unauthorised,
    Unavailable,
}

impl Failure {
    fn of(error: &anyhow::Error) -> Self {
        let Some(status) = apiserver::status(error) else { return Self::Unavailable };
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        match status.code {
            409 if status.reason == "AlreadyExists" => Self::Exists,
            404 if status.details.as_ref().is_some_and(|details| details.kind == "namespaces") => Self::Homeless,
            403 if causes.any(|cause| cause.reason == "NamespaceTerminating") => Self::Homeless,
            401 => Self::Unauthorised,
            408 | 409 | 429 | 500.. => Self::Unavailable,
            code => Self::Refused(code),
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Refused(403) => {
                "They are dropped. Grant `create` on `events` of the core API group in every namespace, as the chart's \
                 events.enabled does, or leave out --events"
            }
            Self::Refused(_) => "They are dropped. Look for an admission policy or webhook on events",
            Self::Unauthorised => "They wait for up to an hour. Renew the agent's credentials",
            Self::Exists | Self::Homeless | Self::Unavailable => "They wait for up to an hour",
        }
    }
}

pub struct Sender {
    agent: Arc<Agent>,
    options: NodeOptions,
    node: String,
    /// Made anew after a failure, since the credentials may have been replaced.
    client: Option<Client>,
    backoff: Backoff,
    /// What has been logged since an Event was last created.
    reported: Vec<Failure>,
}

impl Sender {
    pub fn new(agent: Arc<Agent>, options: NodeOptions, node: String) -> Self {
        Self { agent, options, node, client: None, backoff: Backoff::default(), reported: Vec::new() }
    }

    pub async fn run(mut self, mut queue: mpsc::Receiver<Queued>) {
        if let Ok(None) = ApiServer::connect(&self.options).await {
            let why = apiserver::why_off(&self.options);
            return warn!("cannot create Kubernetes Events: {why}. Give the agent the API, or leave out --events");
        }
        // A missing right is told at the start, and not first during an incident.
        let trial = self.create(&Notice::trial(clock::wall().to_string()), true).await;
        if let Err(error) = &trial {
            self.report(Failure::of(error), error);
            time::sleep(apiserver::retry_after(error).min(TOO_OLD)).await;
        }
        while let Some((queued, notice)) = queue.recv().await {
            if !self.deliver(notice, TOO_OLD.saturating_sub(clock::now() - queued)).await {
                self.agent.lost(Stage::KubernetesEvents, 1);
            }
        }
    }

    /// Returns whether the API has it.
    async fn deliver(&mut self, mut notice: Notice, patience: Duration) -> bool {
        let too_late = time::Instant::now() + patience;
        while time::Instant::now() < too_late {
            let Err(error) = &self.send(&notice).await else {
                self.recovered();
                return true;
            };
            let failure = Failure::of(error);
            // A pod that is stuck is often what keeps its namespace from going, so the node gets its Events.
            if failure == Failure::Homeless && !std::mem::replace(&mut notice.pod_is_gone, true) {
                continue;
            }
            // A server that has just started forbids everything until it has read its roles, so news gets another try.
            let is_news = self.report(failure, error);
            if matches!(failure, Failure::Refused(_)) && !is_news {
                return false;
            }
            self.client = None;
            time::sleep(self.backoff.after_failure(apiserver::retry_after(error))).await;
        }
        false
    }

    async fn send(&mut self, notice: &Notice) -> Result<()> {
        if notice.episode.get().is_none() {
            _ = notice.episode.set(self.open_episode(notice).await?);
        }
        self.create(notice, false).await.map(drop)
    }

    /// The first episode of the finding that no Event has closed. An agent that remembers nothing thus repeats no Event,
    /// and still tells of a fault that has come back. A dry run shows whether an Event exists, with no right to read it.
    async fn open_episode(&mut self, notice: &Notice) -> Result<String> {
        for episode in (0..NUMBERED_EPISODES).map(|number| number.to_string()) {
            let Some(closing) = notice.closing_of(&episode) else { break };
            if self.create(&closing, true).await? {
                return Ok(episode);
            }
        }
        Ok(notice.at.clone())
    }

    /// Returns whether it was new.
    async fn create(&mut self, notice: &Notice, dry_run: bool) -> Result<bool> {
        time::sleep(BETWEEN_REQUESTS).await;
        let client = match &self.client {
            Some(client) => client,
            None => self.client.insert(apiserver::required_client(&self.options).await?),
        };
        let request = Request::new(format!("/api/v1/namespaces/{}/events", notice.namespace()))
            .create(&PostParams { dry_run, field_manager: None }, serde_json::to_vec(&notice.to_event(&self.node))?)?;
        match time::timeout(DEADLINE, client.request_text(request)).await?.map_err(anyhow::Error::from) {
            Err(error) if Failure::of(&error) == Failure::Exists => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// Says each kind of trouble once. Returns whether it was new.
    fn report(&mut self, failure: Failure, error: &anyhow::Error) -> bool {
        if self.reported.contains(&failure) {
            return false;
        }
        self.reported.push(failure);
        let cause = match apiserver::status(error) {
            Some(status) => format!("the server answered {}: {}", status.code, status.message),
            None if self.client.is_none() => format!("{error:#}"),
            None => error.root_cause().to_string(),
        };
        warn!("cannot create Kubernetes Events: {}. {}", plain(&cause), failure.remedy());
        true
    }

    fn recovered(&mut self) {
        self.backoff = Backoff::default();
        if !std::mem::take(&mut self.reported).is_empty() {
            info!("Kubernetes Events are being created again");
        }
    }
}
