//! What an Event says, and the object that the API is given.

use std::{
    hash::{DefaultHasher, Hash as _, Hasher as _},
    sync::{Arc, OnceLock},
};

use plegwatch_answers::terminal::plain;
use plegwatch_engine::{Finding, PodName, PodUid, Reason, Severity, explain::ExitView};
use serde_json::{Value, json};

use crate::apiserver::is_name;

/// The most that `events.k8s.io` allows.
const MAX_MESSAGE_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 253;
const COMPONENT: &str = "plegwatch";

/// Where the kubelet puts the node's own Events.
const NODE_NAMESPACE: &str = "default";

const CLOSING: &str = "closed";

#[derive(Clone, Debug, Default)]
pub struct Notice {
    /// The pod that it is about.
    pub pod_uid: Option<PodUid>,
    pod: Option<PodName>,
    /// Nobody can describe a pod that the API does not have, so its Events go to the node.
    pub pod_is_gone: bool,
    is_warning: bool,
    pub reason: String,
    pub at: String,
    text: String,
    /// Given whole or not at all, since half a command can do harm.
    advice: String,
    /// Of `kubectl plegwatch`.
    command: &'static str,
    finding_uid: Option<String>,
    /// What makes it news. The text will not do, since it holds ages.
    pub gist: String,
    /// Tells one spell of a finding from the next. The sender picks it, once for all the Events of that spell.
    pub episode: Arc<OnceLock<String>>,
}

impl Notice {
    /// That it is open, or that it has closed.
    pub fn of_finding(finding: &Finding, pod_is_gone: bool) -> Self {
        let capitalised = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
        let open = Self {
            pod_uid: finding.pod_uid.clone(),
            pod: pod_name(finding.namespace.as_ref(), finding.pod.as_ref()),
            pod_is_gone,
            is_warning: finding.severity != Severity::Info,
            reason: finding.kind.as_str().split('_').filter_map(capitalised).collect(),
            at: finding.opened_at.clone(),
            text: finding.summary.clone(),
            advice: finding.next_step.clone(),
            command: "explain",
            finding_uid: Some(finding.uid.clone()),
            // It is told again once its pod or its cause is known, and when it has happened once more.
            gist: json!([finding.pod, finding.cause, finding.evidence.get("happened_at")]).to_string(),
            episode: Arc::default(),
        };
        let Some((at, because)) = finding.closed_at.as_ref().zip(finding.closed_because.as_ref()) else { return open };
        // Not "resolved": a finding also closes when it can no longer be judged.
        Self {
            is_warning: false,
            reason: format!("{}Closed", open.reason),
            at: at.clone(),
            text: format!("closed because {because}. The finding was: {}", open.text),
            advice: String::new(),
            command: "timeline",
            gist: CLOSING.to_owned(),
            ..open
        }
    }

    /// `None` where Kubernetes tells the reason itself, or there is none to tell.
    pub fn of_end(ExitView { namespace, pod, pod_uid, death }: &ExitView, pod_is_gone: bool) -> Option<Self> {
        let (reason, advice) = hidden_reason(death.reason)?;
        let pod = pod_name(namespace.as_ref(), pod.as_ref());
        let of = pod.as_ref().map_or_else(|| pod_uid.to_string(), ToString::to_string);
        Some(Self {
            pod_uid: Some(pod_uid.clone()),
            pod,
            pod_is_gone,
            is_warning: true,
            reason: reason.to_owned(),
            at: death.at.clone(),
            text: format!("container {} of pod {of} {}", death.container, death.description),
            advice: advice.to_owned(),
            command: "exits",
            gist: format!("{} {}", death.container_id, death.at),
            ..Self::default()
        })
    }

    /// For a dry run, which shows whether Events may be made.
    pub fn trial(at: String) -> Self {
        Self { reason: "Trial".to_owned(), at, text: "a dry run".to_owned(), command: "status", ..Self::default() }
    }

    /// Puts it beside an earlier Event of the same finding.
    pub fn after(self, earlier: &Self) -> Self {
        Self { pod_is_gone: earlier.pod_is_gone, episode: Arc::clone(&earlier.episode), ..self }
    }

    /// A notice with the name of the Event that closes that episode. `None` unless this is about a finding.
    pub fn closing_of(&self, episode: &str) -> Option<Self> {
        let episode = Arc::new(episode.to_owned().into());
        self.finding_uid.is_some().then(|| Self { gist: CLOSING.to_owned(), episode, ..self.clone() })
    }

    /// The pod whose Event it is. `None` for the node.
    fn owner(&self) -> Option<(&PodName, &PodUid)> {
        self.pod.as_ref().zip(self.pod_uid.as_ref()).filter(|_| !self.pod_is_gone)
    }

