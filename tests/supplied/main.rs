//! Tests that need a binary that no package has: `cargo xtask test --supplied`.
//!
//! Each module is named after what it needs, and its tests fail without that.

mod crio;
mod kubelet;
mod together;
