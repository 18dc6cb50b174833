//! Keeps a caller's operators off the planner's sample of a column, which holds values of hidden rows.
//!
//! To estimate a condition PostgreSQL runs its operator on that sample, even through a fence. An operator that fails on
//! some values only, as LIKE does with a pattern that ends in a backslash, would reveal them.

use std::sync::Arc;

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::semantics::PlannerRules;
use datagate_core::tree::{Callee, ColumnRef, Comparison, Expr, Form, Query, SourceId, TableRef, Value, Visitor};

use super::safe_conditions::value_of;

const LIKES: [&str; 4] = ["LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE"];

/// Only where it must be, since a plan is worse without statistics.
pub fn hide(query: &mut Query, rules: &PlannerRules) {
    let mut operators = Operators { harmless: rules.harmless_operators, can_fail: false };
    operators.query(query);
    Hider { operators }.query(query);
}

struct Operators {
    harmless: &'static [&'static str],
    can_fail: bool,
}

impl Visitor for Operators {
    fn expr(&mut self, expr: &mut Expr) {
        self.can_fail |= match expr {
            Expr::Infix(_, operator, pattern) if LIKES.contains(operator) => {
                !matches!(value_of(pattern), Some(Value::Text(text)) if !text.contains('\\'))
            }
            Expr::Infix(_, operator, _) => !self.harmless.contains(operator),
            Expr::Quantified { operator, .. } => Comparison::ALL.iter().all(|listed| listed.symbol() != *operator),
            Expr::Form(form, _) => *form == Form::Escaped,
            // Its body may take the place of the call.
            Expr::Call(call) => matches!(call.callee, Callee::Allowed(_)),
            _ => false,
        };
        expr.walk(self);
    }
}

struct Hider {
    operators: Operators,
}

impl Hider {
    fn hides(&self, kind: Kind) -> bool {
        match kind {
            // Even a comparison of records or ranges can fail on some values.
            Kind::Array | Kind::Other => true,
            Kind::Text | Kind::Bytes | Kind::Json => self.operators.can_fail,
            _ => false,
        }
    }
}

impl Visitor for Hider {
    fn table(&mut self, TableRef { table, guard, .. }: &mut TableRef) {
        let Some(guarded) = guard.as_mut().filter(|guarded| guarded.guard.row_filter.is_some()) else { return };
        for &position in &guarded.columns {
            if self.hides(table.columns[position].data_type.kind) && guarded.guard.mask(position).is_none() {
                let column = ColumnRef { source: SourceId::GUARDED, table: Arc::clone(table), position, masked: false };
                let hidden = Expr::Idiom(Idiom::WithoutStatistics, vec![Expr::Column(column)]);
                Arc::make_mut(&mut guarded.guard).masks.push((position, hidden));
            }
        }
    }
}
