//! Writes the smallest file that has all of Go's tables.

use std::io::Write;

use crate::{Arch, Error, GoBinary};

/// An address is its file offset plus this.
pub const BASE: u64 = 0x40_0000;
pub const TEXT: u64 = 0x200;
/// The room that each function gets.
pub const SLOT: u64 = 0x40;
pub const MORESTACK: u64 = TEXT;
/// Where the first function that a test adds begins.
pub const SUBJECT: u64 = TEXT + 2 * SLOT;
pub const CONSTANTS: u64 = 0x400;
const VARIABLES: u64 = 0x1000;
pub const MODULE: u64 = VARIABLES + 0x100;
const FILE_BYTES: u64 = 0x1300;

pub struct Program {
    pub arch: Arch,
    pub go_version: &'static str,
    /// Where the tables say that the code starts.
    pub claimed_text: u64,
    /// Has the values of pointers only in relocations. In place is a wrong one, as gold leaves on arm64.
    pub relocated: bool,
    functions: Vec<Routine>,
}

struct Routine {
    name: &'static str,
    code: Vec<u8>,
    /// Lengths in bytes, each with its stack depth.
    depths: Vec<(u8, i8)>,
}

impl Program {
    pub fn new(arch: Arch) -> Self {
        let empty = Self { arch, go_version: "go1.22.9", claimed_text: TEXT, relocated: false, functions: Vec::new() };
        empty.with("runtime.morestack_noctxt", &[0; 4], &[(4, 0)]).with_checked("runtime.main")
    }

    pub fn with(mut self, name: &'static str, code: &[u8], depths: &[(u8, i8)]) -> Self {
        self.functions.push(Routine { name, code: code.to_vec(), depths: depths.to_vec() });
        self
    }

    /// Adds a function that checks its stack and returns.
    pub fn with_checked(self, name: &'static str) -> Self {
        let at = TEXT + SLOT * self.functions.len() as u64;
        let code = match self.arch {
            Arch::Amd64 => amd64_slow_path(at, &[0x49, 0x3b, 0x66, 0x10, 0x76, 0x01, 0xc3]),
            Arch::Arm64 => arm64_slow_path(at, &[0xf940_0b90, 0xeb30_63ff, 0x5400_0049, 0xd65f_03c0]),
        };
        self.with(name, &code, &[(code.len().try_into().unwrap(), 0)])
    }

    pub fn open(&self) -> Result<GoBinary, Error> {
        open(&self.bytes())
    }

    pub fn bytes(&self) -> Vec<u8> {
        let bytes = vec![0; FILE_BYTES.try_into().unwrap()];
        let mut file = Writer { bytes, next: CONSTANTS, types: 0, relocations: self.relocated.then(Vec::new) };
        file.append(b"running");
        let module = MODULE;
        self.function_table(&mut file, module);
        let (read_only, text_sections) = match self.go_version {
            version if version >= "go1.27" => (42, 45),
            version if version >= "go1.26" => (39, 42),
            _ => (39, 41),
        };
        file.words(module + 8 * text_sections, &[0, 1, 1]);
        file.pointer(module + 8 * read_only, CONSTANTS);
        let base = file.next;
        let (links, end) = types(&mut file, base);
        file.pointer(module + 8 * 37, base);
        if self.go_version >= "go1.27" {
            file.words(module + 8 * 38, &[end - base]);
        } else {
            file.slice(module + 8 * (text_sections + 3), links, 4);
        }

        let settings = b"build\t-ldflags=\"-X \\\"main.version=v1.2.3\\\"\"\n";
        let version = self.go_version.as_bytes();
        let lengths = [version.len(), settings.len()].map(|len| u8::try_from(len).unwrap());
        file.put(VARIABLES, b"\xff Go buildinf:\x08\x02");
        file.put(VARIABLES + 32, &[&lengths[..1], version, &lengths[1..], settings].concat());

        let (data, strings) = (VARIABLES + 0xc0, file.append(b"v1.2.3\0v4.5.6and so on"));
        file.pointer(module + 8 * 26, data);
        file.pointer(module + 8 * 27, data + 32);
        for (header, text) in [(data, strings), (data + 16, strings + 7)] {
            file.pointer(header, text);
            file.words(header + 8, &[6]);
        }
        self.elf_headers(&mut file);
        file.bytes
    }

