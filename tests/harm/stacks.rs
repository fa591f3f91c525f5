//! Reading the kubelet's stacks neither harms it nor shows a goroutine where it is not.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use goelf::{GoBinary, GoroutineLayout, Memory as _, StackReader};
use serde_json::json;
use testbed::{Component, MAIN, Node, Pod, churn, wait};

const READS: usize = 1000;
const UPDATE_POD: &str = "k8s.io/kubernetes/pkg/kubelet.(*podWorkers).UpdatePod";
const WORKER_LOOP: &str = "k8s.io/kubernetes/pkg/kubelet.(*podWorkers).podWorkerLoop";
const AT_ENTRY: u64 = 9;

type Reader = StackReader<GoBinary, File>;

#[test]
fn a_thousand_reads_of_every_stack_under_churn_are_right_and_leave_the_kubelet_whole() -> Result<()> {
    let node = Node::builder("1.34.3").kubelet_config(json!({ "runtimeRequestTimeout": "1h" })).start()?;
    let hook = json!({ "lifecycle": { "postStart": { "exec": { "command": ["sleep", "9999"] } } } });
    node.apply(&Pod::new("hooked").merge_container(MAIN, hook))?;
    let (kubelet, hooked) = (node.process(Component::Kubelet)?, node.pod_uid("hooked")?);
    let mut reader = reader_of(kubelet.host_pid())?;
    let in_hook = wait::until("the hook", || {
        let stack = read_all(&mut reader)?.workers.remove(&hooked).context("no worker")?;
        let has = |ending| stack.iter().any(|function| function.ends_with(ending));
        ensure!(has("(*handlerRunner).Run") && has(".waitOnHeader"), "{stack:?}");
        Ok(stack)
    })?;

    let (mut in_system_calls, mut hook_reads, mut workers) = (0, 0, BTreeMap::new());
    let ((), pods) = churn::during(&node, 6, || {
        for _ in 0..READS {
            let read = read_all(&mut reader)?;
            in_system_calls += read.in_system_calls;
            // The collector may be moving its stack.
            if let Some(stack) = read.workers.get(&hooked) {
                assert_eq!(*stack, in_hook);
                hook_reads += 1;
            }
            workers.extend(read.workers);
            // Spreads the reads over several rounds.
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    })?;
    assert!(hook_reads > READS * 9 / 10 && in_system_calls > 0, "{hook_reads} and {in_system_calls}");
    assert!((2..=pods + 1).contains(&workers.len()), "{pods} pods had the workers {:?}", workers.keys());
    assert!(workers.keys().all(|uid| uid.len() == hooked.len()), "{:?}", workers.keys());
    assert_eq!(kubelet.exit_status(), None);
    assert_eq!(node.probed_bytes()?, 0);
    node.run_and_kill("afterwards")
}

#[derive(Default)]
struct Read {
    /// By pod UID.
    workers: BTreeMap<String, Vec<String>>,
    in_system_calls: usize,
}

fn read_all(reader: &mut Reader) -> Result<Read> {
    let mut read = Read::default();
    for goroutine in reader.goroutines().context("cannot list the goroutines")? {
        let Ok(trace) = reader.trace(&goroutine) else { continue };
        let stack: Vec<_> = trace.functions().map(str::to_owned).collect();
        read.in_system_calls += usize::from(stack.first().is_some_and(|function| function.starts_with("syscall.")));
        // After the receiver comes the pod's UID.
        if let [Some(pointer), Some(len)] = [1, 2].map(|word| trace.argument(WORKER_LOOP, word)) {
            ensure!(reader.creator(&goroutine).as_deref() == Some(UPDATE_POD), "this is no worker: {stack:?}");
            read.workers.extend(reader.memory.string([pointer, len], 64).map(|uid| (uid, stack)));
        }
    }
    Ok(read)
}

fn reader_of(pid: u32) -> Result<Reader> {
    let mut binary = GoBinary::open(File::open(format!("/proc/{pid}/exe"))?)?;
    let vector = fs::read(format!("/proc/{pid}/auxv"))?;
    let words: Vec<_> = vector.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect();
    let entry = words.chunks_exact(2).find(|pair| pair[0] == AT_ENTRY).context("it has no entry point")?[1];
    let (layout, load_bias) = (GoroutineLayout::of(&mut binary)?, entry - binary.entry_point().0);
    Ok(StackReader::new(binary, File::open(format!("/proc/{pid}/mem"))?, layout, load_bias))
}
