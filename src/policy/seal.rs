//! The last step before a driver: completing the guards of a bound query. Nothing else can be run.

use datagate_core::dialect::Dialect;
use datagate_core::tree::{Guarded, Query, TableRef, Visitor};

use super::{Usage, fence, groups, inline};

pub struct Sealed {
    query: Query,
    usage: Usage,
}

impl Sealed {
    pub fn new(mut query: Query, dialect: &dyn Dialect) -> Self {
        let usage = Usage::of(&mut query);
        let mut guards = usage.tables.iter().filter_map(|reference| reference.guard.as_ref()).peekable();
        if guards.peek().is_some() {
            let semantics = dialect.semantics();
            PassedColumns(&usage).query(&mut query);
            fence::settle(&mut query, guards.any(|guarded| guarded.guard.row_filter.is_some()), semantics);
            if semantics.groups.key_stands_for_row {
                groups::complete(&mut query, &usage, &semantics.groups);
            }
            if usage.tables.len() == 1 {
                inline::only_guard(&mut query);
            }
        }
        Self { query, usage }
    }

    pub fn query(&self) -> &Query {
        &self.query
    }

    pub fn usage(&self) -> &Usage {
        &self.usage
    }
}

/// Has each guard pass on the columns that are read from it, and drops one that is left with nothing to do.
struct PassedColumns<'u>(&'u Usage);

impl Visitor for PassedColumns<'_> {
    fn table(&mut self, table: &mut TableRef) {
        if let Some(guarded) = &mut table.guard {
            let read = self.0.columns.iter().filter(|column| column.source == table.id);
            guarded.columns = read.map(|column| column.position).collect();
        }
        table.guard.take_if(|Guarded { guard, columns, .. }| {
            guard.row_filter.is_none() && columns.iter().all(|position| guard.mask(*position).is_none())
        });
    }
}
