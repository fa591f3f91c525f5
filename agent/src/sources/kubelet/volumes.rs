//! Which pod's volume a goroutine works on. Its arguments differ with each plugin and release, so this goes by the
//! strings that its stack points to: the pod's UID, and paths in the pod's folder. No other is kept.

use std::collections::BTreeMap;

use goelf::Memory;
use plegwatch_engine::PodUid;

const UID_BYTES: usize = 36;
const MAX_PATH_BYTES: usize = 512;
const MAX_STRINGS: usize = 1024;

/// A stack's unused slots hold what an earlier goroutine left, so the pod that is named most counts, and a path more
/// than a bare UID, which may be any object's.
const VOTES_OF_A_PATH: usize = 8;

/// The volume is known only once the operation has come to its folder.
pub fn subject(memory: &impl Memory, pairs: impl Iterator<Item = [u64; 2]>) -> Option<(PodUid, Option<String>)> {
    let plausible = pairs.filter(|[_, length]| (UID_BYTES as u64..=MAX_PATH_BYTES as u64).contains(length));
    let mut votes = BTreeMap::<String, (usize, BTreeMap<String, usize>)>::new();
    for text in plausible.take(MAX_STRINGS).filter_map(|pair| memory.string(pair, MAX_PATH_BYTES)) {
        let in_pods = text.split_once("/pods/").map(|(_, below)| below.split('/').collect::<Vec<_>>());
        if let Some([uid, "volumes", _plugin, volume, ..]) = in_pods.as_deref() {
            let (count, volumes) = votes.entry((*uid).to_owned()).or_default();
            *count += VOTES_OF_A_PATH;
            *volumes.entry((*volume).to_owned()).or_default() += 1;
        } else if text.len() == UID_BYTES && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit()) {
            votes.entry(text).or_default().0 += 1;
        }
    }
    let (uid, (_, volumes)) = votes.into_iter().max_by_key(|(_, (count, _))| *count)?;
    Some((PodUid::new(&uid), volumes.into_iter().max_by_key(|(_, count)| *count).map(|(volume, _)| volume)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: &str = "11111111-2222-3333-4444-555555555555";
    const EARLIER: &str = "99999999-2222-3333-4444-555555555555";

    fn subject_of(texts: &[&str]) -> Option<(PodUid, Option<String>)> {
        let memory = texts.concat().into_bytes();
        let pairs =
            texts.iter().scan(0, |at, text| Some([std::mem::replace(at, *at + text.len() as u64), text.len() as u64]));
        subject(&memory, pairs)
    }

    #[test]
    fn what_an_earlier_operation_left_on_the_stack_is_outvoted() {
        let path = |uid, volume| format!("/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~csi/{volume}/mount");
        let (ours, earlier) = (path(OURS, "data"), path(EARLIER, "config"));
        assert_eq!(subject_of(&[&earlier, &ours, EARLIER, &ours]), Some((PodUid::new(OURS), Some("data".to_owned()))));
        assert_eq!(subject_of(&[OURS, EARLIER, OURS]), Some((PodUid::new(OURS), None)));
        assert_eq!(subject_of(&["a password that is as long as a UID!"]), None);
    }
}
