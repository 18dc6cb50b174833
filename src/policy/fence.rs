//! Keeps a caller's expressions off hidden rows, without losing indexes.
//!
//! A planner may run any expression before the row filter, and an error raised by a hidden row would reveal it. Planners
//! also move expressions between joined tables, so the decision is made for the whole statement: either nothing in it
//! can fail and the fences come down, or they all stay and the conditions that cannot fail are copied inside.

use std::sync::Arc;

use datagate_core::catalog::Kind;
use datagate_core::grammar::Function;
use datagate_core::tree::{
    Body, Call, Callee, ColumnRef, Comparison, Expr, JoinKind, Query, Select, Source, SourceId, TableRef, Value,
    Visitor,
};

pub fn settle(query: &mut Query) {
    let mut hazards = Hazards { found: false, depth: 0 };
    hazards.query(query);
    if hazards.found { Copier.query(query) } else { Opener.query(query) }
}

fn plain_column(expr: &Expr) -> Option<&ColumnRef> {
    if let Expr::Column(column) = expr { Some(column).filter(|column| !column.masked) } else { None }
}

/// Whether the operand is a value of the column's own type.
fn fits(column: &ColumnRef, operand: &Expr) -> bool {
    let (Expr::Bound(value) | Expr::Parameter(_, value) | Expr::Literal(value)) = operand else { return false };
    match (column.column().data_type.kind, value) {
        (kind, Value::Integer(_)) => kind.is_number() || kind == Kind::Untyped,
        (kind, Value::Decimal(digits)) => {
            kind.is_number() && digits.as_str().len() < 30 && !digits.as_str().contains(['e', 'E'])
        }
        (Kind::Float32 | Kind::Float64, Value::Float(_))
        | (Kind::Boolean, Value::Boolean(_))
        | (Kind::Bytes, Value::Bytes(_)) => true,
        (kind, Value::Text(text) | Value::Instant(text)) if kind.is_dated() => {
            text.parse::<jiff::civil::DateTime>().is_ok()
        }
        (kind, Value::Text(_)) => kind.is_text() || kind == Kind::Uuid,
        _ => false,
    }
}

/// The column of a comparison with values, when it cannot fail and is never true for NULL.
fn tested_column(condition: &Expr) -> Option<&ColumnRef> {
    match condition {
        Expr::Compare(left, _, right) => {
            let test = |column, value| plain_column(column).filter(|column| fits(column, value));
            test(left, right).or_else(|| test(right, left))
        }
        Expr::Between(operands) => {
            plain_column(&operands[0]).filter(|column| operands[1..].iter().all(|value| fits(column, value)))
        }
        Expr::InList(operand, values) => {
            plain_column(operand).filter(|column| values.iter().all(|value| fits(column, value)))
        }
        _ => None,
    }
}

/// The two columns of an equality between the same types.
fn joined_columns(condition: &Expr) -> Option<[&ColumnRef; 2]> {
    let Expr::Compare(left, Comparison::Equal, right) = condition else { return None };
    let [left, right] = [plain_column(left)?, plain_column(right)?];
    let [one, other] = [left, right].map(|column| &column.column().data_type);
    let is_comparable = match one.kind {
        Kind::Integer => other.kind == Kind::Integer,
        Kind::Text | Kind::Uuid | Kind::Decimal | Kind::Date | Kind::Bytes => Arc::ptr_eq(one, other),
        _ => false,
    };
    is_comparable.then_some([left, right])
}

fn is_simple_aggregate(call: &Call) -> bool {
    let is_listed = matches!(
        call.callee,
        Callee::Listed(Function::COUNT | Function::MIN | Function::MAX | Function::SUM | Function::AVG)
    );
    is_listed && call.is_aggregate()
}

/// Looks for anything that could fail on some row.
struct Hazards {
    found: bool,
    /// How many queries enclose the current node.
    depth: usize,
}

impl Visitor for Hazards {
    fn query(&mut self, query: &mut Query) {
        self.depth += 1;
        match &mut query.body {
            // The outermost query computes on its aggregates only once every filter has run.
            Body::Select(select) if self.depth == 1 && query.with.is_empty() => {
                let outputs = select.outputs.iter_mut().map(|output| &mut output.expr);
                let late = outputs
                    .chain(&mut select.having)
                    .chain(query.order_by.iter_mut().map(|ordering| &mut ordering.key));
                late.for_each(|expr| self.after_grouping(expr));
                select.from.iter_mut().for_each(|source| self.source(source));
                select
                    .filter
                    .iter_mut()
                    .chain(&mut select.group_by)
                    .chain(&mut query.limit)
                    .chain(&mut query.offset)
                    .for_each(|expr| self.expr(expr));
                self.found |= matches!(select.distinct, datagate_core::tree::Distinct::On(_));
            }
            _ => query.walk(self),
        }
        self.depth -= 1;
    }

    fn source(&mut self, source: &mut Source) {
        self.found |= matches!(source, Source::Function { .. } | Source::JsonTable { .. });
        // A view's own expressions can fail, on whichever rows a join feeds it.
        self.found |= matches!(source, Source::Table(reference) if reference.table.kind != datagate_core::catalog::TableKind::Table);
        source.walk(self);
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(_)
            | Expr::Field(..)
            | Expr::Ordinal(_)
            | Expr::Keyword(_)
            | Expr::Bound(_)
            | Expr::Parameter(..)
            | Expr::Literal(_) => {}
            Expr::And(_)
            | Expr::Or(_)
            | Expr::Not(_)
            | Expr::IsNull(_)
            | Expr::Postfix(_, "IS NOT NULL")
            | Expr::Exists(_) => expr.walk(self),
            Expr::Call(call) if self.depth == 1 && is_simple_aggregate(call) => expr.walk(self),
            _ => self.found |= tested_column(expr).is_none() && joined_columns(expr).is_none(),
        }
    }
}

impl Hazards {
    fn after_grouping(&mut self, expr: &mut Expr) {
        let mut reads = RowReads { outside_aggregates: false, aggregates: vec![] };
        reads.expr(expr);
        if reads.outside_aggregates || reads.aggregates.is_empty() || matches!(expr, Expr::And(_) | Expr::Or(_)) {
            return self.expr(expr);
        }
        reads.aggregates.iter_mut().for_each(|aggregate| self.expr(aggregate));
    }
}

struct RowReads {
    outside_aggregates: bool,
    aggregates: Vec<Expr>,
}

impl Visitor for RowReads {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Call(call) if call.is_aggregate() => self.aggregates.push(expr.clone()),
            Expr::Column(_) | Expr::Field(..) | Expr::Alias(_) | Expr::Record(..) => self.outside_aggregates = true,
            _ => expr.walk(self),
        }
    }

    fn query(&mut self, _: &mut Query) {
        self.outside_aggregates = true;
    }
}

struct Opener;

impl Visitor for Opener {
    fn table(&mut self, table: &mut TableRef) {
        table.guard.iter_mut().for_each(|guarded| guarded.fenced = false);
    }
}

struct Copier;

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
            Source::Table(TableRef { id, guard: Some(guarded), .. }) => {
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
