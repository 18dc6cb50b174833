//! Keeps a caller's expressions off hidden rows, without losing indexes.
//!
//! A planner may run any expression before the row filter, and an error raised by a hidden row would reveal it. Planners
//! also move expressions between joined tables, so the decision is made for the whole statement: either nothing in it
//! can fail and the fences come down, or they all stay and the conditions that cannot fail are copied inside.

mod copy;
mod grouped_masks;
mod hazards;
mod safe_tests;

use datagate_core::semantics::GroupRules;
use datagate_core::tree::{Query, TableRef, Visitor};

/// The guards must know the columns that they pass on.
pub fn settle(query: &mut Query, has_row_filter: bool, rules: &GroupRules) {
    let mut fences = Fences {
        around_filters: has_row_filter && hazards::can_fail(query),
        around_masks: rules.misreads_merged_keys && grouped_masks::are_read_late(query),
    };
    fences.query(query);
    if fences.around_filters || fences.around_masks {
        copy::Copier.query(query);
    }
}

struct Fences {
    around_filters: bool,
    around_masks: bool,
}

impl Visitor for Fences {
    fn table(&mut self, table: &mut TableRef) {
        let Some(guarded) = &mut table.guard else { return };
        let passes_mask = || guarded.columns.iter().any(|position| guarded.guard.mask(*position).is_some());
        guarded.fenced =
            (self.around_filters && guarded.guard.row_filter.is_some()) || (self.around_masks && passes_mask());
    }
}
