//! Comparisons, where a column gives its type to the values that it meets.

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::tree::{Comparison, Expr, ParameterKey, Value};
use sqlparser::ast;

use super::scope::Clause;
use super::{Binder, unsupported};
use crate::bind::Argument;
use crate::bind::input::LONGEST_LIST;
use crate::bind::values::{Target, plain_number};
use crate::reply::Result;

fn kind_of(expr: &Expr) -> Option<Kind> {
    let Expr::Column(column) = expr else { return None };
    Some(if column.masked { Kind::Text } else { column.column().data_type.kind })
}

/// Whether a column reads the text of a date or timestamp whole.
fn holds(column: Kind, dated: Kind) -> bool {
    column.is_text() || (column.is_dated() && (column != Kind::Date || dated == Kind::Date))
}

impl<'a> Binder<'a> {
    pub(super) fn count_comparison(&mut self) {
        self.comparisons += usize::from(self.clause() == Clause::Where);
    }

    pub(super) fn compare(&mut self, mut left: Expr, comparison: Comparison, mut right: Expr) -> Result<Expr> {
        self.count_comparison();
        self.align_moments(&mut [&mut left, &mut right]);
        self.adapt(&left, std::slice::from_mut(&mut right))?;
        self.adapt(&right, std::slice::from_mut(&mut left))?;
        Ok(left.compare(comparison, right))
    }

    pub(super) fn between(&mut self, mut operand: Expr, mut low: Expr, mut high: Expr) -> Result<Expr> {
        self.count_comparison();
        self.align_moments(&mut [&mut operand, &mut low, &mut high]);
        let mut ends = [low, high];
        self.adapt(&operand, &mut ends)?;
        let [low, high] = ends;
        Ok(Expr::Between(Box::new([operand, low, high])))
    }

    pub(super) fn is_in(&mut self, mut operand: Expr, target: &'a ast::InTarget) -> Result<Expr> {
        self.count_comparison();
        match target {
            ast::InTarget::Subquery(query) => Ok(Expr::InQuery(Box::new(operand), self.subquery(query)?)),
            ast::InTarget::List(items) => {
                let mut items = self.value_list(items)?;
                self.align_moments(&mut Vec::from_iter(items.iter_mut().chain([&mut operand])));
                self.adapt(&operand, &mut items)?;
                Ok(Expr::InList(Box::new(operand), items))
            }
            ast::InTarget::Unnest(_) | ast::InTarget::Table { .. } => {
                Err(unsupported("IN without parentheses", "Use IN (SELECT ...)."))
            }
        }
    }

    /// Where dates are text, a timestamp argument is compared as a moment, however the other side spells it.
    fn align_moments(&self, sides: &mut [&mut Expr]) {
        let is_moment = |side: &&mut Expr| matches!(side, Expr::Idiom(Idiom::AsDated(kind), _) if *kind != Kind::Date);
        if self.semantics.values.has_untyped_dates && sides.iter().any(is_moment) {
            for side in sides {
                **side = Expr::Idiom(Idiom::Instant, vec![std::mem::replace(side, Expr::never())]);
            }
        }
    }

    /// Binds the literals that meet a column in a row condition, and types the arguments that meet one anywhere.
    fn adapt(&mut self, operand: &Expr, values: &mut [Expr]) -> Result<()> {
        let kind = kind_of(operand);
        let has_own_literals = || matches!(operand, Expr::Column(column) if self.semantics.values.has_own_literals(&column.column().data_type));
        let can_bind = |value: &Expr| match (kind, value) {
            (Some(kind), Expr::Literal(Value::Integer(_))) => kind.is_number() && !has_own_literals(),
            (Some(kind), Expr::Literal(Value::Text(_))) => {
                kind == Kind::Text || self.semantics.values.binds_text_as_literal
            }
            _ => false,
        };
        let binds = matches!(self.clause(), Clause::Where | Clause::On)
            && values.len() <= LONGEST_LIST
            && values.iter().all(can_bind);
        for value in values {
            if let Some(number) = self.numeric_text(operand, value) {
                *value = self.text_or_number(operand, value.clone(), number)?;
            }
            match value {
                Expr::Literal(literal) if binds => *value = Expr::Bound(std::mem::replace(literal, Value::Null)),
                // Without its cast it is a test that cannot fail, which an index can serve behind a row filter.
                Expr::Idiom(Idiom::AsDated(own), operands) if kind.is_some_and(|kind| holds(kind, *own)) => {
                    if let [Expr::Parameter(key, given)] = operands.as_slice() {
                        *value = Expr::Parameter(ParameterKey { typed_as: kind, ..*key }, given.clone());
                    }
                }
                Expr::Parameter(ParameterKey { argument, typed_as: typed_as @ None }, given) => {
                    let typed = kind.filter(|kind| kind.is_number() || matches!(kind, Kind::Boolean | Kind::Bytes));
                    if let (Some(kind), Some(Argument::Text(text))) = (typed, self.arguments.get(*argument)) {
                        *given = Target { kind, enum_values: &[], rules: &self.semantics.values }
                            .convert(text)
                            .map_err(|refusal| refusal.at(format!("params[{argument}]")))?;
                        *typed_as = Some(kind);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The argument as text where the operand is text, and otherwise as a number.
    fn text_or_number(&mut self, operand: &Expr, text: Expr, number: Value) -> Result<Expr> {
        let mut operand = operand.clone();
        self.spend(operand.size())?;
        Ok(Expr::Idiom(Idiom::TextOrNumberLike, vec![operand, text, Expr::Bound(number)]))
    }

    /// Arguments are advertised as strings, which some engines never find equal to a computed number.
    fn numeric_text(&self, operand: &Expr, value: &Expr) -> Option<Value> {
        let (false, None | Some(Kind::Untyped), Expr::Parameter(key, _)) =
            (self.semantics.values.compares_text_to_numbers, kind_of(operand), value)
        else {
            return None;
        };
        if let Argument::Text(text) = self.arguments.get(key.argument)? { plain_number(text) } else { None }
    }
}
