//! Reads of the kubelet's memory, which hang while a page of it cannot be brought in or its address space is locked.

use std::{fs::File, sync::Arc, time::Duration};

use goelf::Memory;
use tokio::{sync::Mutex, task::spawn_blocking, time};

/// `/proc/PID/mem`, opened for reading only. `None` where a security module forbids that, and every read fails.
#[derive(Clone)]
pub struct KubeletMemory(pub Option<Arc<File>>);

impl Memory for KubeletMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        Memory::read(self.0.as_deref()?, address, into)
    }
}

/// Gives its state to one read at a time, on a thread that may block, so a read that hangs holds up one thread at most.
pub struct Reader<State>(Arc<Mutex<State>>);

impl<State> Clone for Reader<State> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<State: Send + 'static> Reader<State> {
    pub fn new(state: State) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    /// `None` if this read, or one before it, has not ended within `patience`.
    pub async fn read<T: Send + 'static>(
        &self,
        patience: Duration,
        read: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> Option<T> {
        let in_turn = async {
            let mut state = Arc::clone(&self.0).lock_owned().await;
            spawn_blocking(move || read(&mut state)).await.ok()
        };
        time::timeout(patience, in_turn).await.ok()?
    }
}
