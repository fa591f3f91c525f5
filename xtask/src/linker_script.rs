//! The list of functions that a release has side by side, and the linker's script that is made from it.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use anyhow::Result;

use crate::folders;

/// A name on each line, in groups with an empty line between them. A name that no longer matches does no harm.
pub fn list() -> PathBuf {
    folders::workspace().join("xtask/link-order.txt")
}

/// Returns its path. That changes with the list, since cargo would not link again for another content alone.
pub fn write() -> Result<PathBuf> {
    let script = script(&fs::read_to_string(list())?);
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&script);
    let path = folders::target().join(format!("link-order-{hash:016x}.ld"));
    fs::create_dir_all(folders::target())?;
    fs::write(&path, script)?;
    Ok(path)
}

/// The hashes change with a new version. The names without them then serve, but fit each instance of a generic function.
fn script(list: &str) -> String {
    let groups = |shorten: fn(&str) -> &str| {
        list.split("\n\n").map(move |group| {
            let names: BTreeSet<_> = group.lines().map(shorten).collect();
            // A function that is marked as cold is in a section of the second kind.
            let sections: String = names.iter().map(|name| format!(".text.{name}* .text.unlikely.{name}*\n")).collect();
            format!("*(\n{sections})\n")
        })
    };
    let groups: String = groups(|name| name).chain(groups(without_hash)).collect();
    format!("SECTIONS {{ .text.busy : {{\n{groups}}} }} INSERT BEFORE .text;\n")
}

fn without_hash(name: &str) -> &str {
    const MARK: &str = "17h";
    let is_hash = |at: &usize| name.get(at + MARK.len() + 16..).is_some_and(|rest| rest.starts_with('E'));
    name.match_indices(MARK).map(|(at, _)| at).find(is_hash).map_or(name, |at| &name[..at + MARK.len()])
}

#[test]
fn whole_names_come_first_and_then_those_without_their_hash() {
    let script = script("_ZN2h217handle_data_frame17h0123456789abcdefE\n\nZSTD_count\n");
    let names: Vec<_> = script.split_whitespace().filter_map(|word| word.strip_prefix(".text.unlikely.")).collect();
    let expected = [
        "_ZN2h217handle_data_frame17h0123456789abcdefE*",
        "ZSTD_count*",
        "_ZN2h217handle_data_frame17h*",
        "ZSTD_count*",
    ];
    assert_eq!(names, expected);
}
