//! What the fuzzer does with each input. Nothing may panic, hang or take much memory.
//!
//! Each function says whether the input was read in full. The tests run every file under `inputs/`: a `seed-*` must be
//! read in full, or the fuzzer would start from nothing, and the others are inputs that once did harm.

#[path = "../../agent/src/sources/kernel/cgroup_path.rs"]
mod parser;
mod stacks;

use std::{fs::File, io::Write as _};

use goelf::{FunctionTable as _, GoBinary, GoroutineLayout};
use plegwatch_recording::Replay;
use rustix::fs::{MemfdFlags, memfd_create};
pub use stacks::go_stacks;

/// The path, and on a second line the kubelet's `cgroupRoot`.
pub fn cgroup_path(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let (path, root) = text.split_once('\n').map_or((&*text, None), |(path, root)| (path, Some(root)));
    let Some((id, pod)) = parser::parse(path, root) else { return false };
    assert!(path.contains(&id.to_string()), "the ID was made up");
    assert_eq!(parser::parse(path, None), Some((id, pod)), "knowing the root may only rule paths out");
    assert_eq!(parser::parse(&format!("docker/{id}/{path}"), None), None, "a nested node's container was taken");
    true
}

/// The seeds are the programs that goelf's unit tests put together.
pub fn go_binary(input: &[u8]) -> bool {
    let file = memfd_create("input", MemfdFlags::CLOEXEC).ok().map(File::from);
    let file = file.filter(|mut file| file.write_all(input).is_ok());
    let Some(mut binary) = file.and_then(|file| GoBinary::open(file).ok()) else { return false };
    let function = binary.functions(&["main.f"]).ok().and_then(|mut found| found.remove("main.f"));
    let sites = function.and_then(|function| binary.probe_sites(&function).ok());
    if let Some(sites) = &sites {
        let inside = |site: &goelf::FileOffset| site.get() < input.len() as u64;
        assert!(inside(&sites.entry) && sites.returns.iter().all(inside), "a probe site lies outside the file");
    }
    _ = binary.find_constants(&["running"]);
    _ = binary.locate(binary.entry_point());
    _ = GoroutineLayout::of(&mut binary);
    let answers = [
        sites.is_some(),
        binary.struct_layout("b/pod", "Status").is_ok(),
        binary.interface_methods("b/pod", "Cache").is_ok(),
        binary.linker_flags().is_ok(),
        binary.linker_strings().is_ok(),
    ];
    answers == [true; 5]
}

/// Once as it is, and once with its checksums put right, which lets changed lines through to the engine.
pub fn recording(input: &[u8]) -> bool {
    _ = Replay::without_timelines(input);
    let mut mended = input.to_vec();
    for line in mended.split_mut(|byte| *byte == b'\n').skip(1) {
        if let Some((checksum, json)) = line.split_first_chunk_mut::<9>() {
            checksum.copy_from_slice(format!("{:08x} ", crc32fast::hash(json)).as_bytes());
        }
    }
    let Ok(replay) = Replay::of(&mended[..]) else { return false };
    let now = replay.engine.now();
    replay.engine.explain_node(now);
    for pod in replay.timelines.pods() {
        replay.timelines.of(pod);
        replay.engine.explain_pod(pod, now);
    }
    true
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    fn run(target: &str, read: fn(&[u8]) -> bool) {
        let mut seeds = 0;
        for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("inputs").join(target)).unwrap() {
            let file = file.unwrap();
            let in_full = read(&fs::read(file.path()).unwrap());
            if file.file_name().to_string_lossy().starts_with("seed-") {
                assert!(in_full, "{} is no longer understood", file.path().display());
                seeds += 1;
            }
        }
        assert!(seeds > 0, "{target} has no seed");
    }

    #[test]
    fn cgroup_paths() {
        run("cgroup_path", super::cgroup_path);
    }

    #[test]
    fn go_binaries() {
        run("go_binary", super::go_binary);
    }

    #[test]
    fn go_stacks() {
        run("go_stacks", super::go_stacks);
    }

    #[test]
    fn recordings() {
        run("recording", super::recording);
    }
}
