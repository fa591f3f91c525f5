//! Where the testbed keeps things.

use std::env;
use std::path::{Path, PathBuf};

/// Downloaded programs and the folders of running nodes: `$PLEGWATCH_CACHE`.
pub fn cache() -> PathBuf {
    let named = env::var_os("PLEGWATCH_CACHE").and_then(|folder| std::path::absolute(folder).ok());
    named.unwrap_or_else(|| "/var/tmp/plegwatch-cache".into())
}

/// `target/debug` or its like, for the profile that this library was built in.
pub fn profile() -> PathBuf {
    let out = Path::new(env!("OUT_DIR"));
    out.ancestors().find(|folder| folder.ends_with("build")).and_then(Path::parent).unwrap_or(out).to_owned()
}

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// A program that the build script compiled.
pub fn built(program: &str) -> PathBuf {
    Path::new(env!("OUT_DIR")).join(program)
}

/// Where the tools of the host are, whatever `PATH` the caller has.
pub(crate) const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
