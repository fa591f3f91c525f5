//! On a busy node the watch's thread rests, and its socket is left to fill without waking anything.

use std::{cell::Cell, thread};

use parking_lot::Mutex;

use crate::{clock, pace::Pace};

thread_local! {
    static HAD_EVENT: Cell<bool> = const { Cell::new(false) };
}

/// Only a turn that brought an event of the watch is followed by a rest. A handshake or a listing is never slowed.
pub fn note_event() {
    HAD_EVENT.set(true);
}

/// What the thread does each time that it has run out of work.
pub fn rest() -> impl Fn() + Send + Sync {
    let pace = Mutex::new(Pace::default());
    move || {
        if HAD_EVENT.take() {
            thread::sleep(pace.lock().rest_after_turn(clock::now()));
        }
    }
}
