//! Decompresses a block at a time. Left to itself zstd takes many in one step, and gives up all if one is damaged.

use std::io::{self, BufReader, Read};

use zstd::stream::{
    raw::{DParameter, Decoder, InBuffer, Operation, OutBuffer, WriteBuf},
    zio,
};

const LARGEST_WINDOW_LOG: u32 = 23;
const BLOCK_HEADER_BYTES: usize = 3;

pub fn of(file: impl Read) -> io::Result<impl Read> {
    let mut decoder = Decoder::new()?;
    decoder.set_parameter(DParameter::WindowLogMax(LARGEST_WINDOW_LOG))?;
    Ok(zio::Reader::new(BufReader::with_capacity(128 << 10, file), ByBlock { decoder, wanted: 0 }))
}

struct ByBlock {
    decoder: Decoder<'static>,
    /// What zstd last asked for: the rest of a block, and the next one's header.
    wanted: usize,
}

impl Operation for ByBlock {
    fn run<C: WriteBuf + ?Sized>(
        &mut self,
        input: &mut InBuffer<'_>,
        output: &mut OutBuffer<'_, C>,
    ) -> io::Result<usize> {
        let (from, bytes) = (input.pos(), self.wanted.saturating_sub(BLOCK_HEADER_BYTES).max(1));
        let mut part = InBuffer::around(&input.src[from..input.src.len().min(from + bytes)]);
        self.wanted = self.decoder.run(&mut part, output)?;
        input.set_pos(from + part.pos());
        Ok(self.wanted)
    }

    fn reinit(&mut self) -> io::Result<()> {
        self.decoder.reinit()
    }

    fn finish<C: WriteBuf + ?Sized>(&mut self, output: &mut OutBuffer<'_, C>, is_at_end: bool) -> io::Result<usize> {
        self.decoder.finish(output, is_at_end)
    }
}
