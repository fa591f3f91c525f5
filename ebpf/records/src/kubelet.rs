//! The kubelet probes' side of the exchange.

use bytemuck::{Pod, Zeroable};

use crate::Text;

/// The most container statuses that one record carries. A pod with more is reported as unreadable.
pub const MAX_CONTAINERS: usize = 256;

/// Go's integer argument registers that both amd64 and arm64 have.
pub const ARGUMENT_REGISTERS: usize = 9;

/// The most CRI methods that can be tracked.
pub const MAX_METHODS: usize = 16;

/// Where things are in the kubelet that is probed now.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KubeletLayout {
    pub registers: Registers,
    /// Run-time address minus link-time address.
    pub load_bias: u64,
    pub pod_status_name: u64,
    pub pod_status_namespace: u64,
    pub pod_status_containers: u64,
    pub status_id: u64,
    pub status_name: u64,
    pub status_state: u64,
    pub status_created_at: u64,
    pub status_started_at: u64,
    pub status_finished_at: u64,
    pub event_container_id: u64,
    pub event_type: u64,
    pub event_created_at: u64,
    /// From the stack pointer at `syncPod`'s entry to the version of the status that it was passed.
    pub sync_pod_version: u64,
    /// The same at a return of `needsReconcile`, to where it has saved the pod's UID.
    pub needs_reconcile_uid: u64,
    /// Which argument register holds the pod UID's pointer. Its length is in the next one.
    pub sync_pod_uid: u64,
    pub sync_ended_uid: u64,
    /// The run-time address of the type of gRPC's errors.
    pub status_error_type: u64,
    pub status_error_message: u64,
    /// Unless zero, the calls that start and stop containers are probed. Their returns show when the runtime knew.
    pub reports_calls: u64,
    pub raised: RaisedLayout,
    pub api_request: ApiRequestLayout,
    pub requests: [RequestLayout; MAX_METHODS],
}

/// Offsets of strings in a `v1.Event`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RaisedLayout {
    pub kind: u64,
    pub uid: u64,
    pub field_path: u64,
    pub host: u64,
    pub reason: u64,
    pub message: u64,
    /// The message is copied only if the bit for its reason's length is set here.
    pub kept_reason_lengths: u64,
}

/// Offsets in client-go's request, and in what it comes to.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ApiRequestLayout {
    pub verb: u64,
    pub namespace: u64,
    pub resource: u64,
    pub subresource: u64,
    pub status_code: u64,
    /// Where each error holds the next.
    pub wrapped: [u64; WRAPPED_ERRORS],
}

/// That of a URL, of a connection, of a system call, and its number.
pub const WRAPPED_ERRORS: usize = 4;

/// The request of one CRI method. Any offset may be [`Self::ABSENT`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RequestLayout {
    /// At run time.
    pub type_address: u64,
    /// The offsets of the pointers that lead to the struct that holds the subject.
    pub path: [u64; 2],
    /// The offset of a container's or sandbox's ID, or of a pod's UID.
    pub subject: u64,
    /// The offset of a number of seconds.
    pub timeout: u64,
    /// The same two for the name of a container that is being made.
    pub name_path: [u64; 2],
    pub name: u64,
    /// Unless zero, the call's beginning and its success are reported too.
    pub is_lifecycle: u64,
    /// Zero if the error must stay in the kubelet.
    pub has_safe_error: u64,
    /// Unless zero, only its failure is probed, and the agent finds the call in the stacks.
    pub is_sampled: u64,
    /// The run-time start and end of the client's method.
    pub made_by: [u64; 2],
    /// The result word at which the error starts, where that method's end is probed.
    pub error_word: u64,
    /// The start and end of the function that makes this call by a stream, or zeros.
    pub streamed_by: [u64; 2],
}

impl RequestLayout {
    pub const ABSENT: u64 = u64::MAX;
    /// The error of a streamed listing follows a slice.
    pub const STREAMED_ERROR_WORD: u8 = 3;

