//! One small program, built in every way by each Go release, and read stripped. Go's own tools say what is right.
#![cfg(test)]

mod disassembly;
mod go;
mod stacks;

use std::fs::{self, File};
use std::path::Path;

use goelf::{Arch, GoBinary, GoroutineLayout};

use crate::go::{Build, Go, Linker, STAMPED_VERSION};

const HOST: Arch = if cfg!(target_arch = "aarch64") { Arch::Arm64 } else { Arch::Amd64 };
const SET: &str = "main.(*cache).Set";
/// The specimen's own, and some of the runtime's for code that nobody wrote to be easy.
const FUNCTIONS: [&str; 9] = [
    SET,
    "main.leaf",
    "main.jumpTable",
    "main.largeFrame",
    "main.hugeFrame",
    "main.main",
    "runtime.gcStart",
    "runtime.growslice",
    "runtime.copystack",
];

macro_rules! releases {
    ($($test:ident = $release:literal,)*) => {
        $(#[test] fn $test() { check_release($release); })*
    };
}

releases! {
    go_1_21 = "1.21",
    go_1_22 = "1.22",
    go_1_23 = "1.23",
    go_1_24 = "1.24",
    go_1_25 = "1.25",
    go_1_26 = "1.26",
    go_1_27 = "1.27",
}

fn check_release(release: &str) {
    let (go, folder) = (Go::fetch(release), tempfile::tempdir().unwrap());
    for arch in [Arch::Amd64, Arch::Arm64] {
        for is_pie in [false, true] {
            for linker in [Linker::Internal, Linker::External] {
                let build = Build { arch, is_pie, linker };
                println!("Go {release}, {build:?}");
                let (stripped, twin) = go.build_twins(build, folder.path());
                check_is_built_as_asked(build, &stripped, &twin);
                let mut binary = GoBinary::open(File::open(&stripped).unwrap()).unwrap();
                assert_eq!(binary.arch(), arch);
                check_probe_sites(&mut binary, &stripped, &twin);
                check_types(&mut binary);
                assert!(binary.linker_strings().unwrap().iter().any(|string| string == STAMPED_VERSION));
                assert_eq!(binary.find_constants(&["a-pod-uid"]).unwrap().len(), 1);
                assert!(binary.go_version().starts_with(&format!("go{release}.")));
                GoroutineLayout::of(&mut binary).unwrap();
                if arch == HOST {
                    stacks::check(&stripped);
                }
            }
        }
    }
}

fn check_is_built_as_asked(build: Build, stripped: &Path, twin: &Path) {
    const ELF_TYPE: usize = 16;
    const SHARED_OBJECT: u8 = 3;
    let bytes = fs::read(stripped).unwrap();
    assert_eq!(bytes[ELF_TYPE] == SHARED_OBJECT, build.is_pie);
    assert!(disassembly::find(&bytes, b".symtab\0").is_empty(), "it is not stripped");
    let has_c_startup = go::inspect(&["nm"], twin).lines().any(|symbol| symbol.ends_with(" T _start"));
    assert_eq!(has_c_startup, build.linker == Linker::External);
}

fn check_probe_sites(binary: &mut GoBinary, stripped: &Path, twin: &Path) {
    let (functions, file) = (binary.functions(&FUNCTIONS).unwrap(), fs::read(stripped).unwrap());
    let listings = disassembly::of(twin, binary.arch(), &FUNCTIONS);
    for name in FUNCTIONS {
        let sites = binary.probe_sites(&functions[name]).unwrap();
        let returns: Vec<_> = sites.returns.iter().map(|site| site.get()).collect();
        assert_eq!((sites.entry.get(), returns), listings[name].sites_in(&file), "{name}");
    }
    // The receiver, a string, a pointer, an interface and three words of time.
    assert_eq!(functions[SET].argument_bytes, 8 + 16 + 8 + 16 + 24);
}

fn check_types(binary: &mut GoBinary) {
    let layout = binary.struct_layout("main", "Status").unwrap();
    let offsets = layout.fields.iter().map(|field| format!("Offsetof(Status{{}}.{})-{}]", field.name, field.offset));
    let found: Vec<_> = offsets.chain([format!("Sizeof(Status{{}})-{}]", layout.size)]).collect();
    let source = include_str!("specimen/main.go").lines();
    let asserted: Vec<_> = source.filter_map(|line| line.trim().strip_prefix("_ = exactly[unsafe.")).collect();
    assert_eq!(found, asserted);
    assert_eq!(layout.field("Children").unwrap().type_name, "[]*main.Status");

    let [set] = &binary.interface_methods("main", "Cache").unwrap()[..] else { panic!("Cache has one method") };
    assert_eq!(set.name, "Set");
    assert_eq!(set.parameters, ["string", "*main.Status", "error", "main.Time"]);
    assert_eq!(set.results, ["bool"]);
}
