//! A thread with an async runtime of its own, so that a call that hangs in it holds up no other part of the agent.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use tokio::runtime;

/// Reads of `/proc` can hang on a sick node. This many of a worker's may, before further ones queue.
const BLOCKING_THREADS: usize = 12;
/// Longer than between two routine reads, since making a thread costs more than most of those.
const IDLE_THREAD_KEPT: Duration = Duration::from_secs(30);

/// Shows whether a worker is stuck, without waking it. It counts each time that the worker sleeps or wakes.
#[derive(Clone, Default)]
pub struct Activity(Arc<AtomicU64>);

impl Activity {
    /// A number for the worker's present spell of work. `None` while it sleeps.
    pub fn spell(&self) -> Option<u64> {
        Some(self.0.load(Ordering::Relaxed)).filter(|count| count % 2 == 1)
    }

    pub fn wake(&self) {
        self.0.fetch_or(1, Ordering::Relaxed);
    }

    pub fn sleep(&self) {
        self.0.store((self.0.load(Ordering::Relaxed) | 1) + 1, Ordering::Relaxed);
    }
}

pub fn spawn<F: Future<Output = ()>>(name: &str, work: impl FnOnce() -> F + Send + 'static) -> io::Result<Activity> {
    let activity = Activity::default();
    let [parking, unparking, own] = [(); 3].map(|()| activity.clone());
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .thread_name(format!("{name}-read"))
        .max_blocking_threads(BLOCKING_THREADS)
        .thread_keep_alive(IDLE_THREAD_KEPT)
        .on_thread_park(move || parking.sleep())
        .on_thread_unpark(move || unparking.wake())
        .build()?;
    thread::Builder::new().name(name.into()).spawn(move || {
        own.wake();
        runtime.block_on(work());
        own.sleep();
    })?;
    Ok(activity)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_blocked_worker_stays_in_one_spell_and_one_that_awaits_is_in_none() {
        let ((reached, blocked), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let work = move || async move {
            reached.send("blocked").unwrap();
            _ = released.recv();
            std::future::pending().await
        };
        let activity = spawn("test", work).unwrap();
        assert_eq!((blocked.recv().unwrap(), activity.spell()), ("blocked", Some(1)));
        drop(release);
        // Nothing tells of a thread that goes to sleep.
        let sleeps = (0..60_000).any(|_| {
            thread::sleep(Duration::from_millis(1));
            activity.spell().is_none()
        });
        assert!(sleeps);
    }
}
