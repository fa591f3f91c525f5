//! The kubelet's unfinished CRI calls. They stay in a map that the agent looks at, so only a failure costs an event,
//! and a call that starts or stops a pod.
//!
//! One function carries them all, which takes three probes where the CRI client's own methods would take sixty.

use aya_ebpf::{
    macros::{map, uprobe},
    maps::HashMap,
    programs::ProbeContext,
};
use plegwatch_records::{
    Counter, Text,
    kubelet::{CallFailed, CallStep, GrpcCall, KubeletLayout, RequestLayout},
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
        report_step(&begun, request_of(call.layout, &begun)?, false);
        Some(())
    })
}

/// A stream that the runtime does not have falls back to `Invoke`, whose entry takes the stream's place.
#[uprobe]
fn grpc_call_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        let ended = *recall(&CALLS, &goroutine)?;
        let request = request_of(call.layout, &ended)?;
        if call.word(ended.error_word)? == 0 {
            report_step(&ended, request, true);
        } else {
            let error = [call.word(ended.error_word)?, call.word(ended.error_word + 1)?];
            send(|record: &mut CallFailed| {
                record.call = ended;
                copy_field(&mut record.subject, ended.request, request.path, request.subject);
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
fn request_of<'a>(layout: &'a KubeletLayout, call: &GrpcCall) -> Option<&'a RequestLayout> {
    // The remainder changes no real index. Linux 5.10 loses a comparison's bound if the value is on the stack.
    layout.requests.get(usize::try_from(call.method).ok()? % layout.requests.len())
}

#[inline(always)]
fn report_step(call: &GrpcCall, request: &RequestLayout, has_ended: bool) {
    if request.is_lifecycle != 0 {
        send(|record: &mut CallStep| {
            (record.call, record.has_ended) = (*call, has_ended.into());
            copy_field(&mut record.subject, call.request, request.path, request.subject);
            copy_field(&mut record.container, call.request, request.name_path, request.name);
        });
    }
}

#[inline(always)]
fn copy_field(into: &mut Text<64>, request: u64, path: [u64; 2], field: u64) {
    into.len = 0;
    if field != RequestLayout::ABSENT {
        let follow =
            |holder, offset| if offset == RequestLayout::ABSENT { holder } else { pointer_at(holder + offset) };
        copy_string_or_nothing(into, follow(follow(request, path[0]), path[1]) + field);
    }
}

/// An error is a method table, whose second word is its type, and a value. gRPC's leads by two pointers to its message.
#[inline(always)]
fn copy_error(into: &mut Text<1024>, layout: &KubeletLayout, [methods, value]: [u64; 2]) {
    if pointer_at(methods + 8) == layout.status_error_type {
        copy_string_or_nothing(into, pointer_at(pointer_at(value)) + layout.status_error_message);
    }
}
