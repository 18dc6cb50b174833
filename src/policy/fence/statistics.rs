//! Keeps a caller's operators off the planner's sample of a column, which holds values of hidden rows.
//!
//! To estimate a condition PostgreSQL runs its operator on that sample, even through a fence. An operator that fails on
//! some values only, as LIKE does with a pattern that ends in a backslash, would reveal them.

use std::sync::Arc;

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::tree::{
    Callee, ColumnRef, Comparison, Expr, Form, Guard, Query, SourceId, TableRef, Value, Visitor,
};

use super::safe_tests::value_of;

/// They give no truth value, or cannot fail.
const HARMLESS: [&str; 14] = [
    "+",
    "-",
    "*",
    "/",
    "%",
    "^",
    "||",
    "->",
    "->>",
    "#>",
    "#>>",
    "AT TIME ZONE",
    "IS DISTINCT FROM",
    "IS NOT DISTINCT FROM",
];
const LIKES: [&str; 4] = ["LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE"];

/// Only where it must be, since a plan is worse without statistics.
pub fn hide(query: &mut Query) {
    let mut operators = Operators { can_fail: false };
    operators.query(query);
    if operators.can_fail {
        Hider.query(query);
    }
}

struct Operators {
    can_fail: bool,
}

impl Visitor for Operators {
    fn expr(&mut self, expr: &mut Expr) {
        self.can_fail |= match expr {
            Expr::Infix(_, operator, pattern) if LIKES.contains(operator) => {
                !matches!(value_of(pattern), Some(Value::Text(text)) if !text.contains('\\'))
            }
            Expr::Infix(_, operator, _) => !HARMLESS.contains(operator),
            Expr::Quantified { operator, .. } => Comparison::ALL.iter().all(|listed| listed.symbol() != *operator),
            Expr::Form(form, _) => *form == Form::Escaped,
            // Its body may take the place of the call.
            Expr::Call(call) => matches!(call.callee, Callee::Allowed(_)),
            _ => false,
        };
        expr.walk(self);
    }
}

struct Hider;

impl Visitor for Hider {
    fn table(&mut self, TableRef { table, guard, .. }: &mut TableRef) {
        let Some(guarded) = guard.as_mut().filter(|guarded| guarded.guard.row_filter.is_some()) else { return };
        let mut guard = Guard::clone(&guarded.guard);
        for &position in &guarded.columns {
            let kind = table.columns[position].data_type.kind;
            let is_only_compared = kind.is_number() || kind.is_dated() || matches!(kind, Kind::Uuid | Kind::Boolean);
            if !is_only_compared && guard.mask(position).is_none() {
                let column = ColumnRef { source: SourceId::GUARDED, table: Arc::clone(table), position, masked: false };
                guard.masks.push((position, Expr::Idiom(Idiom::WithoutStatistics, vec![Expr::Column(column)])));
            }
        }
        guarded.guard = Arc::new(guard);
    }
}
