//! Waking up when a kernel object has something to say.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
};

use tokio::io::{Interest, unix::AsyncFd};

pub struct Readiness(AsyncFd<OwnedFd>);

impl Readiness {
    #[expect(unsafe_code, reason = "tokio has no safe way to poll a descriptor that is not a socket")]
    pub fn of(object: &impl AsFd) -> io::Result<Self> {
        let own = object.as_fd().try_clone_to_owned()?;
        // SAFETY: the `AsyncFd` owns this descriptor, and nothing here can take it out or replace it.
        Ok(Self(unsafe { AsyncFd::register_with_interest(own, Interest::READABLE) }?))
    }

    /// Returns when the other end of a socket has been closed.
    pub async fn closed(&self) {
        while let Ok(mut ready) = self.0.readable().await
            && !ready.ready().is_read_closed()
        {
            ready.clear_ready();
        }
    }

    /// Returns once for each time that the object becomes readable.
    pub async fn wait(&self) {
        if let Ok(mut ready) = self.0.readable().await {
            ready.clear_ready();
        }
    }
}
