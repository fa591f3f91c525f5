//! The line of JSON that every reply is: an answer with its reach, or a refusal.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{PROTOCOL, extensible};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer<T> {
    pub protocol: u32,
    pub node: String,
    pub reach: Reach,
    pub answer: T,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

extensible! {
    /// How far back an answer's evidence goes, so that "nothing happened" cannot be mistaken for "nothing is kept".
    pub struct Reach {
        /// RFC 3339.
        pub since: Option<String>,
        /// A sentence that says what is left out, and why.
        pub cut: Option<String>,
    }
}

impl<T> Answer<T> {
    pub fn new(node: impl Into<String>, reach: Reach, answer: T) -> Self {
        Self { protocol: PROTOCOL, node: node.into(), reach, answer, more: Map::new() }
    }

    pub fn encode(&self) -> Vec<u8>
    where
        T: Serialize,
    {
        line(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    BadRequest,
    /// The agent is older than the request.
    UnknownRequest,
    /// The agent runs without `--reader`.
    Disabled,
    /// The token is missing, has expired, or is for another audience.
    Unauthenticated,
    /// The caller is known, and is not the reader.
    Forbidden,
    NotFound,
    /// Worth trying again in a second.
    Busy,
    /// The agent could not check the token, or read its own history.
    Unavailable,
    /// A later release's.
    #[serde(other)]
    Unknown,
}

impl Code {
    pub fn http_status(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::Unauthenticated => 401,
            Self::Disabled | Self::Forbidden => 403,
            Self::UnknownRequest | Self::NotFound => 404,
            Self::Busy => 429,
            Self::Unknown => 500,
            Self::Unavailable => 503,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
struct Refused<R> {
    protocol: u32,
    refusal: R,
}

impl Refusal {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn encode(&self) -> Vec<u8> {
        line(&Refused { protocol: PROTOCOL, refusal: self })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// It is no agent's reply, or not one to this request. A proxy's own error looks like this.
    #[error("the reply is not one of protocol {PROTOCOL} ({0}): the agent may be older than this command")]
    Unreadable(String),
    #[error("the reply breaks off: try again")]
    CutShort,
}

pub fn decode<T: DeserializeOwned>(reply: &[u8]) -> Result<Answer<T>, Error> {
    serde_json::from_slice(reply).map_err(|error| match serde_json::from_slice::<Refused<Refusal>>(reply) {
        Ok(refused) => refused.refusal.into(),
        Err(_) if reply.is_empty() => Error::Unreadable("it is empty".into()),
        Err(_) if error.is_eof() => Error::CutShort,
        Err(_) => Error::Unreadable(format!("{:.200}", error.to_string())),
    })
}

fn line(value: &impl Serialize) -> Vec<u8> {
    // Only a map whose keys are not strings could fail, and no answer has one.
    let mut line = serde_json::to_vec(value).unwrap_or_default();
    line.push(b'\n');
    line
}
