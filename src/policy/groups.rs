//! Keeps `GROUP BY key` working for a guarded table, whose subquery hides from the engine that it is a key.

use std::sync::Arc;

use datagate_core::dialect::Idiom;
use datagate_core::semantics::GroupRules;
use datagate_core::tree::{CastType, ColumnRef, Expr, List, Ordering, Output, Query, Select, Visitor};

use super::Usage;

pub fn complete(query: &mut Query, usage: &Usage, rules: &GroupRules) {
    Completion { usage, rules }.query(query);
}

struct Completion<'u> {
    usage: &'u Usage,
    rules: &'u GroupRules,
}

impl Visitor for Completion<'_> {
    /// Where a guarded table is grouped by its primary key, adds the other columns that are read from it.
    fn sorted(&mut self, select: &mut Select, order_by: &mut [Ordering]) {
        if select.group_by.is_empty() {
            return;
        }
        let mut bare = vec![];
        each_bare_column(select, order_by, |column| {
            if !bare.contains(column) {
                bare.push(column.clone());
            }
            None
        });
        let is_guarded = |column: &ColumnRef| {
            self.usage.tables.iter().any(|table| table.id == column.source && table.guard.is_some())
        };
        let follows_key = |column: &ColumnRef| {
            let is_always_grouped = |position: &usize| {
                let is_meant =
                    |key: &ColumnRef| (key.source, key.position, key.masked) == (column.source, *position, false);
                select.group_by.iter().any(|key| groups_by(key, &select.outputs, &is_meant, true))
            };
            let is_a_key =
                || select.group_by.iter().any(|key| groups_by(key, &select.outputs, &|key| key == column, false));
            let key = &column.table.primary_key;
            is_guarded(column) && !key.is_empty() && key.iter().all(is_always_grouped) && !is_a_key()
        };
        bare.retain(follows_key);
        // A type without equality is grouped as its text, and read back from that.
        let as_text = |column: &ColumnRef| {
            let can_group = column.masked || !(self.rules.lacks_equality)(&column.column().data_type);
            (!can_group).then(|| Expr::Idiom(Idiom::AsText, vec![Expr::Column(column.clone())]))
        };
        each_bare_column(select, order_by, |column| {
            let text = as_text(column).filter(|_| bare.contains(column))?;
            let data_type = Arc::clone(&column.column().data_type);
            Some(Expr::Cast(Box::new(text), CastType::OfColumn { data_type, dimensions: 0 }))
        });
        select.group_by.extend(bare.into_iter().map(|column| as_text(&column).unwrap_or(Expr::Column(column))));
    }
}

/// Whether a group key holds the column in every one of its grouping sets, or in any.
fn groups_by(key: &Expr, outputs: &[Output], is_meant: &impl Fn(&ColumnRef) -> bool, in_every_set: bool) -> bool {
    let holds = |key: &Expr| groups_by(key, outputs, is_meant, in_every_set);
    match key {
        Expr::Column(column) => is_meant(column),
        Expr::Ordinal(at) => outputs[*at].expr.is_bare_column() && holds(&outputs[*at].expr),
        Expr::List(List::Array, _) => false,
        Expr::List(List::Rollup | List::Cube, _) if in_every_set => false,
        Expr::List(List::GroupingSets, sets) if in_every_set => sets.iter().all(holds),
        Expr::List(_, keys) => keys.iter().any(holds),
        _ => false,
    }
}

/// Visits the columns that are read after grouping, outside aggregates. `visit` may give what takes a column's place.
fn each_bare_column(select: &mut Select, order_by: &mut [Ordering], visit: impl FnMut(&ColumnRef) -> Option<Expr>) {
    struct BareColumns<F> {
        visit: F,
        in_subquery: bool,
    }

    impl<F: FnMut(&ColumnRef) -> Option<Expr>> Visitor for BareColumns<F> {
        fn query(&mut self, query: &mut Query) {
            let outer = std::mem::replace(&mut self.in_subquery, true);
            query.walk(self);
            self.in_subquery = outer;
        }

        fn expr(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Column(column) => {
                    if let Some(other) = (self.visit)(column) {
                        *expr = other;
                    }
                }
                // A subquery's aggregate, and the arguments before WITHIN GROUP, are read after grouping.
                Expr::Call(call) if call.is_aggregate() && !self.in_subquery && call.within_group.is_empty() => {}
                _ => expr.walk(self),
            }
        }
    }

    let mut bare = BareColumns { visit, in_subquery: false };
    select.after_grouping(order_by).for_each(|expr| bare.expr(expr));
}
