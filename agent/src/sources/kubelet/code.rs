//! A program's file, with those of the kubelet's functions that it holds.

use std::{collections::HashMap, fs::File};

use anyhow::Result;
use goelf::{Function, GoBinary};
use plegwatch_engine::Method;

use super::heartbeat::ERRORS;

pub const RUNTIME_CLIENT: &str = "k8s.io/cri-api/pkg/apis/runtime/v1.(*runtimeServiceClient).";
const IMAGE_CLIENT: &str = "k8s.io/cri-api/pkg/apis/runtime/v1.(*imageServiceClient).";
/// What a call comes to after its interceptors.
pub const GRPC_SEND: &str = "google.golang.org/grpc.invoke";
pub const RAISE: &str = "k8s.io/apimachinery/pkg/watch.(*Broadcaster).ActionOrDrop";
pub const API_REQUEST_ENDED: &str = "k8s.io/client-go/rest.(*withRetry).After";
pub const RENEW_LEASE: &str = "k8s.io/component-helpers/apimachinery/lease.(*controller).sync";
pub const START_KUBELET: &str = "k8s.io/kubernetes/cmd/kubelet/app.startKubelet";
pub const START_VOLUME_OPERATION: &str =
    "k8s.io/kubernetes/pkg/volume/util/nestedpendingoperations.(*nestedPendingOperations).Run";
/// From 1.36, with the `CRIListStreaming` gate, these drain a stream in place of one call.
pub const STREAMED_LISTINGS: [(Method, &str); 2] = [
    (Method::ListPodSandbox, "k8s.io/cri-client/pkg.(*remoteRuntimeService).streamPodSandboxesV1"),
    (Method::ListContainers, "k8s.io/cri-client/pkg.(*remoteRuntimeService).streamContainersV1"),
];

macro_rules! functions {
    ($($constant:ident = $name:literal,)*) => {
        $(pub const $constant: &str = concat!("k8s.io/kubernetes/pkg/kubelet", $name);)*
        const FUNCTIONS: &[&str] = &[RAISE, API_REQUEST_ENDED, STREAMED_LISTINGS[0].1, STREAMED_LISTINGS[1].1, $($constant),*];
    };
}

functions! {
    SET = "/container.(*cache).Set",
    GET = "/container.(*cache).GetNewerThan",
    DELETE = "/container.(*cache).Delete",
    UPDATE_TIME = "/container.(*cache).UpdateTime",
    RELIST = "/pleg.(*GenericPLEG).Relist",
    EVENT = "/pleg.(*EventedPLEG).updateLatencyMetric",
    NEEDS_RECONCILE = "/status.(*manager).needsReconcile",
    SYNC_STATUS = "/status.(*manager).syncPod",
    COMPLETE_WORK = ".(*podWorkers).completeWork",
    COMPLETE_TERMINATED = ".(*podWorkers).completeTerminated",
    UPDATE_POD = ".(*podWorkers).UpdatePod",
    WORKER_LOOP = ".(*podWorkers).podWorkerLoop",
    RUN = ".(*Kubelet).Run",
    RENEW_STATUS = ".(*Kubelet).syncNodeStatus",
    START_STATUS = "/status.(*manager).Start",
    STATUS_LOOP = "/status.(*manager).Start.func1",
}

/// The generated client's method.
pub fn client_method(method: Method) -> String {
    format!("{}{method}", if method == Method::PullImage { IMAGE_CLIENT } else { RUNTIME_CLIENT })
}

pub struct Code {
    pub binary: GoBinary,
    pub functions: HashMap<String, Function>,
}

impl Code {
    pub fn read(file: File) -> Result<Self> {
        let mut binary = GoBinary::open(file)?;
        let methods: Vec<_> = Method::ALL.iter().copied().map(client_method).collect();
        let mut names = [FUNCTIONS, &ERRORS.map(|(name, _)| name)].concat();
        names.extend(methods.iter().map(String::as_str));
        Ok(Self { functions: binary.functions(&names)?, binary })
    }

    pub fn is_kubelet(&self) -> bool {
        [GET, RELIST, RUN].iter().any(|function| self.functions.contains_key(*function))
    }

    pub fn version(&mut self) -> Option<String> {
        let looks_right =
            |text: &String| text.strip_prefix("v1.").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        self.binary.linker_strings().ok()?.into_iter().find(looks_right)
    }
}
