//! What the kubelet's requests for its lease and its node's status have met.

use aya_ebpf::{macros::uprobe, programs::ProbeContext};
use plegwatch_records::kubelet::RequestEnded;

use crate::{
    go::{Call, copy_string_or_nothing, pointer_at},
    output::send,
};

/// `After(ctx, request, response, error)`, which client-go calls after each attempt at a request.
#[uprobe]
fn api_request_ended(ctx: ProbeContext) -> u32 {
    Call::handle(&ctx, |call| {
        let (request, layout) = (call.word(3)?, &call.layout.api_request);
        let has_length_of = |string, text: &str| pointer_at(request + string + 8) == text.len() as u64;
        let may_be_lease =
            has_length_of(layout.resource, "leases") && has_length_of(layout.namespace, "kube-node-lease");
        let may_be_status = has_length_of(layout.resource, "nodes") && has_length_of(layout.subresource, "status");
        if !may_be_lease && !may_be_status {
            return None;
        }
        let (response, mut methods, mut value) = (call.word(4)?, call.word(5)?, call.word(6)?);
        send(|record: &mut RequestEnded| {
            copy_string_or_nothing(&mut record.verb, request + layout.verb);
            copy_string_or_nothing(&mut record.resource, request + layout.resource);
            record.status = if methods == 0 { pointer_at(response + layout.status_code) } else { 0 };
            // Each is read as if the error before it were the usual wrapper. The agent stops at the first that is not.
            for (error, inner) in record.errors.iter_mut().zip(layout.wrapped) {
                (*error, record.errno) = (pointer_at(methods + FIRST_METHOD), pointer_at(value));
                (methods, value) = (pointer_at(value + inner), pointer_at(value + inner + 8));
            }
        });
        Some(())
    })
}

/// In the method table of an interface.
const FIRST_METHOD: u64 = 24;
