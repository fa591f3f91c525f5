//! The input is the whole memory of a Go process. Its first 64 bytes are the variables.

use goelf::{Address, Arch, FunctionTable, GoroutineLayout, Location, StackReader};

/// An instruction's address is the depth of the stack there, and 1 is in the outermost function.
struct Functions;

impl FunctionTable for Functions {
    fn locate(&mut self, Address(at): Address) -> Option<Location> {
        Some(Location { function: if at == 1 { "runtime.goexit" } else { "f" }.into(), depth_bytes: at })
    }
}

/// Says whether every goroutine's stack could be read on one of the CPUs.
pub fn go_stacks(input: &[u8]) -> bool {
    [Arch::Amd64, Arch::Arm64].map(|arch| read(input, arch)).contains(&true)
}

fn read(input: &[u8], arch: Arch) -> bool {
    let mut reader = StackReader::new(Functions, input.to_vec(), layout(arch), 0);
    let Some(goroutines) = reader.goroutines() else { return false };
    let mut whole = 0;
    for goroutine in &goroutines {
        reader.creator(goroutine);
        let Ok(trace) = reader.trace(goroutine) else { continue };
        assert!(trace.functions().count() <= 128, "the depth has no bound");
        trace.argument("f", goroutine.parent_id);
        whole += 1;
    }
    whole > 0 && whole == goroutines.len()
}

fn layout(arch: Arch) -> GoroutineLayout {
    GoroutineLayout {
        arch,
        bss: Address(0)..Address(64),
        stack_lo: 0,
        stack_hi: 8,
        sched_sp: 16,
        sched_pc: 24,
        sched_g: 32,
        sched_lr: 40,
        syscallsp: 48,
        syscallpc: 56,
        stktopsp: 64,
        atomicstatus: 72,
        goid: 80,
        parent_goid: 88,
        gopc: 96,
    }
}
