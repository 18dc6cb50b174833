//! What is known to hold for every row that a table contributes to a result, in conditions that cannot fail.

use datagate_core::catalog::{Kind, TableKind};
use datagate_core::semantics::ValueRules;
use datagate_core::tree::{
    ColumnRef, Comparison, Expr, Field, JoinKind, Output, Query, Select, Source, SourceId, TableRef, Value, Visitor,
};

use super::safe_conditions::{joined_columns, tested_column, tested_source, value_of};

const MOST_TESTS: usize = 128;
/// How many joins a test is carried across as a subquery.
const FURTHEST_JOIN: usize = 3;
/// Keeps the copies within every engine's limit on parameters.
const MOST_COPIED_NODES: usize = 5000;
/// What a subquery costs, with the guard inside it.
const SUBQUERY_NODES: usize = 200;

#[derive(Clone, PartialEq)]
pub struct Test {
    source: SourceId,
    /// The only column that it reads, if so.
    column: Option<ColumnRef>,
    /// It fixes a key, and so leaves few rows.
    pins: bool,
    pub condition: Expr,
}

/// For one SELECT and those around it.
pub struct Known<'r> {
    rules: &'r ValueRules,
    tables: Vec<TableRef>,
    tests: Vec<Test>,
    /// What holds for the first column holds for the second.
    equal: Vec<[ColumnRef; 2]>,
    spare_nodes: usize,
}

/// How much was known outside a SELECT.
pub struct Outer([usize; 3]);

/// The SELECT whose conditions are being read.
struct Own {
    sources: Vec<SourceId>,
    /// A condition rejects their rows of NULLs, so an outer join to one is an inner join.
    required: Vec<SourceId>,
    runs_for_each_row: bool,
}

impl<'r> Known<'r> {
    pub fn new(rules: &'r ValueRules) -> Self {
        Self { rules, tables: vec![], tests: vec![], equal: vec![], spare_nodes: MOST_COPIED_NODES }
    }

    pub fn enter(&mut self, select: &Select, runs_for_each_row: bool) -> Outer {
        let outer = Outer([self.tables.len(), self.tests.len(), self.equal.len()]);
        select.from.iter().for_each(|source| self.add_tables(source));
        let sources = self.tables[outer.0[0]..].iter().map(|table| table.id).collect();
        let mut own = Own { sources, required: vec![], runs_for_each_row };
        select.filter.iter().for_each(|filter| self.learn(filter, None, &mut own));
        select.from.iter().for_each(|source| self.learn_joins(source, &mut own));
        self.follow_keys();
        outer
    }

    pub fn leave(&mut self, Outer([tables, tests, equal]): Outer) {
        self.tables.truncate(tables);
        self.tests.truncate(tests);
        self.equal.truncate(equal);
    }

    /// A table's own tests, and that it has a partner among the narrowed rows of each table joined to it.
    pub fn narrowing(&mut self, source: SourceId) -> Vec<Test> {
        self.narrowing_along(source, &[])
    }

    fn add_tables(&mut self, source: &Source) {
        match source {
            Source::Table(table) => self.tables.push(table.clone()),
            Source::Join(join) => [&join.left, &join.right].into_iter().for_each(|side| self.add_tables(side)),
            _ => {}
        }
    }

    /// With `only`, the condition limits that source alone, as the ON of an outer join does.
    fn learn(&mut self, condition: &Expr, only: Option<SourceId>, own: &mut Own) {
        let limits = |source: SourceId, own: &Own| own.sources.contains(&source) && only.is_none_or(|it| it == source);
        if let Expr::And(conditions) = condition {
            conditions.iter().for_each(|condition| self.learn(condition, only, own));
        } else if let Some(source) = tested_source(condition).filter(|source| limits(*source, own)) {
            own.required.extend(only.is_none().then_some(source));
            self.tests.push(Test::new(source, tested_column(condition), condition.clone()));
        } else if let Some([one, other]) = joined_columns(condition) {
            for [from, to] in [[one, other], [other, one]] {
                if !limits(to.source, own) {
                    continue;
                }
                own.required.extend(only.is_none().then_some(to.source));
                if own.runs_for_each_row && !own.sources.contains(&from.source) {
                    self.tests.push(Test::new(to.source, Some(to), condition.clone()));
                } else if from.source != to.source
                    && [from, to].into_iter().all(|column| equal_values_are_alike(column, self.rules))
                {
                    self.equal.push([from.clone(), to.clone()]);
                }
            }
        }
    }

    fn learn_joins(&mut self, source: &Source, own: &mut Own) {
        let Source::Join(join) = source else { return };
        let (kept, optional) = match join.kind {
            JoinKind::Inner | JoinKind::Cross => {
                join.on.iter().for_each(|on| self.learn(on, None, own));
                return [&join.right, &join.left].into_iter().for_each(|side| self.learn_joins(side, own));
            }
            JoinKind::Left => (&join.left, &join.right),
            JoinKind::Right => (&join.right, &join.left),
            JoinKind::Full => return,
        };
        if let Source::Table(optional) = optional {
            let only = Some(optional.id).filter(|id| !own.required.contains(id));
            join.on.iter().for_each(|on| self.learn(on, only, own));
        }
        self.learn_joins(kept, own);
    }

