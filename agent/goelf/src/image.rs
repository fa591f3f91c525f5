//! The file as the program sees it in memory, before it runs.

use std::cmp::Ordering;
use std::fs::File;
use std::ops::Range;

use crate::elf::Elf;
use crate::file::CachedFile;
use crate::{Address, Error};

const DT_NULL: u64 = 0;
const DT_RELA: u64 = 7;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const RELOCATION_BYTES: u64 = 24;

pub(crate) struct Image {
    pub(crate) elf: Elf,
    file: CachedFile,
    /// The relative relocations, which system linkers put first and sort by address.
    relocations: Slice,
}

/// An array in the image.
#[derive(Clone, Copy)]
pub(crate) struct Slice {
    pub(crate) start: Address,
    pub(crate) len: u64,
}

impl Image {
    pub(crate) fn open(file: File) -> Result<Self, Error> {
        let mut file = CachedFile::new(file)?;
        let elf = Elf::parse(&mut file)?;
        let mut image = Self { elf, file, relocations: Slice { start: Address(0), len: 0 } };
        for entry in image.elf.dynamic.clone().into_iter().flat_map(|dynamic| records(dynamic, 8, 16).step_by(2)) {
            match image.u64(entry)? {
                DT_NULL => break,
                DT_RELA => image.relocations.start = Address(image.u64(entry.plus(8))?),
                DT_RELACOUNT => image.relocations.len = image.u64(entry.plus(8))?,
                _ => {}
            }
        }
        Ok(image)
    }

    pub(crate) fn empty_cache(&mut self) {
        self.file.empty_cache();
    }

    fn offset(&self, at: Address, len: u64) -> Result<u64, Error> {
        self.elf.locate(at, len).map(|(_, offset)| offset.get()).ok_or(Error::Unmapped { at, len })
    }

    pub(crate) fn read(&mut self, at: Address, into: &mut [u8]) -> Result<(), Error> {
        self.file.read(self.offset(at, into.len() as u64)?, into)
    }

    /// The caller bounds `len`: a segment may be far larger than the memory that this crate should use.
    pub(crate) fn bytes(&mut self, at: Address, len: u64) -> Result<Vec<u8>, Error> {
        let offset = self.offset(at, len)?;
        let mut bytes = vec![0; usize::try_from(len).map_err(|_| Error::Unmapped { at, len })?];
        self.file.read(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn constant(&mut self, at: Address, len: usize) -> Result<Vec<u8>, Error> {
        match self.elf.locate(at, len as u64) {
            Some((segment, _)) if !segment.writable => self.bytes(at, len as u64),
            _ => Err(Error::NotConstant { at, len }),
        }
    }

    pub(crate) fn array<const N: usize>(&mut self, at: Address) -> Result<[u8; N], Error> {
        self.file.array(self.offset(at, N as u64)?)
    }

    pub(crate) fn u8(&mut self, at: Address) -> Result<u8, Error> {
        self.array(at).map(u8::from_le_bytes)
    }

    pub(crate) fn u16(&mut self, at: Address) -> Result<u16, Error> {
        self.array(at).map(u16::from_le_bytes)
    }

    pub(crate) fn u32(&mut self, at: Address) -> Result<u32, Error> {
        self.array(at).map(u32::from_le_bytes)
    }

    pub(crate) fn u64(&mut self, at: Address) -> Result<u64, Error> {
        self.array(at).map(u64::from_le_bytes)
    }

    /// Reads a base-128 number of up to 32 bits and moves `at` past it.
    pub(crate) fn varint(&mut self, at: &mut Address) -> Result<u32, Error> {
        let mut value = 0;
        for shift in (0..u32::BITS).step_by(7) {
            let byte = self.u8(*at)?;
            *at = at.plus(1);
            value |= u32::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Ok(value);
            }
        }
        Err(Error::Malformed { what: "a number in Go's tables has no end" })
    }

    /// A relocation overrides what is stored in place, where LLD leaves zero and gold on arm64 a wrong address.
    pub(crate) fn pointer(&mut self, at: Address) -> Result<Address, Error> {
        let stored = self.u64(at)?;
        let (mut low, mut high) = (0, self.relocations.len);
        while low < high {
            let middle = low.midpoint(high);
            let relocation = self.relocations.start.element(middle, RELOCATION_BYTES);
            match self.u64(relocation)?.cmp(&at.0) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return self.u64(relocation.plus(16)).map(Address),
            }
        }
        Ok(Address(stored))
    }

    /// Reads a Go slice header, and checks that the file holds its elements, which bounds any loop over them.
    pub(crate) fn slice(&mut self, header: Address, element_bytes: u64) -> Result<Slice, Error> {
        let slice = Slice { start: self.pointer(header)?, len: self.u64(header.plus(8))? };
        if slice.len > 0 {
            self.offset(slice.start, slice.len.saturating_mul(element_bytes))?;
        }
        Ok(slice)
    }
}

/// Each aligned address in `range` at which a record of `record_bytes` would fit.
pub(crate) fn records(range: Range<Address>, alignment: u8, record_bytes: u64) -> impl Iterator<Item = Address> {
    let first = range.start.0.checked_next_multiple_of(alignment.into()).unwrap_or(u64::MAX);
    (first..range.end.0.saturating_sub(record_bytes.saturating_sub(1))).step_by(alignment.into()).map(Address)
}
