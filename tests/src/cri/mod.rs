//! Speaking CRI to the node's containerd, and standing between it and its clients.

pub(crate) mod authority;
pub(crate) mod duplicate;
pub mod fields;
pub(crate) mod grpc;
mod proxy;
mod relay;
mod rewrite;
mod rules;
mod wire;

pub use grpc::frame;
pub use proxy::CriProxy;
pub use rules::{EventType, Fate, TimeField, TimeUnit};
pub use wire::Message;
