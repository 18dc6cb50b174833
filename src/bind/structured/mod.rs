//! The structured front end: tables, paths, filters and aggregates given as JSON.

mod aggregate;
mod condition;
mod filter;
mod path;
mod select;

pub use aggregate::{Aggregate, Group, Operation};
pub use filter::{Filter, Operator};
pub use select::{Order, Search, Selection, row_filter};