    pub fn namespace(&self) -> &str {
        self.owner().map_or(NODE_NAMESPACE, |(pod, _)| &pod.namespace)
    }

    /// `kubectl describe` finds Events by UID, and takes the kubelet's forms: a static pod's hash in place of its mirror's
    /// UID, and a node's name. See `PodDescriber` and `NodeDescriber` in
    /// <https://github.com/kubernetes/kubectl/blob/release-1.34/pkg/describe/describe.go>.
    pub fn to_event(&self, node: &str) -> Value {
        let (name, object) = match self.owner() {
            Some((PodName { namespace, name }, uid)) => (
                &**name,
                json!({ "apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": uid }),
            ),
            None => (node, json!({ "apiVersion": "v1", "kind": "Node", "name": node, "uid": node })),
        };
        let labels = self.finding_uid.as_ref().map(|uid| json!({ "plegwatch.io/finding": uid }));
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": { "namespace": self.namespace(), "name": self.name(name), "labels": labels },
            "involvedObject": object,
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": self.message(node),
            "firstTimestamp": self.at,
            "lastTimestamp": self.at,
            "count": 1,
            "source": { "component": COMPONENT, "host": node },
            "reportingComponent": COMPONENT,
            "reportingInstance": node,
        })
    }

    /// The same for each try and each run of the agent, so that the API itself refuses a repeat.
    fn name(&self, object: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.finding_uid, self.episode.get(), &self.gist).hash(&mut hasher);
        let suffix = format!(".{:016x}", hasher.finish());
        let stem = if is_name(object) { cut(object, MAX_NAME_BYTES - suffix.len()) } else { COMPONENT };
        stem.trim_end_matches(['-', '.']).to_owned() + &suffix
    }

    fn message(&self, node: &str) -> String {
        let subject = match &self.pod {
            Some(PodName { namespace, name }) => format!("-n {namespace} {name}"),
            None => format!("node/{}", plain(cut(node, MAX_NAME_BYTES))),
        };
        let command = format!(" Run: kubectl plegwatch {} {subject}", self.command);
        let room = MAX_MESSAGE_BYTES.saturating_sub(command.len());
        let text = format!("{}.", plain(&self.text));
        let advised = format!("{text} {}", plain(&self.advice));
        match [advised.trim_end(), &text].into_iter().find(|words| words.len() <= room) {
            Some(words) => format!("{words}{command}"),
            None => format!("{}…{command}", cut(&text, room.saturating_sub('…'.len_utf8()))),
        }
    }
}

/// The Event's reason and advice, for an end that the pod's status and the kubelet's Events leave unexplained.
fn hidden_reason(reason: Reason) -> Option<(&'static str, &'static str)> {
    Some(match reason {
        // The status says OOMKilled, which everyone takes for the container's own limit.
        Reason::OomPod => ("OOMKilledAtPodLimit", "The pod's containers and its volumes in memory share that limit."),
        Reason::OomNode => ("OOMKilledAtNodeLimit", "A higher limit for the container would not have saved it."),
        Reason::Oom => ("OOMKilledAtOtherLimit", ""),
        // The status has only an exit code, such as 137.
        Reason::Killed => ("KilledByAnotherProcess", ""),
        Reason::ShimDied => ("ShimDied", ""),
        Reason::SandboxDied => ("SandboxDied", ""),
        // The status says that the pod was rejected, as if it had never run.
        Reason::Readmission => ("NotReadmitted", ""),
        // The status tells these. Where it is wrong, `exit_misreported` opens.
        Reason::Completed
        | Reason::Failed
        | Reason::Crashed
        | Reason::StartFailed
        | Reason::OomContainer
        | Reason::RestartRule => {
            return None;
        }
        // The kubelet's own Events tell these.
        Reason::LivenessProbe
        | Reason::StartupProbe
        | Reason::PostStartHook
        | Reason::SpecChanged
        | Reason::Evicted
        | Reason::Deadline
        | Reason::Deleted => return None,
        Reason::Unknown => return None,
    })
}

/// A runtime's client can give a pod any name. One that the API cannot have goes into no path and no command.
fn pod_name(namespace: Option<&String>, name: Option<&String>) -> Option<PodName> {
    let [namespace, name] =
        [namespace, name].map(|part| part.filter(|part| is_name(part) && part.len() <= MAX_NAME_BYTES).cloned());
    Some(PodName { namespace: namespace?, name: name? })
}

fn cut(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len())).rfind(|end| text.is_char_boundary(*end));
    &text[..end.unwrap_or(0)]
}
