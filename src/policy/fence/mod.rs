//! Keeps a caller's expressions off hidden rows, without losing indexes.
//!
//! A planner may run any expression before the row filter, and an error raised by a hidden row would reveal it. Planners
//! also move expressions between joined tables, so the decision is made for the whole statement: either nothing in it
//! can fail and the fences come down, or they all stay and the conditions that cannot fail are copied inside.

mod copy;
mod hazards;
mod safe_tests;

use datagate_core::tree::{Query, TableRef, Visitor};

pub fn settle(query: &mut Query) {
    if hazards::can_fail(query) { copy::Copier.query(query) } else { Opener.query(query) }
}

struct Opener;

impl Visitor for Opener {
    fn table(&mut self, table: &mut TableRef) {
        table.guard.iter_mut().for_each(|guarded| guarded.fenced = false);
    }
}
