//! Where probes belong according to `go tool objdump`. It shares nothing with the reader, not even an ELF parser.

use std::collections::HashMap;
use std::path::Path;

use goelf::Arch;

use crate::go;

#[derive(Default)]
pub struct Listing {
    code: Vec<u8>,
    /// Each with its distance from the function's start.
    instructions: Vec<(usize, String)>,
}

pub fn of(program: &Path, arch: Arch, functions: &[&str]) -> HashMap<String, Listing> {
    let pattern = format!(r"^(\Q{}\E)$", functions.join(r"\E|\Q"));
    let printed = go::inspect(&["objdump", "-s", &pattern], program);
    let parse = |text: &str| {
        let (name, body) = text.split_once("(SB)").unwrap();
        (name.to_owned(), Listing::parse(body, arch))
    };
    printed.split("TEXT ").skip(1).map(parse).collect()
}

impl Listing {
    fn parse(text: &str, arch: Arch) -> Self {
        let mut listing = Self::default();
        for line in text.lines().skip(1).filter(|line| !line.is_empty()) {
            let words: Vec<_> = line.split_whitespace().collect();
            let [_source, _address, hex, assembly @ ..] = &words[..] else { panic!("not an instruction: {line}") };
            let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
            let mut bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
            if arch == Arch::Arm64 {
                // Printed as one little-endian word.
                bytes.reverse();
            }
            listing.instructions.push((listing.code.len(), assembly.join(" ")));
            listing.code.extend(bytes);
        }
        listing
    }

    /// The offsets of the entry and the returns, in a file that holds this very code once.
    pub fn sites_in(&self, file: &[u8]) -> (u64, Vec<u64>) {
        let [start] = find(file, &self.code)[..] else { panic!("the twins differ, or the code is not unique") };
        let grows_stack = self.instructions.iter().any(|(_, text)| text.starts_with("CALL runtime.morestack"));
        // Every form of the stack check ends with a branch on "lower or same".
        let ends_check = |(_, text): &(usize, String)| text.starts_with("JBE ") || text.starts_with("BLS ");
        let entry = if grows_stack { self.instructions.iter().position(ends_check).unwrap() + 1 } else { 0 };
        let returns = self.instructions.iter().filter(|(_, text)| text == "RET");
        ((start + self.instructions[entry].0) as u64, returns.map(|(at, _)| (start + at) as u64).collect())
    }
}

pub fn find(haystack: &[u8], needle: &[u8]) -> Vec<usize> {
    haystack.windows(needle.len()).enumerate().filter(|(_, window)| *window == needle).map(|(at, _)| at).collect()
}
