//! The last step before a driver: completing the guards of a bound query. Nothing else can be run.

use datagate_core::dialect::Dialect;
use datagate_core::tree::{Query, TableRef, Visitor};

use super::{Masking, Usage, fence, groups, inline};

pub struct Sealed {
    query: Query,
    usage: Usage,
    may_sort_unmasked: bool,
}

impl Sealed {
    pub fn new(mut query: Query, dialect: &dyn Dialect, masking: Masking) -> Self {
        let usage = Usage::of(&mut query);
        let mut may_sort_unmasked = false;
        if usage.guards().next().is_some() {
            let semantics = dialect.semantics();
            PassedColumns(&usage).query(&mut query);
            may_sort_unmasked = fence::settle(&mut query, &usage, masking, semantics);
            if semantics.groups.key_stands_for_row {
                groups::complete(&mut query, &usage, &semantics.groups);
            }
            if usage.tables.len() == 1 {
                inline::only_guard(&mut query);
            }
        }
        Self { query, usage, may_sort_unmasked }
    }

    /// If the engine runs out of memory, the cause may be the size of a value that is masked.
    pub fn may_sort_unmasked(&self) -> bool {
        self.may_sort_unmasked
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
        table.guard.take_if(|guarded| guarded.guard.row_filter.is_none() && !guarded.passes_mask());
    }
}
