//! The kubelet's unfinished CRI calls. They stay in a map that the agent looks at, so only a failure costs an event,
//! and a call that starts or stops a pod.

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

/// `Method(ctx, request, options...) (reply, error)`, of the generated client.
#[uprobe]
fn grpc_call(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let (method, layout, is_streamed) = method_at(call)?;
        let begun = GrpcCall { began_ns: now(), method, request: if is_streamed { 0 } else { call.word(3)? } };
        remember(&CALLS, &call.goroutine()?, &begun, Counter::KubeletMapFull);
        report_step(&begun, layout, false);
        Some(())
    })
}

#[uprobe]
fn grpc_call_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let (method, request, is_streamed) = method_at(call)?;
        let key = request.key(call.goroutine()?);
        let ended = match recall(&CALLS, &key) {
            Some(known) if known.method == method => *known,
            // A listing needs no subject, and its error says why relists fail.
            _ if request.subject == RequestLayout::ABSENT => GrpcCall { began_ns: now(), method, request: 0 },
            _ => return None,
        };
        let word = if is_streamed { RequestLayout::STREAMED_ERROR_WORD.into() } else { request.error_word };
        let error = [call.word(word)?, call.word(word + 1)?];
        if error[0] == 0 {
            report_step(&ended, request, true);
        } else {
            send(|record: &mut CallFailed| {
                record.call = ended;
                copy_field(&mut record.subject, ended.request, request.path, request.subject);
                record.error.len = 0;
                if request.has_safe_error != 0 {
                    copy_error(&mut record.error, call.layout, error);
                }
            });
        }
        forget(&CALLS, &key).then_some(())
    })
}

/// By the function that the probe is in. Also says whether that is a streamed listing.
#[inline(always)]
fn method_at(call: Call) -> Option<(u64, &'static RequestLayout, bool)> {
    let at = call.instruction_pointer()?;
    let holds = |[start, end]: [u64; 2]| (start..end).contains(&at);
    let mut methods = (0..).zip(&call.layout.requests);
    let (method, layout) = methods.find(|(_, layout)| holds(layout.made_by) || holds(layout.streamed_by))?;
    Some((method, layout, holds(layout.streamed_by)))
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
