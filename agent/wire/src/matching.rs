//! From what a person has typed to one pod: its name, the start of its name, its UID or a container's ID.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{extensible, pod_name::PodName};

/// Fewer digits would be taken for a word, or fit by chance.
const SHORTEST_ID: usize = 5;
const LISTED: usize = 8;

/// The best first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    Exact,
    Prefix,
    /// Only worth suggesting.
    #[default]
    #[serde(other)]
    Near,
}

extensible! {
    pub struct Match {
        pub namespace: String,
        pub pod: String,
        pub node: String,
        pub fit: Fit,
        /// Otherwise only the history knows it.
        pub present: bool,
        /// RFC 3339, for one that is not present.
        pub last_seen: Option<String>,
    }
}

impl Match {
    pub fn name(&self) -> PodName {
        PodName { namespace: self.namespace.clone(), name: self.pod.clone() }
    }
}

/// `ids` are the pod's UID and its containers' IDs, whole or shortened. They are unique, so no namespace limits them.
pub fn fit(
    namespace: Option<&str>,
    like: &str,
    pod: &PodName,
    ids: impl IntoIterator<Item = impl AsRef<str>>,
) -> Option<Fit> {
    let like = like.to_ascii_lowercase();
    let name = pod.name.to_ascii_lowercase();
    // As a pod's status writes it: containerd://ID.
    let digits = like.split_once("://").map_or(like.as_str(), |(_, id)| id);
    let by_id = ids.into_iter().filter(|_| digits.len() >= SHORTEST_ID).filter_map(|id| {
        let (id, is_hex) = (id.as_ref(), digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let is_whole = digits == id || (is_hex && id.len() >= SHORTEST_ID && digits.starts_with(id));
        if is_whole { Some(Fit::Exact) } else { id.starts_with(digits).then_some(Fit::Prefix) }
    });
    let is_in_scope = namespace.is_none_or(|namespace| namespace == pod.namespace);
    let by_name = match name.strip_prefix(&like) {
        Some("") if is_in_scope => Some(Fit::Exact),
        Some(_) if is_in_scope => Some(Fit::Prefix),
        _ => is_near(&like, &name).then_some(Fit::Near),
    };
    by_id.chain(by_name).min()
}

/// A part of the name, or its start with a slip in every four letters, up to two.
fn is_near(like: &str, name: &str) -> bool {
    let letters = like.chars().count();
    let slips = ((letters + 1) / 4).min(2);
    let start = |length| name.chars().take(length).collect::<String>();
    name.contains(like)
        || (letters - slips..=letters + slips).any(|length| strsim::osa_distance(like, &start(length)) <= slips)
}

/// The one pod that is meant, on the node that had it last. The error lists the others, and says what to do.
pub fn choose<'a>(like: &str, matches: &'a [Match]) -> Result<&'a Match, String> {
    let best = matches.iter().map(|found| found.fit).min();
    let mut fitting: Vec<_> = matches.iter().filter(|found| Some(found.fit) == best).collect();
    fitting.sort_by_key(|found| std::cmp::Reverse((found.present, &found.last_seen)));
    let mut seen = BTreeSet::new();
    fitting.retain(|found| seen.insert(found.name()));
    let listed = fitting.iter().take(LISTED);
    let mut list: Vec<_> =
        listed.map(|found| format!("{}{}", found.name(), if found.present { "" } else { " (gone)" })).collect();
    list.extend(fitting.get(LISTED).map(|_| format!("and {} more", fitting.len() - LISTED)));
    match (best, &fitting[..]) {
        (None, _) => Err(format!("no pod matches {like}")),
        (Some(Fit::Near), _) => Err(format!("no pod matches {like}. Did you mean {}?", list.join(", "))),
        (_, [only]) => Ok(only),
        _ => Err(format!("{like} matches {} pods: {}. Name one of them", fitting.len(), list.join(", "))),
    }
}
