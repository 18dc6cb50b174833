//! The MySQL and MariaDB driver of datagate.

mod catalog;
mod connect;
mod definition;
mod details;
mod dialect;
mod errors;
mod execute;
mod grammar;
mod script;
mod semantics;
mod values;

pub use connect::Mysql;
pub use dialect::{MARIADB, MYSQL};
