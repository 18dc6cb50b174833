//! The SQLite driver of datagate.

mod alarm;
mod buffer;
mod catalog;
mod connect;
mod definition;
mod details;
mod dialect;
mod errors;
mod execute;
mod file;
mod functions;
mod grammar;
mod read_only;
mod sample;
mod semantics;
mod values;

pub use connect::Sqlite;
pub use dialect::DIALECT;
pub use sample::write_sample;
