//! Finds string constants by their text, so that a pointer to one can later be understood without reading anything.

use memchr::memmem::Finder;

use crate::image::Image;
use crate::module::Module;
use crate::{Address, Error};

const CHUNK_BYTES: u64 = 64 << 10;
const MAX_OCCURRENCES: usize = 16 << 10;

pub(crate) fn find(image: &mut Image, module: &Module, texts: &[&str]) -> Result<Vec<(Address, usize)>, Error> {
    let (mut start, end) = (module.read_only.start, module.read_only.end);
    let (segment, _) = image.elf.locate(start, 1).ok_or(Error::Unmapped { at: start, len: 1 })?;
    let end = if start < end { end.min(segment.addresses.end) } else { segment.addresses.end };
    let finders: Vec<_> = texts.iter().map(Finder::new).collect();
    let overlap = texts.iter().map(|text| text.len() as u64).max().unwrap_or(0);
    let mut found = Vec::new();
    while start < end {
        let chunk = image.bytes(start, (CHUNK_BYTES + overlap).min(end.0 - start.0))?;
        for (index, finder) in finders.iter().enumerate() {
            let offsets = finder.find_iter(&chunk).map(|offset| offset as u64);
            found.extend(offsets.filter(|offset| *offset < CHUNK_BYTES).map(|offset| (start.plus(offset), index)));
        }
        if found.len() > MAX_OCCURRENCES {
            return Err(Error::Malformed { what: "its constants repeat implausibly often" });
        }
        start = start.plus(CHUNK_BYTES);
    }
    found.sort_unstable();
    Ok(found)
}
