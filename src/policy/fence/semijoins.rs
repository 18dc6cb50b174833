//! Stops MySQL from turning a subquery into a join where that would show a hidden row.
//!
//! - Inside an outer join, which a negated subquery also becomes, it can lose the subquery's conditions.
//! - It sorts a table's rows before it joins them to the row filter's tables, and a long hidden value fails the sort.
//! - It reads a row by key as it plans, and a hidden row then gives another plan than an absent one.

use std::mem::replace;
use std::sync::Arc;

use datagate_core::catalog::Table;
use datagate_core::tree::{
    ColumnRef, Comparison, Expr, Guard, JoinKind, Query, Select, Source, SourceId, TableRef, Visitor,
};

use super::safe_conditions::tested_column;

pub fn restrain(query: &mut Query) {
    Restrainer::default().query(query);
}

#[derive(Default)]
struct Restrainer {
    in_outer_join: bool,
    is_negated: bool,
    /// The CTEs that are read inside an outer join.
    joined_ctes: Vec<SourceId>,
}

impl Restrainer {
    fn within(&mut self, is_outer_join: bool, walk: impl FnOnce(&mut Self)) {
        let outer = (self.in_outer_join, replace(&mut self.is_negated, false));
        self.in_outer_join |= is_outer_join;
        walk(self);
        (self.in_outer_join, self.is_negated) = outer;
    }
}

impl Visitor for Restrainer {
    fn query(&mut self, query: &mut Query) {
        // Backwards, since a CTE is read by what follows it.
        let mut with = std::mem::take(&mut query.with);
        query.walk(self);
        for cte in with.iter_mut().rev() {
            self.within(self.joined_ctes.contains(&cte.id), |restrainer| restrainer.query(&mut cte.query));
        }
        query.with = with;
    }

    fn select(&mut self, select: &mut Select) {
        select.is_never_joined = self.in_outer_join;
        self.within(self.is_negated, |restrainer| select.walk(restrainer));
    }

    fn source(&mut self, source: &mut Source) {
        match source {
            Source::Cte { cte, .. } if self.in_outer_join => self.joined_ctes.push(*cte),
            Source::Join(join) if join.kind.is_outer() => {
                self.within(join.kind != JoinKind::Left, |restrainer| restrainer.source(&mut join.left));
                self.within(join.kind != JoinKind::Right, |restrainer| restrainer.source(&mut join.right));
                self.within(true, |restrainer| join.on.iter_mut().for_each(|on| restrainer.expr(on)));
            }
            _ => source.walk(self),
        }
    }

    fn table(&mut self, TableRef { table, guard, .. }: &mut TableRef) {
        let Some(guarded) = guard.as_mut().filter(|guarded| guarded.guard.filters_by_subquery) else { return };
        let is_replaced = match guarded.fenced {
            true => guarded.copied.iter().any(|test| may_fix_key(test, table, &guarded.guard)),
            false => self.in_outer_join,
        };
        let may_fail_sort = |position: &usize| table.columns[*position].may_fail_sort;
        if is_replaced {
            Arc::make_mut(&mut guarded.guard).row_filter = never_joined(&guarded.guard);
        } else if !guarded.fenced && guarded.columns.iter().chain(&guarded.guard.filter_columns).any(may_fail_sort) {
            // The first form can still lead the plan, while this one rejects a row as soon as it is read.
            guarded.copied.extend(never_joined(&guarded.guard));
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        let is_negated = match expr {
            Expr::And(_) | Expr::Exists(_) | Expr::InQuery(..) => self.is_negated,
            Expr::Subquery(_) => false,
            // NOT, IS FALSE and `<> ALL` are only some of the ways.
            _ => true,
        };
        let outer = replace(&mut self.is_negated, is_negated);
        if let Expr::Quantified { left, right, .. } = expr {
            self.expr(left);
            // This subquery gives rows, not a value.
            right.walk(self);
        } else {
            expr.walk(self);
        }
        self.is_negated = outer;
    }
}

fn never_joined(guard: &Guard) -> Option<Expr> {
    let mut filter = guard.row_filter.clone()?;
    Restrainer { in_outer_join: true, ..Restrainer::default() }.expr(&mut filter);
    Some(filter)
}

/// Whether a test could name one row of the table, or of one that its row filter leads to.
fn may_fix_key(test: &Expr, table: &Table, guard: &Guard) -> bool {
    let is_key = |column: &ColumnRef| {
        table.unique_keys.iter().flatten().chain(&guard.filter_columns).any(|at| *at == column.position)
    };
    match test {
        Expr::And(tests) | Expr::Or(tests) => tests.iter().any(|test| may_fix_key(test, table, guard)),
        Expr::Compare(_, Comparison::Equal, _) | Expr::InList(..) | Expr::Between(_) => {
            tested_column(test).is_some_and(is_key)
        }
        Expr::InQuery(operand, _) => matches!(&**operand, Expr::Column(column) if is_key(column)),
        _ => false,
    }
}
