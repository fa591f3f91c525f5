//! What one run of the agent leaves to the next: its open findings. The world is not among it, since the sources
//! describe that afresh. Times are the wall clock's, which alone goes on across a reboot.

use serde::{Deserialize, Serialize};

use super::stored::Form;
use crate::{finding::Finding, subject::Subject, time::WallTime};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inheritance {
    /// How many findings there have been, so that the numbering goes on.
    pub opened: u64,
    pub open: Vec<OpenFinding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub finding: Finding,
    pub(crate) subject: Form<Subject>,
    pub(crate) since: WallTime,
    pub(crate) cause_began_by: WallTime,
    pub(crate) revision: u64,
}
