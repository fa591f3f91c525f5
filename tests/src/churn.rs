//! Pods that come and go.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::{Node, Phase, Pod};

/// Runs `count` pods at once, some to their end and some until they are deleted, and returns when all are gone.
pub fn round(node: &Node, count: usize) -> Result<()> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let name = || format!("churn-{}", NEXT.fetch_add(1, Ordering::Relaxed));
    let jobs: Vec<_> = (0..count / 2).map(|_| Pod::new(&name()).once().timed(Duration::from_millis(300), 0)).collect();
    let services: Vec<_> = (count / 2..count).map(|_| Pod::new(&name())).collect();
    node.apply_all(&jobs)?;
    node.run_pods(&services)?;
    jobs.iter().try_for_each(|job| node.wait_for_phase(job.name(), Phase::Succeeded))?;
    let all = || jobs.iter().chain(&services);
    all().try_for_each(|pod| node.delete(pod.name()))?;
    all().try_for_each(|pod| node.wait_until_gone(pod.name()))
}

/// Runs rounds for as long as `work` takes. Returns its result, and how many pods came and went.
pub fn during<T>(node: &Node, count: usize, work: impl FnOnce() -> Result<T>) -> Result<(T, usize)> {
    /// Ends the rounds even if `work` panics.
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let rounds = scope.spawn(|| {
            let mut pods = 0;
            while !done.load(Ordering::Relaxed) {
                round(node, count)?;
                pods += count;
            }
            anyhow::Ok(pods)
        });
        let stop = Stop(&done);
        let outcome = work();
        drop(stop);
        let pods = rounds.join().map_err(|_| anyhow!("the churn panicked"))?;
        Ok((outcome?, pods?))
    })
}
