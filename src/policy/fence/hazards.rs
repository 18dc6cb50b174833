//! Whether anything in a statement could fail on a hidden row.

use datagate_core::catalog::TableKind;
use datagate_core::grammar::Function;
use datagate_core::tree::{Body, Call, Callee, Distinct, Expr, Query, Source, TableRef, Visitor};

use super::safe_tests::{joined_columns, tested_column};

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

#[derive(Default)]
struct Hazards {
    found: bool,
    reads_large: bool,
    tables: usize,
    filters_by_subquery: bool,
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
                let late = outputs.chain(query.order_by.iter_mut().map(|ordering| &mut ordering.key));
                late.for_each(|expr| self.after_grouping(expr));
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
            Expr::Call(call) if self.depth == 1 && is_simple_aggregate(call) => expr.walk(self),
            _ => self.found |= tested_column(expr).is_none() && joined_columns(expr).is_none(),
        }
    }
}

impl Hazards {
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
