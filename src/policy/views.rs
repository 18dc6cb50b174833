//! Views, judged by binding their definitions.

use std::collections::BTreeSet;

use datagate_core::catalog::Table;

use super::expose::Draft;
use super::{Finding, Schema, Usage};
use crate::bind;

/// The places of tables, and of columns with their tables.
type Reads = (Vec<usize>, Vec<(usize, usize)>);

/// A wildcard exposes a view only if all that it reads is exposed without restriction.
///
/// The definition is bound against the raw schema. Against the exposed one, `*` would skip hidden columns and a hidden
/// name could resolve to something else, while the engine would still read them.
pub fn judge(drafts: &mut [Draft<'_>], raw: &Schema, findings: &mut Vec<Finding>) {
    let candidates =
        drafts.iter().enumerate().filter(|(_, draft)| draft.table.kind.is_view() && draft.hidden_because.is_none());
    let mut pending: Vec<_> = candidates.map(|(at, draft)| (at, reads(draft, raw))).collect();
    let mut is_safe = vec![false; drafts.len()];
    loop {
        let before = pending.len();
        pending.retain(|(at, reads)| {
            let Some((tables, columns)) = reads else { return true };
            let is_open = |table: &usize| {
                let draft = &drafts[*table];
                let is_settled = draft.is_named
                    || is_safe[*table]
                    || (!draft.table.kind.is_view() && draft.table.mirrors.is_empty());
                is_settled && draft.shows_every_row()
            };
            is_safe[*at] = tables.iter().all(is_open)
                && columns.iter().all(|(table, position)| drafts[*table].is_plain(*position));
            drafts[*at].shows_definition = is_safe[*at] && drafts[*at].is_wholly_exposed();
            drafts[*at].explainable =
                drafts[*at].shows_definition && tables.iter().all(|table| drafts[*table].explainable);
            !is_safe[*at]
        });
        if pending.len() == before {
            break;
        }
    }
    let restricts_anything =
        !pending.is_empty() && drafts.iter().any(|draft| draft.withholds_rows() || !draft.has_only_plain_columns());
    for (at, reads) in pending {
        if drafts[at].is_named {
            let bypassed = match reads.and_then(|reads| through_inner_views(reads, drafts, raw)) {
                Some(reads) => bypassed_rules(drafts, reads),
                None => Vec::from_iter(restricts_anything.then(|| "what cannot be checked".to_owned())),
            };
            findings.extend(bypassed.into_iter().map(|what| {
                Finding::warning(format!("the view {} reads {what}; no rule applies inside it", raw.table(at).label))
            }));
        } else {
            let why = if reads.is_some() {
                "reads something hidden or restricted"
            } else {
                "has a definition that cannot be read or checked"
            };
            drafts[at].hide(format!("the view {why}; name it to expose it"));
        }
    }
}

fn reads(view: &Draft<'_>, raw: &Schema) -> Option<Reads> {
    let mut query = bind::view(view.table.definition.as_deref()?, raw)?;
    let usage = Usage::of(&mut query);
    let place = |table: &Table| raw.tables.place_of(&table.name);
    let tables: Option<Vec<_>> = usage.tables.iter().map(|reference| place(&reference.table)).collect();
    let columns: Option<Vec<_>> =
        usage.columns.iter().map(|column| Some((place(&column.table)?, column.position))).collect();
    tables.zip(columns)
}

fn through_inner_views((mut tables, mut columns): Reads, drafts: &[Draft<'_>], raw: &Schema) -> Option<Reads> {
    let mut seen = BTreeSet::new();
    while let Some(at) = tables.pop() {
        if seen.insert(at) && drafts[at].table.kind.is_view() {
            let (inner_tables, inner_columns) = reads(&drafts[at], raw)?;
            tables.extend(inner_tables);
            columns.extend(inner_columns);
        }
    }
    Some((Vec::from_iter(seen), columns))
}

/// The restricted things that a view reads. A table that no rule mentions is what a view is named for.
fn bypassed_rules(drafts: &[Draft<'_>], (tables, columns): Reads) -> Vec<String> {
    let columns = columns.iter().filter_map(|&(table, position)| {
        let is_restricted = |draft: &&Draft<'_>| {
            !draft.is_denied && !draft.is_plain(position) && !draft.table.columns[position].unreadable
        };
        let draft = Some(&drafts[table]).filter(is_restricted)?;
        Some(format!("{}.{}", draft.table.name.name, draft.table.columns[position].name))
    });
    let tables = tables.iter().map(|at| &drafts[*at]).filter(|draft| draft.withholds_rows());
    let list = |names: BTreeSet<String>, how: &str| {
        (!names.is_empty()).then(|| format!("{} ({how})", Vec::from_iter(names).join(", ")))
    };
    let tables = list(tables.map(|draft| draft.table.name.name.clone()).collect(), "filtered or denied");
    list(columns.collect(), "masked or hidden").into_iter().chain(tables).collect()
}
