//! Where a runtime or a shim waits in a call, as told by the functions on its goroutine's stack.
//!
//! Every runtime enters a call through the code that is generated from
//! <https://github.com/kubernetes/cri-api/blob/v0.34.0/pkg/apis/runtime/v1/api.proto>, and a shim through ttrpc.

use super::stacks::short;
use crate::observation::{Handler, Method};

const CRI_HANDLER: &str = "/runtime/v1._RuntimeService_";
const SHIM_CLIENT: &str = "/ttrpc.(*Client).";
const OWN_MODULES: [&str; 3] =
    ["github.com/containerd/containerd", "github.com/cri-o/cri-o", "github.com/containerd/go-runc"];

/// The first that is anywhere on the stack counts. NRI speaks ttrpc too, and bbolt takes locks.
const WAITS: [(&str, &str); 10] = [
    ("github.com/containerd/nri/", "an NRI plugin"),
    ("/snapshots/proxy.", "a remote snapshotter"),
    ("/cni/libcni.", "a CNI plugin"),
    (SHIM_CLIENT, "the pod's shim"),
    ("go.etcd.io/bbolt.", "its database"),
    ("Mutex).", "a lock"),
    ("os/exec.", "a program that it has started"),
    ("reaper.(*Monitor).", "a program that it has started"),
    (".waitContainerStop", "the container's end"),
    ("syscall.", "a system call"),
];

/// Of the function that started a goroutine. Most of a runtime's only copy output, and need not be unwound.
pub fn starts_handlers(creator: &str) -> bool {
    creator.contains("/grpc.(*Server).") || creator.contains("/ttrpc.(*serv")
}

/// Whether it is worth keeping. Some calls rightly last as long as their container or their client.
pub fn serves_a_call(frames: &[String]) -> bool {
    let has = |part: &str| frames.iter().any(|frame| frame.contains(part));
    let is_endless = has("_GetContainerEvents_") || has("(*service).Wait");
    (has(CRI_HANDLER) || has("/ttrpc.(*serviceSet).")) && !is_endless
}

impl Handler {
    pub(crate) fn serves(&self, method: Method) -> bool {
        let entry = format!("{CRI_HANDLER}{method}_Handler");
        self.frames.iter().any(|frame| frame.ends_with(&entry))
    }

    pub(crate) fn waits_for_shim(&self) -> bool {
        self.wait().is_some_and(|(part, _)| part == SHIM_CLIENT)
    }

    fn wait(&self) -> Option<(&'static str, &'static str)> {
        WAITS.into_iter().find(|(part, _)| self.frames.iter().any(|frame| frame.contains(part)))
    }

    /// Such as "containerd (pid 7) waits for a lock, in server.(*criService).StopContainer".
    pub(crate) fn place(&self) -> String {
        let own = self.frames.iter().find(|frame| OWN_MODULES.iter().any(|module| frame.starts_with(module)));
        let what = self.wait().map_or(String::new(), |(_, what)| format!(" for {what},"));
        format!("{} waits{what} in {}", self.process, own.or(self.frames.first()).map_or("", |frame| short(frame)))
    }

    pub(crate) fn evidence(&self) -> String {
        let shown = self.frames.iter().filter(|frame| !frame.starts_with("runtime.") && !frame.contains("grpc"));
        shown.map(|frame| short(frame)).collect::<Vec<_>>().join(" < ")
    }
}
