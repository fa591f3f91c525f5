//! Stacks in the shape that kubelet 1.34 has them.

use plegwatch_engine::{Goroutine, Stack};

const WORKER: &str = "~.(*podWorkers).podWorkerLoop < ~.(*podWorkers).UpdatePod.func1";
const SYNC_LOOP: &str = "~.(*Kubelet).syncLoopIteration < ~.(*Kubelet).syncLoop < ~.(*Kubelet).Run";
const STATUS_WORKER: &str = "~/status.(*manager).Start.func1 < k8s.io/apimachinery/pkg/util/wait.JitterUntil";

/// `a < b` is `a` called by `b`, and `~` the kubelet's package.
pub fn parse(text: &str) -> Vec<String> {
    text.split(" < ").map(|frame| frame.replace('~', "k8s.io/kubernetes/pkg/kubelet")).collect()
}

pub fn busy(of: &Goroutine, inner: &str) -> Stack {
    let outer = match of {
        Goroutine::Worker(_) => WORKER,
        Goroutine::SyncLoop => SYNC_LOOP,
        Goroutine::StatusWorker => STATUS_WORKER,
        Goroutine::Heartbeat(_) => "~.(*Kubelet).syncNodeStatus",
    };
    Stack { frames: parse(&format!("runtime.gopark < {inner} < {outer}")), ..Stack::default() }
}

pub fn idle(of: &Goroutine) -> Stack {
    if let Goroutine::Heartbeat(_) = of { Stack::default() } else { busy(of, "runtime.selectgo") }
}
