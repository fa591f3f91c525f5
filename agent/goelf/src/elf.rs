//! The ELF header and program headers: what the kernel reads to run the file.

use std::ops::Range;

use crate::file::CachedFile;
use crate::{Address, Error, FileOffset};

const HEADER_BYTES: u64 = 64;
const PROGRAM_HEADER_BYTES: u64 = 56;
/// Linkers write about a dozen. The bound keeps every address look-up short.
const MAX_PROGRAM_HEADERS: u16 = 64;
const CLASS_64_LITTLE_ENDIAN: [u8; 2] = [2, 1];
const ET_EXEC: u16 = 2;
const ET_DYN: u16 = 3;
const EM_X86_64: u16 = 62;
const EM_AARCH64: u16 = 183;
const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_GNU_RELRO: u32 = 0x6474_e552;
const PF_X: u32 = 1;
const PF_W: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    Amd64,
    Arm64,
}

pub(crate) struct Elf {
    pub(crate) arch: Arch,
    pub(crate) entry_point: Address,
    pub(crate) dynamic: Option<Range<Address>>,
    segments: Vec<Segment>,
    /// Writable only until the loader has relocated it.
    relro: Option<Range<Address>>,
}

/// The part of a loaded segment that the file holds.
pub(crate) struct Segment {
    pub(crate) addresses: Range<Address>,
    offset: u64,
    pub(crate) writable: bool,
    pub(crate) executable: bool,
}

impl Elf {
    pub(crate) fn parse(file: &mut CachedFile) -> Result<Self, Error> {
        if file.require(0, 4).is_err() || &file.array(0)? != b"\x7fELF" {
            return Err(Error::NotElf);
        }
        file.require(0, HEADER_BYTES)?;
        let arch = match (file.array(4)?, file.u16(18)?) {
            (CLASS_64_LITTLE_ENDIAN, EM_X86_64) => Arch::Amd64,
            (CLASS_64_LITTLE_ENDIAN, EM_AARCH64) => Arch::Arm64,
            (_, machine) => return Err(Error::UnsupportedCpu { machine }),
        };
        if !matches!(file.u16(16)?, ET_EXEC | ET_DYN) {
            return Err(Error::NotElf);
        }
        let (table, entry_bytes, count) = (file.u64(32)?, file.u16(54)?, file.u16(56)?);
        if u64::from(entry_bytes) != PROGRAM_HEADER_BYTES || count > MAX_PROGRAM_HEADERS {
            return Err(Error::Malformed { what: "its program headers have an unusual size or number" });
        }
        file.require(table, u64::from(count) * PROGRAM_HEADER_BYTES)?;

        let entry_point = Address(file.u64(24)?);
        let mut elf = Self { arch, entry_point, dynamic: None, segments: Vec::new(), relro: None };
        for index in 0..u64::from(count) {
            elf.add_program_header(file, table + index * PROGRAM_HEADER_BYTES)?;
        }
        Ok(elf)
    }

    fn add_program_header(&mut self, file: &mut CachedFile, header: u64) -> Result<(), Error> {
        let (flags, offset) = (file.u32(header + 4)?, file.u64(header + 8)?);
        let (start, len) = (Address(file.u64(header + 16)?), file.u64(header + 32)?);
        let addresses = start..start.plus(len);
        match file.u32(header)? {
            PT_LOAD if len > 0 => {
                file.require(offset, len)?;
                // The kernel lets a later segment replace an earlier one, so an address would have two offsets.
                if self.segments.last().is_some_and(|previous| previous.addresses.end > start) {
                    return Err(Error::Malformed { what: "its segments overlap or are out of order" });
                }
                let (writable, executable) = (flags & PF_W != 0, flags & PF_X != 0);
                self.segments.push(Segment { addresses, offset, writable, executable });
            }
            PT_DYNAMIC => self.dynamic = Some(addresses),
            PT_GNU_RELRO => self.relro = Some(addresses),
            _ => {}
        }
        Ok(())
    }

    /// The segment that holds all `len` bytes at `at`, and where they are in the file.
    pub(crate) fn locate(&self, at: Address, len: u64) -> Option<(&Segment, FileOffset)> {
        let segment = self.segments.iter().find(|segment| segment.addresses.contains(&at))?;
        (len <= segment.addresses.end.0 - at.0)
            .then(|| (segment, FileOffset(segment.offset + (at.0 - segment.addresses.start.0))))
    }

    /// The initialised data that stays writable: about a hundredth of a large program.
    pub(crate) fn variables(&self) -> Vec<Range<Address>> {
        let after_relro = |addresses: &Range<Address>| match &self.relro {
            Some(relro) if relro.contains(&addresses.start) => relro.end..addresses.end,
            _ => addresses.clone(),
        };
        self.segments.iter().filter(|segment| segment.writable).map(|segment| after_relro(&segment.addresses)).collect()
    }
}
