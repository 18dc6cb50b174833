//! The closed list of conditions that cannot fail on any row.

use std::sync::Arc;

use datagate_core::catalog::Kind;
use datagate_core::tree::{ColumnRef, Comparison, Expr, List, SourceId, Value};

use super::moments::{is_date_text, is_moment};

/// A column that can be read on any row. A generated one may be computed as it is read.
fn plain_column(expr: &Expr) -> Option<&ColumnRef> {
    let Expr::Column(column) = expr else { return None };
    let stored = column.column();
    (!column.masked && stored.generated_from.is_none() && !stored.may_be_too_large).then_some(column)
}

pub fn value_of(expr: &Expr) -> Option<&Value> {
    let (Expr::Bound(value) | Expr::Parameter(_, value) | Expr::Literal(value)) = expr else { return None };
    Some(value)
}

/// Whether the operand is a value of the column's own type.
fn fits(column: &ColumnRef, operand: &Expr) -> bool {
    let kind = column.column().data_type.kind;
    let Some(value) = value_of(operand) else { return kind.is_dated() && is_moment(operand) };
    match (kind, value) {
        (kind, Value::Integer(_)) => kind.is_number() || kind == Kind::Untyped,
        (kind, Value::Decimal(digits)) => {
            kind.is_number() && digits.as_str().len() < 30 && !digits.as_str().contains(['e', 'E'])
        }
        (Kind::Float32 | Kind::Float64, Value::Float(_))
        | (Kind::Boolean | Kind::Flag, Value::Boolean(_))
        | (Kind::Bytes, Value::Bytes(_)) => true,
        (kind, Value::Text(text) | Value::Instant(text)) if kind.is_dated() => is_date_text(text),
        (Kind::Integer, Value::Text(text)) => text.parse::<i64>().is_ok(),
        (kind, Value::Text(_)) => kind.is_text() || kind == Kind::Uuid,
        _ => false,
    }
}

/// The column of a comparison with values, when it cannot fail and is never true for NULL.
pub fn tested_column(condition: &Expr) -> Option<&ColumnRef> {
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
        Expr::Quantified { left, operator: "=", all: false, right } => plain_column(left).filter(|column| {
            matches!(&**right, Expr::List(List::Array, values) if values.iter().all(|value| fits(column, value)))
        }),
        _ => None,
    }
}

/// The one table that such comparisons read, however they are combined.
pub fn tested_source(condition: &Expr) -> Option<SourceId> {
    match condition {
        Expr::And(conditions) | Expr::Or(conditions) => {
            let mut sources = conditions.iter().map(tested_source);
            sources.next()?.filter(|first| sources.all(|source| source == Some(*first)))
        }
        _ => tested_column(condition).map(|column| column.source),
    }
}

/// The two columns of an equality between the same types.
pub fn joined_columns(condition: &Expr) -> Option<[&ColumnRef; 2]> {
    let Expr::Compare(left, Comparison::Equal, right) = condition else { return None };
    comparable_columns(left, right)
}

pub fn comparable_columns<'e>(left: &'e Expr, right: &'e Expr) -> Option<[&'e ColumnRef; 2]> {
    let [left, right] = [plain_column(left)?, plain_column(right)?];
    let [one, other] = [left, right].map(|column| &column.column().data_type);
    let is_comparable = match one.kind {
        Kind::Integer => other.kind == Kind::Integer,
        Kind::Text | Kind::Uuid | Kind::Decimal | Kind::Bytes => Arc::ptr_eq(one, other),
        kind => kind.is_dated() && Arc::ptr_eq(one, other),
    };
    is_comparable.then_some([left, right])
}
