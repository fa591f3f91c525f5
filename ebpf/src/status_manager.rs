//! Reconciles: the status manager finds the API's copy of a status different from its own, and syncs it again.
//!
//! It asks `needsReconcile` of every pod at every tick. Only the return of a "yes" has a probe.

use aya_ebpf::{
    macros::{map, uprobe},
    maps::HashMap,
    programs::ProbeContext,
};
use plegwatch_records::{
    Counter,
    kubelet::{Reconcile, Uid},
    zeroed,
};

use crate::{
    go::{Call, copy, copy_string_or_nothing},
    output::{forget, remember, send},
};

/// Pods that were found to differ and have not been synced yet. The agent sets the size.
#[map]
static DIFFERING: HashMap<Uid, u8> = HashMap::with_max_entries(1, 0);

#[uprobe]
fn reconcile_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        if call.returned_true()? {
            let mut uid: Uid = zeroed();
            copy_string_or_nothing(&mut uid, call.stack_pointer()? + call.layout.needs_reconcile_uid);
            remember(&DIFFERING, &uid, &1, Counter::KubeletMapFull);
        }
        Some(())
    })
}

#[uprobe]
fn sync_pod(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let uid = call.string(call.layout.sync_pod_uid)?;
        if !forget(&DIFFERING, &uid) {
            return None;
        }
        let version = call.stack_pointer()? + call.layout.sync_pod_version;
        send(|record: &mut Reconcile| {
            record.uid = uid;
            if copy(&mut record.version, version) != 0 {
                record.uid.len = u64::MAX;
            }
        });
        Some(())
    })
}
