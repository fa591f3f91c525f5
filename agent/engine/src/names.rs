//! What containers, pods and processes are called.

use std::{
    fmt,
    hash::{Hash, Hasher},
    str::FromStr,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

/// The 64 hexadecimal digits by which every layer knows a container or a sandbox.
///
/// Looking IDs and UIDs up is the largest part of the engine's work, so both are compared and hashed as words.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ContainerId([u64; 4]);

impl ContainerId {
    /// As `crictl ps` shows it.
    pub fn short(self) -> String {
        self.to_string()[..13].to_owned()
    }
}

impl Hash for ContainerId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let [first, .., last] = self.0;
        (first, last).hash(hasher);
    }
}

impl FromStr for ContainerId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const INVALID: &str = "a container ID is 64 lower-case hexadecimal digits";
        let digit = |byte| match byte {
            b'0'..=b'9' => Ok(byte - b'0'),
            b'a'..=b'f' => Ok(byte - b'a' + 10),
            _ => Err(INVALID),
        };
        let digits: &[u8; 64] = text.as_bytes().try_into().map_err(|_| INVALID)?;
        let mut words = [0; 4];
        for (place, byte) in digits.iter().enumerate() {
            words[place / 16] = words[place / 16] << 4 | u64::from(digit(*byte)?);
        }
        Ok(Self(words))
    }
}

impl TryFrom<String> for ContainerId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<ContainerId> for String {
    fn from(id: ContainerId) -> Self {
        let [first, second, third, fourth] = id.0;
        format!("{first:016x}{second:016x}{third:016x}{fourth:016x}")
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from(*self))
    }
}

impl fmt::Debug for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A pod's UID on the node. For a static pod that is its config hash, not its mirror's UID.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "Arc<str>", from = "Arc<str>")]
pub struct PodUid {
    /// Its first bytes, which sort as the text does, and nearly always decide.
    start: u64,
    text: Arc<str>,
}

impl Hash for PodUid {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.start.hash(hasher);
    }
}

impl From<Arc<str>> for PodUid {
    fn from(text: Arc<str>) -> Self {
        let start = std::array::from_fn(|place| text.as_bytes().get(place).copied().unwrap_or(0));
        Self { start: u64::from_be_bytes(start), text }
    }
}

impl From<PodUid> for Arc<str> {
    fn from(uid: PodUid) -> Self {
        uid.text
    }
}

impl PodUid {
    pub fn new(uid: &str) -> Self {
        Arc::<str>::from(uid).into()
    }

    /// The API's UIDs have dashes, and a config hash is 32 hexadecimal digits.
    pub fn is_static(&self) -> bool {
        self.text.len() == 32 && self.text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl fmt::Display for PodUid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for PodUid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PodName {
    pub namespace: String,
    pub name: String,
}

/// The controller that people name. A pod that has none is its own, of the kind `Pod`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub kind: String,
    pub name: String,
    /// The ReplicaSet or the Job between it and the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
}

/// As kubectl takes it: `deployment/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_ascii_lowercase(), self.name)
    }
}

impl fmt::Display for PodName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A process ID in the agent's PID namespace, which is the node's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pid(pub u32);

impl fmt::Display for Pid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Declares an enum whose variants have one public spelling, used alike in JSON, labels and text.
macro_rules! vocabulary {
    ($(#[$meta:meta])* $name:ident {
        $($(#[doc = $doc:literal])* $(#[default $($nothing:tt)?])? $variant:ident = $text:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[doc = $doc])* $(#[default $($nothing)?])? #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            /// Its doc comment, for the manual's tables.
            pub const fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($($doc),*).trim_ascii(),)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use vocabulary;

vocabulary! {
    Source {
        Kernel = "kernel",
        Kubelet = "kubelet",
        Runtime = "runtime",
        Api = "api",
        PodResources = "podresources",
    }
}

vocabulary! {
    /// The layers in the order in which news travels. Only the kernel cannot be wrong.
    Layer {
        Kernel = "kernel",
        Runtime = "runtime",
        Cache = "cache",
        Api = "api",
    }
}

impl Layer {
    /// The layers that hold a belief, which can lag.
    pub const ABOVE_KERNEL: [Self; 3] = [Self::Runtime, Self::Cache, Self::Api];

    pub const fn source(self) -> Source {
        match self {
            Self::Kernel => Source::Kernel,
            Self::Runtime => Source::Runtime,
            Self::Cache => Source::Kubelet,
            Self::Api => Source::Api,
        }
    }
}

vocabulary! {
    Transition {
        Start = "start",
        Exit = "exit",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_uids_sort_and_are_stored_as_their_text() {
        let uids = ["", "a", "a-b", "abcdefgh", "abcdefgh-1", "abcdefgh-2", "b", "é"];
        assert!(uids.map(PodUid::new).is_sorted_by(|earlier, later| earlier < later));
        let stored = serde_json::to_value(uids.map(PodUid::new)).unwrap();
        assert_eq!(stored, serde_json::json!(uids));
        assert_eq!(serde_json::from_value::<Vec<PodUid>>(stored).unwrap(), uids.map(PodUid::new));

        let texts = [format!("{:064x}", 0xf), format!("{:064x}", u128::MAX), "0123456789abcdef".repeat(4)];
        let ids = texts.clone().map(|text| text.parse::<ContainerId>().unwrap());
        assert!(ids.is_sorted_by(|earlier, later| earlier < later));
        assert_eq!(ids.map(String::from), texts);
    }
}
