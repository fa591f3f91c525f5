//! Much of the agent's code runs once, as it starts. Those pages are left to the page cache, where the kernel can drop them.

use std::{fs, ops::Range};

/// What is in use comes back at a minor fault for each 64 KiB.
pub fn unmap() {
    unchanged_code(&fs::read_to_string("/proc/self/smaps").unwrap_or_default()).for_each(drop_pages);
}

/// The read-only mappings of files that have no page of their own. Relocated data has, and so has a breakpoint.
fn unchanged_code(smaps: &str) -> impl Iterator<Item = Range<usize>> {
    let mut mapping = None;
    smaps.lines().filter_map(move |line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Anonymous:", kibibytes, _] => return mapping.take().filter(|_| kibibytes == "0"),
            [addresses, "r--p" | "r-xp", _, _, _, path, ..] if path.starts_with('/') => mapping = range(addresses),
            _ => {}
        }
        None
    })
}

fn range(addresses: &str) -> Option<Range<usize>> {
    let (start, end) = addresses.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

#[expect(unsafe_code, reason = "the standard library has no call for this")]
fn drop_pages(pages: Range<usize>) {
    // SAFETY: the agent never unmaps a file, and each of these pages reads the same when it is mapped from that again.
    unsafe { libc::madvise(std::ptr::without_provenance_mut(pages.start), pages.len(), libc::MADV_DONTNEED) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pages_that_their_file_can_give_back_are_chosen() {
        let mapping = |head: &str, own: u32| format!("{head}\nRss:  64 kB\nAnonymous:  {own} kB\nVmFlags: rd mr\n");
        let smaps = [
            mapping("1000-3000 r--p 00000000 fe:00 7  /plegwatch", 0),
            mapping("3000-9000 r-xp 00002000 fe:00 7  /plegwatch (deleted)", 0),
            mapping("9000-a000 r--p 00008000 fe:00 7  /plegwatch", 4),
            mapping("a000-b000 rw-p 00009000 fe:00 7  /plegwatch", 0),
            mapping("b000-c000 r--s 00000000 00:0f 9  anon_inode:bpf-map", 0),
            mapping("c000-d000 r-xp 00000000 00:00 0  [vdso]", 0),
        ];
        assert_eq!(Vec::from_iter(unchanged_code(&smaps.concat())), [0x1000..0x3000, 0x3000..0x9000]);
    }
}
