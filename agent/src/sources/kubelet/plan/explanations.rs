//! Where the kubelet says why: in the Events that it raises, in the answers to its heartbeat, and in its goroutines' stacks.

use anyhow::{Result, ensure};
use goelf::GoroutineLayout;
use plegwatch_records::kubelet::{ApiRequestLayout, RaisedLayout};

use super::{Planner, Probe, field};
use crate::sources::kubelet::{code::*, goroutines::StackLayout, heartbeat::ERRORS, reasons};

const CORE: &str = "k8s.io/api/core/v1";

impl Planner<'_> {
    pub(super) fn reasons(&mut self) -> Result<Vec<Probe>> {
        ensure!(
            self.function(RAISE)?.argument_bytes == 40,
            "{RAISE} takes other arguments than an action and an object"
        );
        let event = self.binary.struct_layout(CORE, "Event")?;
        let reference = self.binary.struct_layout(CORE, "ObjectReference")?;
        let source = self.binary.struct_layout(CORE, "EventSource")?;
        let object = field(&event, "InvolvedObject", "v1.ObjectReference")?;
        self.layout.raised = RaisedLayout {
            kind: object + field(&reference, "Kind", "string")?,
            uid: object + field(&reference, "UID", "types.UID")?,
            field_path: object + field(&reference, "FieldPath", "string")?,
            host: field(&event, "Source", "v1.EventSource")? + field(&source, "Host", "string")?,
            reason: field(&event, "Reason", "string")?,
            message: field(&event, "Message", "string")?,
            kept_reason_lengths: reasons::kept_lengths(),
        };
        self.probes(&[(RAISE, "event_raised", None)])
    }

    pub(super) fn heartbeat(&mut self) -> Result<Vec<Probe>> {
        ensure!(
            self.function(API_REQUEST_ENDED)?.argument_bytes == 56,
            "{API_REQUEST_ENDED} takes other arguments than a context, a request, a response and an error"
        );
        let request = self.binary.struct_layout("k8s.io/client-go/rest", "Request")?;
        let mut inner = |package, name| field(&self.binary.struct_layout(package, name)?, "Err", "error");
        let wrapped = [inner("net/url", "Error")?, inner("net", "OpError")?, inner("os", "SyscallError")?, 0];
        self.layout.api_request = ApiRequestLayout {
            verb: field(&request, "verb", "string")?,
            namespace: field(&request, "namespace", "string")?,
            resource: field(&request, "resource", "string")?,
            subresource: field(&request, "subresource", "string")?,
            status_code: field(&self.binary.struct_layout("net/http", "Response")?, "StatusCode", "int")?,
            wrapped,
        };
        let address = |name| Some(self.functions.get(name)?.addresses.start.0.wrapping_add(self.layout.load_bias));
        self.dialect.errors = ERRORS.into_iter().filter_map(|(name, error)| Some((address(name)?, error))).collect();
        self.probes(&[(API_REQUEST_ENDED, "api_request_ended", None)])
    }

    pub(super) fn stacks(&mut self) -> Result<StackLayout> {
        // After the UID comes a channel.
        Ok(StackLayout {
            goroutines: GoroutineLayout::of(self.binary)?,
            worker_uid: self.uid_register(WORKER_LOOP, 8)?,
        })
    }
}
