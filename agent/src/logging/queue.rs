//! Carries lines to the log's thread. In a pod the runtime drains the log's pipe, so a hung runtime fills it.

use std::{
    io::{self, Write},
    mem,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

/// Room for a finding on each pod of a full node. As much again may be in the writer's hands.
const MAX_BYTES: usize = 256 << 10;

pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    count_drop: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    lines: Vec<Vec<u8>>,
    bytes: usize,
    is_writing: bool,
    unreported_drops: u64,
}

impl Queue {
    pub fn new(count_drop: impl Fn() + Send + Sync + 'static) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), count_drop: Box::new(count_drop) }
    }

    /// Never waits. A line of any length fits into an empty queue.
    pub fn push(&self, line: &[u8]) {
        let mut state = self.state.lock();
        if !state.lines.is_empty() && state.bytes + line.len() > MAX_BYTES {
            drop(state);
            return self.note_drop();
        }
        state.bytes += line.len();
        state.lines.push(line.to_vec());
        self.changed.notify_all();
    }

    /// Never returns. Once lines get through again, `report_drops` is told how many did not.
    pub fn write_to(&self, mut out: impl Write, report_drops: impl Fn(u64)) {
        let mut is_flowing = true;
        loop {
            let mut state = self.state.lock();
            state.is_writing = false;
            self.changed.notify_all();
            self.changed
                .wait_while(&mut state, |state| state.lines.is_empty() && !(is_flowing && state.unreported_drops > 0));
            (state.is_writing, state.bytes) = (true, 0);
            let lines = mem::take(&mut state.lines);
            let drops = if is_flowing { mem::take(&mut state.unreported_drops) } else { 0 };
            drop(state);
            // The queue is empty now, so the report takes the place of the missing lines.
            if drops > 0 {
                report_drops(drops);
            }
            for line in lines {
                is_flowing = out.write_all(&line).inspect_err(|_| self.note_drop()).is_ok();
            }
        }
    }

    /// Returns whether all that was queued has been written.
    pub fn flush_within(&self, patience: Duration) -> bool {
        let is_busy = |state: &mut State| state.is_writing || !state.lines.is_empty();
        !self.changed.wait_while_for(&mut self.state.lock(), is_busy, patience).timed_out()
    }

    fn note_drop(&self) {
        self.state.lock().unreported_drops += 1;
        (self.count_drop)();
    }
}

/// The formatter hands over each line in one call.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.push(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::{
            Arc,
            atomic::{AtomicUsize, Ordering},
            mpsc,
        },
        thread,
    };

    use super::*;

    /// Shows each line, then waits to be told how its write ends.
    struct Pipe(mpsc::Sender<String>, mpsc::Receiver<io::Result<()>>);

    impl Write for Pipe {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            _ = self.0.send(String::from_utf8_lossy(line).trim().to_owned());
            self.1.recv().unwrap_or(Ok(())).map(|()| line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn start() -> (Arc<Queue>, Arc<AtomicUsize>, mpsc::Receiver<String>, mpsc::Sender<io::Result<()>>) {
        let drops = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&drops);
        let queue = Arc::new(Queue::new(move || _ = counter.fetch_add(1, Ordering::Relaxed)));
        let ((show, shown), (end, ends), own) = (mpsc::channel(), mpsc::channel(), Arc::clone(&queue));
        thread::spawn(move || own.write_to(Pipe(show, ends), |drops| own.push(format!("{drops} dropped").as_bytes())));
        (queue, drops, shown, end)
    }

    #[test]
    fn a_full_pipe_holds_nobody_up_and_its_drops_are_reported_in_their_place() {
        let (queue, drops, shown, end) = start();
        queue.push(b"stuck");
        assert_eq!(shown.recv().unwrap(), "stuck");
        for number in 0..5 {
            queue.push(format!("{number}{}", " ".repeat(MAX_BYTES / 2 - 1)).as_bytes());
        }
        assert_eq!(drops.load(Ordering::Relaxed), 3);
        assert!(!queue.flush_within(Duration::ZERO));

        drop(end);
        assert_eq!(shown.iter().take(3).collect::<Vec<_>>(), ["0", "1", "3 dropped"]);
        assert!(queue.flush_within(Duration::from_secs(600)));
    }

    #[test]
    fn a_failed_write_is_a_drop_that_is_reported_only_after_a_success() {
        let (queue, drops, shown, end) = start();
        for (line, outcome) in [("lost", Err(io::ErrorKind::StorageFull.into())), ("written", Ok(()))] {
            queue.push(line.as_bytes());
            assert_eq!(shown.recv().unwrap(), line);
            end.send(outcome).unwrap();
        }
        assert_eq!(shown.recv().unwrap(), "1 dropped");
        assert_eq!(drops.load(Ordering::Relaxed), 1);
    }
}
