//! A Bloom filter of pods' names, so that a question about one pod reads only the segments that have it.

use std::{
    hash::{DefaultHasher, Hash as _, Hasher as _},
    sync::Arc,
};

/// With the 500 pods of a full segment, one name in 200 is wrongly taken to be there.
const BYTES: usize = 1024;

/// Every request copies the list of segments, so a copy shares the bits.
#[derive(Clone, Debug, Default)]
pub struct Names(Option<Arc<[u8; BYTES]>>);

impl Names {
    pub fn add(&mut self, name: &str) {
        let bytes = Arc::make_mut(self.0.get_or_insert_with(|| Arc::new([0; BYTES])));
        bits(name).for_each(|(byte, bit)| bytes[byte] |= bit);
    }

    pub fn may_have(&self, name: &str) -> bool {
        self.0.as_ref().is_some_and(|bytes| bits(name).all(|(byte, bit)| bytes[byte] & bit != 0))
    }
}

fn bits(name: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    let [a, b, c, d, e, f, ..] = hasher.finish().to_le_bytes();
    let places = [[a, b], [c, d], [e, f]].map(|pair| usize::from(u16::from_le_bytes(pair)));
    places.into_iter().map(|place| (place / 8 % BYTES, 1 << (place % 8)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_has_every_name_that_was_added_and_few_others() {
        let mut names = Names::default();
        (0..500).for_each(|number| names.add(&format!("web-{number}")));
        let found = |prefix, of| (0..of).filter(|number| names.may_have(&format!("{prefix}-{number}"))).count();
        assert_eq!(found("web", 500), 500);
        assert!(found("db", 2000) < 20, "{}", found("db", 2000));
    }
}
