use std::io;

use crate::Address;

/// Why a file, or something in it, was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read the file")]
    Io(#[from] io::Error),
    #[error("not an ELF executable")]
    NotElf,
    #[error("the file is truncated: it has {file_bytes} bytes and needs at least {needed_bytes}")]
    Truncated { file_bytes: u64, needed_bytes: u64 },
    #[error("unsupported CPU (ELF machine {machine}): only little-endian amd64 and arm64 are understood")]
    UnsupportedCpu { machine: u16 },
    #[error("not a Go program: it has no Go build information")]
    NotGo,
    #[error("built with {version}, whose table format is too old: Go 1.20 to 1.27 are understood")]
    GoTooOld { version: String },
    #[error("built with {version}, which is newer than this program knows (Go 1.20 to 1.27): upgrade plegwatch")]
    GoTooNew { version: String },
    #[error("the file is damaged or was not linked as Go usually is: {what}")]
    Malformed { what: &'static str },
    #[error("the file is damaged: it refers to {len} bytes at {at}, which it does not hold")]
    Unmapped { at: Address, len: u64 },
    #[error("the {len} bytes at {at} are not in the file's read-only data")]
    NotConstant { at: Address, len: usize },
    #[error("Go's function table does not match the code: it cannot be proven that the code starts at {claimed}")]
    WrongTextStart { claimed: Address },
    #[error("{function} cannot be probed safely: {reason}")]
    Unproven { function: String, reason: Unproven },
    #[error("the program has no {kind} type {package_path}.{name}")]
    TypeNotFound { kind: &'static str, package_path: String, name: String },
    #[error("its Go runtime keeps goroutines in an unknown way: the field {field} is missing or has changed")]
    UnknownRuntime { field: &'static str },
    #[error("the program has several types named {package_path}.{name}")]
    AmbiguousType { package_path: String, name: String },
}

/// The step at which the proof of a function's probe sites failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unproven {
    #[error("it was looked up in another file")]
    OtherFile,
    #[error("its stack depth table is damaged, or covers more than the function")]
    DepthTable,
    #[error("it does not lie in an executable segment")]
    NotCode,
    #[error("the bytes at {0} are not an instruction")]
    Undecodable(Address),
    #[error("its stack depth changes at {0}, inside an instruction")]
    DepthChangeInsideInstruction(Address),
    #[error("the jump at {0} leaves the function or lands inside an instruction")]
    StrayJump(Address),
    #[error("its frame is on the stack at {0}, where it should not be")]
    FrameOnStack(Address),
    #[error("its stack check has an unknown shape")]
    UnknownStackCheck,
    #[error("it loops back to {0}, so a probe there would fire more than once a call")]
    EntryInLoop(Address),
}
