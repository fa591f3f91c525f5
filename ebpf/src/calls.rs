//! The kubelet's unfinished CRI calls. They stay in a map that the agent looks at, so only a failure costs an event.
//!
//! One function carries them all, which takes three probes where the CRI client's own methods would take sixty.

use aya_ebpf::{
    macros::{map, uprobe},
    maps::HashMap,
    programs::ProbeContext,
};
use plegwatch_records::{
    Counter, Text,
    kubelet::{CallFailed, GrpcCall, KubeletLayout, RequestLayout},
};

use crate::{
    go::{Call, copy_string_or_nothing, pointer_at},
    output::{forget, now, recall, remember, send},
};

/// By goroutine. The agent sets the size.
#[map]
static CALLS: HashMap<u64, GrpcCall> = HashMap::with_max_entries(1, 0);

/// `Invoke(ctx, method, request, reply, options...) error`. Each method has a request type of its own, which tells it
/// without a read of the kubelet's memory. A streamed listing is told by the function that the probe is in.
#[uprobe]
fn grpc_call(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let (at, request_type) = (call.instruction_pointer()?, call.word(5)?);
        let streams = |request: &RequestLayout| (request.streamed_by[0]..request.streamed_by[1]).contains(&at);
        let is_its = |request: &RequestLayout| request.is_tracked() && request.type_address == request_type;
        let (method, request, error_word) = match call.layout.requests.iter().position(streams) {
            Some(method) => (method, 0, RequestLayout::STREAMED_ERROR_WORD),
            None => (call.layout.requests.iter().position(is_its)?, call.word(6)?, 0),
        };
        let begun = GrpcCall { began_ns: now(), method: method as u64, request, error_word };
        remember(&CALLS, &call.goroutine()?, &begun, Counter::KubeletMapFull);
        Some(())
    })
}

/// A stream that the runtime does not have falls back to `Invoke`, whose entry takes the stream's place.
#[uprobe]
fn grpc_call_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        let failed = *recall(&CALLS, &goroutine)?;
        if call.word(failed.error_word)? != 0 {
            let error = [call.word(failed.error_word)?, call.word(failed.error_word + 1)?];
            // The remainder changes no real index. Linux 5.10 loses a comparison's bound if the value is on the stack.
            let requests = &call.layout.requests;
            let request = requests.get(usize::try_from(failed.method).ok()? % requests.len())?;
            send(|record: &mut CallFailed| {
                record.call = failed;
                copy_subject(&mut record.subject, request, failed.request);
                record.error.len = 0;
                if request.has_safe_error != 0 {
                    copy_error(&mut record.error, call.layout, error);
                }
            });
        }
        forget(&CALLS, &goroutine).then_some(())
    })
}

#[inline(always)]
fn copy_subject(into: &mut Text<64>, layout: &RequestLayout, request: u64) {
    into.len = 0;
    if layout.subject != RequestLayout::ABSENT {
        let follow =
            |holder, offset| if offset == RequestLayout::ABSENT { holder } else { pointer_at(holder + offset) };
        copy_string_or_nothing(into, follow(follow(request, layout.path[0]), layout.path[1]) + layout.subject);
    }
}

/// An error is a method table, whose second word is its type, and a value. gRPC's leads by two pointers to its message.
#[inline(always)]
fn copy_error(into: &mut Text<1024>, layout: &KubeletLayout, [methods, value]: [u64; 2]) {
    if pointer_at(methods + 8) == layout.status_error_type {
        copy_string_or_nothing(into, pointer_at(pointer_at(value)) + layout.status_error_message);
    }
}
