//! Ways to use something up. Each has a bound, in case the limit that it is meant to meet is missing.

use std::fs;
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;
use std::{hint, process, thread};

use crate::kernel;

const MAX_OPEN_FILES: u64 = 256;
const MAX_INSTANCES: usize = 16_384;

pub fn work(cpu_time: Duration) {
    let until = kernel::cpu_time_of_thread() + cpu_time;
    while kernel::cpu_time_of_thread() < until {
        (0..10_000).for_each(|turn| _ = hint::black_box(turn));
    }
}

pub fn spin(threads: usize) {
    (0..threads).for_each(|_| drop(thread::spawn(|| work(Duration::from_secs(120)))));
}

pub fn run_out_of_descriptors() -> ! {
    let open = || UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).ok();
    let _sockets: Vec<_> =
        kernel::limit_open_files(MAX_OPEN_FILES).iter().flat_map(|()| std::iter::from_fn(open)).collect();
    process::abort()
}

/// All that its user may have.
pub fn take_inotify_instances() {
    (0..MAX_INSTANCES).take_while(|_| kernel::take_inotify_instance().is_ok()).for_each(drop);
}

/// Each thousand are links to one file, which costs least.
pub fn make_files(folder: &str, thousands: u32) -> io::Result<()> {
    for thousand in 0..thousands {
        fs::create_dir(format!("{folder}/{thousand}"))?;
        std::env::set_current_dir(format!("{folder}/{thousand}"))?;
        fs::write("0", "")?;
        (1..1000).try_for_each(|name| fs::hard_link("0", name.to_string()))?;
    }
    Ok(())
}
