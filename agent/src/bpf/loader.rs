//! aya's loader, without the kernel's BTF.
//!
//! A new loader parses all of that, though these programs need none of it. `cargo xtask bench loader` shows the cost:
//! 22 MiB, which would nearly double the agent's peak. aya 0.14 has no switch for this, but it goes on without a file
//! that it cannot open.

use aya::EbpfLoader;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub struct Loader(pub(super) EbpfLoader<'static>);

impl Loader {
    /// Cheap only before the first thread is started: for a moment, the whole process can open no file.
    pub fn new() -> anyhow::Result<Self> {
        let files = getrlimit(Resource::Nofile);
        let is_alone = std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);
        let is_barred = is_alone && setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..files }).is_ok();
        let mut loader = EbpfLoader::new();
        if is_barred {
            setrlimit(Resource::Nofile, files)?;
        }
        loader.btf(None);
        Ok(Self(loader))
    }
}
