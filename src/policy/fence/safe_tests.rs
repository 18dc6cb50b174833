//! The closed list of conditions that cannot fail on any row.

use std::sync::Arc;

use datagate_core::catalog::Kind;
use datagate_core::tree::{ColumnRef, Comparison, Expr, Value};

/// A column that can be read on any row. A generated one may be computed as it is read.
fn plain_column(expr: &Expr) -> Option<&ColumnRef> {
    let Expr::Column(column) = expr else { return None };
    let stored = column.column();
    (!column.masked && stored.generated_from.is_none() && !stored.may_be_too_large).then_some(column)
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
        _ => None,
    }
}

/// The two columns of an equality between the same types.
pub fn joined_columns(condition: &Expr) -> Option<[&ColumnRef; 2]> {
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
