//! Which results are constant at a return. The same for every CPU.

use std::collections::BTreeSet;

use super::{Effect, Flow, Instruction};

/// For each return, a bit for each result word that the instructions just before it clear, on every way there.
pub(super) fn zero_words(instructions: &[Instruction]) -> Vec<u16> {
    let target = |it: &Instruction| if let Flow::Branch(to) | Flow::Jump(to) = it.flow { Some(to) } else { None };
    let targets: BTreeSet<_> = instructions.iter().filter_map(target).collect();
    let any_is_a_target = instructions.iter().any(|it| it.flow == Flow::Switch);
    let (mut at_returns, mut zeros) = (Vec::new(), 0);
    for instruction in instructions {
        if any_is_a_target || targets.contains(&instruction.at) {
            zeros = 0;
        }
        if instruction.flow == Flow::Return {
            at_returns.push(zeros);
        }
        match instruction.effect {
            Effect::Clears { word } => zeros |= 1 << word,
            Effect::None => {}
            Effect::Unknown => zeros = 0,
        }
    }
    at_returns
}
