//! Decodes arm64 code. Every instruction is one word, so only branches and the stack check need recognising.

use std::collections::HashSet;

use super::{Effect, Flow, Instruction, Listing, StackCheck};
use crate::{Address, Unproven};

const RET: u32 = 0xd65f_03c0;
const BR: u32 = 0xd61f_0000;
const BLR: u32 = 0xd63f_0000;
const NOP: u32 = 0xd503_201f;
/// `ldr x16, [x28, #16]`: the goroutine's `stackguard0`. Functions that run on the system stack use `stackguard1`.
const LOAD_GUARD: u32 = 0xf940_0b90;
const LOAD_SYSTEM_GUARD: u32 = 0xf940_0f90;
const CMP_SP_X16: u32 = 0xeb30_63ff;
const CMP_X17_X16: u32 = 0xeb10_023f;
const SUBS_X17_SP_X27: u32 = 0xeb3b_63f1;

pub(super) fn decode(code: &[u8], start: Address) -> Result<Listing, Unproven> {
    let (words, rest) = code.as_chunks();
    if !start.0.is_multiple_of(4) || !rest.is_empty() {
        return Err(Unproven::Undecodable(start));
    }
    let words = || (0..).zip(words).map(|(index, word)| (start.element(index, 4), u32::from_le_bytes(*word)));

    // Constants lie among the code, after the loads that use them, and may look like any instruction.
    let mut constants = HashSet::new();
    let mut instructions = Vec::new();
    for (at, word) in words() {
        let is_constant = constants.contains(&at);
        if !is_constant {
            constants.extend(loaded_words(at, word));
        }
        let (flow, effect) = if is_constant { (Flow::Next, Effect::Unknown) } else { (flow(at, word), effect(word)) };
        instructions.push(Instruction { at, flow, effect });
    }
    let prologue = words().take(8).map(|(at, word)| step(at, word)).filter(|step| !matches!(step, Step::LoadFrameSize));
    Ok(Listing { instructions, stack_check: stack_check(&prologue.collect::<Vec<_>>()) })
}

/// The target in the signed field of `bits` bits at bit `shift`, which counts words from `at`.
fn target(at: Address, word: u32, shift: u32, bits: u32) -> Address {
    let words = (word << (u32::BITS - shift - bits)).cast_signed() >> (u32::BITS - bits);
    Address(at.0.wrapping_add_signed(i64::from(words) * 4))
}

fn flow(at: Address, word: u32) -> Flow {
    match word >> 24 {
        _ if word == RET => Flow::Return,
        _ if word & 0xffff_fc1f == BR => Flow::Switch,
        _ if word & 0xffff_fc1f == BLR => Flow::IndirectCall,
        0x14..=0x17 => Flow::Jump(target(at, word, 0, 26)),
        0x94..=0x97 => Flow::Call(target(at, word, 0, 26)),
        // B.cond, CBZ and CBNZ
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Flow::Branch(target(at, word, 5, 19)),
        // TBZ and TBNZ
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::Branch(target(at, word, 5, 14)),
        _ => Flow::Next,
    }
}

fn effect(word: u32) -> Effect {
    const FRAME_POINTER: u8 = 29;
    let [written, second] = [word, word >> 10].map(|field| field.to_le_bytes()[0] & 0x1f);
    let is_from_stack = word >> 5 & 0x1f == 31;
    // ADD or SUB of a number; LDR and LDUR
    let is_of_frame = word & 0xbf80_0000 == 0x9100_0000 || (word & 0xfec0_0000 == 0xf840_0000 && is_from_stack);
    let is_pair_of_frame = word & 0xfe40_0000 == 0xa840_0000 && is_from_stack && second >= FRAME_POINTER;
    match word & !0x1f {
        // MOV xN, xzr; MOVZ xN, #0
        0xaa1f_03e0 | 0xd280_0000 if written < 16 => Effect::Clears { word: written },
        _ if word == NOP || (written >= FRAME_POINTER && (is_of_frame || is_pair_of_frame)) => Effect::None,
        _ => Effect::Unknown,
    }
}

/// The words that a PC-relative `LDR` reads.
fn loaded_words(at: Address, word: u32) -> impl Iterator<Item = Address> {
    let count = match word >> 24 {
        0x18 | 0x1c | 0x98 => 1,
        0x58 | 0x5c => 2,
        0x9c => 4,
        _ => 0,
    };
    (0..count).map(move |index| target(at, word, 5, 19).element(index, 4))
}

/// The instructions that stack checks are made of. They write only X16, X17 and X27, which never hold arguments.
enum Step {
    LoadGuard,
    LoadFrameSize,
    SubtractFrame,
    BranchOnWrap(Address),
    CompareStackPointer,
    CompareDifference,
    BranchIfShort(StackCheck),
    Other,
}

fn step(at: Address, word: u32) -> Step {
    let branch_target = target(at, word, 5, 19);
    match word {
        LOAD_GUARD | LOAD_SYSTEM_GUARD => Step::LoadGuard,
        CMP_SP_X16 => Step::CompareStackPointer,
        CMP_X17_X16 => Step::CompareDifference,
        SUBS_X17_SP_X27 => Step::SubtractFrame,
        // SUB or SUBS x17, sp, #size
        _ if word & 0xdf80_03ff == 0xd100_03f1 => Step::SubtractFrame,
        // MOVZ or MOVK x27, #size; ORR x27, xzr, #size
        _ if word & 0xdf80_001f == 0xd280_001b || word & 0xff80_03ff == 0xb200_03fb => Step::LoadFrameSize,
        // B.LO
        _ if word & 0xff00_001f == 0x5400_0003 => Step::BranchOnWrap(branch_target),
        // B.LS
        _ if word & 0xff00_001f == 0x5400_0009 => {
            Step::BranchIfShort(StackCheck { body: at.plus(4), slow_path: branch_target })
        }
        _ => Step::Other,
    }
}

/// The three shapes: for small, medium and large frames.
fn stack_check(prologue: &[Step]) -> Option<StackCheck> {
    use Step::{BranchIfShort, BranchOnWrap, CompareDifference, CompareStackPointer, LoadGuard, SubtractFrame};
    match *prologue {
        [LoadGuard, CompareStackPointer, BranchIfShort(check), ..]
        | [LoadGuard, SubtractFrame, CompareDifference, BranchIfShort(check), ..] => Some(check),
        [LoadGuard, SubtractFrame, BranchOnWrap(target), CompareDifference, BranchIfShort(check), ..] => {
            (target == check.slow_path).then_some(check)
        }
        _ => None,
    }
}
