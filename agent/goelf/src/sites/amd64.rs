//! Decodes amd64 code. Instructions vary in length, so a `RET` byte means nothing until all before it are decoded.

use iced_x86::{Code, Decoder, DecoderOptions, Mnemonic, OpKind, Register};

use super::{Effect, Flow, Instruction, Listing, StackCheck};
use crate::{Address, Unproven};

/// `stackguard0` in the goroutine, which R14 points to. Functions that run on the system stack use `stackguard1`.
const STACK_GUARD_OFFSETS: [u64; 2] = [16, 24];

/// Those of the first result words. Writing the lower half of one clears the upper.
const RESULT_REGISTERS: [Register; 5] = [Register::EAX, Register::EBX, Register::ECX, Register::EDI, Register::ESI];

pub(super) fn decode(code: &[u8], start: Address) -> Result<Listing, Unproven> {
    let decoder = || Decoder::with_ip(64, code, start.0, DecoderOptions::NONE);
    let mut instructions = Vec::new();
    for decoded in decoder() {
        let at = Address(decoded.ip());
        if decoded.is_invalid() {
            return Err(Unproven::Undecodable(at));
        }
        instructions.push(Instruction { at, flow: flow(&decoded), effect: effect(&decoded) });
    }
    // The assembler pads with NOPs to keep jumps off 32-byte boundaries.
    let prologue = decoder().into_iter().filter(|decoded| decoded.mnemonic() != Mnemonic::Nop).map(|it| step(&it));
    Ok(Listing { instructions, stack_check: stack_check(&prologue.take(5).collect::<Vec<_>>()) })
}

fn flow(decoded: &iced_x86::Instruction) -> Flow {
    let target = Address(decoded.near_branch_target());
    match (decoded.mnemonic(), decoded.op0_kind()) {
        (Mnemonic::Ret, _) => Flow::Return,
        (Mnemonic::Call, OpKind::NearBranch64) => Flow::Call(target),
        (Mnemonic::Call, _) => Flow::IndirectCall,
        (Mnemonic::Jmp, OpKind::NearBranch64) => Flow::Jump(target),
        (Mnemonic::Jmp, _) => Flow::Switch,
        (_, OpKind::NearBranch64) => Flow::Branch(target),
        _ => Flow::Next,
    }
}

fn effect(decoded: &iced_x86::Instruction) -> Effect {
    let written = decoded.op0_register();
    match (decoded.mnemonic(), (0..).zip(RESULT_REGISTERS).find(|(_, register)| *register == written)) {
        (Mnemonic::Xor, Some((word, _))) if decoded.op1_register() == written => Effect::Clears { word },
        (Mnemonic::Nop, _) => Effect::None,
        (Mnemonic::Add | Mnemonic::Sub | Mnemonic::Pop | Mnemonic::Mov, _)
            if matches!(written, Register::RSP | Register::RBP) =>
        {
            Effect::None
        }
        _ => Effect::Unknown,
    }
}

/// The instructions that stack checks are made of. They write only R12, which never holds an argument.
enum Step {
    LoadBelowStackPointer,
    CopyStackPointer,
    SubtractFrame,
    BranchOnWrap(Address),
    CompareWithGuard(Register),
    BranchIfShort(StackCheck),
    Other,
}

fn step(decoded: &iced_x86::Instruction) -> Step {
    let target = Address(decoded.near_branch_target());
    let base = (decoded.op1_kind() == OpKind::Memory && decoded.memory_index() == Register::None)
        .then(|| decoded.memory_base());
    match (decoded.code(), decoded.op0_register()) {
        (Code::Lea_r64_m, Register::R12) if base == Some(Register::RSP) => Step::LoadBelowStackPointer,
        (Code::Mov_rm64_r64 | Code::Mov_r64_rm64, Register::R12) if decoded.op1_register() == Register::RSP => {
            Step::CopyStackPointer
        }
        (Code::Sub_rm64_imm32, Register::R12) => Step::SubtractFrame,
        (Code::Jb_rel8_64 | Code::Jb_rel32_64, _) => Step::BranchOnWrap(target),
        (Code::Cmp_r64_rm64, register)
            if base == Some(Register::R14) && STACK_GUARD_OFFSETS.contains(&decoded.memory_displacement64()) =>
        {
            Step::CompareWithGuard(register)
        }
        (Code::Jbe_rel8_64 | Code::Jbe_rel32_64, _) => {
            Step::BranchIfShort(StackCheck { body: Address(decoded.next_ip()), slow_path: target })
        }
        _ => Step::Other,
    }
}

/// The three shapes: for small, medium and large frames.
fn stack_check(prologue: &[Step]) -> Option<StackCheck> {
    use Step::{BranchIfShort, BranchOnWrap, CompareWithGuard, CopyStackPointer, LoadBelowStackPointer, SubtractFrame};
    match *prologue {
        [CompareWithGuard(Register::RSP), BranchIfShort(check), ..]
        | [LoadBelowStackPointer, CompareWithGuard(Register::R12), BranchIfShort(check), ..] => Some(check),
        [
            CopyStackPointer,
            SubtractFrame,
            BranchOnWrap(target),
            CompareWithGuard(Register::R12),
            BranchIfShort(check),
        ] => (target == check.slow_path).then_some(check),
        _ => None,
    }
}
