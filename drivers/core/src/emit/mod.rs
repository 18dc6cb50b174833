//! The one place where a [`Query`] becomes SQL.

mod expr;
mod query;
mod source;
mod stalls;
mod writer;

use std::ops::Range;

pub use writer::{write_identifier, write_string};

use crate::dialect::Dialect;
use crate::tree::{Field, Query, SourceId, Value};
use writer::Writer;

pub struct Statement<'q> {
    pub sql: String,
    pub parameters: Vec<&'q Value>,
    /// Where its string literals stand.
    pub strings: Vec<Range<usize>>,
    /// One step of it could take long, such as a pattern match on a large value or a count of a whole table.
    pub may_stall: bool,
    /// It reads a table through a mask or a row filter, in a subquery.
    pub is_guarded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Values {
    /// Bound where the tree says so.
    Bound,
    /// All shown as `?`, for the audit log.
    Withheld,
}

pub fn statement<'q>(query: &'q Query, dialect: &'static dyn Dialect, values: Values) -> Statement<'q> {
    let mut writer = Writer::new(dialect, values);
    writer.query(query);
    writer.finish()
}

/// The alias that an output is emitted under.
pub fn alias(field: Field, dialect: &'static dyn Dialect) -> String {
    let mut writer = Writer::new(dialect, Values::Bound);
    writer.field(field);
    writer.finish().sql
}

/// The alias that a source is emitted under.
pub fn source_alias(id: SourceId, dialect: &'static dyn Dialect) -> String {
    let mut writer = Writer::new(dialect, Values::Bound);
    writer.source_id(id);
    writer.finish().sql
}
