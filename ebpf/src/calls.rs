//! The kubelet's unfinished gRPC calls. They stay in a map that the agent looks at, so only a failure costs an event.
//!
//! One function carries them all, which takes three probes where the CRI client's own methods would take sixty.

use aya_ebpf::{
    macros::{map, uprobe},
    maps::HashMap,
    programs::ProbeContext,
};
use plegwatch_records::{Counter, kubelet::GrpcCall};

use crate::{
    go::Call,
    output::{forget, now, recall, remember, send},
};

/// By goroutine. The agent sets the size.
#[map]
static CALLS: HashMap<u64, GrpcCall> = HashMap::with_max_entries(1, 0);

/// `Invoke(ctx, method, request, reply, options...) error`
#[uprobe]
fn grpc_call(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let method = [call.word(3)?.wrapping_sub(call.layout.load_bias), call.word(4)?];
        let begun = GrpcCall { began_ns: now(), method, request: call.word(6)? };
        remember(&CALLS, &call.goroutine()?, &begun, Counter::KubeletMapFull);
        Some(())
    })
}

#[uprobe]
fn grpc_call_return(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let goroutine = call.goroutine()?;
        if call.word(0)? != 0 {
            let failed = *recall(&CALLS, &goroutine)?;
            send(|record: &mut GrpcCall| *record = failed);
        }
        forget(&CALLS, &goroutine).then_some(())
    })
}
