//! Changing the contents of a reply.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;

use super::Message;
use super::fields::{
    ONLY_FIELD, container, container_filter, container_status, container_status_response, event, sandbox,
    sandbox_status_response, version_response,
};
use super::grpc::Client;
use super::rules::{Rules, TimeField};

impl Rules {
    pub(super) async fn rewrite(&self, method: &str, mut reply: Message, containerd: &Client) -> Result<Message> {
        if method == "PodSandboxStatus" && self.units.contains_key(&TimeField::SandboxStatusTimestamp) {
            reply = fill_in_as_cri_o_does(reply, containerd).await?;
        }
        self.rewrite_fields(method, reply)
    }

    fn rewrite_fields(&self, method: &str, reply: Message) -> Result<Message> {
        let of_sandbox = |status| self.scale(status, sandbox::CREATED_AT, TimeField::SandboxCreatedAt);
        let of_listed = |listed| self.scale(listed, container::CREATED_AT, TimeField::ContainerCreatedAt);
        let of_container = |status| {
            let status = self.scale(status, container_status::CREATED_AT, TimeField::ContainerCreatedAt);
            let status = self.scale(status, container_status::STARTED_AT, TimeField::ContainerStartedAt);
            self.scale(status, container_status::FINISHED_AT, TimeField::ContainerFinishedAt)
        };
        match (method, &self.runtime) {
            ("Version", Some(runtime)) => Ok(reply
                .with_text(version_response::RUNTIME_NAME, &runtime.name)
                .with_text(version_response::RUNTIME_VERSION, &runtime.version)),
            ("ContainerStatus", _) => reply.map_messages(container_status_response::STATUS, of_container),
            ("ListContainers", _) => reply.map_messages(ONLY_FIELD, of_listed),
            ("ListPodSandbox", _) => reply.map_messages(ONLY_FIELD, of_sandbox),
            ("PodSandboxStatus", _) => self
                .scale(reply, sandbox_status_response::TIMESTAMP, TimeField::SandboxStatusTimestamp)
                .map_messages(sandbox_status_response::STATUS, of_sandbox)?
                .map_messages(sandbox_status_response::CONTAINER_STATUSES, of_container),
            ("GetContainerEvents", _) => self
                .scale(reply, event::CREATED_AT, TimeField::EventCreatedAt)
                .map_messages(event::SANDBOX_STATUS, of_sandbox)?
                .map_messages(event::CONTAINER_STATUSES, of_container),
            _ => Ok(reply),
        }
    }

    /// An unset time stays unset.
    fn scale(&self, message: Message, number: u64, field: TimeField) -> Message {
        match (self.units.get(&field), message.integer(number)) {
            (Some(unit), nanoseconds @ 1..) => message.with_integer(number, unit.express(nanoseconds)),
            _ => message,
        }
    }
}

async fn fill_in_as_cri_o_does(reply: Message, containerd: &Client) -> Result<Message> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos().try_into()?;
    let sandbox_id = reply.message(sandbox_status_response::STATUS)?.text(sandbox::ID);
    let mut statuses = Vec::new();
    for listed in
        containerd.list_containers(Message::default().with_text(container_filter::SANDBOX_ID, &sandbox_id)).await?
    {
        // One that was removed since the listing is rightly left out.
        statuses.extend(containerd.container_status(&listed.text(container::ID)).await.ok());
    }
    Ok(reply
        .with_integer(sandbox_status_response::TIMESTAMP, now)
        .with_messages(sandbox_status_response::CONTAINER_STATUSES, statuses))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cri::TimeUnit;

    #[test]
    fn times_nested_in_an_event_are_scaled_and_no_others() {
        const NANOSECONDS: i64 = 1_800_000_000_123_456_789;
        let status = Message::default()
            .with_integer(container_status::CREATED_AT, NANOSECONDS)
            .with_integer(container_status::STARTED_AT, NANOSECONDS);
        let units =
            [TimeField::ContainerStartedAt, TimeField::ContainerFinishedAt].map(|f| (f, TimeUnit::Milliseconds));
        let rules = Rules { units: units.into(), ..Rules::default() };

        let sent = Message::default().with_message(event::CONTAINER_STATUSES, status.clone());
        let received = rules.rewrite_fields("GetContainerEvents", sent).unwrap();

        let expected = status.with_integer(container_status::STARTED_AT, 1_800_000_000_123);
        assert_eq!(received.messages(event::CONTAINER_STATUSES).unwrap(), [expected]);
    }
}
