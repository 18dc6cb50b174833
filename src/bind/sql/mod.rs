//! The SQL front end: one SELECT, parsed by sqlparser and bound name by name.
//!
//! A node that is bound is matched without `..`, so a clause added by a new sqlparser fails to compile and is not dropped.

mod call;
mod comparison;
mod expr;
mod fixed_columns;
mod from;
mod headings;
mod join;
mod literal;
mod operators;
mod parse;
mod query;
mod respell;
mod scope;
mod select;
mod table_function;
mod tokens;
mod types;

use std::collections::HashSet;

use datagate_core::grammar::Grammar;
use datagate_core::semantics::Semantics;
use datagate_core::tree::{BYTES_A_NODE, Expr, Query, Value};
use sqlparser::ast;
use sqlparser::tokenizer::Location;

use super::{Argument, Bound, Ids, check_complexity, row_cap};
use crate::policy::Schema;
use crate::reply::{Heading, Page, Refusal, Result};
use parse::Text;
pub use parse::{Statement, parse};
use scope::{Cte, Scope};

/// Bounds the tree, which `*` and named windows can make far larger than its text.
const MOST_NODES: usize = 100_000;
const DEEPEST: usize = 300;

pub fn statement(parsed: &Statement, arguments: &[Argument], schema: &Schema) -> Result<Bound> {
    let mut binder = Binder::new(schema, &parsed.text, arguments);
    let (mut query, columns) = binder.outermost(&parsed.query).map_err(|refusal| refusal.at(place(binder.location)))?;
    let limits = &schema.rules.limits;
    check_complexity(binder.named_columns.len(), binder.comparisons, limits)?;
    let written = match &query.limit {
        None => None,
        Some(Expr::Literal(Value::Integer(rows))) if !query.with_ties => {
            Some(usize::try_from(*rows).unwrap_or(usize::MAX))
        }
        // The reply stops at the cap, whatever the limit turns out to be.
        Some(_) => return Ok(finish(query, columns, limits.max_rows)),
    };
    let limit = limits.rows(written);
    if written.is_none_or(|rows| rows > limit) {
        query.limit = Some(row_cap(limit));
    }
    Ok(finish(query, columns, limit))
}

fn finish(query: Query, columns: Vec<scope::Item<'_>>, limit: usize) -> Bound {
    let headings =
        columns.into_iter().map(|column| Heading { name: column.name.into_owned(), is_json: column.is_json }).collect();
    Bound { query, headings, page: Page { limit, offset: None } }
}

pub fn view(definition: &str, raw: &Schema) -> Option<Query> {
    let parsed = parse(definition, raw.family(), 0).ok()?;
    let mut binder = Binder { is_view: true, ..Binder::new(raw, &parsed.text, &[]) };
    let (query, _) = binder.query(&parsed.query, None).ok()?;
    // An unused window is not in the tree, and could name anything.
    binder.unused_windows.is_empty().then_some(query)
}

fn place(location: Location) -> String {
    format!("line {}, column {}", location.line.max(1), location.column.max(1))
}

/// `construct` names the syntax, and `instead` says what to use.
fn unsupported(construct: &'static str, instead: &'static str) -> Refusal {
    Refusal::invalid("The query uses a construct that is not supported.")
        .hint(format!("Not supported: {construct}. {instead}").trim_end())
}

fn too_large() -> Refusal {
    Refusal::invalid("The query is too large or too deeply nested.").hint("Split it, or use IN for a long list.")
}

fn refuse_if(present: bool, construct: &'static str, instead: &'static str) -> Result<()> {
    if present { Err(unsupported(construct, instead)) } else { Ok(()) }
}

struct Binder<'a> {
    schema: &'a Schema,
    grammar: &'static Grammar,
    semantics: &'static Semantics,
    text: &'a Text,
    arguments: &'a [Argument],
    ids: Ids,
    /// The SELECTs that enclose the current node, outermost first.
    scopes: Vec<Scope<'a>>,
    ctes: Vec<Cte<'a>>,
    /// The last token met, for a refusal that has no better place.
    location: Location,
    nodes: usize,
    depth: usize,
    /// An unknown name in double quotes may be a string here, as SQLite has it.
    takes_quoted_string: bool,
    named_columns: HashSet<(usize, usize)>,
    comparisons: usize,
    /// Where their names stand.
    unused_windows: HashSet<Location>,
    is_view: bool,
}

impl<'a> Binder<'a> {
    fn new(schema: &'a Schema, text: &'a Text, arguments: &'a [Argument]) -> Self {
        Self {
            schema,
            grammar: schema.tables.dialect.grammar(),
            semantics: schema.semantics(),
            text,
            arguments,
            ids: Ids::default(),
            scopes: vec![],
            ctes: vec![],
            location: Location::empty(),
            nodes: 0,
            depth: 0,
            takes_quoted_string: false,
            named_columns: HashSet::new(),
            comparisons: 0,
            unused_windows: HashSet::new(),
            is_view: false,
        }
    }

    fn spend(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MOST_NODES || self.depth > DEEPEST {
            return Err(too_large());
        }
        Ok(())
    }

    /// Runs `work` one level down.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.depth;
        self.depth += 1;
        let result = self.spend(1).and_then(|()| work(self));
        self.depth = depth;
        result
    }

    /// A name's parts, noting where it stands.
    fn parts(&mut self, name: &'a ast::ObjectName) -> Result<Vec<&'a ast::Ident>> {
        let parts: Option<Vec<_>> = name.0.iter().map(ast::ObjectNamePart::as_ident).collect();
        let parts = parts.filter(|parts| !parts.is_empty()).ok_or_else(|| unsupported("a computed name", ""))?;
        self.location = parts[0].span.start;
        Ok(parts)
    }
}
