//! Ends and starts, summed up by workload. A tally's size does not grow with their number, and two add up to one.

use super::{
    history::{Exit, Start},
    workload::Workload,
};
use crate::extensible;

extensible! {
    pub struct ExitTally {
        /// The ends that were not routine. The workload with the most comes first.
        pub workloads: Vec<WorkloadExits>,
        /// Ends that were not routine, and had no room in `workloads`.
        pub unranked: u64,
        /// Completions, deletions and changes of the spec at which nothing was amiss.
        pub routine: u64,
        /// Ends whose workload is not known. They are in the other counts, unless one workload was asked for.
        pub unassigned: u64,
        /// The latest end of all.
        pub latest: Option<Exit>,
    }

    pub struct WorkloadExits {
        pub namespace: Option<String>,
        /// Null where it is not known.
        pub workload: Option<Workload>,
        pub count: u64,
        /// The most frequent first.
        pub reasons: Vec<ReasonExits>,
    }

    pub struct ReasonExits {
        pub reason: String,
        /// The resource that they were short of.
        pub short_of: Option<String>,
        pub count: u64,
        /// On how many nodes.
        pub nodes: u64,
        pub latest: Exit,
    }

    pub struct StartTally {
        /// Those that took the most time in all come first.
        pub workloads: Vec<WorkloadStarts>,
        /// Starts that had no room in `workloads`.
        pub unranked: u64,
        /// Starts whose workload is not known. They are in the other counts, unless one workload was asked for.
        pub unassigned: u64,
        pub times: Times,
        pub stages: Vec<StageTimes>,
        /// The slowest first.
        pub slowest: Vec<Start>,
    }

    pub struct WorkloadStarts {
        pub namespace: String,
        pub workload: Option<Workload>,
        pub times: Times,
        /// In all, by stage.
        pub stage_seconds: std::collections::BTreeMap<String, f64>,
    }

    pub struct StageTimes {
        pub stage: String,
        pub times: Times,
    }

    pub struct Times {
        /// Times that are nearly the same are given as their mean in seconds and their number. The shortest first.
        pub histogram: Vec<(f64, u64)>,
        pub worst_seconds: f64,
        /// `NAMESPACE/POD`
        pub worst_pod: String,
    }
}
