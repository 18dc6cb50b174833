//! The last step before a driver: completing the guards of a bound query. Nothing else can be run.

use datagate_core::catalog::Kind;
use datagate_core::dialect::Dialect;
use datagate_core::grammar::Family;
use datagate_core::tree::{Body, ColumnRef, Expr, Query, TableRef, Visitor};

use super::fence;

pub struct Sealed {
    query: Query,
    usage: Usage,
}

impl Sealed {
    pub fn new(mut query: Query, dialect: &dyn Dialect) -> Self {
        let usage = Usage::of(&mut query);
        if usage.tables.iter().any(|reference| reference.guard.is_some()) {
            if usage
                .tables
                .iter()
                .filter_map(|reference| reference.guard.as_ref())
                .any(|guarded| guarded.guard.row_filter.is_some())
            {
                fence::settle(&mut query);
            }
            Completion { usage: &usage, groups_by_key: dialect.grammar().family == Family::Postgres }.query(&mut query);
        }
        Self { query, usage }
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    pub fn usage(&self) -> &Usage {
        &self.usage
    }
}

/// The tables and columns that a caller's query names.
#[derive(Default)]
pub struct Usage {
    pub tables: Vec<TableRef>,
    /// Each once, ordered by source and position.
    pub columns: Vec<ColumnRef>,
}

impl Usage {
    pub fn of(query: &mut Query) -> Self {
        let mut usage = Self::default();
        usage.query(query);
        usage.columns.sort_unstable_by_key(|column| (column.source.0, column.position));
        usage.columns.dedup();
        usage
    }
}

impl Visitor for Usage {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) => self.columns.push(column.clone()),
            _ => expr.walk(self),
        }
    }

    fn table(&mut self, table: &mut TableRef) {
        self.tables.push(table.clone());
    }
}

struct Completion<'u> {
    usage: &'u Usage,
    /// The engine lets a primary key stand for its whole row in GROUP BY, but not through a subquery.
    groups_by_key: bool,
}

impl Visitor for Completion<'_> {
    fn table(&mut self, table: &mut TableRef) {
        if let Some(guarded) = &mut table.guard {
            guarded.columns = self
                .usage
                .columns
                .iter()
                .filter(|column| column.source == table.id)
                .map(|column| column.position)
                .collect();
        }
    }

    fn query(&mut self, query: &mut Query) {
        if let (true, Body::Select(select)) = (self.groups_by_key, &mut query.body)
            && !select.group_by.is_empty()
        {
            let mut bare = BareColumns::default();
            let outputs = select.outputs.iter_mut().map(|output| &mut output.expr);
            outputs
                .chain(&mut select.having)
                .chain(query.order_by.iter_mut().map(|ordering| &mut ordering.key))
                .for_each(|expr| bare.expr(expr));
            let key_expr = |key: &'_ Expr| {
                if let Expr::Ordinal(at) = key { select.outputs[*at].expr.clone() } else { key.clone() }
            };
            let grouped: Vec<Expr> = select.group_by.iter().map(key_expr).collect();
            let is_grouped = |column: &ColumnRef, position: usize| {
                grouped.iter().any(|key| matches!(key, Expr::Column(key) if (key.source, key.position, key.masked) == (column.source, position, false)))
            };
            let is_guarded = |column: &ColumnRef| {
                self.usage.tables.iter().any(|table| table.id == column.source && table.guard.is_some())
            };
            let follows_key = |column: &ColumnRef| {
                let key = &column.table.primary_key;
                let can_group = column.masked
                    || column.column().data_type.kind != Kind::Json
                    || column.column().data_type.name == "jsonb";
                can_group
                    && is_guarded(column)
                    && !key.is_empty()
                    && key.iter().all(|position| is_grouped(column, *position))
            };
            select.group_by.extend(bare.0.into_iter().filter(follows_key).map(Expr::Column));
        }
        query.walk(self);
    }
}

/// The columns outside aggregates.
#[derive(Default)]
struct BareColumns(Vec<ColumnRef>);

impl Visitor for BareColumns {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) if !self.0.contains(column) => self.0.push(column.clone()),
            Expr::Call(call) if call.is_aggregate() => {}
            _ => expr.walk(self),
        }
    }
}
