//! Writing for people. The code is shared with the kubectl plugin.

pub use plegwatch_answers::terminal::*;
