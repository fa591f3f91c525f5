//! Where CRI-O differs from containerd.

mod conmon;
mod log;
