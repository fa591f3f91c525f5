//! The Kubernetes Events that the kubelet raises about pods, heard before any is sent.

use aya_ebpf::{macros::uprobe, programs::ProbeContext};
use plegwatch_records::{Delivery, kubelet::Raised};

use crate::{
    go::{Call, copy, copy_string_or_nothing, pointer_at},
    output::send_as,
};

/// `ActionOrDrop(action, object)`, which only the recorder of Events calls.
#[uprobe]
fn event_raised(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let (event, layout) = (call.word(4)?, &call.layout.raised);
        let length_of = |string| pointer_at(event + string + 8);
        // Constants may be paged out, but their lengths are not. Controllers that share the process name no host.
        if length_of(layout.kind) != "Pod".len() as u64 || length_of(layout.host) == 0 {
            return None;
        }
        let has_message = layout.kept_reason_lengths >> length_of(layout.reason).min(63) & 1 != 0;
        // Nothing is stopped for a failed readiness probe, so the look at it can wait.
        let is_unready = || pointer_at(pointer_at(event + layout.message)) == u64::from_ne_bytes(*b"Readines");
        send_as(Delivery::lazy_if(!has_message || is_unready()), |record: &mut Raised| {
            copy(&mut record.reason_header, event + layout.reason);
            copy_string_or_nothing(&mut record.reason, event + layout.reason);
            copy_string_or_nothing(&mut record.uid, event + layout.uid);
            copy_string_or_nothing(&mut record.field_path, event + layout.field_path);
            record.message.len = 0;
            if has_message {
                copy_string_or_nothing(&mut record.message, event + layout.message);
            }
        });
        Some(())
    })
}
