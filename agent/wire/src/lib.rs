//! The requests that an agent takes, and its answers.
//!
//! A request is a path with a query. A reply is one line of JSON, the same over HTTP, the command socket and `exec`.
//!
//! A reader and an agent may be of different releases. So kinds, stages and reasons are plain words, unknown fields
//! are kept, unknown parameters are ignored, and a field that is added must be an `Option` or have a default. Any
//! other change needs a new [`PROTOCOL`], served beside the old one.

mod answers;
mod credentials;
mod download;
mod filter;
mod matching;
mod pod_name;
mod reply;
mod request;
#[cfg(test)]
mod tests;

pub use crate::{
    answers::*,
    credentials::{may_hold_an_address, without_credentials},
    download::{Download, END_OF_BUNDLE},
    filter::{Filter, Period, Since},
    matching::{Fit, Match, choose, fit},
    pod_name::PodName,
    reply::{Answer, Code, Error, Reach, Refusal, decode},
    request::Request,
};

pub const PROTOCOL: u32 = 1;

/// Not `Authorization`, which the API server takes for itself and does not pass on.
pub const TOKEN_HEADER: &str = "x-plegwatch-token";

/// A token for this audience is of no use at the API server.
pub const AUDIENCE: &str = "plegwatch";

/// Declares structs that keep, in `more`, the fields of a later release.
macro_rules! extensible {
    ($($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        pub struct $name {
            $($fields)*
            #[serde(flatten)]
            pub more: serde_json::Map<String, serde_json::Value>,
        }
    )*};
}
pub(crate) use extensible;
