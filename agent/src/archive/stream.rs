//! Pieces of text as one reader.

use std::io::{self, BufRead, Read};

pub struct Stream<I> {
    pieces: I,
    piece: Vec<u8>,
    consumed: usize,
}

impl<I> Stream<I> {
    pub fn of(pieces: I) -> Self {
        Self { pieces, piece: Vec::new(), consumed: 0 }
    }
}

impl<I: Iterator<Item = io::Result<Vec<u8>>>> BufRead for Stream<I> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed >= self.piece.len()
            && let Some(piece) = self.pieces.next()
        {
            (self.piece, self.consumed) = (piece?, 0);
        }
        Ok(self.piece.get(self.consumed..).unwrap_or_default())
    }

    fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }
}

impl<I: Iterator<Item = io::Result<Vec<u8>>>> Read for Stream<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}
