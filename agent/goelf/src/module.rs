//! Go's `runtime.firstmoduledata`, which points to every other table.
//!
//! No symbol or section is sure to name it, so it is recognised by its form and confirmed by the table header.

use std::ops::Range;

use crate::build_info::GoRelease;
use crate::image::{Image, Slice, records};
use crate::{Address, Error};

/// Fields of `runtime.moduledata`, in words.
mod word {
    pub const HEADER: u64 = 0;
    pub const FUNCTION_NAMES: u64 = 1;
    pub const PC_TABLES: u64 = 10;
    pub const FUNCTION_RECORDS: u64 = 13;
    pub const FUNCTION_INDEX: u64 = 16;
    pub const MIN_PC: u64 = 20;
    pub const TEXT: u64 = 22;
    pub const DATA: u64 = 26;
    pub const BSS: u64 = 28;
    pub const TYPES: u64 = 37;
    /// From Go 1.27.
    pub const TYPE_LINKS_BYTES: u64 = 38;
    pub const COUNT: u64 = 48;

    /// `rodata`, which `gofunc` follows, and `textsectmap`.
    pub fn moving(release: super::GoRelease) -> (u64, u64) {
        match release.0 {
            ..=25 => (39, 41),
            26 => (39, 42),
            27.. => (42, 45),
        }
    }
}

/// Fields of `runtime.pcHeader`, in bytes.
mod header {
    pub const MAGIC_GO_1_20: u32 = 0xffff_fff1;
    pub const FUNCTION_COUNT: u64 = 8;
    pub const TEXT: u64 = 24;
    pub const FUNCTION_NAMES: u64 = 32;
    pub const PC_TABLES: u64 = 56;
    pub const FUNCTION_RECORDS: u64 = 64;
}

pub(crate) const FUNCTION_INDEX_ENTRY_BYTES: u64 = 8;
pub(crate) const TYPE_LINK_BYTES: u64 = 4;

pub(crate) struct Module {
    /// Where Go's code starts. After external linking that is not the start of `.text`.
    pub(crate) text: Address,
    /// One entry for each function, sorted by address, and one more for the end of the last.
    pub(crate) function_index: Slice,
    pub(crate) function_records: Address,
    pub(crate) function_names: Slice,
    pub(crate) pc_tables: Address,
    /// The initialised variables that hold pointers.
    pub(crate) data: Range<Address>,
    /// Those that start as zero.
    pub(crate) bss: Range<Address>,
    /// The read-only data up to the functions' own, which the linker puts after the string constants.
    pub(crate) read_only: Range<Address>,
    pub(crate) types: Address,
    pub(crate) type_links: TypeLinks,
}

/// Where the descriptors of the unnamed types are.
pub(crate) enum TypeLinks {
    Table(Slice),
    /// From Go 1.27: `moduleTypelinks` in <https://github.com/golang/go/blob/go1.27.3/src/runtime/type.go>
    EndToEnd(Range<Address>),
}

impl Module {
    pub(crate) fn find(image: &mut Image, release: GoRelease) -> Result<Self, Error> {
        for candidate in image.elf.variables().into_iter().flat_map(|range| records(range, 8, word::COUNT * 8)) {
            if is_module(image, candidate)? {
                return Self::parse(image, candidate, release);
            }
        }
        Err(Error::Malformed { what: "Go's function table is missing" })
    }

    fn parse(image: &mut Image, start: Address, release: GoRelease) -> Result<Self, Error> {
        let field = |word| start.element(word, 8);
        let (read_only, text_sections) = word::moving(release);
        // With several, a function's address is no longer the text start plus its offset.
        if image.u64(field(text_sections + 1))? != 1 {
            return Err(Error::Malformed { what: "its Go code is not in exactly one section" });
        }
        let types = image.pointer(field(word::TYPES))?;
        let type_links = if release >= GoRelease(27) {
            TypeLinks::EndToEnd(types.plus(8)..types.plus(image.u64(field(word::TYPE_LINKS_BYTES))?))
        } else {
            TypeLinks::Table(image.slice(field(text_sections + 3), TYPE_LINK_BYTES)?)
        };
        let module = Self {
            text: image.pointer(field(word::TEXT))?,
            function_index: image.slice(field(word::FUNCTION_INDEX), FUNCTION_INDEX_ENTRY_BYTES)?,
            function_records: image.pointer(field(word::FUNCTION_RECORDS))?,
            function_names: image.slice(field(word::FUNCTION_NAMES), 1)?,
            pc_tables: image.pointer(field(word::PC_TABLES))?,
            data: image.pointer(field(word::DATA))?..image.pointer(field(word::DATA + 1))?,
            bss: image.pointer(field(word::BSS))?..image.pointer(field(word::BSS + 1))?,
            read_only: image.pointer(field(read_only))?..image.pointer(field(read_only + 1))?,
            types,
            type_links,
        };

        let table = image.pointer(field(word::HEADER))?;
        if image.u64(table.plus(header::FUNCTION_COUNT))? != module.function_count()
            || table.plus(image.u64(table.plus(header::FUNCTION_NAMES))?) != module.function_names.start
            || table.plus(image.u64(table.plus(header::PC_TABLES))?) != module.pc_tables
            || table.plus(image.u64(table.plus(header::FUNCTION_RECORDS))?) != module.function_records
        {
            return Err(Error::Malformed { what: "Go's function table contradicts its own header" });
        }

        let first_function = module.text.plus(image.u32(module.function_index.start)?.into());
        let header_disagrees = release < GoRelease(26) && image.pointer(table.plus(header::TEXT))? != module.text;
        if header_disagrees || image.pointer(field(word::MIN_PC))? != first_function {
            return Err(Error::WrongTextStart { claimed: module.text });
        }
        Ok(module)
    }

    pub(crate) fn function_count(&self) -> u64 {
        self.function_index.len.saturating_sub(1)
    }
}

/// It begins with a pointer to the table header and six full slices. The lengths come first: they need no relocation.
fn is_module(image: &mut Image, candidate: Address) -> Result<bool, Error> {
    for slice in (word::FUNCTION_NAMES..=word::FUNCTION_INDEX).step_by(3) {
        let len = image.u64(candidate.element(slice + 1, 8))?;
        if len == 0 || len != image.u64(candidate.element(slice + 2, 8))? {
            return Ok(false);
        }
    }
    let table = image.pointer(candidate)?;
    Ok(image.elf.locate(table, 4).is_some() && image.u32(table)? == header::MAGIC_GO_1_20)
}
