//! The descriptors of the unnamed types, which the runtime keeps so that `reflect` makes no second one.

use super::descriptor::Descriptors;
use crate::module::{TYPE_LINK_BYTES, TypeLinks};
use crate::{Address, Error};

/// Bounds the index's memory. A kubelet has 30,000.
const MAX_TYPE_LINKS: u64 = 250_000;
const TOO_MANY: Error = Error::Malformed { what: "it has implausibly many types" };

/// In the order of their addresses, so that reading them is one sweep of the file.
pub(super) fn read(descriptors: &mut Descriptors<'_>, links: &TypeLinks) -> Result<Vec<Address>, Error> {
    let mut linked = Vec::new();
    match links {
        TypeLinks::Table(table) if table.len > MAX_TYPE_LINKS => return Err(TOO_MANY),
        TypeLinks::Table(table) => {
            for index in 0..table.len {
                linked.push(descriptors.reference(table.start.element(index, TYPE_LINK_BYTES))?);
            }
            linked.sort_unstable();
            linked.dedup();
        }
        TypeLinks::EndToEnd(range) => {
            let mut next = range.start;
            while next < range.end {
                if linked.len() as u64 == MAX_TYPE_LINKS {
                    return Err(TOO_MANY);
                }
                linked.push(next);
                next = next.plus(descriptors.bytes(next)?);
            }
            // One wrong size would have thrown the walk off.
            if next != range.end {
                return Err(Error::Malformed { what: "its type descriptors do not end where it says" });
            }
        }
    }
    Ok(linked)
}
