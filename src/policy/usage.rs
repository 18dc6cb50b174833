//! The tables and columns that a caller's query names.

use datagate_core::tree::{ColumnRef, Expr, Guard, Query, TableRef, Visitor};

#[derive(Default)]
pub struct Usage {
    pub tables: Vec<TableRef>,
    /// Each once, ordered by source and position.
    pub columns: Vec<ColumnRef>,
}

impl Usage {
    pub fn of(query: &mut Query) -> Self {
        let mut usage = Self::default();
        usage.query(query);
        usage.columns.sort_unstable_by_key(|column| (column.source.0, column.position));
        usage.columns.dedup();
        usage
    }

    pub fn guards(&self) -> impl Iterator<Item = &Guard> {
        self.tables.iter().filter_map(|reference| Some(&*reference.guard.as_ref()?.guard))
    }
}

impl Visitor for Usage {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Column(column) => self.columns.push(column.clone()),
            _ => expr.walk(self),
        }
    }

    fn table(&mut self, table: &mut TableRef) {
        self.tables.push(table.clone());
    }
}
