//! Files that must be refused, each with its cause.

use std::os::unix::fs::FileExt;

use super::program::{MODULE, Program, SLOT, TEXT, open};
use crate::{Arch, Error, GoBinary};

#[test]
fn foreign_files_are_named_for_what_they_are() {
    assert!(matches!(open(b""), Err(Error::NotElf)));
    assert!(matches!(open(b"#!/bin/sh\nexec kubelet\n"), Err(Error::NotElf)));

    let this_test = std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
    assert!(matches!(GoBinary::open(this_test), Err(Error::NotGo)));

    let mut riscv = Program::new(Arch::Amd64).bytes();
    riscv[18] = 243;
    assert!(matches!(open(&riscv), Err(Error::UnsupportedCpu { machine: 243 })));
}

#[test]
fn unknown_go_releases_are_refused() {
    let built_with = |go_version| {
        let mut program = Program::new(Arch::Amd64);
        program.go_version = go_version;
        program.open()
    };
    assert!(matches!(built_with("go1.19.13"), Err(Error::GoTooOld { version }) if version == "go1.19.13"));
    assert!(matches!(built_with("go1.28rc1"), Err(Error::GoTooNew { version }) if version == "go1.28rc1"));
    assert!(matches!(built_with("gccgo"), Err(Error::Malformed { .. })));
}

#[test]
fn type_descriptors_that_do_not_end_where_the_file_says_are_refused() {
    let mut program = Program::new(Arch::Amd64);
    program.go_version = "go1.27.3";
    let mut bytes = program.bytes();
    assert!(open(&bytes).unwrap().struct_layout("b/pod", "Status").is_ok());
    let length = bytes[usize::try_from(MODULE + 8 * 38).unwrap()..].first_chunk_mut().unwrap();
    *length = (u64::from_le_bytes(*length) - 8).to_le_bytes();
    assert!(matches!(open(&bytes).unwrap().struct_layout("b/pod", "Status"), Err(Error::Malformed { .. })));
}

#[test]
fn every_truncation_is_reported() {
    let bytes = Program::new(Arch::Amd64).bytes();
    for len in 4..bytes.len() {
        assert!(matches!(open(&bytes[..len]), Err(Error::Truncated { .. })), "{len} bytes");
    }
}

#[test]
fn a_wrong_text_start_is_refused_even_where_it_frames_an_identical_function() {
    for arch in [Arch::Amd64, Arch::Arm64] {
        let mut program = Program::new(arch).with_checked("main.a").with_checked("main.b").with_checked("main.c");
        assert!(program.open().is_ok());
        for claimed_text in (TEXT - 3 * SLOT..=TEXT + 3 * SLOT).filter(|claimed| *claimed != TEXT) {
            program.claimed_text = claimed_text;
            assert!(matches!(program.open(), Err(Error::WrongTextStart { .. })), "{arch:?} {claimed_text:#x}");
        }
    }
}

#[test]
fn no_damaged_word_causes_a_panic_or_a_hang() {
    for (arch, relocated, go_version) in [(Arch::Amd64, false, "go1.27.3"), (Arch::Arm64, true, "go1.22.9")] {
        let mut program = Program::new(arch).with_checked("main.f");
        (program.relocated, program.go_version) = (relocated, go_version);
        let (bytes, file) = (program.bytes(), tempfile::tempfile().unwrap());
        let mut refused = 0;
        for at in (0..bytes.len() as u64).step_by(4) {
            for damage in [&[0xff; 8][..], &[0xff; 4], &[0; 4], &[0xff, 0xff, 0xff, 0x7f], &[1], &[0x80]] {
                file.write_all_at(&bytes, 0).unwrap();
                file.write_all_at(damage, at).unwrap();
                refused += GoBinary::open(file.try_clone().unwrap()).map_or(1, count_refusals);
            }
        }
        assert!(refused > 500, "the damage hardly reached the parser: {refused} refusals");
    }
}

fn count_refusals(mut binary: GoBinary) -> usize {
    let functions = binary.functions(&["main.f"]).unwrap_or_default();
    let answers = [
        functions.get("main.f").is_some_and(|function| binary.probe_sites(function).is_ok()),
        binary.struct_layout("b/pod", "Status").is_ok(),
        binary.interface_methods("b/pod", "Cache").is_ok(),
        binary.linker_flags().is_ok(),
        binary.linker_strings().is_ok(),
    ];
    answers.into_iter().filter(|answered| !answered).count()
}
