//! Whether a statement may read a masked column after grouping: in HAVING, in a subquery, or under ROLLUP.
//!
//! A planner that has merged the mask into the query can then compute it from some other row than the group's.

use std::mem::{replace, take};

use datagate_core::tree::{Expr, Field, Query, Select, Visitor};

pub fn are_read_late(query: &mut Query) -> bool {
    let mut reads = Reads::default();
    reads.query(query);
    reads.any_late
}

#[derive(Default)]
struct Reads {
    /// What has been walked may read a masked column outside an aggregate.
    masked: bool,
    masked_outputs: Vec<Field>,
    in_grouped_output: bool,
    any_late: bool,
}

impl Reads {
    fn finds_masked(&mut self, walk: impl FnOnce(&mut Self)) -> bool {
        let before = take(&mut self.masked);
        walk(self);
        let found = self.masked;
        self.masked |= before;
        found
    }
}

impl Visitor for Reads {
    fn query(&mut self, query: &mut Query) {
        let reads_masked = self.finds_masked(|reads| query.walk(reads));
        self.any_late |= reads_masked && self.in_grouped_output;
    }

    fn select(&mut self, select: &mut Select) {
        let outer = replace(&mut self.in_grouped_output, !select.group_by.is_empty());
        for output in &mut select.outputs {
            let is_masked = self.finds_masked(|reads| reads.expr(&mut output.expr));
            self.masked_outputs.extend(is_masked.then_some(output.field));
        }
        self.in_grouped_output = false;
        select.from.iter_mut().for_each(|source| self.source(source));
        select.filter.iter_mut().chain(&mut select.group_by).for_each(|expr| self.expr(expr));
        let in_having = self.finds_masked(|reads| select.having.iter_mut().for_each(|having| reads.expr(having)));
        self.any_late |= in_having || select.with_rollup;
        self.in_grouped_output = outer;
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) => self.masked |= column.masked,
            // The subquery that it comes from may stand later in the statement.
            Expr::Field(..) => self.masked = true,
            Expr::Alias(field) => self.masked |= self.masked_outputs.contains(field),
            Expr::Call(call) if call.is_aggregate() => {
                let before = self.masked;
                expr.walk(self);
                self.masked = before;
            }
            _ => expr.walk(self),
        }
    }
}
