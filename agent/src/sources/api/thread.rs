//! The watch has a thread of its own, so that on a busy node the socket can be left to fill without waking anything.

use std::{cell::Cell, io, thread};

use parking_lot::Mutex;
use tokio::runtime;

use crate::{clock, pace::Pace};

thread_local! {
    static HAD_EVENT: Cell<bool> = const { Cell::new(false) };
}

/// Only a turn that brought an event of the watch is followed by a rest. A handshake or a listing is never slowed.
pub fn note_event() {
    HAD_EVENT.set(true);
}

pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> io::Result<()> {
    let pace = Mutex::new(Pace::default());
    let rest = move || {
        if HAD_EVENT.take() {
            thread::sleep(pace.lock().rest_after_turn(clock::now()));
        }
    };
    let runtime = runtime::Builder::new_current_thread().enable_all().on_thread_park(rest).build()?;
    thread::Builder::new().name("api".into()).spawn(move || runtime.block_on(work)).map(drop)
}
