//! What Kubernetes says of a pod that its agent may not keep: a termination message, a probe's output, the whole of an
//! error. It is read with the user's own rights, shown, and stored nowhere.

use std::collections::BTreeSet;

use anyhow::Result;
use plegwatch_wire::{PodName, Quote, without_credentials};
use serde::Deserialize;

use super::api::{Api, Listing};

const MOST_QUOTES: usize = 4;
const MOST_CHARS: usize = 600;
const CAUSE_CHARS: usize = 70;
/// An older Event is about something else than the pod's present state.
const EVENTS_LAST: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pod {
    metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    reason: String,
    message: String,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    waiting: Option<Words>,
    terminated: Option<Words>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Words {
    reason: String,
    message: String,
    exit_code: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    reason: String,
    message: String,
    last_timestamp: Option<String>,
    event_time: Option<String>,
    involved_object: Involved,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Involved {
    field_path: String,
}

/// The most telling first, and none that `verdict` has already. The error says that the Events could not be read.
pub async fn quotes(api: &Api, pod: &PodName, verdict: &str) -> Result<(Vec<Quote>, Option<anyhow::Error>)> {
    let Pod { metadata, status } = api.get(&format!("/api/v1/namespaces/{}/pods/{}", pod.namespace, pod.name)).await?;
    let mut found = vec![quote(&status.reason, None, &status.message)];
    for Container { name, state, last_state } in status.init_container_statuses.iter().chain(&status.container_statuses)
    {
        let end = state.terminated.as_ref().or(last_state.terminated.as_ref()).filter(|end| end.exit_code != 0);
        found.extend(end.map(|end| quote("termination message", Some(name), &end.message)));
        let waiting = state.waiting.as_ref().filter(|waiting| !waiting.reason.ends_with("BackOff"));
        found.extend(waiting.map(|waiting| quote(&waiting.reason, Some(name), &waiting.message)));
    }

    let (mut events, fields) = (Vec::new(), format!("involvedObject.uid={},type=Warning", metadata.uid));
    let listing =
        Listing { resource: "events", namespace: Some(&pod.namespace), fields: &fields, ..Listing::default() };
    let unread = api.list(listing, |event: Event| events.push(event)).await.err();
    let time =
        |event: &Event| event.last_timestamp.as_ref().or(event.event_time.as_ref())?.parse::<jiff::Timestamp>().ok();
    // By the node's clock, since this machine's may differ.
    let latest = events.iter().filter_map(time).max();
    events.retain(|event| {
        time(event).zip(latest).is_some_and(|(time, latest)| latest.duration_since(time) < EVENTS_LAST)
    });
    events.sort_by_key(|event| std::cmp::Reverse(time(event)));
    // These only say that it waits, or where it waited before it had a node.
    let is_telling = |event: &&Event| {
        !matches!(&*event.reason, "BackOff" | "MissingClusterDNS" | "FailedScheduling")
            && !matches!(
                &*event.message,
                "Error: ErrImagePull"
                    | "Error: ImagePullBackOff"
                    | "Error: InvalidImageName"
                    | "Error: ErrImageNeverPull"
            )
    };
    let mut kinds = BTreeSet::new();
    for event in events
        .iter()
        .filter(is_telling)
        .filter(|event| kinds.insert((&event.reason, &event.involved_object.field_path)))
    {
        let container =
            event.involved_object.field_path.strip_suffix('}').and_then(|path| Some(path.split_once('{')?.1));
        found.push(quote(&format!("Event {}", event.reason), container, &event.message));
    }

    let (mut said, mut quotes) = (verdict.to_owned(), Vec::new());
    for quote in found {
        let gist = quote
            .text
            .trim_start_matches("Error: ")
            .trim_start_matches("Pod was rejected: ")
            .trim_end_matches(['.', ':']);
        // Each try has its own IDs, and the same cause at its end. The agent marks where it has cut an error.
        let cause = gist.char_indices().rev().nth(CAUSE_CHARS).map_or(gist, |(start, _)| &gist[start..]);
        let is_said = said.contains(if said.contains('…') { gist } else { cause });
        if !is_said && quotes.len() < MOST_QUOTES {
            said.push_str(&quote.text);
            quotes.push(quote);
        }
    }
    Ok((quotes, unread))
}

fn quote(source: &str, container: Option<&str>, text: &str) -> Quote {
    let text: Vec<_> = without_credentials(&text.split_whitespace().collect::<Vec<_>>().join(" ")).chars().collect();
    // A log and a wrapped error both have their cause at the end.
    let cut = text.len().saturating_sub(MOST_CHARS);
    let text = (cut > 0).then_some(&'…').into_iter().chain(&text[cut..]).collect();
    Quote { source: source.to_owned(), container: container.map(str::to_owned), text, ..Quote::default() }
}
