//! The same steps on every supported kubelet, PLEG and runtime: `cargo xtask test --full`.
//!
//! Each node must open exactly the findings of its version's bugs, and `docs/compatibility.md` must say so.

mod changed_kubelet;
mod ends;
mod gvisor;
mod runtime_log;
mod setup;
mod stages;
mod steps;
mod table;

use std::collections::BTreeSet;

use anyhow::Result;
use testbed::{Containerd, OciRuntime, Pleg};

use self::setup::Setup;

fn check(setup: &Setup) -> Result<()> {
    let found = steps::run(setup)?;
    table::assert_has_row(setup, &found)
}

macro_rules! matrix {
    ($($name:ident: $kubelet:literal $pleg:ident $containerd:ident $oci_runtime:ident,)*) => {
        $(#[test]
        fn $name() -> Result<()> {
            let (containerd, oci_runtime) = (Containerd::$containerd, OciRuntime::$oci_runtime);
            check(&Setup { kubelet: $kubelet, pleg: Pleg::$pleg, containerd, oci_runtime })
        })*

        #[test]
        fn the_table_has_no_row_that_is_not_run() {
            assert_eq!(table::rows().map(|(kubelet, _)| kubelet).collect::<BTreeSet<_>>(), BTreeSet::from([$($kubelet),*]));
        }
    };
}

matrix! {
    kubelet_1_29_generic_containerd_1_7: "1.29.4" Generic V1_7 Runc,
    kubelet_1_29_generic_containerd_2: "1.29.4" Generic V2 Runc,
    kubelet_1_29_evented_containerd_1_7: "1.29.4" Evented V1_7 Runc,
    kubelet_1_29_evented_containerd_2: "1.29.4" Evented V2 Runc,
    kubelet_1_30_generic_containerd_1_7: "1.30.3" Generic V1_7 Runc,
    kubelet_1_30_generic_containerd_2: "1.30.3" Generic V2 Runc,
    kubelet_1_30_evented_containerd_1_7: "1.30.3" Evented V1_7 Runc,
    kubelet_1_30_evented_containerd_2: "1.30.3" Evented V2 Runc,
    kubelet_1_31_generic_containerd_1_7: "1.31.4" Generic V1_7 Runc,
    kubelet_1_31_generic_containerd_2: "1.31.4" Generic V2 Runc,
    kubelet_1_31_evented_containerd_1_7: "1.31.4" Evented V1_7 Runc,
    kubelet_1_31_evented_containerd_2: "1.31.4" Evented V2 Runc,
    kubelet_1_32_generic_containerd_1_7: "1.32.3" Generic V1_7 Runc,
    kubelet_1_32_generic_containerd_2: "1.32.3" Generic V2 Runc,
    kubelet_1_32_evented_containerd_1_7: "1.32.3" Evented V1_7 Runc,
    kubelet_1_32_evented_containerd_2: "1.32.3" Evented V2 Runc,
    kubelet_1_33_generic_containerd_1_7: "1.33.4" Generic V1_7 Runc,
    kubelet_1_33_generic_containerd_2: "1.33.4" Generic V2 Runc,
    kubelet_1_33_evented_containerd_1_7: "1.33.4" Evented V1_7 Runc,
    kubelet_1_33_evented_containerd_2: "1.33.4" Evented V2 Runc,
    kubelet_1_34_generic_containerd_1_7: "1.34.3" Generic V1_7 Runc,
    kubelet_1_34_generic_containerd_2: "1.34.3" Generic V2 Runc,
    kubelet_1_34_evented_containerd_1_7: "1.34.3" Evented V1_7 Runc,
    kubelet_1_34_evented_containerd_2: "1.34.3" Evented V2 Runc,
    kubelet_1_34_generic_containerd_1_6_crun: "1.34.3" Generic V1_6 Crun,
}
