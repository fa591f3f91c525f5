//! Holds a decoded function against the compiler's own account of it. The same for every CPU.

use super::{Flow, Instruction, Listing};
use crate::stack_depth::Span;
use crate::{Address, Unproven};

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Sites {
    pub(super) entry: Address,
    pub(super) returns: Vec<Address>,
}

pub(super) fn prove(listing: &Listing, depths: &[Span], stack_growers: &[Address]) -> Result<Sites, Unproven> {
    let instructions = &listing.instructions[..];
    let start = instructions.first().ok_or(Unproven::DepthTable)?.at;
    let position = |at| instructions.binary_search_by_key(&at, |instruction| instruction.at).ok();

    if let Some(span) = depths.iter().find(|span| position(span.addresses.start).is_none()) {
        return Err(Unproven::DepthChangeInsideInstruction(span.addresses.start));
    }

    let entry = match listing.stack_check {
        Some(check) => {
            let slow_path = position(check.slow_path).ok_or(Unproven::UnknownStackCheck)?;
            if position(check.body).is_none() || !grows_and_restarts(&instructions[slow_path..], start, stack_growers) {
                return Err(Unproven::UnknownStackCheck);
            }
            check.body
        }
        None if stack_growers.is_empty() => start,
        None => return Err(Unproven::UnknownStackCheck),
    };

    for instruction in instructions {
        let (Flow::Branch(target) | Flow::Jump(target)) = instruction.flow else { continue };
        // A tail call is one of these: the function would end without passing any of its returns.
        if position(target).is_none() {
            return Err(Unproven::StrayJump(instruction.at));
        }
        let restarts = listing.stack_check.is_some_and(|check| instruction.at >= check.slow_path && target == start);
        if target <= entry && !restarts {
            return Err(Unproven::EntryInLoop(target));
        }
    }

    let returns: Vec<_> = instructions.iter().filter(|it| it.flow == Flow::Return).map(|it| it.at).collect();
    for &site in [start, entry].iter().chain(&returns) {
        let span = depths.get(depths.partition_point(|span| span.addresses.end <= site));
        if span.is_none_or(|span| span.depth_bytes != 0) {
            return Err(Unproven::FrameOnStack(site));
        }
    }
    Ok(Sites { entry, returns })
}

/// The slow path saves the argument registers, calls the runtime, restores them and jumps to the start.
fn grows_and_restarts(slow_path: &[Instruction], start: Address, stack_growers: &[Address]) -> bool {
    let mut flows = slow_path.iter().map(|instruction| instruction.flow).filter(|flow| *flow != Flow::Next);
    matches!(flows.next(), Some(Flow::Call(target)) if stack_growers.contains(&target))
        && flows.next() == Some(Flow::Jump(start))
}
