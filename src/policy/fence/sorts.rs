//! Whether a caller could choose the size of a record that the engine sorts, and that may hold a masked column.
//!
//! MySQL sorts the stored value of a masked column and masks it afterwards. A key that can be made to fill the sort buffer
//! would measure that value, by the size at which the sort fails.

use std::mem::replace;

use datagate_core::dialect::Idiom;
use datagate_core::grammar::Function;
use datagate_core::semantics::PlannerRules;
use datagate_core::tree::{Body, Callee, Distinct, Expr, Ordering, Query, Select, Source, Value, Visitor};

use super::safe_conditions::value_of;

/// Together these bound what a caller can add to a record at some tens of kilobytes.
const MOST_NODES: usize = 200;
const NODES_A_TEXT: usize = 8;
const LONGEST_TEXT: usize = 64;

pub fn can_be_padded(query: &mut Query, rules: &PlannerRules) -> bool {
    let mut sorts = Sorts { never_longer: rules.never_longer, ..Sorts::default() };
    sorts.query(query);
    sorts.can_be_padded
}

#[derive(Default)]
struct Sorts {
    never_longer: &'static [&'static str],
    can_be_padded: bool,
    /// Of the query or SELECT being read.
    may_read_mask: bool,
}

impl Sorts {
    fn judge(&mut self, has_padding: bool, walk: impl FnOnce(&mut Self)) {
        let outer = replace(&mut self.may_read_mask, false);
        walk(self);
        self.can_be_padded |= has_padding && self.may_read_mask;
        self.may_read_mask |= outer;
    }

    fn has_padding(&self, select: &mut Select, order_by: &mut [Ordering]) -> bool {
        let mut record = Record { never_longer: self.never_longer, ..Record::default() };
        if select.group_by.is_empty() && select.distinct == Distinct::No {
            for Ordering { key, .. } in order_by {
                record.expr(if let Expr::Ordinal(at) = key { &mut select.outputs[*at].expr } else { key });
            }
        } else {
            // The records of a grouping can hold its outputs as well.
            select.group_by.iter_mut().for_each(|key| record.expr(key));
            select.after_grouping(order_by).for_each(|expr| record.expr(expr));
        }
        record.has_long_part || (record.has_long_column && record.is_computed) || record.nodes > MOST_NODES
    }
}

impl Visitor for Sorts {
    fn query(&mut self, query: &mut Query) {
        let has_padding = match &mut query.body {
            Body::Select(select) => self.has_padding(select, &mut query.order_by),
            _ => !query.order_by.is_empty(),
        };
        self.judge(has_padding, |sorts| query.walk(sorts));
    }

    fn select(&mut self, select: &mut Select) {
        self.judge(self.has_padding(select, &mut []), |sorts| select.walk(sorts));
    }

    fn source(&mut self, source: &mut Source) {
        self.may_read_mask |= matches!(source, Source::Cte { .. });
        source.walk(self);
    }

    fn expr(&mut self, expr: &mut Expr) {
        self.may_read_mask |= matches!(expr, Expr::Column(column) if column.masked);
        expr.walk(self);
    }
}

#[derive(Default)]
struct Record {
    never_longer: &'static [&'static str],
    nodes: usize,
    has_long_part: bool,
    has_long_column: bool,
    /// Bare columns alone give a caller no way to repeat one, or to trim the size.
    is_computed: bool,
}

impl Visitor for Record {
    fn expr(&mut self, expr: &mut Expr) {
        self.nodes += 1;
        self.is_computed |= !matches!(expr, Expr::Column(_) | Expr::Ordinal(_));
        match expr {
            Expr::Column(read) => {
                self.has_long_column |= read.column().may_fail_sort;
                self.nodes += if read.column().data_type.kind.is_text() { NODES_A_TEXT } else { 0 };
            }
            Expr::Ordinal(_) => {}
            Expr::Call(call) => match call.callee {
                Callee::Listed(Function::COUNT | Function::SUM | Function::AVG) => {}
                Callee::Listed(function) if self.never_longer.contains(&function.name) => expr.walk(self),
                _ => self.has_long_part = true,
            },
            Expr::And(_) | Expr::Or(_) | Expr::Not(_) | Expr::IsNull(_) | Expr::Compare(..) => expr.walk(self),
            Expr::Infix(_, "+" | "-" | "*" | "/", _) => expr.walk(self),
            Expr::Idiom(Idiom::Bucket(_) | Idiom::InUtc | Idiom::FromUtc | Idiom::Exact, _) => expr.walk(self),
            _ => {
                self.has_long_part |= match value_of(expr) {
                    Some(Value::Text(text)) => text.len() > LONGEST_TEXT,
                    Some(Value::Bytes(_)) | None => true,
                    Some(_) => false,
                }
            }
        }
    }
}
