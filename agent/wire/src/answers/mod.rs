//! The answers. Their fields are public JSON: they may be added, never changed. Times are RFC 3339.

mod explanation;
mod findings;
mod history;
mod status;
mod tally;
mod workload;

pub use self::{explanation::*, findings::*, history::*, status::*, tally::*, workload::*};