    fn function_table(&self, file: &mut Writer, module: u64) {
        let table = file.append(&[0; 72]);
        let (mut names, mut depths, mut index, mut records) = (vec![], vec![0], vec![], vec![]);
        let (machine_word, count) = (if self.arch == Arch::Arm64 { 4 } else { 1 }, self.functions.len() as u64);
        for (entry, routine) in (0..).map(|slot| slot * SLOT).zip(&self.functions) {
            file.put(TEXT + entry, &routine.code);
            index.extend([entry, 8 * (count + 1) + 4 * records.len() as u64]);
            records.extend([entry, names.len() as u64, 24, 0, depths.len() as u64, 0, 0, 0, 0, 0, 0]);
            names.extend(routine.name.bytes().chain([0]));
            let mut previous = -1;
            for &(len, depth) in &routine.depths {
                let change = depth - std::mem::replace(&mut previous, depth);
                depths.extend([((change << 1) ^ (change >> 7)).cast_unsigned(), len / machine_word]);
            }
            depths.push(0);
        }
        index.extend([count * SLOT, 0]);
        let (names_at, depths_at) = (file.append(&names), file.append(&depths));
        let index_at = file.append(&halves(&[index, records].concat()));

        let magic = 0x0800_0000_ffff_fff1 | u64::from(machine_word) << 48;
        file.words(table, &[magic, count, 0, 0, names_at - table, 0, 0, depths_at - table, index_at - table]);
        if self.go_version < "go1.26" {
            file.pointer(table + 24, self.claimed_text);
        }
        file.pointer(module, table);
        file.slice(module + 8, names_at, names.len() as u64);
        for (word, at) in [(4, table), (7, table), (10, depths_at), (13, index_at), (16, index_at)] {
            file.slice(module + 8 * word, at, count + 1);
        }
        file.pointer(module + 8 * 20, self.claimed_text);
        file.pointer(module + 8 * 22, self.claimed_text);
    }

    fn elf_headers(&self, file: &mut Writer) {
        let mut relocations = file.relocations.take().unwrap_or_default();
        relocations.sort_unstable();
        let table = file.append(&[]);
        file.words(table, relocations.as_flattened());
        assert!(table + 24 * relocations.len() as u64 <= VARIABLES, "the constants overflow their segment");
        let dynamic = VARIABLES + 0x90;
        file.words(dynamic, &[7, BASE + table, 0x6fff_fff9, relocations.len() as u64]);

        file.put(0, b"\x7fELF\x02\x01\x01");
        file.put(16, &[3, 0, if self.arch == Arch::Arm64 { 183 } else { 62 }]);
        file.words(24, &[BASE + TEXT, 64]);
        file.put(54, &[56, 0, 4]);
        let segments = [
            (1, 5, 0, CONSTANTS),
            (1, 4, CONSTANTS, VARIABLES),
            (1, 6, VARIABLES, FILE_BYTES),
            (2, 6, dynamic, dynamic + 48),
        ];
        for (at, (kind, flags, start, end)) in (64..).step_by(56).zip(segments) {
            file.words(at, &[kind | flags << 32, start, BASE + start, 0, end - start, end - start]);
        }
    }
}

/// Declares `Status` in two packages named `pod`, one of them vendored, and the interface `Cache`. Returns the table of
/// the unnamed types, and the end of their descriptors, which lie end to end after the first word.
fn types(file: &mut Writer, base: u64) -> (u64, u64) {
    file.types = base;
    file.append(&[0; 8]);
    let links = [56, 56, 56, 56 + 3 * 8].map(|len| file.append(&vec![0; len]));
    let ([pointers @ .., signature], end) = (links, file.next);
    let string = file.append(&[0; 48]);
    file.descriptor(string, "*string", 24, 16);
    for (pointer, path, text_offset) in [(pointers[0], "x/vendor/a/pod", 8), (pointers[1], "b/pod", 16)] {
        let status = file.declare(pointer, path, "*pod.Status", 25, text_offset + 16);
        let (name, field) = (file.name("Reason"), file.append(&[0; 24]));
        file.pointer(field, name);
        file.pointer(field + 8, string);
        file.words(field + 16, &[text_offset]);
        file.slice(status + 56, field, 1);
    }
    file.descriptor(signature, "*func", 19, 8);
    file.put(signature + 48, &[1, 0, 2, 0x80]);
    for (at, member) in (signature + 56..).step_by(8).zip([string, pointers[0], string]) {
        file.pointer(at, member);
    }
    let cache = file.declare(pointers[2], "b/pod", "*pod.Cache", 20, 16);
    let name = file.name("Get");
    let method = file.append(&halves(&[name - base, signature - base]));
    file.slice(cache + 56, method, 1);
    (file.append(&halves(&links.map(|link| link - base))), end)
}

