#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    plegwatch_fuzz::go_stacks(input);
});
