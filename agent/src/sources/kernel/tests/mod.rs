//! The tracker, on a node made of files.

mod hangs;
mod inspections;
mod node;
mod presence;
mod records;

use self::node::Maps;
use super::{TRACEPOINTS, attach_remaining};

#[test]
fn an_attach_that_fails_goes_on_from_there() {
    let (maps, mut unattached) = (Maps::default(), TRACEPOINTS.as_slice());
    *maps.refused.lock() = Some("mark_victim");
    assert!(attach_remaining(&maps, &mut unattached).is_err());
    *maps.refused.lock() = None;
    attach_remaining(&maps, &mut unattached).unwrap();
    assert_eq!(*maps.attached.lock(), TRACEPOINTS);
}
