//! Goroutines in a process that is put together word by word.

use std::cell::{Cell, RefCell};

use crate::{Address, Arch, FunctionTable, GoroutineLayout, Location, Memory, NoStack, StackReader};

const BIAS: u64 = 0x100;
const BSS: u64 = 0x100;
/// It straddles the end of the search's first chunk.
const HEADER: u64 = BSS + (32 << 10) - 8;
const ARRAY: u64 = 0x9000;
const MAIN: u64 = 0x9100;
const WORKER: u64 = 0x9200;
const STACK: u64 = 0xa000;
const STACK_END: u64 = 0xc000;

/// Offsets in a descriptor.
const SP: u64 = 16;
const PC: u64 = 24;
const SELF: u64 = 32;
const LR: u64 = 40;
const SYSCALL_SP: u64 = 48;
const SYSCALL_PC: u64 = 56;
const TOP: u64 = 64;
const STATUS: u64 = 72;
const ID: u64 = 80;

const WAITING: u64 = 4;
const FUNCTIONS: [(&str, u64); 5] = [("runtime.goexit", 0), ("loop", 48), ("sync", 32), ("park", 16), ("leaf", 0)];

struct Table;

impl FunctionTable for Table {
    fn locate(&mut self, Address(at): Address) -> Option<Location> {
        let (function, depth_bytes) = *FUNCTIONS.get(usize::try_from(at.checked_sub(1)?).ok()?)?;
        Some(Location { function: function.into(), depth_bytes })
    }
}

fn code(function: &str) -> u64 {
    BIAS + 1 + FUNCTIONS.iter().position(|(name, _)| *name == function).unwrap() as u64
}

struct Process {
    arch: Arch,
    bytes: RefCell<Vec<u8>>,
    /// A word that changes after each read of the stack.
    restless: Cell<Option<u64>>,
}

impl Memory for &Process {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        self.bytes.borrow().read(address, into)?;
        if let Some(word) = self.restless.get().filter(|_| address >= STACK) {
            self.put(word, &[self.get(word) + 8]);
        }
        Some(())
    }
}

impl Process {
    /// The main goroutine, and a worker that has called these functions, the outermost first.
    fn new(arch: Arch, calls: &[&str]) -> Self {
        let process = Self { arch, bytes: RefCell::new(vec![0; 0xc000]), restless: Cell::new(None) };
        // Another slice of goroutines comes first.
        process.put(BSS, &[ARRAY + 8, 1, 1]);
        process.put(HEADER, &[ARRAY, 2, 4]);
        process.put(ARRAY, &[MAIN, WORKER]);
        process.put(MAIN, &[0, 0, 0, 0, MAIN, 0, 0, 0, 0, 2, 1, 0, 0]);
        let (top, mut caller) = (STACK_END - 32, code("runtime.goexit"));
        let (mut sp, mut link) = (top, 0);
        for function in calls {
            let depth = Table.locate(Address(code(function) - BIAS)).unwrap().depth_bytes;
            let (return_slot, pushed) = if arch == Arch::Amd64 { (sp - 8, 8) } else { (sp - depth, 0) };
            if depth + pushed > 0 {
                process.put(return_slot, &[caller]);
            }
            // Its first argument is its own address.
            process.put(sp + 8 - pushed, &[code(function)]);
            (sp, link, caller) = (sp - pushed - depth, caller, code(function));
        }
        process.put(WORKER, &[STACK, STACK_END, sp, caller, WORKER, link, 0, 0, top, WAITING, 7, 1, code("sync")]);
        process
    }

    fn put(&self, at: u64, words: &[u64]) {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.bytes.borrow_mut()[usize::try_from(at).unwrap()..][..bytes.len()].copy_from_slice(&bytes);
    }

    fn get(&self, at: u64) -> u64 {
        self.bytes.borrow().word(at).unwrap()
    }

    fn reader(&self) -> StackReader<Table, &Self> {
        let layout = GoroutineLayout {
            arch: self.arch,
            bss: Address(BSS - BIAS)..Address(ARRAY - BIAS),
            stack_lo: 0,
            stack_hi: 8,
            sched_sp: SP,
            sched_pc: PC,
            sched_g: SELF,
            sched_lr: LR,
            syscallsp: SYSCALL_SP,
            syscallpc: SYSCALL_PC,
            stktopsp: TOP,
            atomicstatus: STATUS,
            goid: ID,
            parent_goid: ID + 8,
            gopc: ID + 16,
        };
        StackReader::new(Table, self, layout, BIAS)
    }

