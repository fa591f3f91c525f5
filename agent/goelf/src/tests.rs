//! Tests through the public interface, on small programs put together byte by byte.

mod code;
mod files;
mod program;
mod stacks;
mod tables;
