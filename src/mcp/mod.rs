//! The Model Context Protocol, in all five revisions. Every transport goes through one dispatcher.

pub mod dispatch;
#[cfg(feature = "http")]
pub mod http;
mod lines;
pub mod message;
mod revision;
mod session;
pub mod stdio;

/// The longest message that is read.
pub const LONGEST_MESSAGE: usize = 1 << 20;
pub const TOO_LONG: &str = "The message is larger than 1 MiB.";
