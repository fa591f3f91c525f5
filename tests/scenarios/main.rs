//! Scenarios on real nodes. They need root: `cargo test -p testbed --test scenarios`.

mod shipped;
mod testbed_itself;
