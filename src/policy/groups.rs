//! Keeps `GROUP BY key` working for a guarded table, whose subquery hides from the engine that it is a key.

use std::sync::Arc;

use datagate_core::dialect::Idiom;
use datagate_core::semantics::GroupRules;
use datagate_core::tree::{Body, CastType, ColumnRef, Expr, List, Ordering, Output, Query, Select, Visitor};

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
        let mut bare = vec![];
        each_bare_column(select, order_by, |column| {
            if !bare.contains(column) {
                bare.push(column.clone());
            }
            None
        });
        let mut keys = Keys::default();
        select.group_by.iter().for_each(|key| keys.add(key, &select.outputs, true));
        let is_guarded = |column: &ColumnRef| {
            self.usage.tables.iter().any(|table| table.id == column.source && table.guard.is_some())
        };
        let follows_key = |column: &ColumnRef| {
            let is_grouped = |position: &usize| {
                keys.in_every_set
                    .iter()
                    .any(|key| (key.source, key.position, key.masked) == (column.source, *position, false))
            };
            let key = &column.table.primary_key;
            !keys.in_any_set.contains(&column) && is_guarded(column) && !key.is_empty() && key.iter().all(is_grouped)
        };
        bare.retain(follows_key);
        // A type without equality is grouped as its text, and read back from that.
        let as_text = |column: &ColumnRef| {
            let can_group = column.masked || !(self.rules.lacks_equality)(&column.column().data_type);
            (!can_group).then(|| Expr::Idiom(Idiom::AsText, vec![Expr::Column(column.clone())]))
        };
        // A query's own SELECT is met twice, and the second time has these keys already.
        bare.retain(|column| as_text(column).is_none_or(|text| !select.group_by.contains(&text)));
        each_bare_column(select, order_by, |column| {
            let text = as_text(column).filter(|_| bare.contains(column))?;
            let data_type = Arc::clone(&column.column().data_type);
            Some(Expr::Cast(Box::new(text), CastType::OfColumn { data_type, dimensions: 0 }))
        });
        select.group_by.extend(bare.into_iter().map(|column| as_text(&column).unwrap_or(Expr::Column(column))));
    }
}

/// The columns that a SELECT is grouped by.
#[derive(Default)]
struct Keys<'s> {
    in_any_set: Vec<&'s ColumnRef>,
    /// Outside ROLLUP, CUBE and GROUPING SETS.
    in_every_set: Vec<&'s ColumnRef>,
}

impl<'s> Keys<'s> {
    fn add(&mut self, key: &'s Expr, outputs: &'s [Output], is_in_every_set: bool) {
        match key {
            Expr::Column(column) => {
                self.in_any_set.push(column);
                self.in_every_set.extend(is_in_every_set.then_some(column));
            }
            Expr::Ordinal(at) if outputs[*at].expr.is_bare_column() => {
                self.add(&outputs[*at].expr, outputs, is_in_every_set)
            }
            Expr::List(List::Array, _) => {}
            Expr::List(list, keys) => {
                keys.iter().for_each(|key| self.add(key, outputs, is_in_every_set && *list == List::Tuple))
            }
            _ => {}
        }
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
