//! Whether a SELECT without GROUP BY reads a column beside an aggregate.
//!
//! When no row passes, that column should be NULL. MariaDB before its fix of MDEV-6768 gives the value of a row that it
//! had looked up by key, although a merged row filter then rejected the row.

use std::mem::replace;

use datagate_core::tree::{ColumnRef, Expr, Ordering, Query, Select, Source, SourceId, Visitor};

pub fn reads_beside_aggregate(select: &mut Select, order_by: &mut [Ordering]) -> bool {
    if !select.group_by.is_empty() {
        return false;
    }
    let mut reads = Reads::default();
    select.after_grouping(order_by).for_each(|expr| reads.expr(expr));
    reads.has_aggregate && reads.has_column
}

#[derive(Default)]
struct Reads {
    /// The sources of its subqueries.
    inner: Vec<SourceId>,
    in_subquery: bool,
    in_aggregate: bool,
    has_aggregate: bool,
    has_column: bool,
}

impl Visitor for Reads {
    fn query(&mut self, query: &mut Query) {
        let outer = replace(&mut self.in_subquery, true);
        query.walk(self);
        self.in_subquery = outer;
    }

    fn source(&mut self, source: &mut Source) {
        self.inner.extend(source.id());
        source.walk(self);
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Call(call) if call.is_aggregate() && !self.in_subquery => self.has_aggregate = true,
            Expr::Call(call) if call.is_aggregate() => {
                let outer = replace(&mut self.in_aggregate, true);
                expr.walk(self);
                self.in_aggregate = outer;
            }
            Expr::Column(ColumnRef { source, .. }) | Expr::Field(source, _) if !self.inner.contains(source) => {
                self.has_column = true;
                // A subquery's aggregate of an outer column belongs to the outer query.
                self.has_aggregate |= self.in_aggregate;
            }
            _ => expr.walk(self),
        }
    }
}
