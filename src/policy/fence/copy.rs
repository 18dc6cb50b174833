//! Copies the conditions that cannot fail inside the fences, where indexes can serve them.

use std::mem::replace;

use datagate_core::semantics::Semantics;
use datagate_core::tree::{Expr, Query, Select, Source, SourceId, Visitor};

use super::known::{Known, Test, rewritten};

pub fn into_fences(query: &mut Query, semantics: &Semantics) {
    let reruns_subqueries = semantics.planner.reruns_subqueries;
    Copier { reruns_subqueries, known: Known::new(&semantics.values), runs_for_each_row: false }.query(query);
}

struct Copier<'r> {
    reruns_subqueries: bool,
    known: Known<'r>,
    /// The SELECT being read is a subquery that the engine runs anew for each row of its parent.
    runs_for_each_row: bool,
}

impl Visitor for Copier<'_> {
    fn select(&mut self, select: &mut Select) {
        let outer = self.known.enter(select, self.runs_for_each_row);
        select.from.iter_mut().for_each(|source| self.copy_into(source));
        select.walk(self);
        self.known.leave(outer);
    }

    fn source(&mut self, source: &mut Source) {
        self.reading(matches!(source, Source::Derived { lateral: true, .. }), |copier| source.walk(copier));
    }

    fn expr(&mut self, expr: &mut Expr) {
        self.reading(matches!(expr, Expr::Subquery(_)), |copier| expr.walk(copier));
    }
}

impl Copier<'_> {
    fn reading(&mut self, is_row_subquery: bool, walk: impl FnOnce(&mut Self)) {
        let outer = replace(&mut self.runs_for_each_row, is_row_subquery && self.reruns_subqueries);
        walk(self);
        self.runs_for_each_row = outer;
    }

    fn copy_into(&mut self, source: &mut Source) {
        match source {
            Source::Table(table) => {
                let Some(guarded) = table.guard.as_mut().filter(|guarded| guarded.fenced) else { return };
                let inside = |test: Test| {
                    rewritten(test.condition, |column| {
                        if column.source == table.id {
                            column.source = SourceId::GUARDED;
                        }
                    })
                };
                guarded.copied = self.known.narrowing(table.id).into_iter().map(inside).collect();
            }
            Source::Join(join) => {
                self.copy_into(&mut join.left);
                self.copy_into(&mut join.right);
            }
            _ => {}
        }
    }
}
