//! Runs one kind of read on another thread, one at a time. A read of `/proc` can hang for good.

use std::{io, time::Duration};

use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::timeout,
};

pub struct Reader<T> {
    deadline: Duration,
    /// A read that has passed its deadline. Its thread cannot be taken back, so no other begins until it ends.
    overdue: Option<JoinHandle<io::Result<T>>>,
}

impl<T: Send + 'static> Reader<T> {
    pub fn new(deadline: Duration) -> Self {
        Self { deadline, overdue: None }
    }

    pub async fn read(&mut self, read: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        if self.overdue.as_ref().is_some_and(|overdue| !overdue.is_finished()) {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "an earlier read still hangs"));
        }
        let mut running = spawn_blocking(read);
        let outcome = timeout(self.deadline, &mut running).await;
        self.overdue = outcome.is_err().then_some(running);
        outcome??
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_hung_read_holds_one_thread_and_no_other_reader() {
        let mut reader = Reader::new(Duration::from_millis(1));
        let (release, gate) = mpsc::channel::<()>();
        let hung = reader.read(move || gate.recv().map_err(io::Error::other)).await;
        assert_eq!(hung.unwrap_err().kind(), io::ErrorKind::TimedOut);

        reader.deadline = Duration::from_secs(600);
        assert_eq!(reader.read(|| Ok(())).await.unwrap_err().to_string(), "an earlier read still hangs");
        assert_eq!(Reader::new(reader.deadline).read(|| Ok(7)).await.unwrap(), 7);

        release.send(()).unwrap();
        while reader.overdue.as_ref().is_some_and(|overdue| !overdue.is_finished()) {
            tokio::task::yield_now().await;
        }
        reader.read(|| Ok(())).await.unwrap();
    }
}
