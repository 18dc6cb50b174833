//! datagate lets AI assistants read databases over MCP, seeing only what a policy allows.
//!
//! This library is the inside of the `datagate` binary. It is public for the fuzz targets, and has no stable interface.

pub mod bind;
pub mod cli;
pub mod config;
pub mod gateway;
pub mod mcp;
pub mod policy;
pub mod reply;
pub mod tools;

/// A lock's data stays usable after a panic elsewhere: nothing here leaves it half changed.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// For every thread that parses SQL. Parsing is recursive, and pages that are never touched cost nothing.
pub const STACK_BYTES: usize = 64 << 20;
