//! Keeps a caller's expressions off hidden rows, without losing indexes.
//!
//! A planner may run any expression before the row filter, and an error raised by a hidden row would reveal it. Planners
//! also move expressions between joined tables, so the decision is made for the whole statement: either nothing in it
//! can fail and the fences come down, or they all stay and the conditions that cannot fail are copied inside.

mod copy;
mod hazards;
mod known;
mod merging;
mod moments;
mod safe_conditions;
mod semijoins;
mod sorts;
mod statistics;
mod ungrouped;

use datagate_core::semantics::Semantics;
use datagate_core::tree::{Query, TableRef, Visitor};

use super::Usage;

#[derive(Clone, Copy, PartialEq)]
pub enum Masking {
    /// The planner may compute a mask whenever that is safe.
    AsPlanned,
    /// Before anything else is done with its row.
    First,
}

/// The guards must know the columns that they pass on. Returns whether a masked value could still be sorted as stored.
pub fn settle(query: &mut Query, usage: &Usage, masking: Masking, semantics: &Semantics) -> bool {
    let has_row_filter = usage.guards().any(|guard| guard.row_filter.is_some());
    let sorts_before_masking =
        semantics.planner.sorts_before_masking && usage.columns.iter().any(|column| column.masked);
    let mut fences = Fences {
        has_merged_mask: false,
        around_masks: masking == Masking::First
            || (sorts_before_masking && sorts::can_be_padded(query, &semantics.planner)),
        around_filters: has_row_filter && hazards::can_fail(query),
        around_all: semantics.planner.misreads_merged_subqueries && merging::is_unsafe(query),
    };
    fences.query(query);
    if fences.around_masks || fences.around_filters || fences.around_all {
        copy::into_fences(query, semantics);
    }
    if fences.around_filters && semantics.planner.tests_statistics {
        statistics::hide(query, &semantics.planner);
    }
    if semantics.planner.has_unsafe_semijoins {
        semijoins::restrain(query);
    }
    sorts_before_masking && fences.has_merged_mask
}

struct Fences {
    has_merged_mask: bool,
    around_masks: bool,
    around_filters: bool,
    around_all: bool,
}

impl Visitor for Fences {
    fn table(&mut self, table: &mut TableRef) {
        if let Some(guarded) = &mut table.guard {
            guarded.fenced = self.around_all
                || (self.around_masks && guarded.passes_mask())
                || (self.around_filters && guarded.guard.row_filter.is_some());
            self.has_merged_mask |= !guarded.fenced && guarded.passes_mask();
        }
    }
}
