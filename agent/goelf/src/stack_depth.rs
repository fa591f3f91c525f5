//! A function's `pcsp` table: how far the stack pointer is below its value at the call, at each instruction.

use std::ops::Range;

use crate::image::Image;
use crate::{Address, Arch, Error, Function};

/// These bound the memory that a proof takes. The largest functions that people write are a tenth of the size.
const MAX_FUNCTION_BYTES: u64 = 256 << 10;
const MAX_SPANS: usize = 16 << 10;

/// Consecutive instructions with the same depth.
pub(crate) struct Span {
    pub(crate) addresses: Range<Address>,
    pub(crate) depth_bytes: i64,
}

/// The spans cover the function's code without gaps. `None` if the table does not fit the function.
pub(crate) fn read(image: &mut Image, function: &Function) -> Result<Option<Vec<Span>>, Error> {
    let instruction_alignment = match image.elf.arch {
        Arch::Amd64 => 1,
        Arch::Arm64 => 4,
    };
    let limit = function.addresses.end.min(function.addresses.start.plus(MAX_FUNCTION_BYTES));
    let mut spans = Vec::new();
    let (mut cursor, mut start, mut depth_bytes) = (function.depth_table, function.addresses.start, -1);
    while spans.len() < MAX_SPANS {
        let zigzag = i64::from(image.varint(&mut cursor)?);
        if zigzag == 0 {
            return Ok((!spans.is_empty()).then_some(spans));
        }
        depth_bytes += (zigzag >> 1) ^ -(zigzag & 1);
        let end = start.element(image.varint(&mut cursor)?.into(), instruction_alignment);
        if end > limit || depth_bytes < 0 {
            break;
        }
        spans.push(Span { addresses: start..end, depth_bytes });
        start = end;
    }
    Ok(None)
}
