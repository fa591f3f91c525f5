//! The goroutines of the running specimen, read from outside. Its source says what is right.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use goelf::{GoBinary, GoroutineLayout, Memory, StackReader};

const AT_ENTRY: u64 = 9;

pub fn check(program: &Path) {
    // It ends when its input does, so also when this test fails.
    let mut child = Command::new(program).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let file = |name| format!("/proc/{}/{name}", child.id());
    let vector = fs::read(file("auxv")).unwrap();
    let words: Vec<_> = vector.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let entry = words.chunks(2).find(|pair| pair[0] == AT_ENTRY).unwrap()[1];

    let mut binary = GoBinary::open(File::open(program).unwrap()).unwrap();
    let (layout, load_bias) = (GoroutineLayout::of(&mut binary).unwrap(), entry - binary.entry_point().0);
    let mut reader = StackReader::new(binary, File::open(file("mem")).unwrap(), layout, load_bias);
    testbed::wait::until("every goroutine to wait where the source has it wait", || look(&mut reader)).unwrap();
    assert!(child.wait().unwrap().success());
}

fn look(reader: &mut StackReader<GoBinary, File>) -> Result<()> {
    let (mut found, mut uid) = (Vec::new(), None);
    for goroutine in reader.goroutines().context("there is no list of goroutines")? {
        let creator = reader.creator(&goroutine).unwrap_or_default();
        let trace = reader.trace(&goroutine).map_err(|missing| anyhow!("{missing:?}: one that {creator} started"))?;
        // The compiler's wrappers of `go` statements have had several names.
        let is_telling = |name: &&str| {
            ["main.main", "main.worker", "main.hook", "syscall.read", "runtime.chanrecv"].contains(name)
                || *name == "main.(*manager).Start.func1"
        };
        let frames = trace.functions().filter(is_telling).collect::<Vec<_>>().join(" < ");
        if frames.contains("main.") {
            let creator = if goroutine.id == 1 { "the runtime" } else { &creator };
            found.push((format!("{frames}, from {creator}"), goroutine));
        }
        if let (Some(pointer), Some(len)) = (trace.argument("main.worker", 0), trace.argument("main.worker", 1)) {
            uid = reader.memory.string([pointer, len], 64);
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    let (stacks, goroutines): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let expected = [
        "runtime.chanrecv < main.(*manager).Start.func1, from main.(*manager).Start",
        "runtime.chanrecv < main.hook, from main.worker",
        "runtime.chanrecv < main.worker, from main.main",
        "syscall.read < main.main, from the runtime",
    ];
    ensure!(stacks == expected, "{stacks:#?}");
    let [_, hook, worker, main] = goroutines[..] else { unreachable!() };
    ensure!((hook.parent_id, worker.parent_id) == (worker.id, main.id), "{goroutines:?}");
    ensure!(uid.as_deref() == Some("a-pod-uid"), "the worker's argument reads {uid:?}");
    Ok(())
}
