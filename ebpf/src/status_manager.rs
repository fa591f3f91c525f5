//! Reconciles: the status manager finds the API's copy of a status different from its own, and syncs it again.
//!
//! It asks `needsReconcile` of every pod at every tick. Only a "yes" reaches the agent.

use aya_ebpf::{
    macros::{map, uprobe},
    maps::HashMap,
    programs::ProbeContext,
};
use plegwatch_records::{
    Counter,
    kubelet::{Reconcile, Uid},
};

use crate::{
    go::{Call, copy},
    output::{forget, recall, remember, send},
};

/// The pod that a goroutine is asking about.
#[map]
static COMPARING: HashMap<u64, Uid> = HashMap::with_max_entries(16, 0);

/// Pods that were found to differ and have not been synced yet. The agent sets the size.
#[map]
static DIFFERING: HashMap<Uid, u8> = HashMap::with_max_entries(1, 0);

#[uprobe]
fn needs_reconcile(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let uid = call.string(call.layout.needs_reconcile_uid)?;
        remember(&COMPARING, &call.goroutine()?, &uid, Counter::KubeletMapFull);
        Some(())
    })
}

#[uprobe]
fn needs_reconcile_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        let uid = recall(&COMPARING, &goroutine)?;
        if call.returned_true()? {
            remember(&DIFFERING, uid, &1, Counter::KubeletMapFull);
        }
        forget(&COMPARING, &goroutine).then_some(())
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
