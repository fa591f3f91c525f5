//! What an agent has put into the kernel and the kubelet, seen from outside it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The IDs of the kernel programs that a process holds, given its folder in any `/proc`.
/// Agents of other nodes load the same programs, under other IDs.
pub fn programs_of(process: &Path) -> Result<BTreeSet<u32>> {
    let descriptors = fs::read_dir(process.join("fdinfo"))?.flatten();
    let id = |info: String| info.lines().find_map(|line| line.strip_prefix("prog_id:")?.trim().parse().ok());
    Ok(descriptors.filter_map(|descriptor| id(fs::read_to_string(descriptor.path()).ok()?)).collect())
}

/// Those of `programs` that the kernel still has.
pub fn still_loaded(programs: &BTreeSet<u32>) -> BTreeSet<u32> {
    // An error is a program that went while it was being listed.
    aya::programs::loaded_programs().flatten().map(|program| program.id()).filter(|id| programs.contains(id)).collect()
}

/// How many bytes of a process's code differ from its file. Each uprobe changes at least one.
pub fn patched_bytes(host_pid: u32) -> Result<usize> {
    let path = |name| format!("/proc/{host_pid}/{name}");
    let (program, maps) = (fs::read_link(path("exe"))?, fs::read_to_string(path("maps"))?);
    let (memory, file) = (File::open(path("mem"))?, File::open(path("exe"))?);
    let program = program.to_string_lossy();
    let code: Vec<_> = maps.lines().filter(|line| line.contains(" r-xp ") && line.ends_with(&*program)).collect();
    ensure!(!code.is_empty(), "process {host_pid} maps no code of {program}");
    let mut patched = 0;
    for line in code {
        let mut numbers = line.split([' ', '-']).filter_map(|word| u64::from_str_radix(word, 16).ok());
        let mut next = || numbers.next().with_context(|| format!("not a mapping: {line}"));
        let (start, end, offset) = (next()?, next()?, next()?);
        let length = usize::try_from(end - start)?;
        let (mut live, mut original) = (vec![0; length], vec![0; length]);
        memory.read_exact_at(&mut live, start)?;
        file.read_exact_at(&mut original, offset)?;
        // Whole pages first, since an unoptimised loop over 40 MB takes a second.
        let pages = live.chunks(4096).zip(original.chunks(4096)).filter(|(live, original)| live != original);
        patched += pages.flat_map(|(live, original)| live.iter().zip(original)).filter(|(a, b)| a != b).count();
    }
    Ok(patched)
}
