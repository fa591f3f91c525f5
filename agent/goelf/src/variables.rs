//! The string variables that the linker set.
//!
//! The compiler packs string constants end to end. The linker gives each `-X` value a closing NUL, as C would.

use std::collections::BTreeSet;
use std::ffi::CStr;

use crate::Error;
use crate::image::{Image, records};
use crate::module::Module;

const STRING_HEADER_BYTES: u64 = 16;
const MAX_STRING_BYTES: usize = 256;
const MAX_STRINGS: usize = 4096;

pub(crate) fn linker_strings(image: &mut Image, module: &Module) -> Result<Vec<String>, Error> {
    let mut strings = BTreeSet::new();
    for header in records(module.data.clone(), 8, STRING_HEADER_BYTES) {
        let Ok(len @ 1..=MAX_STRING_BYTES) = usize::try_from(image.u64(header.plus(8))?) else { continue };
        let text = image.pointer(header)?;
        let bytes = match image.constant(text, len + 1) {
            Err(Error::NotConstant { .. }) => continue,
            bytes => bytes?,
        };
        if let Some(string) = CStr::from_bytes_with_nul(&bytes).ok().and_then(|string| string.to_str().ok())
            && !string.contains(char::is_control)
        {
            strings.insert(string.to_owned());
        }
        if strings.len() > MAX_STRINGS {
            return Err(Error::Malformed { what: "it has implausibly many strings set by the linker" });
        }
    }
    Ok(strings.into_iter().collect())
}
