//! A grouped query may read a column that a condition fixes to a literal, but not one that it fixes to a parameter.

use datagate_core::tree::{Expr, Ordering, Select, Value, Visitor};

/// Where the query reads a column that is no key, the literals of its conditions are written out after all.
pub fn keep_literals(select: &mut Select, order_by: &mut [Ordering]) {
    let keys: Vec<_> = select.group_keys().cloned().collect();
    let mut reads = Reads { keys: &keys, is_grouped: !keys.is_empty(), outside_keys: false };
    select.after_grouping(order_by).filter(|expr| !keys.contains(expr)).for_each(|expr| reads.expr(expr));
    if reads.is_grouped && reads.outside_keys {
        select.from.iter_mut().for_each(|source| Unbinder.source(source));
        select.filter.iter_mut().for_each(|filter| Unbinder.expr(filter));
    }
}

struct Reads<'k> {
    keys: &'k [Expr],
    is_grouped: bool,
    outside_keys: bool,
}

impl Visitor for Reads<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Call(call) if call.is_aggregate() => self.is_grouped = true,
            _ if expr.is_bare_column() => self.outside_keys = self.outside_keys || !self.keys.contains(expr),
            _ => expr.walk(self),
        }
    }
}

struct Unbinder;

impl Visitor for Unbinder {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Bound(value) => *expr = Expr::Literal(std::mem::replace(value, Value::Null)),
            _ => expr.walk(self),
        }
    }
}
