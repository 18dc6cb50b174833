//! Copies the conditions that cannot fail inside the fences, where indexes can serve them.

use datagate_core::catalog::Kind;
use datagate_core::tree::{ColumnRef, Expr, JoinKind, Select, Source, SourceId, TableRef, Visitor};

use super::safe_tests::{joined_columns, tested_column};

pub struct Copier;

impl Visitor for Copier {
    fn select(&mut self, select: &mut Select) {
        let mut known = Known::default();
        select.filter.iter().for_each(|filter| known.learn(filter, None));
        select.from.iter().for_each(|source| known.learn_joins(source));
        known.follow_keys();
        select.from.iter_mut().for_each(|source| known.copy_into(source));
        select.walk(self);
    }
}

/// What holds for every row that a SELECT's tables contribute to its result.
#[derive(Default)]
struct Known {
    tests: Vec<(ColumnRef, Expr)>,
    /// What holds for the first column holds for the second.
    equal: Vec<[ColumnRef; 2]>,
}

impl Known {
    const MOST_TESTS: usize = 128;

    /// With `only`, the condition limits that source alone, as the ON of a left join does.
    fn learn(&mut self, condition: &Expr, only: Option<SourceId>) {
        let limits = |column: &ColumnRef| only.is_none_or(|source| source == column.source);
        if let Expr::And(conditions) = condition {
            conditions.iter().for_each(|condition| self.learn(condition, only));
        } else if let Some(column) = tested_column(condition).filter(|column| limits(column)) {
            self.tests.push((column.clone(), condition.clone()));
        } else if let Some([one, other]) = joined_columns(condition)
            .filter(|[one, _]| matches!(one.column().data_type.kind, Kind::Integer | Kind::Uuid))
        {
            self.equal.extend(
                [[one, other], [other, one]]
                    .into_iter()
                    .filter(|[_, to]| limits(to))
                    .map(|pair| pair.map(Clone::clone)),
            );
        }
    }

    fn learn_joins(&mut self, source: &Source) {
        let Source::Join(join) = source else { return };
        match (join.kind, &join.right) {
            (JoinKind::Inner | JoinKind::Cross, right) => {
                join.on.iter().for_each(|on| self.learn(on, None));
                self.learn_joins(right);
            }
            (JoinKind::Left, Source::Table(right)) => join.on.iter().for_each(|on| self.learn(on, Some(right.id))),
            (JoinKind::Left, _) => {}
            (JoinKind::Right | JoinKind::Full, _) => return,
        }
        self.learn_joins(&join.left);
    }

    fn follow_keys(&mut self) {
        let mut next = 0;
        while let Some((column, test)) = self.tests.get(next).filter(|_| self.tests.len() < Self::MOST_TESTS).cloned() {
            for [_, to] in self.equal.iter().filter(|[from, _]| *from == column) {
                let moved = (to.clone(), retarget(&test, to));
                if !self.tests.contains(&moved) {
                    self.tests.push(moved);
                }
            }
            next += 1;
        }
    }

    fn copy_into(&self, source: &mut Source) {
        match source {
            Source::Table(TableRef { id, guard: Some(guarded), .. }) if guarded.fenced => {
                let own = self.tests.iter().filter(|(column, _)| column.source == *id);
                guarded.copied = own
                    .map(|(column, test)| retarget(test, &ColumnRef { source: SourceId::GUARDED, ..column.clone() }))
                    .collect();
            }
            Source::Join(join) => {
                self.copy_into(&mut join.left);
                self.copy_into(&mut join.right);
            }
            _ => {}
        }
    }
}

/// The same test of another column.
fn retarget(test: &Expr, to: &ColumnRef) -> Expr {
    struct Retarget<'c>(&'c ColumnRef);

    impl Visitor for Retarget<'_> {
        fn expr(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Column(column) => *column = self.0.clone(),
                _ => expr.walk(self),
            }
        }
    }

    let mut test = test.clone();
    Retarget(to).expr(&mut test);
    test
}
