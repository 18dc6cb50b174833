//! Has the engine plan each saved query, since only the engine checks types and grouping.

use datagate_core::cell::Cell;
use datagate_core::driver::{Driver, Request, RowSink};
use datagate_core::error::Fault;

use crate::bind;
use crate::policy::{Finding, Masking, SavedQuery, Schema, Sealed};
use crate::reply::Refusal;

/// Nothing for a query that does not bind, which the exposure has already reported.
pub async fn try_out(saved: &SavedQuery, schema: &Schema, driver: &dyn Driver) -> Option<Finding> {
    let bound = bind::saved(saved, &bind::sample_values(saved), schema).ok()?;
    let sealed = Sealed::new(bound.query, schema.tables.dialect, Masking::AsPlanned);
    let request = Request { query: sealed.query(), explain: true, bounds: schema.rules.limits.bounds(usize::MAX) };
    let error = driver.run(request, &mut Discard).await.err()?;
    // Any other fault may come from the samples: no text fits every enum or pattern, and a number can make a zero.
    let is_certain = matches!(
        error.fault,
        Fault::Grouping
            | Fault::Window
            | Fault::TypeMismatch
            | Fault::Arguments
            | Fault::Collation
            | Fault::Unsupported
    );
    is_certain.then(|| Finding::error(saved.cannot_run(&Refusal::from(error))))
}

struct Discard;

impl RowSink for Discard {
    fn cell(&mut self, _: Cell<'_>) {}

    fn end_row(&mut self) -> bool {
        true
    }

    fn restart(&mut self) {}
}
