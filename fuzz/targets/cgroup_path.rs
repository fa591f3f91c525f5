#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    plegwatch_fuzz::cgroup_path(input);
});
