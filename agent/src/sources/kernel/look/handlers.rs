//! Where a runtime or a shim is in each call that it serves, read from its goroutines as the kubelet's are.

use std::{collections::BTreeSet, fs::File};

use goelf::{GoBinary, GoroutineLayout, StackReader};
use plegwatch_engine::{Handler, serves_a_call, starts_handlers};

use crate::sources::procfs::{Procfs, Stat};

const MAX_PROCESSES: usize = 2;
const MAX_GOROUTINES: usize = 8192;
const MAX_HANDLERS: usize = 16;

/// There are none of a program whose goroutines cannot be read, such as conmon.
pub fn of(procfs: &Procfs, processes: impl IntoIterator<Item = Stat>) -> Vec<Handler> {
    let of_one = |process: Stat| {
        let stacks = stacks(procfs, &process).unwrap_or_default().into_iter().take(MAX_HANDLERS);
        stacks.map(move |frames| Handler { process: process.process(), frames })
    };
    processes.into_iter().take(MAX_PROCESSES).flat_map(of_one).collect()
}

fn stacks(procfs: &Procfs, process: &Stat) -> Option<BTreeSet<Vec<String>>> {
    let open = |file| File::open(procfs.path(process.pid, file)).ok();
    let mut binary = GoBinary::open(open("exe")?).ok()?;
    let layout = GoroutineLayout::of(&mut binary).ok()?;
    let load_bias = procfs.entry_point(process.pid).ok()?.wrapping_sub(binary.entry_point().0);
    let mut reader = StackReader::new(binary, open("mem")?, layout, load_bias);
    let mut goroutines = reader.goroutines()?;
    goroutines.retain(|goroutine| reader.creator(goroutine).is_some_and(|creator| starts_handlers(&creator)));
    let traces = goroutines.iter().take(MAX_GOROUTINES).filter_map(|goroutine| reader.trace(goroutine).ok());
    let stacks = traces.map(|trace| trace.functions().map(str::to_owned).collect::<Vec<_>>());
    Some(stacks.filter(|frames| serves_a_call(frames)).collect())
}
