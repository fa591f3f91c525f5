//! The compiled programs, fitted to the running kernel.

use plegwatch_records::kernel::KernelLayout;

static OBJECT: &[u8] = include_bytes!("../../../ebpf/plegwatch.bpf.o");

/// The opcode of `register = constant`. The register follows, then two bytes of zero, then the constant.
const MOVE_CONSTANT: u8 = 0xb7;

/// In words, since the loader needs it aligned. Each instruction is one word.
pub fn fitted_to(layout: &KernelLayout) -> Vec<u64> {
    let mut words = vec![0_u64; OBJECT.len().div_ceil(8)];
    bytemuck::cast_slice_mut(&mut words)[..OBJECT.len()].copy_from_slice(OBJECT);
    let offsets: &[u64] = bytemuck::cast_slice(std::slice::from_ref(layout));
    for word in &mut words {
        if let Some(offset) = awaited_member(*word).and_then(|member| offsets.get(member)) {
            *word = *word & u64::from(u32::MAX) | offset << 32;
        }
    }
    words
}

/// Which of the layout's members an instruction holds the placeholder of.
fn awaited_member(instruction: u64) -> Option<usize> {
    let [MOVE_CONSTANT, _, 0, 0, constant @ ..] = instruction.to_le_bytes() else { return None };
    let byte = (u32::from_le_bytes(constant) as usize).checked_sub(KernelLayout::placeholder(0))?;
    (byte < size_of::<KernelLayout>()).then_some(byte / size_of::<u64>())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_member_is_written_and_no_placeholder_is_left() {
        const MEMBERS: usize = size_of::<KernelLayout>() / size_of::<u64>();
        let offsets: [u64; MEMBERS] = std::array::from_fn(|member| 1000 + member as u64);
        let fitted = fitted_to(&bytemuck::cast(offsets));

        let pairs = fitted.iter().zip(OBJECT.as_chunks().0);
        let changed = pairs.filter(|(now, before)| now.to_le_bytes() != **before);
        assert_eq!(changed.map(|(now, _)| now >> 32).collect::<BTreeSet<_>>(), offsets.into());
        let is_placeholder =
            |bytes: &[u8; 4]| u32::from_le_bytes(*bytes) as usize >> 8 == KernelLayout::placeholder(0) >> 8;
        assert!(!bytemuck::cast_slice::<_, u8>(&fitted).array_windows().any(is_placeholder));
    }
}
