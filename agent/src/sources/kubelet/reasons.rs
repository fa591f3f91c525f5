//! The Events that the kubelet raises about pods, and which of their messages are kept.
//!
//! The reasons are listed in <https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/events/event.go>.

use std::time::Duration;

use goelf::Memory as _;
use plegwatch_engine::{Event, KubeletEvent, RaisedEvent, classify_probe};
use plegwatch_records::kubelet::Raised;
use tokio::sync::mpsc;

use super::{
    reader::{KubeletMemory, Reader},
    requests,
};
use crate::{
    sources::{feed::Feed, redact},
    state::Stage,
};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_REASON_BYTES: usize = 64;

const ROUTINE: [&str; 5] = ["Pulled", "Created", "Started", "SuccessfulMountVolume", "MissingClusterDNS"];

/// Their messages are made of the names of objects, of amounts, and of errors that are the node's own.
const SAFE: [&str; 20] = [
    "BackOff",
    "DeadlineExceeded",
    "Evicted",
    "FailedCreatePodContainer",
    "FailedCreatePodSandBox",
    "FailedKillPod",
    "FailedMapVolume",
    "FailedMount",
    "FailedPodSandBoxStatus",
    "FailedPrepareDynamicResources",
    "FailedSync",
    "InspectFailed",
    "Killing",
    "NetworkNotReady",
    "OutOfcpu",
    "OutOfmemory",
    "Preempting",
    "Pulling",
    "SandboxChanged",
    "UnexpectedAdmissionError",
];

/// The one reason for all that can go wrong between a pull and a start.
const FAILED: &str = "Failed";

/// Its message can hold a probe's output, so only its opening and the class of the failure are kept.
const UNHEALTHY: &str = "Unhealthy";

/// A bit for the length of each reason whose message the probe is to copy. It cannot go by the reason's text, which may
/// be paged out, so no reason may be kept that is as long as that of a hook, whose message holds its command.
pub fn kept_lengths() -> u64 {
    SAFE.iter().chain([&FAILED, &UNHEALTHY]).fold(0, |lengths, reason| lengths | 1 << reason.len())
}

/// `None` for one that tells nothing.
pub fn event(record: &Raised, reason: &str) -> Option<Event> {
    let pod = requests::pod_uid(record.uid.get()?).filter(|_| !ROUTINE.contains(&reason))?;
    let container = record.field_path.get().and_then(container).map(str::to_owned);
    let text = String::from_utf8_lossy(record.message.start());
    let probe = classify_probe(&text).filter(|_| reason == UNHEALTHY);
    let (opening, failure) = probe.map(|(opening, failure)| (opening.to_owned(), failure)).unzip();
    let (reason, message) = (reason.to_owned(), opening.or_else(|| message(reason, &text)));
    Some(Event::Kubelet(KubeletEvent::Raised(RaisedEvent { pod, container, reason, message, failure })))
}

/// Finishes the Events whose reason was paged out: a probe cannot wait for a page, and this can. Never returns.
pub async fn finish(feed: &Feed, memory: &Reader<KubeletMemory>, mut unfinished: mpsc::Receiver<Box<Raised>>) {
    while let Some(record) = unfinished.recv().await {
        let header = record.reason_header;
        match memory.read(PATIENCE, move |memory| memory.string(header, MAX_REASON_BYTES)).await.flatten() {
            Some(reason) => {
                if let Some(event) = event(&record, &reason) {
                    feed.send(event).await;
                }
            }
            None => feed.agent.lost(Stage::KubeletRead, 1),
        }
    }
    std::future::pending().await
}

fn message(reason: &str, text: &str) -> Option<String> {
    match reason {
        FAILED => redact::start_failure(text),
        _ => SAFE.contains(&reason).then(|| redact::shortened(text))?,
    }
}

/// Out of `spec.containers{name}`, or its like for init and ephemeral containers.
fn container(field_path: &str) -> Option<&str> {
    field_path.strip_suffix('}')?.split_once('{').map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_can_hold_output_or_values_is_not_copied_whole() {
        let output = ["ProbeWarning", "FailedPostStartHook", "FailedPreStopHook"];
        for reason in output.into_iter().chain(["InvalidEnvironmentVariableNames"]) {
            assert_eq!(kept_lengths() >> reason.len() & 1, 0, "{reason}");
        }
        assert_eq!(kept_lengths() >> 63, 0, "the probe takes every longer reason for one of 63 bytes");
    }

    #[test]
    fn only_listed_reasons_and_known_failures_keep_their_message() {
        let absent = r#"Error: secret "db" not found"#;
        for (reason, text, kept) in [
            ("Killing", "Stopping container main", Some("Stopping container main")),
            ("Killing", "", None),
            ("Unhealthy", "SECRET", None),
            ("FailedValidation", "env[0].value: Invalid value: SECRET", None),
            ("Failed", absent, Some(absent)),
            (
                "Failed",
                "Error: error SubPath `/SECRET` must not be an absolute path",
                Some("must not be an absolute path"),
            ),
            (
                "Failed",
                r#"Error: exec: "SECRET": executable file not found in $PATH"#,
                Some("executable file not found"),
            ),
        ] {
            assert_eq!(message(reason, text).as_deref(), kept, "{reason}: {text}");
        }
    }

    #[test]
    fn the_field_path_names_the_container() {
        let paths = ["spec.containers{web}", "spec.initContainers{set-up}", "spec.containers[0]", ""];
        assert_eq!(paths.map(container), [Some("web"), Some("set-up"), None, None]);
    }
}
