//! Where the tasks read and write.

use std::env;
use std::path::{Path, PathBuf};

/// The root of the checkout. `cargo run` names it afresh, which stays right after a checkout is moved or copied.
pub fn workspace() -> PathBuf {
    let xtask = env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| env!("CARGO_MANIFEST_DIR").into(), PathBuf::from);
    xtask.parent().map_or_else(|| ".".into(), Path::to_owned)
}

pub fn target() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A path from the root of the checkout, and the text that belongs there.
pub type File = (PathBuf, String);
