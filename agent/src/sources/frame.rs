//! A record as it lies in the ring buffer.

use bytemuck::Pod;
use plegwatch_records::Record;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub tag: u64,
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The record, if it is an `R`.
    pub fn get<R: Record>(self) -> Option<&'a R> {
        self.get_with_tail::<R, u8>().map(|(record, _)| record)
    }

    pub fn get_with_tail<R: Record, T: Pod>(self) -> Option<(&'a R, &'a [T])> {
        let (record, tail) = self.body.split_at_checked(size_of::<R>()).filter(|_| self.tag == R::TAG)?;
        Some((bytemuck::try_from_bytes(record).ok()?, bytemuck::try_cast_slice(tail).ok()?))
    }
}
