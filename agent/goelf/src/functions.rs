//! The function table, which the runtime keeps for stack traces and garbage collection.

use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;
use std::ops::Range;

use crate::image::{Image, Slice};
use crate::module::{FUNCTION_INDEX_ENTRY_BYTES, Module};
use crate::{Address, Error, without_vendor_prefix};

/// Fields of `runtime._func`, in bytes.
mod record {
    pub const ENTRY: u64 = 0;
    pub const NAME: u64 = 4;
    pub const ARGUMENT_BYTES: u64 = 8;
    pub const DEPTH_TABLE: u64 = 16;
    pub const FLAGS: u64 = 41;
}

const FLAG_ASSEMBLY: u8 = 4;
/// Only instances of generic functions have longer names.
const MAX_NAME_BYTES: usize = 512;
const CHUNK_BYTES: u64 = 32 << 10;
/// Bounds the memory of a search.
const MAX_CANDIDATES: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    /// The stack space of the receiver and the arguments, those in registers included. Results in registers take none.
    pub argument_bytes: u32,
    /// Up to the next function, so with the padding between them.
    pub addresses: Range<Address>,
    pub(crate) depth_table: Address,
    is_assembly: bool,
}

pub(crate) fn find(image: &mut Image, module: &Module, names: &[&str]) -> Result<HashMap<String, Function>, Error> {
    let mut matches: HashMap<&str, Match> = names.iter().map(|name| (*name, Match::None)).collect();
    let candidates = names_ending_in(image, module.function_names, names, CHUNK_BYTES)?;
    if candidates.is_empty() {
        return Ok(HashMap::new());
    }
    let mut buffer = [0; MAX_NAME_BYTES];
    for index in 0..module.function_count() {
        if candidates.contains(&name_offset(image, module, index)?)
            && let Some(found) = name(image, module, index, &mut buffer)?.and_then(|name| matches.get_mut(name))
        {
            *found = if matches!(found, Match::None) { Match::One { index } } else { Match::Several };
        }
    }
    let mut functions = HashMap::new();
    for found in matches.into_values() {
        if let Match::One { index } = found
            && let Some(function) = read(image, module, index)?.filter(|function| !function.is_assembly)
        {
            functions.insert(function.name.clone(), function);
        }
    }
    Ok(functions)
}

enum Match {
    None,
    One { index: u64 },
    Several,
}

/// The offsets of those names in the table. One sweep of it spares reading each function's name where it lies.
pub(crate) fn names_ending_in(
    image: &mut Image,
    table: Slice,
    endings: &[&str],
    chunk_bytes: u64,
) -> Result<BTreeSet<u64>, Error> {
    let is_wanted = |name: &[u8]| {
        endings
            .iter()
            .map(|ending| ending.as_bytes())
            .any(|ending| ending.last() == name.last() && name.ends_with(ending))
    };
    let (mut offsets, mut next) = (BTreeSet::new(), 0);
    while next < table.len && offsets.len() <= MAX_CANDIDATES {
        let chunk = image.bytes(table.start.plus(next), chunk_bytes.min(table.len - next))?;
        let mut start = 0;
        for end in memchr::memchr_iter(0, &chunk) {
            if is_wanted(&chunk[start..end]) {
                offsets.insert(next + start as u64);
            }
            start = end + 1;
        }
        // A name that the chunk cuts is read again, unless it fills the chunk.
        next += if start == 0 { chunk.len() } else { start } as u64;
    }
    if offsets.len() > MAX_CANDIDATES {
        return Err(Error::Malformed { what: "implausibly many of its functions share a name" });
    }
    Ok(offsets)
}

/// The first function called `wanted`. Quick for the runtime's own, which lead the table.
pub(crate) fn first_named(image: &mut Image, module: &Module, wanted: &str) -> Result<Option<Function>, Error> {
    let mut buffer = [0; MAX_NAME_BYTES];
    for index in 0..module.function_count() {
        if name(image, module, index, &mut buffer)? == Some(wanted) {
            return read(image, module, index);
        }
    }
    Ok(None)
}

pub(crate) fn starting_at(image: &mut Image, module: &Module, at: Address) -> Result<Option<Function>, Error> {
    match last_up_to(image, module, at)? {
        Some(index) if start(image, module, index)? == at => read(image, module, index),
        _ => Ok(None),
    }
}

pub(crate) fn containing(image: &mut Image, module: &Module, at: Address) -> Result<Option<Function>, Error> {
    let Some(index) = last_up_to(image, module, at)? else { return Ok(None) };
    Ok(read(image, module, index)?.filter(|function| function.addresses.contains(&at)))
}

/// The index of the last function that starts at `at` or before.
fn last_up_to(image: &mut Image, module: &Module, at: Address) -> Result<Option<u64>, Error> {
    let (mut low, mut high) = (0, module.function_count());
    while low < high {
        let middle = low.midpoint(high);
        if start(image, module, middle)? <= at {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low.checked_sub(1))
}

fn read(image: &mut Image, module: &Module, index: u64) -> Result<Option<Function>, Error> {
    let Some(name) = name(image, module, index, &mut [0; MAX_NAME_BYTES])?.map(str::to_owned) else {
        return Ok(None);
    };
    let record = record(image, module, index)?;
    let addresses = start(image, module, index)?..start(image, module, index + 1)?;
    if module.text.plus(image.u32(record.plus(record::ENTRY))?.into()) != addresses.start {
        return Err(Error::Malformed { what: "Go's function table gives one function two addresses" });
    }
    Ok(Some(Function {
        name,
        argument_bytes: image.u32(record.plus(record::ARGUMENT_BYTES))?,
        addresses,
        depth_table: module.pc_tables.plus(image.u32(record.plus(record::DEPTH_TABLE))?.into()),
        is_assembly: image.u8(record.plus(record::FLAGS))? & FLAG_ASSEMBLY != 0,
    }))
}

fn start(image: &mut Image, module: &Module, index: u64) -> Result<Address, Error> {
    let entry = module.function_index.start.element(index, FUNCTION_INDEX_ENTRY_BYTES);
    Ok(module.text.plus(image.u32(entry)?.into()))
}

fn record(image: &mut Image, module: &Module, index: u64) -> Result<Address, Error> {
    let entry = module.function_index.start.element(index, FUNCTION_INDEX_ENTRY_BYTES);
    Ok(module.function_records.plus(image.u32(entry.plus(4))?.into()))
}

fn name_offset(image: &mut Image, module: &Module, index: u64) -> Result<u64, Error> {
    let record = record(image, module, index)?;
    image.u32(record.plus(record::NAME)).map(u64::from)
}

/// A long name is cut short, so that a stack through that function can still be read. `None` if it is not text.
fn name<'a>(
    image: &mut Image,
    module: &Module,
    index: u64,
    buffer: &'a mut [u8; MAX_NAME_BYTES],
) -> Result<Option<&'a str>, Error> {
    let offset = name_offset(image, module, index)?;
    let left = usize::try_from(module.function_names.len.saturating_sub(offset)).unwrap_or(usize::MAX);
    let bytes = &mut buffer[..left.min(MAX_NAME_BYTES)];
    image.read(module.function_names.start.plus(offset), bytes)?;
    let name = match CStr::from_bytes_until_nul(bytes) {
        Ok(whole) => whole.to_str().ok(),
        Err(_) if bytes.len() == MAX_NAME_BYTES => bytes.utf8_chunks().next().map(|start| start.valid()),
        Err(_) => None,
    };
    Ok(name.map(without_vendor_prefix))
}
