//! Keeps `GROUP BY key` working for a guarded table, whose subquery hides from the engine that it is a key.

use datagate_core::catalog::Kind;
use datagate_core::semantics::GroupRules;
use datagate_core::tree::{Body, ColumnRef, Expr, Ordering, Query, Select, Visitor};

use super::Usage;

pub fn complete(query: &mut Query, usage: &Usage, rules: &GroupRules) {
    Completion { usage, rules }.query(query);
}

struct Completion<'u> {
    usage: &'u Usage,
    rules: &'u GroupRules,
}

impl Visitor for Completion<'_> {
    fn query(&mut self, query: &mut Query) {
        if let Body::Select(select) = &mut query.body {
            self.complete_groups(select, &mut query.order_by);
        }
        query.walk(self);
    }

    fn select(&mut self, select: &mut Select) {
        self.complete_groups(select, &mut []);
        select.walk(self);
    }
}

impl Completion<'_> {
    /// Where a guarded table is grouped by its primary key, adds the other columns that are read from it.
    fn complete_groups(&self, select: &mut Select, order_by: &mut [Ordering]) {
        if select.group_by.is_empty() {
            return;
        }
        let mut bare = BareColumns::default();
        let outputs = select.outputs.iter_mut().map(|output| &mut output.expr);
        outputs
            .chain(&mut select.having)
            .chain(order_by.iter_mut().map(|ordering| &mut ordering.key))
            .for_each(|expr| bare.expr(expr));
        let grouped: Vec<_> =
            select.group_keys().filter_map(|key| if let Expr::Column(key) = key { Some(key) } else { None }).collect();
        let is_guarded = |column: &ColumnRef| {
            self.usage.tables.iter().any(|table| table.id == column.source && table.guard.is_some())
        };
        let follows_key = |column: &ColumnRef| {
            let is_grouped = |position: &usize| {
                grouped.iter().any(|key| (key.source, key.position, key.masked) == (column.source, *position, false))
            };
            let (key, data_type) = (&column.table.primary_key, &column.column().data_type);
            let can_group = column.masked
                || data_type.kind != Kind::Json
                || self.rules.comparable_json_type == Some(&data_type.name);
            can_group
                && !grouped.contains(&column)
                && is_guarded(column)
                && !key.is_empty()
                && key.iter().all(is_grouped)
        };
        let added: Vec<_> = bare.0.into_iter().filter(follows_key).map(Expr::Column).collect();
        select.group_by.extend(added);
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
