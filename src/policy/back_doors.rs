//! Other ways to a restricted table's data, which a wildcard must not open. Naming one opens it.

use std::collections::BTreeSet;

use datagate_core::catalog::TableKind;

use super::expose::Draft;
use super::names::same_ignoring_case;
use super::{Finding, Tables};

/// Whether the rules keep something of `guarded` back that `open` would show, were its data in both.
fn withholds_more(guarded: &Draft<'_>, open: &Draft<'_>) -> bool {
    guarded.withholds_rows() || withholds_a_column(guarded, open)
}

fn withholds_a_column(guarded: &Draft<'_>, open: &Draft<'_>) -> bool {
    let hides = |name: &str| {
        let mut columns = guarded.table.columns.iter().enumerate();
        columns.any(|(position, column)| {
            same_ignoring_case(&column.name, name) && !column.unreadable && !guarded.is_plain(position)
        })
    };
    let differs = |position: usize| {
        let name = &open.table.columns[position].name;
        let twin = guarded.table.position(name).and_then(|twin| guarded.columns[twin].as_ref().ok());
        open.columns[position].as_ref().is_ok_and(|shown| {
            hides(name) && twin.is_none_or(|twin| twin.mask != shown.mask || twin.operators != shown.operators)
        })
    };
    (0..open.columns.len()).any(differs)
}

/// A parent and its child show the same rows, and each is under its own rules alone.
fn bypass(guarded: &Draft<'_>, open: &Draft<'_>, raw: &Tables) -> Option<Finding> {
    let lacks_filter = !guarded.rules.row_filter.is_empty() && open.rules.row_filter.is_empty();
    (open.is_named && open.hidden_because.is_none() && (lacks_filter || withholds_a_column(guarded, open))).then(|| {
        let [open, guarded] = [open, guarded].map(|draft| raw.label(&draft.table.name));
        Finding::warning(format!("{open} shows rows of {guarded} without its rules; repeat them for {open}"))
    })
}

fn ancestors(child: usize, drafts: &[Draft<'_>], raw: &Tables) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![child]);
    while let Some(at) = pending.pop() {
        let parents = drafts[at].table.parents.iter().filter_map(|parent| raw.place_of(parent));
        pending.extend(parents.filter(|parent| found.insert(*parent)));
    }
    found
}

pub fn close(drafts: &mut [Draft<'_>], raw: &Tables, findings: &mut Vec<Finding>) {
    let (mut closed, mut bypasses, mut compared) = (vec![], vec![], BTreeSet::new());
    let mut is_parent = vec![false; drafts.len()];
    for (at, draft) in drafts.iter().enumerate() {
        let ancestors = ancestors(at, drafts, raw);
        for &ancestor in &ancestors {
            is_parent[ancestor] = true;
            closed.extend(
                withholds_more(draft, &drafts[ancestor])
                    .then_some((ancestor, "it is the parent of a restricted table")),
            );
            bypasses.extend(bypass(draft, &drafts[ancestor], raw));
            bypasses.extend(bypass(&drafts[ancestor], draft, raw));
            for &other in ancestors.iter().filter(|other| **other != ancestor && compared.insert((**other, ancestor))) {
                let shows_more = withholds_more(&drafts[other], &drafts[ancestor]);
                closed.extend(shows_more.then_some((ancestor, "it shares a child with a restricted table")));
                bypasses.extend(bypass(&drafts[other], &drafts[ancestor], raw));
            }
        }
        if draft.is_denied || !draft.has_only_plain_columns() || draft.rules.restricts() {
            let is_looser =
                |other: &&usize| **other != at && (draft.rules.restricts() || withholds_more(draft, &drafts[**other]));
            let namesakes = raw.namesakes(&draft.table.name.name).iter().filter(is_looser);
            closed.extend(namesakes.map(|other| (*other, "a restricted table elsewhere has the same name")));
        }
        closed.extend((!draft.table.parents.is_empty()).then_some((at, "it is a partition or child of another table")));
        closed.extend(
            (draft.table.kind == TableKind::Internal).then_some((at, "it holds or serves the data of another object")),
        );
    }
    let mut said = BTreeSet::new();
    findings.extend(bypasses.into_iter().filter(|bypass| said.insert(bypass.text.clone())));
    for (at, reason) in closed {
        if !drafts[at].is_named {
            drafts[at].hide(format!("{reason}; name it to expose it"));
        }
    }
    for (draft, is_parent) in drafts.iter_mut().zip(is_parent) {
        // A plan would name a parent's children.
        draft.explainable = draft.table.kind == TableKind::Table && !is_parent && draft.is_wholly_exposed();
    }
}

/// Run last, since a mirror can be of a view.
pub fn close_mirrors(drafts: &mut [Draft<'_>], raw: &Tables) {
    for at in 0..drafts.len() {
        let is_open = |name| raw.place_of(name).is_some_and(|original| drafts[original].is_wholly_exposed());
        if !drafts[at].is_named && !drafts[at].table.mirrors.iter().all(is_open) {
            drafts[at].hide("it serves the data of a table that is not wholly exposed; name it to expose it");
        }
    }
}
