//! The structured front end: tables, paths, filters and aggregates given as JSON.

mod aggregate;
mod builder;
mod condition;
mod filter;
mod joins;
mod operand;
mod path;
mod row_filter;
mod select;

pub use aggregate::{Aggregate, Group, Operation};
pub use filter::{Filter, Operator};
pub use row_filter::row_filter;
pub use select::{Order, Search, Selection};
