//! The PostgreSQL driver of datagate.

mod catalog;
mod connect;
mod details;
mod dialect;
mod errors;
mod execute;
mod grammar;
mod parameters;
mod script;
mod semantics;
mod transport;
mod values;

pub use connect::Postgres;
pub use dialect::DIALECT;
