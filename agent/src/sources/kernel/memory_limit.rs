//! Whose limit called the OOM killer. No tracepoint says, so it is worked out from the victim's memory cgroups.

use std::cmp::Reverse;

use plegwatch_engine::{ContainerId, LimitOwner, MemoryLimit, PodUid};
use plegwatch_records::kernel::MemoryCgroup;

use super::cgroup_path;

/// The kernel charges and counts pages in batches.
const BATCH_PAGES: u64 = 512;

/// `levels` begins with the victim's own cgroup. `None` where they do not tell.
pub fn that_was_hit(levels: &[MemoryCgroup], id: ContainerId, pod: &PodUid) -> Option<MemoryLimit> {
    let names: Vec<_> = levels.iter().map(name).collect();
    let container = names.iter().rposition(|name| name.contains(&id.to_string()));
    let pod = names.iter().rposition(|name| cgroup_path::pod_of(name).as_ref() == Some(pod));
    let suspects = levels.iter().enumerate().filter(|(_, level)| level.own_ooms > 0);
    let Some((hit, fullest)) = suspects.min_by_key(|(_, level)| headroom_pages(level)) else {
        // Only the root has no name. Without it, the limit may be further up than the record reaches.
        let machine = MemoryLimit { owner: LimitOwner::Node, bytes: None, usage: Vec::new() };
        return names.last()?.is_empty().then_some(machine);
    };
    if !is_full(fullest) {
        return None;
    }
    // A pod's limit is the sum of its containers', and crun repeats a container's in a child. Such a copy is often hit
    // first, by the few pages of the sandbox, but the limit to raise is the container's.
    let is_copied = |own: &usize| levels[*own].max_pages == fullest.max_pages && is_full(&levels[*own]);
    let hit = container.filter(is_copied).unwrap_or(hit);
    let outside = container.or(pod)?;
    let owner = match hit {
        _ if Some(hit) == container => LimitOwner::Container,
        _ if Some(hit) == pod => LimitOwner::Pod,
        _ if hit > outside => LimitOwner::Node,
        _ => LimitOwner::Inner(names[hit..outside].iter().rev().cloned().collect::<Vec<_>>().join("/")),
    };
    Some(MemoryLimit { owner, bytes: Some(bytes(levels[hit].max_pages)), usage: usage(&levels[hit]) })
}

fn name(level: &MemoryCgroup) -> String {
    String::from_utf8_lossy(level.name.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

fn headroom_pages(level: &MemoryCgroup) -> u64 {
    level.max_pages.saturating_sub(level.usage_pages)
}

/// Other processes may free memory while the OOM killer writes its report.
fn is_full(level: &MemoryCgroup) -> bool {
    headroom_pages(level) <= level.max_pages / 8 + BATCH_PAGES
}

fn bytes(pages: u64) -> u64 {
    pages.saturating_mul(rustix::param::page_size() as u64)
}

/// Empty unless the figures add up: the kernel updates them lazily, and BTF does not say which is which.
fn usage(level: &MemoryCgroup) -> Vec<(String, u64)> {
    let count = |figure: &i64| u64::try_from(*figure).unwrap_or(0);
    let sum = |figures: &[i64]| figures.iter().map(count).fold(0, u64::saturating_add);
    let [anon, file, shmem] = [level.anon_pages, level.file_pages, level.shmem_pages].map(|pages| bytes(count(&pages)));
    let (total, user) = (bytes(level.usage_pages), anon.saturating_add(file));
    let slack = total / 8 + bytes(BATCH_PAGES);
    let adds_up = user.abs_diff(bytes(sum(&level.lru_pages))) <= slack
        && user <= total.saturating_add(slack)
        && shmem <= file.saturating_add(slack)
        && user.saturating_add(sum(&level.slab_bytes)) >= total / 2;
    let parts = [
        ("anon", anon),
        ("shmem", shmem),
        ("file", file.saturating_sub(shmem)),
        ("kernel", total.saturating_sub(user)),
    ];
    let kept = parts.into_iter().filter(|(_, bytes)| adds_up && *bytes > 0);
    let mut usage: Vec<_> = kept.map(|(kind, bytes)| (kind.to_owned(), bytes)).collect();
    usage.sort_by_key(|(_, bytes)| Reverse(*bytes));
    usage
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
    const NO_LIMIT: u64 = u64::MAX >> 13;

    fn level(name: &str, usage_pages: u64, max_pages: u64, own_ooms: u64) -> MemoryCgroup {
        let mut level = MemoryCgroup { usage_pages, max_pages, own_ooms, ..bytemuck::zeroed() };
        level.name[..name.len()].copy_from_slice(name.as_bytes());
        level
    }

    fn owner(below_kubepods: &[MemoryCgroup], kubepods: MemoryCgroup) -> Option<(LimitOwner, Option<u64>)> {
        let levels = [below_kubepods, &[kubepods, level("", 0, NO_LIMIT, 0)]].concat();
        that_was_hit(&levels, ID.parse().unwrap(), &PodUid::new("a-b")).map(|limit| (limit.owner, limit.bytes))
    }

    #[test]
    fn the_limit_is_that_of_the_full_cgroup_that_called_the_killer() {
        let roomy = |name| level(name, 9000, NO_LIMIT, 0);
        let full = |name| level(name, 8000, 8000, 1);
        let of = |owner| Some((owner, Some(bytes(8000))));
        let kubepods = roomy("kubepods");
        assert_eq!(owner(&[full(ID), roomy("poda-b")], kubepods), of(LimitOwner::Container));
        assert_eq!(owner(&[roomy(ID), full("poda-b")], kubepods), of(LimitOwner::Pod));
        assert_eq!(owner(&[roomy(ID), roomy("poda-b")], full("kubepods")), of(LimitOwner::Node));
        assert_eq!(owner(&[roomy(ID), roomy("poda-b")], kubepods), Some((LimitOwner::Node, None)));
        let nested = [roomy("task"), full("job"), roomy("jobs"), roomy(ID), roomy("poda-b")];
        assert_eq!(owner(&nested, kubepods), of(LimitOwner::Inner("jobs/job".to_owned())));

        // The pod's copy of the container's limit, and then a pod that something else has filled.
        assert_eq!(owner(&[level(ID, 7900, 8000, 0), full("poda-b")], kubepods), of(LimitOwner::Container));
        assert_eq!(owner(&[level(ID, 3000, 8000, 0), full("poda-b")], kubepods), of(LimitOwner::Pod));
        // An earlier kill proves nothing about this one.
        assert_eq!(owner(&[level(ID, 1000, 8000, 1), roomy("poda-b")], kubepods), None);
    }

    #[test]
    fn figures_that_do_not_add_up_are_left_out() {
        let sound = MemoryCgroup {
            lru_pages: [7000, 500, 300, 0, 0],
            anon_pages: 1500,
            file_pages: 6300,
            shmem_pages: 6000,
            ..level(ID, 8000, 8000, 1)
        };
        let expected = [("shmem", 6000), ("anon", 1500), ("file", 300), ("kernel", 200)];
        assert_eq!(usage(&sound), expected.map(|(kind, pages)| (kind.to_owned(), bytes(pages))));
        let misplaced = MemoryCgroup { file_pages: 3000, shmem_pages: 0, ..sound };
        let stale = MemoryCgroup { usage_pages: 80_000, ..sound };
        assert_eq!((usage(&misplaced), usage(&stale)), (vec![], vec![]));
    }
}
