//! What can take long in a single step, where an engine inside the process cannot be stopped.

use crate::catalog::{Table, TableKind};
use crate::dialect::Idiom;
use crate::tree::{Expr, Select};

/// Functions and pattern matches, on a value that may be large. Its operands are judged as they are written.
pub fn in_expr(expr: &Expr) -> bool {
    match expr {
        Expr::Call(call) => !call.is_aggregate() && call.over.is_none(),
        Expr::Infix(_, operator, _) => ["LIKE", "GLOB", "->", "->>"].iter().any(|slow| operator.ends_with(slow)),
        Expr::Form(..) => true,
        Expr::Idiom(idiom, _) => {
            matches!(idiom, Idiom::Like | Idiom::LikeExactly | Idiom::LikeIgnoringCase | Idiom::HasWord)
        }
        _ => false,
    }
}

/// Counting a whole table is one step.
pub fn in_select(select: &Select) -> bool {
    select.filter.is_none() && select.outputs.iter().any(|output| output.expr.holds_aggregate())
}

/// A view or a virtual table can hold any of the above.
pub fn in_table(table: &Table) -> bool {
    table.kind != TableKind::Table
}
