//! Whether anything in a statement could fail on a hidden row.

use std::collections::BTreeSet;
use std::mem::replace;

use datagate_core::catalog::TableKind;
use datagate_core::grammar::Function;
use datagate_core::tree::{Body, Call, Callee, Distinct, Expr, Output, Query, Source, TableRef, Value, Visitor};

use super::safe_conditions::{comparable_columns, tested_column, value_of};

pub fn can_fail(query: &mut Query) -> bool {
    let mut hazards = Hazards::default();
    hazards.query(query);
    // To join, SQLite may copy columns into a temporary index, before any filter that needs a subquery.
    hazards.found || (hazards.reads_large && hazards.tables > 1 && hazards.filters_by_subquery)
}

fn is_simple_aggregate(call: &Call) -> bool {
    let is_listed = matches!(
        call.callee,
        Callee::Listed(Function::COUNT | Function::MIN | Function::MAX | Function::SUM | Function::AVG)
    );
    is_listed && call.is_aggregate()
}

/// `key IN (SELECT key ...)`, which is a join.
fn is_key_list(operand: &Expr, query: &Query) -> bool {
    let Body::Select(select) = &query.body else { return false };
    matches!(select.outputs.as_slice(), [only] if comparable_columns(operand, &only.expr).is_some())
}

/// The only output of a query that gives exactly one row, if it is a simple aggregate of a column of its own.
fn lone_aggregate(query: &Query) -> Option<&Call> {
    let Body::Select(select) = &query.body else { return None };
    let ([Output { expr: Expr::Call(call), .. }], [Source::Table(table)]) = (&select.outputs[..], &select.from[..])
    else {
        return None;
    };
    let is_own = match call.arguments.as_slice() {
        [Expr::Column(column)] => column.source == table.id,
        [Expr::Keyword(_) | Expr::Literal(_)] => true,
        _ => false,
    };
    let is_alone = select.group_by.is_empty() && select.having.is_none() && query.order_by.is_empty();
    (is_own && is_alone && is_simple_aggregate(call) && call.filter.is_none()).then_some(call)
}

/// `(SELECT max(x) ...)` or its `min`, where `x` has the type of `column`.
fn is_extreme_like(column: &Expr, value: &Expr) -> bool {
    let Expr::Subquery(query) = value else { return false };
    lone_aggregate(query).is_some_and(|call| {
        matches!(call.callee, Callee::Listed(Function::MIN | Function::MAX))
            && comparable_columns(column, &call.arguments[0]).is_some()
    })
}

#[derive(Default)]
struct Hazards {
    found: bool,
    reads_large: bool,
    tables: usize,
    filters_by_subquery: bool,
    /// How many queries enclose the current node.
    depth: usize,
    /// The depth of the nearest subquery that gives one value. No planner merges it, so it aggregates filtered rows.
    value_depth: usize,
}

impl Visitor for Hazards {
    fn query(&mut self, query: &mut Query) {
        self.depth += 1;
        // A subquery meets a bad limit, or recurses too deep, only once a row makes it run.
        let is_count = |bound: &Expr| matches!(value_of(bound), Some(Value::Integer(0..)));
        self.found |= query.recursive || (self.depth > 1 && !query.limit.iter().chain(&query.offset).all(is_count));
        match &mut query.body {
            // The outermost query computes on its aggregates only once every filter has run.
            Body::Select(select) if self.depth == 1 && query.with.is_empty() => {
                // A planner may compute what it sorts or groups by before a join, and a row filter can be one.
                let keys = query.order_by.iter().map(|ordering| &ordering.key).chain(&select.group_by);
                let keys: BTreeSet<_> =
                    keys.filter_map(|key| if let Expr::Ordinal(at) = key { Some(*at) } else { None }).collect();
                let is_ordinary = select.distinct == Distinct::No;
                for (at, output) in select.outputs.iter_mut().enumerate() {
                    match is_ordinary && !keys.contains(&at) {
                        true => Projection(self).expr(&mut output.expr),
                        false => self.after_grouping(&mut output.expr),
                    }
                }
                query.order_by.iter_mut().for_each(|ordering| self.after_grouping(&mut ordering.key));
                select.having.iter_mut().for_each(|having| self.having(having));
                select.from.iter_mut().for_each(|source| self.source(source));
                select.group_by.iter_mut().for_each(|key| self.after_filtering(key));
                select
                    .filter
                    .iter_mut()
                    .chain(&mut query.limit)
                    .chain(&mut query.offset)
                    .for_each(|expr| self.expr(expr));
                self.found |= matches!(select.distinct, Distinct::On(_));
            }
            _ => query.walk(self),
        }
        self.depth -= 1;
    }