    /// The worker's stack, if `change` happens after the goroutines have been listed.
    fn stack_after(&self, change: impl FnOnce(&Self)) -> Result<String, NoStack> {
        let mut reader = self.reader();
        let worker = reader.goroutines().unwrap()[1];
        change(self);
        reader.trace(&worker).map(|trace| trace.functions().collect::<Vec<_>>().join(" "))
    }
}

fn parked() -> Process {
    Process::new(Arch::Amd64, &["loop", "sync", "park"])
}

#[test]
fn goroutines_are_listed_with_their_parents_and_ended_ones_left_out() {
    let process = parked();
    let mut reader = process.reader();
    let all = reader.goroutines().unwrap();
    assert_eq!(all.iter().map(|g| (g.address, g.id, g.parent_id)).collect::<Vec<_>>(), [(MAIN, 1, 0), (WORKER, 7, 1)]);
    assert_eq!(reader.creator(&all[1]).as_deref(), Some("sync"));
    process.put(WORKER + STATUS, &[6]);
    assert_eq!(reader.goroutines().unwrap(), all[..1]);
}

#[test]
fn a_list_that_is_not_there_yet_is_looked_for_again_and_an_endless_one_is_refused() {
    let process = parked();
    let mut reader = process.reader();
    process.put(MAIN + SELF, &[0]);
    assert_eq!(reader.goroutines(), None);
    process.put(MAIN + SELF, &[MAIN]);
    assert!(reader.goroutines().is_some());
    process.put(HEADER + 8, &[1 << 40, 1 << 40]);
    assert_eq!(reader.goroutines(), None);
}

#[test]
fn frames_and_arguments_are_read_on_both_cpus() {
    for arch in [Arch::Amd64, Arch::Arm64] {
        for calls in [["loop", "sync", "park"], ["loop", "sync", "leaf"]] {
            let process = Process::new(arch, &calls);
            let mut reader = process.reader();
            let worker = reader.goroutines().unwrap()[1];
            let trace = reader.trace(&worker).unwrap();
            assert!(trace.functions().eq(calls.into_iter().rev()), "{arch:?}");
            assert_eq!(calls.map(|function| trace.argument(function, 0)), calls.map(|function| Some(code(function))));
            assert_eq!([trace.argument("absent", 0), trace.argument("loop", u64::MAX)], [None, None]);
        }
    }
}

#[test]
fn a_system_call_is_read_from_its_own_registers_even_while_the_collector_scans() {
    let in_system_call = |process: &Process| {
        process.put(WORKER + SYSCALL_SP, &[process.get(WORKER + SP), process.get(WORKER + PC)]);
        process.put(WORKER + SP, &[STACK, code("leaf")]);
        process.put(WORKER + STATUS, &[0x1003]);
    };
    assert_eq!(parked().stack_after(in_system_call).as_deref(), Ok("park sync loop"));
}

#[test]
fn a_stack_that_is_in_use_or_does_not_add_up_is_unknown() {
    let sp = parked().get(WORKER + SP);
    for (what, at, value) in [
        ("running", WORKER + STATUS, 2),
        ("being moved", WORKER + STATUS, 8),
        ("outside its bounds", WORKER + SP, STACK - 8),
        ("too large", WORKER + 8, 1 << 40),
        ("returning to no function", sp + 16, 0),
        ("ending early", sp + 16, code("runtime.goexit")),
    ] {
        assert_eq!(parked().stack_after(|process| process.put(at, &[value])), Err(NoStack::Unknown), "{what}");
    }
}

#[test]
fn a_read_is_torn_if_the_stack_or_the_descriptor_changes_under_it() {
    for word in [STACK_END - 8, WORKER + LR] {
        assert_eq!(parked().stack_after(|process| process.restless.set(Some(word))), Err(NoStack::Unknown));
    }
}

#[test]
fn a_descriptor_that_serves_another_goroutine_now_is_not_read() {
    assert_eq!(parked().stack_after(|process| process.put(WORKER + ID, &[8])), Err(NoStack::Ended));
}

#[test]
fn depth_is_bounded() {
    let stack = |depth| Process::new(Arch::Amd64, &vec!["park"; depth]).stack_after(|_| {});
    assert!(stack(128).is_ok());
    assert_eq!(stack(129), Err(NoStack::Unknown));
}
