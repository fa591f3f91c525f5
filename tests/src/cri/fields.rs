//! The field numbers of CRI's `runtime.v1` messages that the testbed touches.

/// The one field of most requests and responses: an ID, a filter, or the items of a list.
pub const ONLY_FIELD: u64 = 1;

pub mod version_response {
    pub const RUNTIME_NAME: u64 = 2;
    pub const RUNTIME_VERSION: u64 = 3;
}

pub mod event {
    pub const TYPE: u64 = 2;
    pub const CREATED_AT: u64 = 3;
    pub const SANDBOX_STATUS: u64 = 4;
    pub const CONTAINER_STATUSES: u64 = 5;
}

pub mod container_status {
    pub const METADATA: u64 = 2;
    pub const CREATED_AT: u64 = 4;
    pub const STARTED_AT: u64 = 5;
    pub const FINISHED_AT: u64 = 6;
    pub const IMAGE: u64 = 8;
    pub const LABELS: u64 = 12;
    pub const ANNOTATIONS: u64 = 13;
}

pub mod container_status_response {
    pub const STATUS: u64 = 1;
}

pub mod container {
    pub const ID: u64 = 1;
    pub const SANDBOX_ID: u64 = 2;
    pub const STATE: u64 = 6;
    pub const CREATED_AT: u64 = 7;
}

pub mod container_filter {
    pub const ID: u64 = 1;
    pub const SANDBOX_ID: u64 = 3;
}

pub mod container_metadata {
    pub const ATTEMPT: u64 = 2;
}

pub mod container_config {
    pub const METADATA: u64 = 1;
    pub const IMAGE: u64 = 2;
    pub const COMMAND: u64 = 3;
    pub const LABELS: u64 = 9;
    pub const ANNOTATIONS: u64 = 10;
    pub const LINUX: u64 = 15;
}

pub mod linux_container_config {
    pub const SECURITY_CONTEXT: u64 = 2;
}

pub mod security_context {
    pub const NAMESPACE_OPTIONS: u64 = 3;
}

pub mod namespace_options {
    pub const PID: u64 = 2;
}

pub mod create_container_request {
    pub const SANDBOX_ID: u64 = 1;
    pub const CONFIG: u64 = 2;
    pub const SANDBOX_CONFIG: u64 = 3;
}

/// `PodSandbox` and `PodSandboxStatus`, which agree on these.
pub mod sandbox {
    pub const ID: u64 = 1;
    pub const METADATA: u64 = 2;
    pub const CREATED_AT: u64 = 4;
}

pub mod sandbox_status_response {
    pub const STATUS: u64 = 1;
    pub const CONTAINER_STATUSES: u64 = 3;
    pub const TIMESTAMP: u64 = 4;
}

pub mod sandbox_config {
    pub const METADATA: u64 = 1;
    pub const LINUX: u64 = 8;
}

pub mod linux_sandbox_config {
    pub const CGROUP_PARENT: u64 = 1;
}

pub mod map_entry {
    pub const KEY: u64 = 1;
    pub const VALUE: u64 = 2;
}
