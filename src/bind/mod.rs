//! The two front ends, structured arguments and SQL. Both resolve names against an exposed schema and give one tree.

pub mod input;
#[cfg(feature = "sql")]
mod sql;
#[cfg(not(feature = "sql"))]
#[path = "without_sql.rs"]
mod sql;
pub mod structured;
pub mod values;

use datagate_core::catalog::Kind;
use datagate_core::tree::{Expr, Field, Query, SourceId, Value};

use crate::policy::{Limits, Parameter, ParameterType, SavedQuery, Schema};
use crate::reply::{Heading, Page, Refusal, Result};
use sql::statement;
pub use sql::{Statement, parse, view};

/// A query, and how its rows are to be presented.
pub struct Bound {
    pub query: Query,
    pub headings: Vec<Heading>,
    pub page: Page,
}

/// Hands out the generated names of one statement.
#[derive(Default)]
pub struct Ids(u32);

impl Ids {
    pub fn source(&mut self) -> SourceId {
        self.0 += 1;
        SourceId(self.0)
    }

    pub fn field(&mut self) -> Field {
        Field::Generated(self.source().0)
    }
}

/// The LIMIT for a page: one row more, to learn whether it is the last.
pub fn row_cap(rows: usize) -> Expr {
    Expr::integer(i64::try_from(rows).unwrap_or(i64::MAX).saturating_add(1))
}

pub fn check_complexity(columns: usize, filters: usize, limits: &Limits) -> Result<()> {
    let complexity = columns + 2 * filters;
    if complexity <= limits.max_complexity {
        return Ok(());
    }
    let hint =
        format!("It counts {complexity} of {}: 1 for each column named and 2 for each filter.", limits.max_complexity);
    Err(Refusal::denied("The request is more complex than the policy allows.").hint(hint))
}

/// An argument for a placeholder.
#[derive(Clone)]
pub enum Argument {
    Typed(Value),
    /// A date or timestamp of this kind, which the engine would otherwise take for text.
    Dated(Kind, Value),
    /// A string, which takes the type of the column that it meets.
    Text(String),
}

/// Arguments to check a saved query with, before any call.
pub fn sample_values(saved: &SavedQuery) -> Vec<Argument> {
    let sample = |parameter: &Parameter| match parameter.kind {
        ParameterType::Integer | ParameterType::Number => Argument::Typed(Value::Integer(1)),
        ParameterType::Boolean => Argument::Typed(Value::Boolean(true)),
        ParameterType::String => Argument::Typed(Value::Text(String::new())),
        ParameterType::Date => Argument::Dated(Kind::Date, Value::Text("2000-01-01".to_owned())),
        ParameterType::Timestamp => Argument::Dated(Kind::Timestamp, Value::Text("2000-01-01 00:00:00".to_owned())),
    };
    saved.parameters.iter().map(sample).collect()
}

pub fn query(sql: &str, arguments: &[Argument], schema: &Schema) -> Result<Bound> {
    statement(&parse(sql, schema.family(), arguments.len())?, arguments, schema)
}

pub fn saved(saved: &SavedQuery, arguments: &[Argument], schema: &Schema) -> Result<Bound> {
    statement(&saved.statement, arguments, schema)
}