    pub fn is_tracked(&self) -> bool {
        self.type_address != 0
    }

    /// In the `CALLS` map. A sampled call has the odd number after its goroutine's address, so that the agent never
    /// removes what a probe has entered.
    pub fn key(&self, goroutine: u64) -> u64 {
        goroutine | self.is_sampled
    }

    pub fn is_sampled_key(key: u64) -> bool {
        key & 1 != 0
    }
}

/// Byte offsets into `pt_regs`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Registers {
    /// Results come back in the same registers.
    pub arguments: [u64; ARGUMENT_REGISTERS],
    pub goroutine: u64,
    pub stack_pointer: u64,
    pub instruction_pointer: u64,
}

pub type Uid = Text<64>;

/// The first two words of a `time.Time`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GoTime {
    pub wall: u64,
    pub ext: i64,
}

/// A `container.PodStatus`. Its [`ContainerEntry`]s follow the record that it ends.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct PodEntry {
    pub present: u64,
    /// Not zero if any read of the kubelet's memory failed.
    pub failed: u64,
    pub containers: u64,
    pub namespace: Text<64>,
    pub name: Text<256>,
}

/// A `container.Status`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ContainerEntry {
    pub id: Text<64>,
    pub name: Text<64>,
    /// The link-time address and length of a constant. Its page may not be resident, so the agent goes by the address.
    pub state: [u64; 2],
    pub created_at: GoTime,
    pub started_at: GoTime,
    pub finished_at: GoTime,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CriEvent {
    pub container: Text<64>,
    pub event_type: u32,
    pub failed: u32,
    pub created_at: i64,
}

/// `ContainerEventType` of a deletion, the one event that no cache write follows.
pub const DELETED_EVENT: u32 = 3;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CacheWrite {
    pub call: WriteCall,
    pub accepted: u64,
    pub pod: PodEntry,
}

/// The arguments of `cache.Set`, kept until it returns.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WriteCall {
    pub uid: Uid,
    pub status: u64,
    pub has_error: u64,
    pub time: GoTime,
    pub from_event: u64,
    pub event_created_at: i64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CacheRead {
    pub call: ReadCall,
    pub pod: PodEntry,
}

/// The arguments of `cache.GetNewerThan`, kept until it returns.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ReadCall {
    pub uid: Uid,
    pub began_ns: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CacheDelete {
    pub uid: Uid,
}

/// The cache-wide time moved outside a relist, which only the Evented PLEG does.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CacheTick {}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Relist {
    pub began_ns: u64,
    pub succeeded: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SyncEnded {
    pub uid: Uid,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Reconcile {
    pub uid: Uid,
    pub version: u64,
}

/// In the `CALLS` map while it is under way.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GrpcCall {
    pub began_ns: u64,
    /// An index of [`KubeletLayout::requests`].
    pub method: u64,
    /// The address of the request, good for as long as the call lasts.
    pub request: u64,
}

/// A call that starts or stops a pod has begun, or has succeeded.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CallStep {
    pub call: GrpcCall,
    pub has_ended: u64,
    pub subject: Text<64>,
    pub container: Text<64>,
}

/// Here and in the next, a text that was not copied is empty.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct CallFailed {
    pub call: GrpcCall,
    pub subject: Text<64>,
    pub error: Text<1024>,
}

/// A `v1.Event` about a pod.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Raised {
    pub uid: Uid,
    pub field_path: Text<256>,
    pub reason: Text<64>,
    /// The run-time address and length of the reason, mostly a constant whose page may not be resident.
    pub reason_header: [u64; 2],
    pub message: Text<1024>,
}

/// An attempt at a request that may be the kubelet's heartbeat.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RequestEnded {
    pub verb: Text<64>,
    pub resource: Text<64>,
    /// Of HTTP. Zero if there was no response.
    pub status: u64,
    /// The run-time address of the `Error` method of the error, and of each that it wraps.
    pub errors: [u64; WRAPPED_ERRORS],
    /// What the last of them points to.
    pub errno: u64,
}
