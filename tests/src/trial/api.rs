//! Every version of every pod that the API has had, with the time at which it came.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::locked;
use super::period::{self, Period};
use crate::Node;

#[derive(Clone, Debug)]
pub struct Version {
    pub seen: SystemTime,
    pub phase: String,
    /// Why the kubelet rejected it.
    pub reason: String,
    pub is_ready: bool,
    pub are_containers_ready: bool,
    pub has_sandbox: bool,
    pub is_deleted: bool,
    /// The kubelet is done with it, or was given no time.
    pub is_released: bool,
    pub is_gone: bool,
    pub containers: Vec<Status>,
}

#[derive(Clone, Debug)]
pub struct Status {
    pub name: String,
    pub restarts: u32,
    pub is_running: bool,
    pub is_ready: bool,
    /// Empty unless it waits.
    pub waiting: String,
    pub ended: Option<Termination>,
    pub ended_before: Option<Termination>,
}

#[derive(Clone, Debug)]
pub struct Termination {
    pub id: String,
    pub code: i64,
    pub reason: String,
    /// By the runtime's clock, rounded down to the second.
    pub ran: Period,
}

/// By the name of a pod's first app, which tells it from its namesake.
#[derive(Clone)]
pub struct Api(Arc<Mutex<HashMap<String, Vec<Version>>>>, Arc<thread::JoinHandle<()>>);

impl Api {
    /// The watch ends with the node.
    pub fn watch(node: &Node) -> Result<Self> {
        let lines = node.watch_pods(Duration::from_secs(7 * 24 * 3600))?;
        let pods = Arc::<Mutex<HashMap<_, Vec<_>>>>::default();
        let filled = Arc::clone(&pods);
        let reader = thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let seen = SystemTime::now();
                let Ok(event) = serde_json::from_str::<Value>(&line) else { return };
                let app = text(&event["object"]["spec"]["containers"][0]["name"]);
                locked(&filled).entry(app).or_default().push(Version::new(seen, &event));
            }
        });
        Ok(Self(pods, Arc::new(reader)))
    }

    pub fn versions(&self, first_app: &str) -> Result<Vec<Version>> {
        ensure!(!self.1.is_finished(), "the trial's watch of the API has ended");
        Ok(locked(&self.0).get(first_app).cloned().unwrap_or_default())
    }
}

impl Version {
    fn new(seen: SystemTime, event: &Value) -> Self {
        let (metadata, status) = (&event["object"]["metadata"], &event["object"]["status"]);
        let list = |name: &str| status[name].as_array().into_iter().flatten();
        let holds = |kind: &str| list("conditions").any(|each| each["type"] == kind && each["status"] == "True");
        Self {
            seen,
            phase: text(&status["phase"]),
            reason: text(&status["reason"]),
            is_ready: holds("Ready"),
            are_containers_ready: holds("ContainersReady"),
            has_sandbox: holds("PodReadyToStartContainers"),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            is_released: metadata["deletionGracePeriodSeconds"] == 0,
            is_gone: event["type"] == "DELETED",
            containers: list("initContainerStatuses").chain(list("containerStatuses")).map(Status::new).collect(),
        }
    }

    pub fn has_ended(&self) -> bool {
        ["Succeeded", "Failed"].contains(&self.phase.as_str())
    }

    pub fn container(&self, name: &str) -> Option<&Status> {
        self.containers.iter().find(|status| status.name == name)
    }
}

impl Status {
    fn new(status: &Value) -> Self {
        let termination = |state: &Value| {
            let id = text(&state["containerID"]).rsplit('/').next()?.to_owned();
            let time = |name: &str| period::parse(&text(&state[name])).unwrap_or(SystemTime::UNIX_EPOCH);
            let ran = Period { from: time("startedAt"), to: time("finishedAt") };
            Some(Termination { id, code: state["exitCode"].as_i64()?, reason: text(&state["reason"]), ran })
        };
        Self {
            name: text(&status["name"]),
            restarts: status["restartCount"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default(),
            is_running: status["state"]["running"].is_object(),
            is_ready: status["ready"] == true,
            waiting: text(&status["state"]["waiting"]["reason"]),
            ended: termination(&status["state"]["terminated"]),
            ended_before: termination(&status["lastState"]["terminated"]),
        }
    }

    pub fn is_backing_off(&self) -> bool {
        self.waiting == "CrashLoopBackOff"
    }

    /// The latest end, and which run that was, counted from 0.
    pub fn last_end(&self) -> Option<(u32, &Termination)> {
        match (&self.ended, &self.ended_before) {
            (Some(end), _) => Some((self.restarts, end)),
            (None, Some(end)) if self.is_running => Some((self.restarts.checked_sub(1)?, end)),
            (None, end) => Some((self.restarts, end.as_ref()?)),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", period::show(self.seen), self.phase)?;
        let marks =
            [(true, &*self.reason), (self.is_ready, "Ready"), (self.is_deleted, "deleted"), (self.is_gone, "gone")];
        marks
            .iter()
            .filter(|(holds, mark)| *holds && !mark.is_empty())
            .try_for_each(|(_, mark)| write!(formatter, " {mark}"))?;
        for status in &self.containers {
            let state = if status.is_running { "running" } else { &status.waiting };
            let state = status.ended.as_ref().map_or(state.to_owned(), |end| format!("{} {}", end.reason, end.code));
            write!(formatter, "; {} {state}, {} restarts", status.name, status.restarts)?;
        }
        Ok(())
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
