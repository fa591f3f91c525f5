//! The goroutines of a running program and their stacks, read from outside. The program is never stopped or written to.

mod layout;
mod list;
mod unwind;

use std::collections::HashMap;
use std::sync::Arc;

pub use layout::GoroutineLayout;
pub use unwind::Trace;

use crate::{Address, Memory};
use layout::Descriptor;

/// Bounds the lasting memory. A kubelet's goroutines wait at a few hundred places.
const MAX_REMEMBERED_LOCATIONS: usize = 1024;
/// A goroutine that is running or moving has mostly parked again by the next try.
const TRIES: usize = 3;
/// Each takes a few microseconds.
const GLIMPSES: usize = 2000;

/// What the function table says of one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub function: Arc<str>,
    /// How far the stack pointer is below its value at the call.
    pub depth_bytes: u64,
}

pub trait FunctionTable {
    fn locate(&mut self, instruction: Address) -> Option<Location>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Goroutine {
    /// Of its `runtime.g`, which is what a probe finds in the goroutine register. A later goroutine may reuse it.
    pub address: u64,
    /// Never reused.
    pub id: u64,
    pub parent_id: u64,
    /// The `go` statement that started it.
    pub started_at: u64,
    /// Where it last stopped, and how much of its stack was then in use.
    pub stack_pointer: u64,
    pub depth_bytes: u64,
}

/// Why there is no stack to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoStack {
    Ended,
    /// It was running, its stack changed under the read, or the stack does not add up.
    Unknown,
}

pub struct StackReader<F, M> {
    pub functions: F,
    pub memory: M,
    layout: GoroutineLayout,
    load_bias: u64,
    /// The address of `runtime.allgs`, once it has been found.
    list: Option<u64>,
    locations: HashMap<u64, Location>,
}

impl<F: FunctionTable, M: Memory> StackReader<F, M> {
    pub fn new(functions: F, memory: M, layout: GoroutineLayout, load_bias: u64) -> Self {
        Self { functions, memory, layout, load_bias, list: None, locations: HashMap::new() }
    }

    /// Those that have not ended. `None` if the runtime's list cannot be found or read, or is implausibly long.
    pub fn goroutines(&mut self) -> Option<Vec<Goroutine>> {
        self.list = self.list.or_else(|| list::find(&self.memory, &self.layout, self.load_bias));
        let header = self.list?;
        (0..TRIES).find_map(|_| list::read(&self.memory, &self.layout, header))
    }

    /// The one that a probe has seen with this address, or its successor.
    pub fn goroutine_at(&self, address: u64) -> Option<Goroutine> {
        Descriptor::read(&self.memory, &self.layout, address).map(|descriptor| descriptor.goroutine)
    }

    /// The function that started it.
    pub fn creator(&mut self, goroutine: &Goroutine) -> Option<Arc<str>> {
        self.locate(goroutine.started_at).map(|location| location.function)
    }

    /// Whether a word of its stack is one of these addresses, as a return address would be. It takes one read, where a
    /// trace takes five, and goes by where the goroutine was when it was listed.
    pub fn may_be_in(&self, goroutine: &Goroutine, is_wanted: impl Fn(u64) -> bool) -> bool {
        let mut stack = vec![0; usize::try_from(goroutine.depth_bytes).unwrap_or(0).min(layout::MAX_STACK_BYTES)];
        self.memory.read(goroutine.stack_pointer, &mut stack).is_some()
            && stack.as_chunks().0.iter().copied().map(u64::from_le_bytes).any(is_wanted)
    }

    pub fn trace(&mut self, goroutine: &Goroutine) -> Result<Trace, NoStack> {
        // One read would not do: a goroutine can wake, run and park again at the same depth.
        self.unwind(goroutine, TRIES, |reader, descriptor| {
            let read = || reader.parked_stack(descriptor);
            read().filter(|first| read().as_ref() == Some(first))
        })
    }

    /// For one that goes from system call to system call, and never holds still. Its frames add up, and the values in
    /// the innermost may be of two moments.
    pub fn glimpse(&mut self, goroutine: &Goroutine) -> Result<Trace, NoStack> {
        self.unwind(goroutine, GLIMPSES, Self::parked_stack)
    }

    fn unwind(
        &mut self,
        goroutine: &Goroutine,
        tries: usize,
        read: impl Fn(&Self, &Descriptor) -> Option<Vec<u8>>,
    ) -> Result<Trace, NoStack> {
        for _ in 0..tries {
            let descriptor = Descriptor::read(&self.memory, &self.layout, goroutine.address).ok_or(NoStack::Unknown)?;
            if descriptor.goroutine.id != goroutine.id || descriptor.has_ended() {
                return Err(NoStack::Ended);
            }
            let (arch, stack) = (self.layout.arch, read(self, &descriptor));
            if let Some(trace) = stack.and_then(|stack| unwind::unwind(arch, &descriptor, stack, |pc| self.locate(pc)))
            {
                return Ok(trace);
            }
        }
        Err(NoStack::Unknown)
    }

    /// The used part of a stack, if the goroutine is afterwards where it was before.
    fn parked_stack(&self, descriptor: &Descriptor) -> Option<Vec<u8>> {
        let mut stack = vec![0; descriptor.parked_stack_bytes()?];
        self.memory.read(descriptor.goroutine.stack_pointer, &mut stack)?;
        let after = Descriptor::read(&self.memory, &self.layout, descriptor.goroutine.address)?;
        (after == *descriptor).then_some(stack)
    }

    fn locate(&mut self, instruction: u64) -> Option<Location> {
        if let Some(known) = self.locations.get(&instruction) {
            return Some(known.clone());
        }
        let location = self.functions.locate(Address(instruction.wrapping_sub(self.load_bias)))?;
        if self.locations.len() >= MAX_REMEMBERED_LOCATIONS {
            self.locations.clear();
        }
        self.locations.insert(instruction, location.clone());
        Some(location)
    }
}