struct Writer {
    bytes: Vec<u8>,
    next: u64,
    /// What references to names and types count from.
    types: u64,
    relocations: Option<Vec<[u64; 3]>>,
}

impl Writer {
    fn put(&mut self, at: u64, bytes: &[u8]) {
        self.bytes[usize::try_from(at).unwrap()..][..bytes.len()].copy_from_slice(bytes);
    }

    fn append(&mut self, bytes: &[u8]) -> u64 {
        let at = self.next;
        self.put(at, bytes);
        self.next = (at + bytes.len() as u64).next_multiple_of(8);
        at
    }

    fn words(&mut self, at: u64, words: &[u64]) {
        self.put(at, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    }

    fn pointer(&mut self, at: u64, to: u64) {
        if let Some(relocations) = &mut self.relocations {
            relocations.push([BASE + at, 8, BASE + to]);
        }
        self.words(at, &[BASE + to + if self.relocations.is_some() { CONSTANTS } else { 0 }]);
    }

    fn slice(&mut self, at: u64, to: u64, len: u64) {
        self.pointer(at, to);
        self.words(at + 8, &[len, len]);
    }

    fn name(&mut self, text: &str) -> u64 {
        self.append(&[&[0, text.len().try_into().unwrap()], text.as_bytes()].concat())
    }

    /// A type whose name is that of its pointer, less the star.
    fn descriptor(&mut self, at: u64, pointer_name: &str, kind: u8, size: u64) {
        let name = self.name(pointer_name);
        self.words(at, &[size, 0, 0, 0, 0, name - self.types]);
        self.put(at + 20, &[2, 8, 8, kind]);
    }

    /// A type in a package, with the pointer to it at `pointer`.
    fn declare(&mut self, pointer: u64, path: &str, pointer_name: &str, kind: u8, size: u64) -> u64 {
        let (declared, path) = (self.append(&[0; 88]), self.name(path));
        self.descriptor(declared, pointer_name, kind, size);
        self.descriptor(pointer, pointer_name, 22, 8);
        self.put(declared + 20, &[7]);
        self.words(declared + 80, &[path - self.types]);
        self.put(pointer + 20, &[0]);
        self.pointer(pointer + 48, declared);
        declared
    }
}

fn halves(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| u32::try_from(*value).unwrap().to_le_bytes()).collect()
}

/// `code`, which lies at `at`, and then `call morestack; jmp at`.
pub fn amd64_slow_path(at: u64, code: &[u8]) -> Vec<u8> {
    let after_call = i32::try_from(code.len()).unwrap() + 5;
    let call = -(i32::try_from(at - MORESTACK).unwrap() + after_call);
    [code, &[0xe8], &call.to_le_bytes(), &[0xeb], &(-after_call - 2).to_le_bytes()[..1]].concat()
}

/// `code`, which lies at `at`, and then `bl morestack; b at`.
pub fn arm64_slow_path(at: u64, code: &[u32]) -> Vec<u8> {
    let back = |words: u64| u32::try_from((1 << 26) - words).unwrap();
    let len = code.len() as u64;
    arm64(&[code, &[0x9400_0000 | back((at - MORESTACK) / 4 + len), 0x1400_0000 | back(len + 1)]].concat())
}

pub fn arm64(code: &[u32]) -> Vec<u8> {
    code.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn open(bytes: &[u8]) -> Result<GoBinary, Error> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    GoBinary::open(file)
}
