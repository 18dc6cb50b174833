//! Rules, and what they leave of a catalog. Everything that a caller can name comes from a [`Schema`].

mod back_doors;
mod columns;
mod expose;
mod fence;
mod finding;
mod groups;
mod inline;
mod links;
mod mask;
mod names;
mod objects;
mod pattern;
mod rules;
mod schema;
mod seal;
mod secrets;
mod usage;
mod views;
pub mod words;

pub use expose::Exposure;
pub use fence::Masking;
pub use finding::{Finding, Severity};
pub use mask::Mask;
pub use names::{pick, same_ignoring_case};
pub use objects::Objects;
pub use pattern::{ColumnPattern, KeyPattern, TablePattern, quote_part};
pub use rules::{Limits, Overflow, Parameter, ParameterType, Rules, SavedQuery, TableRules, Variables};
pub use schema::{ExposedColumn, ExposedTable, Link, Schema, Tables, plain_type_name};
pub use seal::Sealed;
pub use secrets::looks_secret;
pub use usage::Usage;
