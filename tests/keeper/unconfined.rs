//! A node that is the whole machine, as in production. systemd makes cgroups only for processes of its own
//! namespaces, so its cgroup driver cannot serve a confined node. Powering the guest off does the cleaning.

use std::path::Path;
use std::{env, fs, io, process};

use crate::{Result, guest};

pub fn is_guest_under_systemd() -> bool {
    guest::name().is_some_and(|name| name.ends_with("-systemd"))
}

/// Stands in for the node's init: the node's programs take their namespaces and working folder from this process.
pub fn keep(folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    env::set_current_dir(folder)?;
    println!("{}", process::id());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
