//! Whether a statement may read a masked column again after grouping by it.
//!
//! A planner that has merged the mask into the query can then compute it from some other row than the group's.

use datagate_core::tree::{Expr, Query, Select, Visitor};

pub fn are_read_again(query: &mut Query) -> bool {
    let mut reads = LateReads::default();
    reads.query(query);
    reads.found
}

#[derive(Default)]
struct LateReads {
    in_having: bool,
    found: bool,
}

impl Visitor for LateReads {
    fn select(&mut self, select: &mut Select) {
        self.found |= select.with_rollup;
        let (mut having, outer) = (select.having.take(), self.in_having);
        select.walk(self);
        self.in_having = true;
        having.iter_mut().for_each(|having| self.expr(having));
        (select.having, self.in_having) = (having, outer);
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) => self.found |= self.in_having && column.masked,
            // A subquery's output can be a masked column.
            Expr::Field(..) => self.found |= self.in_having,
            Expr::Call(call) if self.in_having && call.is_aggregate() => {}
            _ => expr.walk(self),
        }
    }
}
