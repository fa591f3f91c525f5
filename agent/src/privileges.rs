//! Which capability is missing, for messages that name the remedy.

use rustix::thread::{CapabilitySet, capabilities};

/// Advice on the capabilities that the agent needs and lacks. Empty if it lacks none.
pub fn advice() -> String {
    let held = capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective);
    let needed = [(CapabilitySet::SYS_ADMIN, "CAP_SYS_ADMIN"), (CapabilitySet::SYS_PTRACE, "CAP_SYS_PTRACE")];
    let missing: Vec<_> =
        needed.iter().filter(|(capability, _)| !held.contains(*capability)).map(|(_, name)| *name).collect();
    if missing.is_empty() { String::new() } else { format!(" (it lacks {})", missing.join(" and ")) }
}