    fn source(&mut self, source: &mut Source) {
        self.found |= matches!(source, Source::Function { .. } | Source::JsonTable { .. });
        // A view's own expressions can fail, on whichever rows a join feeds it.
        self.found |= matches!(source, Source::Table(reference) if reference.table.kind != TableKind::Table);
        source.walk(self);
    }

    fn table(&mut self, table: &mut TableRef) {
        self.tables += 1;
        self.filters_by_subquery |= table.guard.as_ref().is_some_and(|guarded| guarded.guard.filters_by_subquery);
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) => {
                self.found |= column.column().generated_from.is_some() || column.column().may_be_too_large
            }
            Expr::Field(..)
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
            Expr::InQuery(operand, query) if is_key_list(operand, query) => expr.walk(self),
            Expr::Call(call) if [1, self.value_depth].contains(&self.depth) && is_simple_aggregate(call) => {
                expr.walk(self)
            }
            Expr::Compare(left, _, right) if comparable_columns(left, right).is_some() => {}
            Expr::Compare(left, _, right) if is_extreme_like(left, right) => {
                if let Expr::Subquery(query) = &mut **right {
                    self.subquery_for_a_value(query);
                }
            }
            _ => self.found |= tested_column(expr).is_none(),
        }
    }
}

impl Hazards {
    /// Any but a lone aggregate can give too many rows.
    fn subquery_for_a_value(&mut self, query: &mut Query) {
        self.found |= lone_aggregate(query).is_none();
        let outer = replace(&mut self.value_depth, self.depth + 1);
        self.query(query);
        self.value_depth = outer;
    }

    /// A bare output, sort key or group key of the outermost query is read only from rows that passed every filter.
    fn after_filtering(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) if column.column().generated_from.is_none() => {
                self.reads_large |= column.column().may_be_too_large
            }
            _ => self.expr(expr),
        }
    }

    /// A planner moves what needs no aggregate from HAVING to WHERE, so a bare column there is read early.
    fn having(&mut self, condition: &mut Expr) {
        if matches!(condition, Expr::Column(_)) { self.expr(condition) } else { self.after_grouping(condition) }
    }

    fn after_grouping(&mut self, expr: &mut Expr) {
        let mut reads = RowReads { outside_aggregates: false, aggregates: vec![] };
        reads.expr(expr);
        if reads.outside_aggregates || reads.aggregates.is_empty() || matches!(expr, Expr::And(_) | Expr::Or(_)) {
            return self.after_filtering(expr);
        }
        reads.aggregates.iter_mut().for_each(|aggregate| self.expr(aggregate));
    }
}

/// An output of the outermost query that is no key. It is computed last, from rows that have passed every condition.
struct Projection<'h>(&'h mut Hazards);

impl Visitor for Projection<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(_) => self.0.after_filtering(expr),
            Expr::Call(call) if call.is_aggregate() || call.over.is_some() => self.0.expr(expr),
            // A comparison with a subquery's rows can be pushed into it.
            Expr::InQuery(..) | Expr::Quantified { .. } | Expr::Exists(_) | Expr::Alias(_) => self.0.expr(expr),
            Expr::Subquery(query) => self.0.subquery_for_a_value(query),
            _ => expr.walk(self),
        }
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
