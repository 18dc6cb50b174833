//! The parts that every structured query has.

use datagate_core::catalog::Kind;
use datagate_core::tree::{Expr, Field, Ordering, Output, Query, Select, SourceId, Value};

use super::condition::{Tester, combine};
use super::joins::{FromClause, Place};
use super::operand::Operand;
use super::path::{self, Reach};
use super::{Filter, Operator};
use crate::bind::input::{MOST_COLUMNS, each};
use crate::bind::{Bound, Ids, check_complexity, row_cap};
use crate::policy::{ExposedTable, Schema};
use crate::reply::{Heading, Page, Refusal, Result};

pub(super) struct Builder<'s> {
    pub schema: &'s Schema,
    pub from: FromClause<'s>,
    ids: Ids,
    /// The paths that the caller named, each once.
    named: Vec<String>,
    pub filter_count: usize,
}

impl<'s> Builder<'s> {
    pub fn new(schema: &'s Schema, table: &str) -> Result<Self> {
        let mut ids = Ids::default();
        let root = Place {
            table: schema.tables.labelled(table).map_err(|refusal| refusal.at("table"))?,
            source: ids.source(),
        };
        Ok(Self { schema, from: FromClause::new(schema, root, false), ids, named: vec![], filter_count: 0 })
    }

    /// For a row filter, which reads the table from inside its guard.
    pub fn inside_guard(raw: &'s Schema, table: usize) -> Self {
        let from = FromClause::new(raw, Place { table, source: SourceId::GUARDED }, true);
        Self { schema: raw, from, ids: Ids::default(), named: vec![], filter_count: 0 }
    }

    pub fn table(&self) -> &'s ExposedTable {
        self.schema.table(self.from.root.table)
    }

    pub fn path(&mut self, name: &str, reach: Reach) -> Result<path::Path<'s>> {
        let path = path::resolve(self.schema, self.from.root.table, name, reach)?;
        if path.column.is_some() && !self.named.contains(&path.label) {
            self.named.push(path.label.clone());
        }
        Ok(path)
    }

    pub fn value(&mut self, name: &str) -> Result<(String, Operand<'s>)> {
        let path = self.path(name, Reach::Value)?;
        let operand = self.from.value(&path, &mut self.ids)?;
        Ok((path.label, operand))
    }

    pub fn condition(&mut self, filter: &Filter, values: &[String], exact: bool) -> Result<Expr> {
        self.filter_count += 1;
        let path = self.path(&filter.column, filter.reach()).map_err(|refusal| refusal.at("column"))?;
        let tester = Tester { schema: self.schema, exact };
        let test = |operand: Operand<'s>| tester.test(&operand, filter.operator, values);
        let condition = self.from.condition(&path, &mut self.ids, (filter.reach() != Reach::Rows).then_some(&test))?;
        Ok(condition.negated_if(filter.operator == Operator::NotExists))
    }

    pub fn filters(&mut self, filters: &[Filter]) -> Result<Vec<Expr>> {
        each("filters", filters, |filter| Ok((self.condition(filter, &filter.values, false)?, filter.any))).map(combine)
    }

    pub fn all_columns(&self) -> impl Iterator<Item = (String, Operand<'s>)> + use<'s> {
        let (table, source) = (self.table(), self.from.root.source);
        table
            .columns
            .iter()
            .map(move |column| (table.stored(column).name.to_string(), Operand::column(table, source, column)))
    }

    /// Columns that tell every two rows apart: the primary key, or else a unique key without NULLs.
    pub fn identity(&self) -> Option<Vec<Ordering>> {
        let table = self.table();
        let is_total = |key: &&Vec<usize>| {
            table.shows_plainly(key) && key.iter().all(|position| !table.table.columns[*position].nullable)
        };
        let unique_keys = &table.table.unique_keys;
        let primary = table.primary_key().filter(|_| table.table.key_binds_every_row());
        let key = primary.or_else(|| unique_keys.iter().filter(is_total).min().map(Vec::as_slice))?;
        let operands = key
            .iter()
            .filter_map(|position| table.at(*position))
            .map(|column| Operand::column(table, self.from.root.source, column));
        Some(operands.flat_map(|operand| operand.orderings(operand.expr.clone(), false)).collect())
    }

    /// No subquery here has outputs that anything names, so positions are unique enough.
    pub fn field(at: usize) -> Field {
        Field::Generated(u32::try_from(at).unwrap_or(u32::MAX))
    }

    pub fn finish(
        self,
        mut select: Select,
        outputs: Vec<(String, Operand<'s>)>,
        order_by: Vec<Ordering>,
        page: Page,
    ) -> Result<Bound> {
        if self.named.len() > MOST_COLUMNS {
            return Err(Refusal::invalid("The request names more than 128 columns."));
        }
        check_complexity(self.named.len(), self.filter_count, &self.schema.rules.limits)?;
        let mut headings = Vec::with_capacity(outputs.len());
        for (at, (name, operand)) in outputs.into_iter().enumerate() {
            headings.push(Heading { name, is_json: operand.kind == Kind::Json });
            select.outputs.push(Output { expr: operand.expr, field: Self::field(at) });
        }
        select.from = vec![self.from.source()];
        let offset = page
            .offset
            .filter(|offset| *offset > 0)
            .map(|offset| Expr::Bound(Value::Integer(i64::try_from(offset).unwrap_or(i64::MAX))));
        Ok(Bound {
            query: Query { order_by, limit: Some(row_cap(page.limit)), offset, ..select.into() },
            headings,
            page,
        })
    }
}

/// Adds the keys that the order does not have yet.
pub(super) fn break_ties(order_by: &mut Vec<Ordering>, keys: impl IntoIterator<Item = Ordering>) {
    for key in keys {
        if !order_by.iter().any(|known| known.key == key.key) {
            order_by.push(key);
        }
    }
}
