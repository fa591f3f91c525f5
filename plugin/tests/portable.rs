//! The plugin runs on laptops. Nothing is built for them here, so this holds what can be held without their compilers.
#![cfg(test)]

use std::{collections::BTreeSet, process::Command};

/// The agent's own, and what speaks to Linux or links a system's library.
const NOT_PORTABLE: [&str; 9] =
    ["plegwatch", "plegwatch-records", "testbed", "aya", "aya-obj", "linux-raw-sys", "procfs", "nix", "openssl-sys"];

#[test]
fn no_dependency_needs_linux() {
    for (target, only_there) in
        [("aarch64-apple-darwin", "security-framework"), ("x86_64-pc-windows-msvc", "windows-sys")]
    {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "tree",
            "--locked",
            "--package=kubectl-plegwatch",
            "--edges=normal",
            "--prefix=none",
            "--target",
            target,
        ]);
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let tree = String::from_utf8(output.stdout).unwrap();
        let crates: BTreeSet<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        assert!(crates.contains(only_there), "this is not the tree for {target}");
        assert_eq!(NOT_PORTABLE.iter().find(|name| crates.contains(*name)), None, "{target}");

        // The project's own crates are those with a folder.
        let folders: BTreeSet<_> =
            tree.lines().filter_map(|line| line.split_once(" (/")?.1.split(')').next()).collect();
        assert!(folders.len() > 1, "{tree}");
        let mut grep = Command::new("grep");
        grep.args(["-rnE", "-B1", "os::(unix|linux|fd)|rustix::|libc::"])
            .args(folders.iter().map(|it| format!("/{it}/src")));
        let uses = String::from_utf8(grep.output().unwrap().stdout).unwrap();
        for place in uses.split_terminator("--\n") {
            assert!(place.contains("#[cfg(unix)]"), "this would not compile on Windows:\n{place}");
        }
    }
}
