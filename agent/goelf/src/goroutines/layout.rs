//! `runtime.g`, the runtime's record of one goroutine: <https://github.com/golang/go/blob/go1.25.0/src/runtime/runtime2.go>

use std::ops::Range;

use super::Goroutine;
use crate::memory::word_in;
use crate::{Address, Arch, Error, GoBinary, Memory, StructLayout};

/// The fields that are read end at about 300.
const MAX_DESCRIPTOR_BYTES: usize = 512;
/// A kubelet's deepest stacks take a tenth of this.
pub(super) const MAX_STACK_BYTES: usize = 256 << 10;

/// Values of `atomicstatus`.
mod status {
    pub const RUNNABLE: u64 = 1;
    pub const SYSCALL: u64 = 3;
    pub const WAITING: u64 = 4;
    pub const DEAD: u64 = 6;
    pub const PREEMPTED: u64 = 9;
    /// From Go 1.26: one that waits for what can never come, and one that is kept for calls from C.
    pub const LEAKED: u64 = 10;
    pub const DEAD_EXTRA: u64 = 11;
    /// Leaves out the flag that the garbage collector sets while it scans, and the next field.
    pub const MASK: u64 = 0xfff;
}

/// Where a program keeps its goroutines. The numbers are offsets into `runtime.g`, under Go's own names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GoroutineLayout {
    pub arch: Arch,
    /// The variables that hold pointers and start as zero. The list of all goroutines is one.
    pub bss: Range<Address>,
    pub stack_lo: u64,
    pub stack_hi: u64,
    pub sched_sp: u64,
    pub sched_pc: u64,
    pub sched_g: u64,
    pub sched_lr: u64,
    pub syscallsp: u64,
    pub syscallpc: u64,
    pub stktopsp: u64,
    pub atomicstatus: u64,
    pub goid: u64,
    pub parent_goid: u64,
    pub gopc: u64,
}

impl GoroutineLayout {
    /// Needs Go 1.21, which added `parentGoid`.
    pub fn of(binary: &mut GoBinary) -> Result<Self, Error> {
        let g = binary.struct_layout("runtime", "g")?;
        let (stack, gobuf) = (binary.struct_layout("runtime", "stack")?, binary.struct_layout("runtime", "gobuf")?);
        let field = |layout: &StructLayout, name: &'static str, size| {
            let found =
                layout.field(name).filter(|field| field.size == size && field.offset < MAX_DESCRIPTOR_BYTES as u64);
            found.map(|field| field.offset).ok_or(Error::UnknownRuntime { field: name })
        };
        let (bounds, sched) = (field(&g, "stack", stack.size)?, field(&g, "sched", gobuf.size)?);
        Ok(Self {
            arch: binary.arch(),
            bss: binary.module.bss.clone(),
            stack_lo: bounds + field(&stack, "lo", 8)?,
            stack_hi: bounds + field(&stack, "hi", 8)?,
            sched_sp: sched + field(&gobuf, "sp", 8)?,
            sched_pc: sched + field(&gobuf, "pc", 8)?,
            sched_g: sched + field(&gobuf, "g", 8)?,
            sched_lr: sched + field(&gobuf, "lr", 8)?,
            syscallsp: field(&g, "syscallsp", 8)?,
            syscallpc: field(&g, "syscallpc", 8)?,
            stktopsp: field(&g, "stktopsp", 8)?,
            atomicstatus: field(&g, "atomicstatus", 4)?,
            goid: field(&g, "goid", 8)?,
            parent_goid: field(&g, "parentGoid", 8)?,
            gopc: field(&g, "gopc", 8)?,
        })
    }

    /// Up to the end of the last field that is read.
    pub(super) fn descriptor_bytes(&self) -> Option<usize> {
        let stack = [self.stack_lo, self.stack_hi, self.stktopsp, self.syscallsp, self.syscallpc];
        let sched = [self.sched_sp, self.sched_pc, self.sched_g, self.sched_lr];
        let rest = [self.atomicstatus, self.goid, self.parent_goid, self.gopc];
        usize::try_from(stack.into_iter().chain(sched).chain(rest).max()?).ok()?.checked_add(8)
    }
}

/// One reading of a `runtime.g`.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Descriptor {
    pub(super) goroutine: Goroutine,
    /// Every goroutine that has been started does.
    pub(super) points_to_itself: bool,
    status: u64,
    stack: Range<u64>,
    /// These two say where it last stopped.
    pub(super) instruction: u64,
    pub(super) link_register: u64,
    /// The stack pointer of its outermost frame.
    pub(super) stack_top: u64,
}

impl Descriptor {
    pub(super) fn read(memory: &impl Memory, layout: &GoroutineLayout, address: u64) -> Option<Self> {
        let mut buffer = [0; MAX_DESCRIPTOR_BYTES];
        let bytes = buffer.get_mut(..layout.descriptor_bytes()?)?;
        memory.read(address, bytes)?;
        Self::of(bytes, layout, address)
    }

    pub(super) fn of(bytes: &[u8], layout: &GoroutineLayout, address: u64) -> Option<Self> {
        let word = |offset| word_in(bytes, offset);
        let (stack_pointer, instruction) = match word(layout.syscallsp)? {
            0 => (word(layout.sched_sp)?, word(layout.sched_pc)?),
            in_system_call => (in_system_call, word(layout.syscallpc)?),
        };
        let (id, parent_id) = (word(layout.goid)?, word(layout.parent_goid)?);
        let depth_bytes = word(layout.stack_hi)?.saturating_sub(stack_pointer);
        Some(Self {
            goroutine: Goroutine { address, id, parent_id, started_at: word(layout.gopc)?, stack_pointer, depth_bytes },
            points_to_itself: word(layout.sched_g)? == address,
            status: word(layout.atomicstatus)? & status::MASK,
            stack: word(layout.stack_lo)?..word(layout.stack_hi)?,
            instruction,
            link_register: word(layout.sched_lr)?,
            stack_top: word(layout.stktopsp)?,
        })
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.status, status::DEAD | status::DEAD_EXTRA)
    }

    /// How much of its stack is in use. `None` while it runs or its stack is being moved: the saved registers are old.
    pub(super) fn parked_stack_bytes(&self) -> Option<usize> {
        let is_parked = matches!(
            self.status,
            status::RUNNABLE | status::SYSCALL | status::WAITING | status::PREEMPTED | status::LEAKED
        );
        let Goroutine { stack_pointer, depth_bytes, .. } = self.goroutine;
        let used = (is_parked && self.stack.contains(&stack_pointer)).then_some(depth_bytes);
        usize::try_from(used?).ok().filter(|used| *used <= MAX_STACK_BYTES)
    }
}
