//! The two PLEGs: the CRI events that the Evented one receives, and the relists of the Generic one.

use aya_ebpf::{
    macros::{map, uprobe},
    maps::HashMap,
    programs::ProbeContext,
};
use plegwatch_records::{
    Counter,
    kubelet::{CacheTick, CriEvent, DELETED_EVENT, Relist},
};

use crate::{
    go::{Call, copy, copy_string},
    output::{forget, now, recall, remember, send},
};

/// The raw `CreatedAt` of the event that a goroutine is about to write to the cache.
#[map]
pub static EVENTS: HashMap<u64, i64> = HashMap::with_max_entries(16, 0);

#[map]
static RELISTS: HashMap<u64, Relist> = HashMap::with_max_entries(16, 0);

/// `updateLatencyMetric(event)` runs once for each event, just before the cache write.
#[uprobe]
fn cri_event(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let (event, layout) = (call.word(1)?, call.layout);
        let (mut event_type, mut created_at) = (0_u32, 0_i64);
        let failed =
            copy(&mut event_type, event + layout.event_type) | copy(&mut created_at, event + layout.event_created_at);
        if event_type != DELETED_EVENT {
            remember(&EVENTS, &call.goroutine()?, &created_at, Counter::KubeletMapFull);
        }
        send(|record: &mut CriEvent| {
            let failed = failed | copy_string(&mut record.container, event + layout.event_container_id);
            record.failed = (failed != 0).into();
            record.event_type = event_type;
            record.created_at = created_at;
        });
        Some(())
    })
}

#[uprobe]
fn relist(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        remember(&RELISTS, &call.goroutine()?, &Relist { began_ns: now(), succeeded: 0 }, Counter::KubeletMapFull);
        Some(())
    })
}

/// `Relist` also returns on failure: only an `UpdateTime` inside it means success.
#[uprobe]
fn cache_update_time(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        match RELISTS.get_ptr_mut(call.goroutine()?) {
            // SAFETY: only this goroutine's probes touch its entry.
            Some(relist) => unsafe { (*relist).succeeded = 1 },
            None => send(|_: &mut CacheTick| {}),
        }
        Some(())
    })
}

#[uprobe]
fn relist_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        let relist = *recall(&RELISTS, &goroutine)?;
        send(|record: &mut Relist| *record = relist);
        forget(&RELISTS, &goroutine).then_some(())
    })
}
