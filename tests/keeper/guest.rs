//! Telling a throwaway virtual machine from a host that must be left as it is. The library uses this file too.

use std::fs;

/// `cargo xtask test --vm` puts this on the guest kernel's command line, followed by the machine's name.
pub const KERNEL_PARAMETER: &str = "plegwatch.vm=";

/// `None` anywhere but in such a guest.
pub fn name() -> Option<String> {
    let command_line = fs::read_to_string("/proc/cmdline").ok()?;
    command_line.split_whitespace().find_map(|word| word.strip_prefix(KERNEL_PARAMETER)).map(str::to_owned)
}
