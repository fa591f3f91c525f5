//! The commands.

pub mod completion;
pub mod exits;
pub mod explain;
pub mod findings;
mod groups;
pub mod history;
mod past;
pub mod replay;
pub mod schema;
pub mod starts;
pub mod status;
