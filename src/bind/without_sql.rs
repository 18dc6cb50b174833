//! Stands in for the SQL front end in a build without the `sql` feature.

use datagate_core::grammar::Family;
use datagate_core::tree::Query;

use super::{Argument, Bound};
use crate::policy::Schema;
use crate::reply::{Refusal, Result};

pub enum Statement {}

pub fn parse(_: &str, _: Family, _: usize) -> Result<Statement> {
    Err(Refusal::denied("This build has no SQL front end."))
}

pub fn statement(parsed: &Statement, _: &[Argument], _: &Schema) -> Result<Bound> {
    match *parsed {}
}

pub fn view(_: &str, _: &Schema) -> Option<Query> {
    None
}
