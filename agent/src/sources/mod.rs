//! Where observations come from. Each source may be missing, and may come and go, while the rest go on.

pub mod api;
mod feed;
mod frame;
mod grpc;
mod handoff;
mod health;
pub mod host;
mod inbox;
pub mod kernel;
pub mod kubelet;
mod live;
mod loading;
mod losses;
pub mod podresources;
pub mod procfs;
mod readiness;
mod redact;
mod ring;
mod rootfs;
pub mod runtime;
mod settings;
mod start;

pub use self::{live::Sources, start::start};
