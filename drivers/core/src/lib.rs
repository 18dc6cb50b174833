//! What every datagate driver shares: the query tree, the catalog, the SQL emitter and the read-only driver trait.
//!
//! No trait here takes SQL text. A statement is made only by [`emit`], from a [`tree::Query`].

pub mod address;
pub mod catalog;
pub mod cell;
pub mod dialect;
pub mod driver;
pub mod emit;
pub mod error;
pub mod grammar;
pub mod iso8601;
pub mod password;
pub mod pool;
pub mod semantics;
pub mod statements;
pub mod tls;
pub mod tree;
pub mod wire;
