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
mod safe_tests;
mod semijoins;
mod statistics;
mod ungrouped;

use datagate_core::semantics::Semantics;
use datagate_core::tree::{Query, TableRef, Visitor};

/// The guards must know the columns that they pass on.
pub fn settle(query: &mut Query, has_row_filter: bool, semantics: &Semantics) {
    let mut fences = Fences {
        around_filters: has_row_filter && hazards::can_fail(query),
        around_all: semantics.planner.misreads_merged_subqueries && merging::is_unsafe(query),
    };
    fences.query(query);
    if fences.around_filters || fences.around_all {
        copy::into_fences(query, semantics);
    }
    if fences.around_filters && semantics.planner.tests_statistics {
        statistics::hide(query);
    }
    if semantics.planner.has_unsafe_semijoins {
        semijoins::restrain(query);
    }
}

struct Fences {
    around_filters: bool,
    around_all: bool,
}

impl Visitor for Fences {
    fn table(&mut self, table: &mut TableRef) {
        if let Some(guarded) = &mut table.guard {
            guarded.fenced = self.around_all || (self.around_filters && guarded.guard.row_filter.is_some());
        }
    }
}
