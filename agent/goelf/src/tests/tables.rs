//! What is read from a sound file.

use super::program::{BASE, CONSTANTS, Program, SUBJECT, TEXT};
use crate::{Address, Arch, Error, Field, FunctionTable as _, GoBinary, Location, Method, functions};

/// Each way in which the tables may be laid out.
fn binaries() -> impl Iterator<Item = GoBinary> {
    [("go1.20", false), ("go1.25.5 X:boringcrypto", true), ("go1.26rc1", false), ("go1.27.3", true)].into_iter().map(
        |(go_version, relocated)| {
            let mut program = Program::new(Arch::Amd64).with_checked("x/vendor/a/pod.F");
            (program.go_version, program.relocated) = (go_version, relocated);
            program.with_checked("main.twin").with_checked("main.twin").open().unwrap()
        },
    )
}

#[test]
fn vendored_functions_are_found_and_absent_or_ambiguous_ones_left_out() {
    for mut binary in binaries() {
        let functions = binary.functions(&["a/pod.F", "a/pod.", "main.twin"]).unwrap();
        assert_eq!(functions.keys().collect::<Vec<_>>(), ["a/pod.F"]);
        assert_eq!(functions["a/pod.F"].argument_bytes, 24);
        assert_eq!(binary.probe_sites(&functions["a/pod.F"]).unwrap().entry.get(), SUBJECT + 6);
    }
}

#[test]
fn a_name_is_found_wherever_a_chunk_of_the_table_ends() {
    let names = "runtime.morestack_noctxt\0runtime.main\0x/vendor/a/pod.F\0main.twin\0main.twin\0";
    let expected = [names.find("x/"), names.find("main.twin"), names.rfind("main.twin")].map(|at| at.unwrap() as u64);
    for GoBinary { mut image, module, .. } in binaries() {
        // The shortest chunks cut the first name, which is longer than any that is looked for.
        for chunk_bytes in 17..=names.len() as u64 + 1 {
            let found =
                functions::names_ending_in(&mut image, module.function_names, &["a/pod.F", "main.twin"], chunk_bytes);
            assert_eq!(found.unwrap(), expected.into(), "in chunks of {chunk_bytes}");
        }
    }
}

#[test]
fn types_of_one_name_are_told_apart_by_package_path() {
    for mut binary in binaries() {
        let reason = |offset| [Field { name: "Reason".into(), offset, size: 16, type_name: "string".into() }];
        assert_eq!(binary.struct_layout("a/pod", "Status").unwrap().fields, reason(8));
        assert_eq!(binary.struct_layout("b/pod", "Status").unwrap().fields, reason(16));
        assert!(matches!(binary.struct_layout("pod", "Status"), Err(Error::TypeNotFound { .. })));
        assert!(matches!(binary.struct_layout("b/pod", "Cache"), Err(Error::TypeNotFound { .. })));
    }
}

#[test]
fn interfaces_have_their_signatures() {
    for mut binary in binaries() {
        let (parameters, results) = (vec!["string".into()], vec!["*pod.Status".into(), "string".into()]);
        let get = Method { name: "Get".into(), parameters, results };
        assert_eq!(binary.interface_methods("b/pod", "Cache").unwrap(), [get]);
    }
}

#[test]
fn what_the_linker_was_told_is_recovered() {
    for mut binary in binaries() {
        assert_eq!(binary.entry_point(), Address(BASE + TEXT));
        assert_eq!(binary.linker_flags().unwrap().as_deref(), Some(r#"-X "main.version=v1.2.3""#));
        assert_eq!(binary.linker_strings().unwrap(), ["v1.2.3"]);
    }
}

#[test]
fn only_read_only_bytes_are_constants() {
    let mut image = Program::new(Arch::Amd64).open().unwrap().image;
    assert_eq!(image.constant(Address(BASE + CONSTANTS), 7).unwrap(), b"running");
    for (at, len) in [(BASE + 0x1000, 1), (BASE + 0xfff, 2), (BASE, usize::MAX), (0, 1), (u64::MAX, 1)] {
        assert!(matches!(image.constant(Address(at), len), Err(Error::NotConstant { .. })), "{at:#x}");
    }
}

#[test]
fn constants_are_found_by_their_text_and_variables_are_not() {
    for mut binary in binaries() {
        let found = binary.find_constants(&["ning", "Go buildinf", "running"]).unwrap();
        assert_eq!(found, [(Address(BASE + CONSTANTS), 2), (Address(BASE + CONSTANTS + 3), 0)]);
    }
}

#[test]
fn an_instance_of_a_generic_function_is_located_by_the_start_of_its_long_name() {
    let name = &*format!("grpc.(*Streams[{}]).Recv", "é".repeat(280)).leak();
    let mut binary = Program::new(Arch::Amd64).with(name, &[0xc3], &[(1, 0)]).open().unwrap();
    let found = binary.locate(Address(BASE + SUBJECT)).unwrap().function;
    assert!(found.len() > 500 && name.starts_with(&*found), "{found}");
}

#[test]
fn an_instruction_is_located_only_within_a_function() {
    let program = Program::new(Arch::Amd64).with("main.f", &[0x55, 0x5d, 0xc3], &[(1, 0), (1, 8), (1, 0)]);
    let mut binary = program.open().unwrap();
    let in_f = |depth_bytes| Some(Location { function: "main.f".into(), depth_bytes });
    let found =
        [TEXT - 1, SUBJECT, SUBJECT + 1, SUBJECT + 3, SUBJECT + 0x1000].map(|at| binary.locate(Address(BASE + at)));
    assert_eq!(found, [None, in_f(0), in_f(8), None, None]);
}
