//! One node of the matrix, and the bugs that it is known to have.

use std::collections::BTreeSet;

use testbed::{Containerd, OciRuntime, Pleg};

pub struct Setup {
    pub kubelet: &'static str,
    pub pleg: Pleg,
    pub containerd: Containerd,
    pub oci_runtime: OciRuntime,
}

impl Setup {
    pub fn known_bugs(&self) -> BTreeSet<&'static str> {
        let evented = self.pleg == Pleg::Evented;
        // Every minor version here has two digits, so they compare as text.
        let before = |fixed_in| self.kubelet < fixed_in;
        let bugs = [
            ("unit_mismatch", evented && before("1.32")),
            ("stale_cache", evented && before("1.32")),
            ("status_resync_loop", before("1.32")),
            ("worker_blocked", evented && !before("1.32")),
            ("stale_pod_resources", before("1.34")),
        ];
        bugs.into_iter().filter_map(|(kind, has_it)| has_it.then_some(kind)).collect()
    }

    /// A worker that no longer waits for the cache races each started event, and on a busy node it sometimes wins.
    pub fn may_start_containers_twice(&self) -> bool {
        self.known_bugs().contains("unit_mismatch")
    }

    pub fn containerd_series(&self) -> &'static str {
        match self.containerd {
            Containerd::V1_6 => "1.6",
            Containerd::V1_7 => "1.7",
            Containerd::V2 => "2",
        }
    }
}
