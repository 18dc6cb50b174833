//! The SQLite driver of datagate.

mod catalog;
mod connect;
mod definition;
mod details;
mod dialect;
mod errors;
mod execute;
mod functions;
mod grammar;
mod sample;

pub use connect::Sqlite;
pub use dialect::DIALECT;
pub use sample::write_sample;
