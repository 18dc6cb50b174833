//! Applies the guard of a plain look-up in the statement itself, as a planner would.
//!
//! MySQL and MariaDB resolve a subquery anew on every run, which can add a tenth to a look-up by key.

use datagate_core::tree::{Body, ColumnRef, Distinct, Expr, Guard, Ordering, Query, Select, Source, SourceId, Visitor};

/// The statement must read no other table.
pub fn only_guard(query: &mut Query) {
    let Body::Select(select) = &mut query.body else { return };
    let (true, [Source::Table(table)]) = (is_plain(select, &query.order_by), &mut select.from[..]) else { return };
    let Some(guarded) = table.guard.take_if(|guarded| !guarded.fenced && !guarded.guard.filters_by_subquery) else {
        return;
    };
    // Under its new name, a column that was missed fails the statement instead of being read without its mask.
    table.id = SourceId::GUARDED;
    Inliner(&guarded.guard).query(query);
    if let (Body::Select(select), Some(row_filter)) = (&mut query.body, &guarded.guard.row_filter) {
        select.filter = Expr::all([row_filter.clone()].into_iter().chain(select.filter.take()).collect());
    }
}

/// It lists columns, and only shows the masked ones. As an operand a mask could take another collation without its subquery.
fn is_plain(select: &mut Select, order_by: &[Ordering]) -> bool {
    let mut obstacles = Obstacles { found: false };
    select.filter.iter_mut().for_each(|filter| obstacles.expr(filter));
    let is_stored = |Ordering { key, .. }: &Ordering| {
        let key = if let Expr::Ordinal(at) = key { &select.outputs[*at].expr } else { key };
        matches!(key, Expr::Column(column) if !column.masked)
    };
    let is_grouped = !select.group_by.is_empty() || select.having.is_some() || select.distinct != Distinct::No;
    let lists_columns = select.outputs.iter().all(|output| output.expr.is_bare_column());
    !obstacles.found && !is_grouped && lists_columns && order_by.iter().all(is_stored)
}

/// Operands that need the subquery: a whole row, and whatever could be a mask.
struct Obstacles {
    found: bool,
}

impl Visitor for Obstacles {
    fn expr(&mut self, expr: &mut Expr) {
        self.found |= matches!(expr, Expr::Column(ColumnRef { masked: true, .. }) | Expr::Alias(_) | Expr::Record(..));
        expr.walk(self);
    }
}

struct Inliner<'g>(&'g Guard);

impl Visitor for Inliner<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        let Expr::Column(column) = expr else { return expr.walk(self) };
        match self.0.mask(column.position) {
            Some(mask) => *expr = mask.clone(),
            None => column.source = SourceId::GUARDED,
        }
    }
}
