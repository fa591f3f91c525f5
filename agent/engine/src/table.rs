//! The maps that grow with the node. A key is found as fast among thousands as among a few.

use std::{collections::BTreeSet, hash::Hash};

/// Its order differs from run to run, so it is only for what is looked up and never listed.
pub type Lookup<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

/// It lists its records in the order of their keys, so that each replay gives the same.
pub struct Table<K, V> {
    /// Records are large and many slots are empty, so those hold only pointers.
    records: Lookup<K, Box<V>>,
    order: BTreeSet<K>,
}

impl<K: Clone + Ord + Hash, V> Table<K, V> {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.records.contains_key(key)
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.records.get(key).map(Box::as_ref)
    }

    pub fn get_key_value(&self, key: &K) -> Option<(&K, &V)> {
        self.records.get_key_value(key).map(|(key, record)| (key, record.as_ref()))
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.records.get_mut(key).map(Box::as_mut)
    }

    /// Does nothing if there is no such record.
    pub fn modify(&mut self, key: &K, change: impl FnOnce(&mut V)) {
        if let Some(record) = self.get_mut(key) {
            change(record);
        }
    }

    pub fn get_or_insert_with(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        self.records.entry(key).or_insert_with_key(|key| {
            self.order.insert(key.clone());
            Box::new(new())
        })
    }

    pub fn remove(&mut self, key: &K) {
        self.records.remove(key);
        self.order.remove(key);
    }

    /// They are judged in no certain order.
    pub fn retain(&mut self, mut keeps: impl FnMut(&K, &V) -> bool) {
        for (key, _) in self.records.extract_if(|key, record| !keeps(key, record)) {
            self.order.remove(&key);
        }
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &K> + Clone {
        self.order.iter()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> + Clone {
        self.keys().filter_map(|key| self.get_key_value(key))
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> + Clone {
        self.iter().map(|(_, record)| record)
    }

    /// This sorts them all, so it is for what happens seldom.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        let mut all: Vec<_> = self.records.iter_mut().map(|(key, record)| (key, record.as_mut())).collect();
        all.sort_unstable_by_key(|(key, _)| *key);
        all.into_iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.iter_mut().map(|(_, record)| record)
    }
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { records: Lookup::default(), order: BTreeSet::new() }
    }
}

impl<K: Clone + Ord + Hash, V> FromIterator<(K, V)> for Table<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let records: Lookup<_, _> = pairs.into_iter().map(|(key, record)| (key, Box::new(record))).collect();
        Self { order: records.keys().cloned().collect(), records }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_holds_and_lists_what_a_sorted_map_would(
            first in prop::collection::vec((0..40u8, 0..9u32), 0..20),
            steps in prop::collection::vec((0..9, 0..40u8), 0..200),
        ) {
            let (mut table, mut sorted) = (Table::from_iter(first.clone()), BTreeMap::from_iter(first));
            for (step, key) in steps {
                match step {
                    0 => {
                        table.retain(|other, count| *other > key || count % 2 == 0);
                        sorted.retain(|other, count| *other > key || *count % 2 == 0);
                    }
                    1 | 2 => {
                        table.remove(&key);
                        sorted.remove(&key);
                    }
                    3 => {
                        table.modify(&key, |count| *count += 1);
                        sorted.entry(key).and_modify(|count| *count += 1);
                    }
                    _ => prop_assert_eq!(table.get_or_insert_with(key, || 1), sorted.entry(key).or_insert(1)),
                }
                prop_assert_eq!(table.len(), sorted.len());
                prop_assert!(table.keys().eq(sorted.keys()) && table.iter().eq(&sorted));
                prop_assert!(table.iter_mut().eq(&mut sorted));
            }
        }
    }
}
