//! What goes into the kubelet's pod cache, and what its workers get out.

use aya_ebpf::{
    macros::{map, uprobe},
    maps::HashMap,
    programs::ProbeContext,
};
use plegwatch_records::{
    Counter, Record,
    kubelet::{
        CacheDelete, CacheRead, CacheWrite, ContainerEntry, GoTime, KubeletLayout, MAX_CONTAINERS, PodEntry, ReadCall,
        SyncEnded, WriteCall,
    },
};

use crate::{
    go::{Call, Failed, copy, copy_string},
    output::{forget, now, recall, remember, send, send_with_tail},
    pleg::EVENTS,
};

#[map]
static WRITES: HashMap<u64, WriteCall> = HashMap::with_max_entries(16, 0);

/// Every pod worker may wait at once. The agent sets the size.
#[map]
static READS: HashMap<u64, ReadCall> = HashMap::with_max_entries(1, 0);

/// `Set(uid, status, err, time)`
#[uprobe]
fn cache_set(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        let mut write = WriteCall {
            uid: call.string(1)?,
            status: call.word(3)?,
            has_error: call.word(4)?,
            time: GoTime { wall: call.word(6)?, ext: call.word(7)?.cast_signed() },
            from_event: 0,
            event_created_at: 0,
        };
        if let Some(created_at) = recall(&EVENTS, &goroutine) {
            write.from_event = 1;
            write.event_created_at = *created_at;
            forget(&EVENTS, &goroutine);
        }
        remember(&WRITES, &goroutine, &write, Counter::KubeletMapFull);
        Some(())
    })
}

#[uprobe]
fn cache_set_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        let write = recall(&WRITES, &goroutine)?;
        let accepted = call.returned_true()?.into();
        send_status(call.layout, write.status, |record: &mut CacheWrite| {
            record.call = *write;
            record.accepted = accepted;
            &mut record.pod
        });
        forget(&WRITES, &goroutine).then_some(())
    })
}

/// `GetNewerThan(uid, time) (status, err)`
#[uprobe]
fn cache_get(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let read = ReadCall { uid: call.string(1)?, began_ns: now() };
        remember(&READS, &call.goroutine()?, &read, Counter::KubeletMapFull);
        Some(())
    })
}

#[uprobe]
fn cache_get_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        let read = recall(&READS, &goroutine)?;
        // A status that comes with an error may be partial, and the worker does not act on it.
        let status = if call.word(1)? == 0 { call.word(0)? } else { 0 };
        send_status(call.layout, status, |record: &mut CacheRead| {
            record.call = *read;
            &mut record.pod
        });
        forget(&READS, &goroutine).then_some(())
    })
}

/// `Delete(uid)`
#[uprobe]
fn cache_delete(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let uid = call.string(1)?;
        send(|record: &mut CacheDelete| record.uid = uid);
        Some(())
    })
}

/// A pod worker has finished acting on what it read.
#[uprobe]
fn sync_ended(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let uid = call.string(call.layout.sync_ended_uid)?;
        send(|record: &mut SyncEnded| record.uid = uid);
        Some(())
    })
}

/// Sends a record that ends in a pod's status. The verifier wants each size constant, so there are three.
#[inline(always)]
fn send_status<R: Record>(layout: &KubeletLayout, status: u64, fill: impl Fn(&mut R) -> &mut PodEntry) {
    let mut containers = [0_u64; 2];
    let failed = if status == 0 { 0 } else { copy(&mut containers, status + layout.pod_status_containers) };
    let source = Status { layout, address: status, containers, failed };
    match containers[1] {
        0..=4 => send_with_tail(|record, tail| source.copy::<4>(fill(record), tail)),
        5..=32 => send_with_tail(|record, tail| source.copy::<32>(fill(record), tail)),
        _ => send_with_tail(|record, tail| source.copy::<MAX_CONTAINERS>(fill(record), tail)),
    }
}

struct Status<'a> {
    layout: &'a KubeletLayout,
    address: u64,
    /// The pointer and length of a slice of pointers.
    containers: [u64; 2],
    failed: Failed,
}

impl Status<'_> {
    #[inline(always)]
    fn copy<const N: usize>(&self, pod: &mut PodEntry, entries: &mut [ContainerEntry; N]) {
        let [pointers, count] = self.containers;
        pod.present = self.address;
        pod.containers = count;
        pod.failed = self.failed;
        if self.address == 0 {
            return;
        }
        pod.failed |= copy_string(&mut pod.name, self.address + self.layout.pod_status_name);
        pod.failed |= copy_string(&mut pod.namespace, self.address + self.layout.pod_status_namespace);
        for (index, entry) in (0..).zip(entries) {
            if index >= count {
                break;
            }
            pod.failed |= copy_container(self.layout, pointers + 8 * index, entry);
        }
    }
}

#[inline(always)]
fn copy_container(layout: &KubeletLayout, pointer: u64, entry: &mut ContainerEntry) -> Failed {
    let mut status = 0_u64;
    let failed = copy(&mut status, pointer)
        | copy_string(&mut entry.id, status + layout.status_id)
        | copy_string(&mut entry.name, status + layout.status_name)
        | copy(&mut entry.state, status + layout.status_state)
        | copy(&mut entry.created_at, status + layout.status_created_at)
        | copy(&mut entry.started_at, status + layout.status_started_at)
        | copy(&mut entry.finished_at, status + layout.status_finished_at);
    entry.state[0] = entry.state[0].wrapping_sub(layout.load_bias);
    failed
}
