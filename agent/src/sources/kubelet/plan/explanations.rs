//! Where the kubelet says why: in the Events that it raises, and in its goroutines' stacks.

use anyhow::{Result, ensure};
use goelf::GoroutineLayout;
use plegwatch_records::kubelet::RaisedLayout;

use super::{Planner, Probe, field};
use crate::sources::kubelet::{code::*, goroutines::StackLayout, reasons};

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

    pub(super) fn stacks(&mut self) -> Result<StackLayout> {
        // After the UID comes a channel.
        Ok(StackLayout {
            goroutines: GoroutineLayout::of(self.binary)?,
            worker_uid: self.uid_register(WORKER_LOOP, 8)?,
        })
    }
}
