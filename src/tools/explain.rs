//! `explain`: the engine's plan for a query, which is not run.

use datagate_core::cell::Cell;
use datagate_core::driver::RowSink;
use datagate_core::emit;
use datagate_core::tree::TableRef;

use super::json_schema::Definition;
use super::query;
use crate::bind;
use crate::bind::input::Object;
use crate::gateway::{Call, Freshness};
use crate::policy::Masking;
use crate::reply::{Answer, Heading, Page, Refusal, Result};

const MOST_LINES: usize = 2000;

pub fn definition() -> Definition {
    Definition::new("Show the plan of a SELECT without running it.", query::properties(), &["sql"])
}

pub async fn run(call: &mut Call<'_, '_>, arguments: Object) -> Result<Answer> {
    let (sql, parameters) = query::read(arguments)?;
    let (snapshot, sealed, ..) =
        call.compile(Freshness::Usual, Masking::AsPlanned, |schema| bind::query(&sql, &parameters, schema)).await?;
    call.note_query(&sealed, &snapshot.schema);
    let tables = &snapshot.schema.tables;
    let label = |reference: &TableRef| {
        let entry = tables
            .place_of(&reference.table.name)
            .map(|at| snapshot.schema.table(at))
            .filter(|entry| entry.explainable);
        let entry =
            entry.ok_or_else(|| Refusal::denied("A plan is not available for a table that the policy restricts."))?;
        Ok((emit::source_alias(reference.id, tables.dialect), entry.label.as_str()))
    };
    let labels = sealed.usage().tables.iter().map(label).collect::<Result<Vec<_>>>()?;
    let headings = Heading::all(&["plan"]);
    let mut table = call.table(&headings, Page { limit: MOST_LINES, offset: None });
    let outcome = call.explain(&sealed, table.bounds(), &mut Relabelled { sink: &mut table, labels }).await?;
    table.finish(outcome)
}

/// Puts the tables' names in place of their generated aliases.
struct Relabelled<'s> {
    sink: &'s mut dyn RowSink,
    labels: Vec<(String, &'s str)>,
}

impl RowSink for Relabelled<'_> {
    fn cell(&mut self, cell: Cell<'_>) {
        let (Cell::Text(plan) | Cell::Json(plan)) = cell else { return self.sink.cell(cell) };
        let is_separator = |character: char| !character.is_ascii_alphanumeric();
        let relabel = |piece: &'_ str| {
            let word = piece.trim_end_matches(is_separator);
            let label = self.labels.iter().find(|(alias, _)| alias == word).map_or(word, |(_, label)| label);
            [label, &piece[word.len()..]].concat()
        };
        self.sink.cell(Cell::Text(&plan.split_inclusive(is_separator).map(relabel).collect::<String>()));
    }

    fn end_row(&mut self) -> bool {
        self.sink.end_row()
    }

    fn restart(&mut self) {
        self.sink.restart();
    }
}
