//! Walks a copy of a stack as the runtime does, by each function's stack depth. Frame pointers would not do: before
//! Go 1.23 a system call saves none.

use std::sync::Arc;

use super::Location;
use super::layout::Descriptor;
use crate::Arch;
use crate::memory::word_in;

const MAX_FRAMES: usize = 128;
/// Every goroutine is started as if this had called it.
const OUTERMOST: &str = "runtime.goexit";

/// A goroutine's whole stack at one moment. Inlined functions have no frame.
pub struct Trace {
    frames: Vec<Frame>,
    stack: Vec<u8>,
}

struct Frame {
    function: Arc<str>,
    /// Where in the stack its arguments begin.
    arguments: u64,
}

impl Trace {
    /// The innermost first.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.frames.iter().map(|frame| &*frame.function)
    }

    /// Every two neighbouring words of the stack, among which are the pointer and length of each string in use.
    pub fn word_pairs(&self) -> impl Iterator<Item = [u64; 2]> {
        (0..self.stack.len() as u64)
            .step_by(8)
            .filter_map(|at| Some([word_in(&self.stack, at)?, word_in(&self.stack, at + 8)?]))
    }

    /// A word of the arguments of the innermost call of `function`: first those passed on the stack, then the slots of
    /// those passed in registers. A slot is filled only if the function needs the value after a call of its own, and
    /// otherwise holds anything, so the caller must check what it gets.
    pub fn argument(&self, function: &str, word: u64) -> Option<u64> {
        let frame = self.frames.iter().find(|frame| &*frame.function == function)?;
        word_in(&self.stack, frame.arguments.checked_add(word.checked_mul(8)?)?)
    }
}

/// `stack` starts at the stack pointer. `None` unless the walk ends exactly where the runtime says that it must.
pub(super) fn unwind(
    arch: Arch,
    descriptor: &Descriptor,
    stack: Vec<u8>,
    mut locate: impl FnMut(u64) -> Option<Location>,
) -> Option<Trace> {
    let top = descriptor.stack_top.checked_sub(descriptor.goroutine.stack_pointer)?;
    let (mut frames, mut instruction, mut offset) = (Vec::new(), descriptor.instruction, 0_u64);
    while frames.len() <= MAX_FRAMES {
        let Location { function, depth_bytes } = locate(instruction)?;
        if &*function == OUTERMOST {
            return (offset == top).then_some(Trace { frames, stack });
        }
        let end = offset.checked_add(depth_bytes).filter(|end| *end <= stack.len() as u64)?;
        (instruction, offset) = match arch {
            Arch::Amd64 => (word_in(&stack, end)?, end + 8),
            // Only the innermost function can be without a frame, and then it has not saved its return address.
            Arch::Arm64 if depth_bytes == 0 => (frames.is_empty().then_some(descriptor.link_register)?, end),
            Arch::Arm64 => (word_in(&stack, offset)?, end),
        };
        frames.push(Frame { function, arguments: end + 8 });
    }
    None
}
