//! What a CRI request is about. Nothing of it is ever read but an ID, a container's name and a timeout.

use std::time::Duration;

use goelf::Memory;
use plegwatch_engine::{Method, PodUid, Target};
use plegwatch_records::kubelet::{GrpcCall, MAX_METHODS, RequestLayout};

const MAX_ID_BYTES: usize = 64;

/// In the order of [`Method::ALL`].
pub type Requests = [RequestLayout; MAX_METHODS];
const _: () = assert!(Method::ALL.len() <= MAX_METHODS);

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// `None` for a listing.
    pub target: Option<Target>,
    pub grace: Duration,
}

pub fn method(call: &GrpcCall) -> Option<Method> {
    Method::ALL.get(usize::try_from(call.method).ok()?).copied()
}

/// These name no container yet, but their pod.
pub fn is_about_pod(method: Method) -> bool {
    matches!(method, Method::RunPodSandbox | Method::PullImage | Method::CreateContainer)
}

/// `None` unless `id` has the form of what this method is about.
pub fn target(method: Method, id: &str) -> Option<Target> {
    if is_about_pod(method) { pod_uid(id).map(Target::Pod) } else { id.parse().ok().map(Target::Container) }
}

/// A static pod's manifest may give it any UID, so this only rules out what is not a name at all.
pub fn pod_uid(text: &str) -> Option<PodUid> {
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (!text.is_empty() && text.bytes().all(fits)).then(|| PodUid::new(text))
}

/// Good only if the call is still under way afterwards. Until then gRPC keeps the request, to be able to send it again:
/// <https://github.com/grpc/grpc-go/blob/v1.72.1/stream.go>, in `SendMsg`.
pub fn read(memory: &impl Memory, requests: &Requests, call: &GrpcCall) -> Option<Request> {
    let layout = requests.get(usize::try_from(call.method).ok()?)?;
    let word = |base: u64, offset| memory.word(base.checked_add(offset)?);
    let present = |offset: u64| Some(offset).filter(|offset| *offset != RequestLayout::ABSENT);
    let Some(subject) = present(layout.subject) else { return Some(Request { target: None, grace: Duration::ZERO }) };
    let holder = layout.path.into_iter().filter_map(present).try_fold(call.request, word)?;
    let id = memory.string([word(holder, subject)?, word(holder, subject + 8)?], MAX_ID_BYTES)?;
    let seconds = present(layout.timeout).map_or(Some(0), |offset| word(call.request, offset))?.cast_signed();
    let grace = Duration::from_secs(seconds.try_into().unwrap_or(0));
    Some(Request { target: Some(target(method(call)?, &id)?), grace })
}
