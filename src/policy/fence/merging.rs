//! Whether a statement has a shape that MySQL or MariaDB can answer wrongly once a guard is merged into it.
//!
//! They then read a column from another row than its group's or its window's, or miss that an outer join found no row.

use std::mem::replace;

use datagate_core::tree::{Distinct, Expr, Field, Ordering, Output, Query, Select, Source, Visitor};

use super::ungrouped::reads_beside_aggregate;

pub fn is_unsafe(query: &mut Query) -> bool {
    let mut shapes = Shapes::default();
    shapes.query(query);
    shapes.reads_late || (shapes.has_outer_join && shapes.aggregates_mask)
}

fn may_be_masked(output: &Output) -> bool {
    matches!(&output.expr, Expr::Field(..)) || matches!(&output.expr, Expr::Column(column) if column.masked)
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Elsewhere,
    GroupedOutput,
    Having,
    Aggregate,
}

#[derive(Default)]
struct Shapes {
    place: Place,
    /// The outputs that are nothing but an aggregate.
    aggregates: Vec<Field>,
    /// A window, a ROLLUP, a sorted DISTINCT of masks, or a column or subquery after grouping or beside an aggregate.
    reads_late: bool,
    has_outer_join: bool,
    aggregates_mask: bool,
}

impl Shapes {
    fn within(&mut self, place: Place, walk: impl FnOnce(&mut Self)) {
        let outer = replace(&mut self.place, place);
        walk(self);
        self.place = outer;
    }
}

impl Visitor for Shapes {
    fn query(&mut self, query: &mut Query) {
        self.reads_late |= matches!(self.place, Place::GroupedOutput | Place::Having);
        self.within(Place::Elsewhere, |shapes| query.walk(shapes));
    }

    fn sorted(&mut self, select: &mut Select, order_by: &mut [Ordering]) {
        self.reads_late |= select.with_rollup || reads_beside_aggregate(select, order_by);
        // MySQL 8.0 no longer sees that a key computed from a merged mask is among the outputs, and refuses.
        self.reads_late |=
            !order_by.is_empty() && select.distinct == Distinct::Rows && select.outputs.iter().any(may_be_masked);
    }

    fn select(&mut self, select: &mut Select) {
        select.from.iter_mut().for_each(|source| self.source(source));
        select.filter.iter_mut().chain(&mut select.group_by).for_each(|expr| self.expr(expr));
        let place = if select.group_by.is_empty() { Place::Elsewhere } else { Place::GroupedOutput };
        self.within(place, |shapes| select.outputs.iter_mut().for_each(|output| shapes.expr(&mut output.expr)));
        let aggregates =
            select.outputs.iter().filter(|output| matches!(&output.expr, Expr::Call(call) if call.is_aggregate()));
        self.aggregates.extend(aggregates.map(|output| output.field));
        self.within(Place::Having, |shapes| select.having.iter_mut().for_each(|having| shapes.expr(having)));
    }

    fn source(&mut self, source: &mut Source) {
        self.has_outer_join |= matches!(source, Source::Join(join) if join.kind.is_outer());
        source.walk(self);
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Call(call) if call.over.is_some() => self.reads_late = true,
            Expr::Call(call) if call.is_aggregate() => self.within(Place::Aggregate, |shapes| expr.walk(shapes)),
            Expr::Column(_) | Expr::Field(..) if self.place == Place::Having => self.reads_late = true,
            Expr::Alias(field) if self.place == Place::Having => self.reads_late |= !self.aggregates.contains(field),
            Expr::Column(column) => self.aggregates_mask |= self.place == Place::Aggregate && column.masked,
            // A subquery's output can be a masked column.
            Expr::Field(..) => self.aggregates_mask |= self.place == Place::Aggregate,
            _ => expr.walk(self),
        }
    }
}