    fn follow_keys(&mut self) {
        let mut next = 0;
        while let Some(test) = self.tests.get(next).filter(|_| self.tests.len() < MOST_TESTS) {
            let (Some(column), mut condition) = (test.column.clone(), test.condition.clone()) else {
                next += 1;
                continue;
            };
            let size = condition.size();
            // A quoted number takes the type of its column, and may not fit a narrower one.
            let fits = |to: &ColumnRef| to.column().data_type == column.column().data_type || !holds_text(&condition);
            for [_, to] in self.equal.iter().filter(|[from, to]| *from == column && fits(to)) {
                if !spend(&mut self.spare_nodes, size) {
                    return;
                }
                let moved = rewritten(condition.clone(), |read| {
                    if *read == column {
                        *read = to.clone();
                    }
                });
                let moved = Test::new(to.source, Some(to), moved);
                if !self.tests.contains(&moved) {
                    self.tests.push(moved);
                }
            }
            next += 1;
        }
    }

    /// `path` holds the tables that are waiting for this one's tests.
    fn narrowing_along(&mut self, source: SourceId, path: &[SourceId]) -> Vec<Test> {
        let mut tests: Vec<_> = self.tests.iter().filter(|test| test.source == source).cloned().collect();
        if path.len() == FURTHEST_JOIN || tests.iter().any(|test| test.pins) {
            return tests;
        }
        let path = [path, &[source]].concat();
        let joins = self.equal.iter().filter(|[from, to]| to.source == source && !path.contains(&from.source));
        for [from, to] in joins.cloned().collect::<Vec<_>>() {
            tests.extend(self.has_partner(from, to, &path));
        }
        tests
    }

    /// `to IN (SELECT from ...)`, where that is likely to save more than it costs.
    fn has_partner(&mut self, from: ColumnRef, to: ColumnRef, path: &[SourceId]) -> Option<Test> {
        // A view's own expressions can fail.
        let is_plain = |table: &&TableRef| table.id == from.source && table.table.kind == TableKind::Table;
        let mut table = self.tables.iter().find(is_plain)?.clone();
        spend(&mut self.spare_nodes, 1).then_some(())?;
        let mut tests = self.narrowing_along(from.source, path);
        let pins = tests.iter().any(|test| test.pins);
        // A test of the key alone has crossed the join already.
        let adds_something = tests.iter().any(|test| test.column.as_ref() != Some(&from));
        let size = SUBQUERY_NODES + tests.iter_mut().map(|test| test.condition.size()).sum::<usize>();
        (adds_something && (pins || is_unique(&from)) && spend(&mut self.spare_nodes, size)).then_some(())?;
        table.guard.iter_mut().for_each(|guarded| guarded.fenced = false);
        let select = Select {
            outputs: vec![Output { expr: Expr::Column(from), field: Field::Generated(0) }],
            from: vec![Source::Table(table)],
            filter: Expr::all(tests.into_iter().map(|test| test.condition).collect()),
            ..Select::default()
        };
        let source = to.source;
        let condition = Expr::InQuery(Box::new(Expr::Column(to)), Box::new(Query::from(select)));
        Some(Test { source, column: None, pins, condition })
    }
}

impl Test {
    fn new(source: SourceId, column: Option<&ColumnRef>, condition: Expr) -> Self {
        let is_equality =
            matches!(condition, Expr::Compare(_, Comparison::Equal, _) | Expr::InList(..) | Expr::Quantified { .. });
        let is_key = |column: &ColumnRef| {
            is_unique(column) || column.table.foreign_keys.iter().any(|key| key.columns == [column.position])
        };
        Self { source, column: column.cloned(), pins: is_equality && column.is_some_and(is_key), condition }
    }
}

fn is_unique(column: &ColumnRef) -> bool {
    column.table.unique_keys.iter().any(|key| *key == [column.position])
}

/// Whether two equal values of the column's type pass the same tests.
fn equal_values_are_alike(column: &ColumnRef, rules: &ValueRules) -> bool {
    let data_type = &column.column().data_type;
    match data_type.kind {
        // In SQLite such a column can hold text.
        Kind::Integer => data_type.collation.is_none() && !rules.has_own_literals(data_type),
        Kind::Text => data_type.collation.is_some(),
        kind => kind == Kind::Uuid,
    }
}

fn holds_text(test: &Expr) -> bool {
    match test {
        Expr::Compare(left, _, right) | Expr::Quantified { left, right, .. } => holds_text(left) || holds_text(right),
        Expr::Between(operands) => operands.iter().any(holds_text),
        Expr::InList(_, values) | Expr::List(_, values) => values.iter().any(holds_text),
        _ => matches!(value_of(test), Some(Value::Text(_))),
    }
}

fn spend(spare: &mut usize, cost: usize) -> bool {
    spare.checked_sub(cost).map(|left| *spare = left).is_some()
}

pub fn rewritten(mut condition: Expr, change: impl Fn(&mut ColumnRef)) -> Expr {
    struct Rewrite<F>(F);

    impl<F: Fn(&mut ColumnRef)> Visitor for Rewrite<F> {
        fn expr(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Column(column) => self.0(column),
                _ => expr.walk(self),
            }
        }
    }

    Rewrite(change).expr(&mut condition);
    condition
}
