//! Where a function may be probed.

mod amd64;
mod arm64;
mod proof;
mod results;

use crate::image::Image;
use crate::module::Module;
use crate::{Address, Arch, Error, FileOffset, Function, Unproven, functions, stack_depth};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProbeSites {
    /// The first instruction after the stack check, which may run twice for one call. The stack pointer and the
    /// argument registers are still as the caller left them.
    pub entry: FileOffset,
    /// Every `RET`. A uretprobe would crash the program, since the runtime reads return addresses.
    pub returns: Vec<FileOffset>,
    /// What follows each call through an interface or a function value. That call's results are in their registers there.
    pub after_indirect_calls: Vec<FileOffset>,
    /// For each return, a bit for each result word that is sure to be zero there.
    zero_words: Vec<u16>,
}

impl ProbeSites {
    /// The returns at which a result word may be other than zero, `false` or `nil`. Probes on these alone cost nothing
    /// for as long as the function keeps giving that answer.
    pub fn returns_with(&self, word: u8) -> Vec<FileOffset> {
        let may_have = |(_, zeros): &(&FileOffset, &u16)| zeros.checked_shr(word.into()).is_none_or(|bit| bit & 1 == 0);
        self.returns.iter().zip(&self.zero_words).filter(may_have).map(|(site, _)| *site).collect()
    }
}

/// A decoded function, with only what the proof needs.
struct Listing {
    instructions: Vec<Instruction>,
    stack_check: Option<StackCheck>,
}

#[derive(Clone, Copy)]
struct Instruction {
    at: Address,
    flow: Flow,
    effect: Effect,
}

/// What an instruction does to the registers that hold results.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Clears { word: u8 },
    None,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Next,
    Call(Address),
    IndirectCall,
    Branch(Address),
    Jump(Address),
    /// To an address in a register.
    Switch,
    Return,
}

#[derive(Clone, Copy)]
struct StackCheck {
    /// Reached when the stack is large enough.
    body: Address,
    /// Grows the stack and starts the function again.
    slow_path: Address,
}

pub(crate) fn find(image: &mut Image, module: &Module, function: &Function) -> Result<ProbeSites, Error> {
    let refuse = |reason| Error::Unproven { function: function.name.clone(), reason };
    let start = function.addresses.start;
    if functions::starting_at(image, module, start)?.as_ref() != Some(function) {
        return Err(refuse(Unproven::OtherFile));
    }
    let depths = stack_depth::read(image, function)?.ok_or_else(|| refuse(Unproven::DepthTable))?;
    let len = depths.last().map_or(0, |span| span.addresses.end.0 - start.0);
    let start_offset = match image.elf.locate(start, len) {
        Some((segment, offset)) if segment.executable => offset,
        _ => return Err(refuse(Unproven::NotCode)),
    };

    let code = image.bytes(start, len)?;
    let listing = match image.elf.arch {
        Arch::Amd64 => amd64::decode(&code, start),
        Arch::Arm64 => arm64::decode(&code, start),
    };
    let listing = listing.map_err(refuse)?;
    let stack_growers = stack_growers(image, module, &listing)?;
    let sites = proof::prove(&listing, &depths, &stack_growers).map_err(refuse)?;

    let offset = |at: Address| FileOffset(start_offset.get() + (at.0 - start.0));
    let after_calls = listing.instructions.array_windows().filter(|[call, _]| call.flow == Flow::IndirectCall);
    Ok(ProbeSites {
        after_indirect_calls: after_calls.map(|[_, next]| offset(next.at)).collect(),
        entry: offset(sites.entry),
        zero_words: results::zero_words(&listing.instructions),
        returns: sites.returns.into_iter().map(offset).collect(),
    })
}

/// The code's own word on the text start, where the tables could all be wrong together.
///
/// `runtime.main` has a stack check, so its proof needs a call that lands exactly where the table puts
/// `runtime.morestack`. A shifted table misses by the shift, even if it happens to frame another whole function.
pub(crate) fn prove_text_start(image: &mut Image, module: &Module) -> Result<(), Error> {
    let witness = functions::first_named(image, module, "runtime.main")?
        .ok_or(Error::Malformed { what: "Go's function table lacks runtime.main" })?;
    let first_byte = image.elf.locate(witness.addresses.start, 1).map(|(_, offset)| offset);
    match find(image, module, &witness) {
        Ok(sites) if Some(sites.entry) != first_byte => Ok(()),
        Ok(_) | Err(Error::Unproven { .. }) => Err(Error::WrongTextStart { claimed: module.text }),
        Err(error) => Err(error),
    }
}

/// The targets of the listing's calls that are the runtime's stack-growing functions.
fn stack_growers(image: &mut Image, module: &Module, listing: &Listing) -> Result<Vec<Address>, Error> {
    let mut growers = Vec::new();
    for instruction in &listing.instructions {
        if let Flow::Call(target) = instruction.flow
            && !growers.contains(&target)
            && let Some(callee) = functions::starting_at(image, module, target)?
            && matches!(&*callee.name, "runtime.morestack" | "runtime.morestack_noctxt" | "runtime.morestackc")
        {
            growers.push(target);
        }
    }
    Ok(growers)
}
