//! The Redis driver of datagate. It runs a [`Command`], which can only describe a read.

mod collections;
mod command;
mod connect;
mod execute;
mod scan;

pub use command::{Command, NAMES, Unparsed};
pub use connect::Redis;
pub use execute::{Page, Store};
