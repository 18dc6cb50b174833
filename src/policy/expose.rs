//! Catalog and rules in, exposed tables out, with the reason for everything that is left hidden.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use datagate_core::catalog::{Catalog, Name, Table};
use datagate_core::tree::{ColumnRef, Expr, Guard, SourceId};

use super::columns::{self, Verdicts};
use super::names::same_ignoring_case;
use super::{
    ExposedColumn, ExposedTable, Finding, Mask, Rules, Schema, Severity, TablePattern, TableRules, Tables, Variables,
    back_doors, links, views,
};
use crate::bind;
use crate::bind::structured::row_filter;
use crate::reply::{Missed, suggest};

/// What is being decided about one table of the catalog.
pub(super) struct Draft<'r> {
    pub table: Arc<Table>,
    pub rules: &'r TableRules,
    /// A rule names it without a wildcard.
    pub is_named: bool,
    /// A rule hides it, as opposed to none exposing it.
    pub is_denied: bool,
    pub hidden_because: Option<String>,
    pub columns: Verdicts,
    pub shows_definition: bool,
    pub explainable: bool,
}

impl Draft<'_> {
    pub fn hide(&mut self, reason: impl Into<String>) {
        self.hidden_because.get_or_insert_with(|| reason.into());
    }

    fn deny(&mut self, reason: String) {
        (self.is_denied, self.hidden_because) = (true, Some(reason));
    }

    pub fn is_plain(&self, position: usize) -> bool {
        self.columns[position].as_ref().is_ok_and(ExposedColumn::is_unrestricted)
    }

    pub fn shows_every_row(&self) -> bool {
        self.hidden_because.is_none() && self.rules.row_filter.is_empty()
    }

    pub fn has_only_plain_columns(&self) -> bool {
        (0..self.columns.len()).all(|position| self.is_plain(position))
    }

    pub fn withholds_rows(&self) -> bool {
        self.is_denied || !self.rules.row_filter.is_empty()
    }

    pub fn is_wholly_exposed(&self) -> bool {
        self.shows_every_row() && self.has_only_plain_columns()
    }
}

/// What one set of rules leaves of one catalog. Callers who share the rules share it.
pub struct Exposure {
    pub catalog: Arc<Catalog>,
    pub findings: Vec<Finding>,
    pub hidden_tables: BTreeMap<Name, String>,
    /// For exposed tables.
    pub hidden_columns: BTreeMap<Name, Vec<(Box<str>, &'static str)>>,
    schema: Schema,
    /// Everything, unguarded: what row filters read.
    raw: Option<Schema>,
    per_caller: Vec<FilterWithVariables>,
}

/// The places of a table whose row filter differs from caller to caller.
struct FilterWithVariables {
    exposed: usize,
    in_rules: usize,
    in_raw: usize,
}

impl Exposure {
    pub fn new(catalog: Arc<Catalog>, rules: &Arc<Rules>) -> Self {
        let mut findings = vec![];
        let raw = raw_schema(&catalog, rules);
        let no_rules = TableRules::default();
        let mut drafts = select(&raw.tables, rules, &no_rules, &mut findings);
        let mut row_filters = HashMap::new();
        for (at, draft) in drafts.iter_mut().enumerate() {
            row_filters.extend(restrict(draft, at, &raw, &mut findings).map(|filter| (at, filter)));
        }
        back_doors::close(&mut drafts, &raw.tables, &mut findings);
        views::judge(&mut drafts, &raw, &mut findings);
        back_doors::close_mirrors(&mut drafts, &raw.tables);
        if let Some((key, pattern)) = unmatched_restriction(&raw.tables, rules) {
            findings.push(Finding::error(format!(
                "{key} {pattern} matches no table, so nothing is exposed until it is corrected{}",
                nearest_table(&raw.tables, pattern)
            )));
            drafts.iter_mut().for_each(|draft| draft.hide("a restricting rule matches no table"));
        }

        let (mut hidden_tables, mut hidden_columns, mut exposed) = (BTreeMap::new(), BTreeMap::new(), vec![]);
        for (at, draft) in drafts.into_iter().enumerate() {
            let name = &draft.table.name;
            if let Some(reason) = draft.hidden_because {
                hidden_tables.insert(name.clone(), reason);
                continue;
            }
            let hidden = draft
                .columns
                .iter()
                .zip(&draft.table.columns)
                .filter_map(|(verdict, column)| Some((column.name.clone(), *verdict.as_ref().err()?)));
            hidden_columns
                .extend(Some((name.clone(), hidden.collect::<Vec<_>>())).filter(|(_, hidden)| !hidden.is_empty()));
            exposed.push(finish(draft, row_filters.remove(&at), &raw));
        }
        let mut tables = Tables::new(&catalog, exposed);
        links::connect(&mut tables, &raw.tables, rules);
        findings.extend(links::findings(&tables, &raw.tables, rules));

        let with_variables = rules
            .tables
            .iter()
            .enumerate()
            .filter(|(_, (_, own))| own.row_filter.iter().any(|filter| filter.variable.is_some()));
        let places = |(in_rules, (pattern, _)): (usize, &(TablePattern, _))| {
            let in_raw = raw.tables.named(pattern)?;
            Some(FilterWithVariables { exposed: tables.place_of(&raw.table(in_raw).table.name)?, in_rules, in_raw })
        };
        let per_caller: Vec<_> = with_variables.filter_map(places).collect();
        let schema = Schema { tables: Arc::new(tables), rules: Arc::clone(rules), own_guards: HashMap::new() };
        findings.extend(check_saved_queries(&schema));
        findings.sort_by_key(|finding| finding.severity);
        Self {
            catalog,
            findings,
            hidden_tables,
            hidden_columns,
            schema,
            raw: (!per_caller.is_empty()).then_some(raw),
            per_caller,
        }
    }

    /// The schema for a caller, and what is wrong with the caller's variables.
    pub fn schema_for(&self, variables: &Variables) -> (Schema, Vec<Finding>) {
        let (mut schema, mut findings) = (self.schema.clone(), vec![]);
        let Some(raw) = &self.raw else { return (schema, findings) };
        for &FilterWithVariables { exposed, in_rules, in_raw } in &self.per_caller {
            let (table, (_, rules)) = (self.schema.table(exposed), &self.schema.rules.tables[in_rules]);
            let (filter, problem) = row_filter(raw, in_raw, &rules.row_filter, variables).unwrap_or_else(|refusal| {
                findings.push(shows_no_rows(&table.label, Severity::Error, &format!("something is wrong {refusal}")));
                (Expr::never(), None)
            });
            findings.extend(problem.map(|problem| shows_no_rows(&table.label, Severity::Warning, &problem)));
            let masks = table.guard.as_ref().map(|guard| guard.masks.clone()).unwrap_or_default();
            schema.own_guards.insert(exposed, Arc::new(Guard::new(masks, Some(filter))));
        }
        (schema, findings)
    }

    /// Why a name did not resolve. It names only things in the catalog, never what the caller wrote.
    pub fn explain(&self, missed: &Missed) -> Option<String> {
        match missed {
            Missed::Table(wanted) => {
                let is_wanted = |name: &Name| {
                    same_ignoring_case(&name.name, wanted)
                        || same_ignoring_case(&format!("{}.{}", name.schema, name.name), wanted)
                };
                let found = self.hidden_tables.iter().find(|(name, _)| is_wanted(name));
                Some(found.map_or_else(
                    || "no such table".to_owned(),
                    |(name, why)| format!("table {} is hidden: {why}", name.name),
                ))
            }
            Missed::Column { tables, name } => {
                let mut hidden = tables.iter().filter_map(|table| self.hidden_columns.get_key_value(table));
                let found = hidden.find_map(|(table, columns)| {
                    Some((table, columns.iter().find(|(column, _)| same_ignoring_case(column, name))?))
                });
                Some(found.map_or_else(
                    || "no such column".to_owned(),
                    |(table, (column, why))| format!("column {}.{column} is hidden: {why}", table.name),
                ))
            }
            Missed::AtTheEngine => None,
        }
    }
}

fn check_saved_queries(schema: &Schema) -> impl Iterator<Item = Finding> {
    schema.rules.queries.iter().filter_map(|saved| {
        let refusal = bind::saved(saved, &bind::sample_values(saved), schema).err()?;
        Some(Finding::error(saved.cannot_run(&refusal)))
    })
}

fn shows_no_rows(table: &str, severity: Severity, problem: &str) -> Finding {
    Finding { severity, text: format!("{table} shows no rows: in its row_filter, {problem}") }
}

fn raw_schema(catalog: &Catalog, rules: &Arc<Rules>) -> Schema {
    let whole = |table: &Arc<Table>| {
        ExposedTable::new(
            table,
            (0..table.columns.len()).map(|position| ExposedColumn { position, mask: None, operators: None }).collect(),
        )
    };
    let mut tables = Tables::new(catalog, catalog.tables.iter().map(whole).collect());
    if rules.tables.iter().any(|(_, own)| !own.row_filter.is_empty()) {
        links::connect_raw(&mut tables, rules);
    }
    Schema { tables: Arc::new(tables), rules: Arc::clone(rules), own_guards: HashMap::new() }
}

/// Applies `allow`, `tables` and `deny`. The drafts are in the order of `raw`.
fn select<'r>(raw: &Tables, rules: &'r Rules, no_rules: &'r TableRules, findings: &mut Vec<Finding>) -> Vec<Draft<'r>> {
    let draft = |entry: &ExposedTable| Draft {
        table: Arc::clone(&entry.table),
        rules: no_rules,
        is_named: false,
        is_denied: false,
        hidden_because: Some("no rule exposes it".to_owned()),
        columns: vec![],
        shows_definition: false,
        explainable: false,
    };
    let mut drafts: Vec<_> = raw.all().iter().map(draft).collect();
    let mut warn = |key: &str, pattern: &TablePattern, sought: &str| {
        findings.push(Finding::warning(format!("{key} {pattern} matches {sought}{}", nearest_table(raw, pattern))))
    };
    for pattern in &rules.allow {
        let matched: Vec<_> = match pattern.has_wildcard() {
            true => {
                (0..drafts.len()).filter(|at| pattern.allows(&drafts[*at].table.name, &raw.default_schema)).collect()
            }
            false => raw.named(pattern).into_iter().collect(),
        };
        if matched.is_empty() {
            warn("allow", pattern, "no table or view");
        }
        for at in matched {
            drafts[at].hidden_because = None;
            drafts[at].is_named |= !pattern.has_wildcard();
        }
    }
    let mut entries = HashMap::new();
    for (pattern, own) in &rules.tables {
        match raw.named(pattern) {
            Some(at) if entries.insert(at, pattern).is_some() => {
                drafts[at].deny("two entries in tables name it".to_owned())
            }
            Some(at) => (drafts[at].rules, drafts[at].is_named, drafts[at].hidden_because) = (own, true, None),
            None if own.restricts() => {}
            None => warn("tables", pattern, "nothing"),
        }
    }
    for pattern in &rules.deny {
        let denied = drafts
            .iter_mut()
            .filter(|draft| pattern.covers(&draft.table.name))
            .map(|draft| draft.deny(format!("deny {pattern}")));
        if denied.count() == 0 && pattern.has_wildcard() {
            warn("deny", pattern, "nothing");
        }
    }
    let masks = rules.mask_columns.iter().map(|(pattern, _)| ("mask_columns", pattern));
    for (key, pattern) in rules.deny_columns.iter().map(|pattern| ("deny_columns", pattern)).chain(masks) {
        let mut tables = drafts.iter().map(|draft| &draft.table).filter(|table| pattern.table.covers(&table.name));
        let is_open_ended = pattern.table.has_wildcard() || pattern.named_column().is_none();
        if is_open_ended && !tables.any(|table| table.columns.iter().any(|column| pattern.covers_column(&column.name)))
        {
            findings.push(Finding::warning(format!("{key} {pattern} matches nothing")));
        }
    }
    drafts
}

/// Applies the column rules, and binds the row filter as it is for a caller without variables.
fn restrict(draft: &mut Draft<'_>, at: usize, raw: &Schema, findings: &mut Vec<Finding>) -> Option<Expr> {
    let (table, label) = (Arc::clone(&draft.table), &raw.table(at).label);
    draft.columns = columns::judge(&table, &raw.rules, draft.rules);
    let unknown = columns::unknown(&table, draft.rules);
    let nearest = |name: &str| as_sentence(suggest(name, table.columns.iter().map(|column| &*column.name)));
    findings.extend(unknown.map(|name| Finding::warning(format!("{label} has no column `{name}`{}", nearest(name)))));
    let bound = match columns::misspelt(&table, &raw.rules, draft.rules) {
        Some((key, name)) => Err(format!("{key} names `{name}`, which is not one of its columns{}", nearest(name))),
        None if draft.rules.row_filter.is_empty() => Ok(None),
        None => row_filter(raw, at, &draft.rules.row_filter, &Variables::new())
            .map(Some)
            .map_err(|refusal| format!("its row_filter is wrong {refusal}")),
    };
    if !draft.columns.iter().any(Result::is_ok) {
        let reason = if table.is_readable() { "it has no visible column" } else { Table::WHY_UNREADABLE };
        if draft.is_named && draft.hidden_because.is_none() {
            findings.push(Finding::warning(format!("{label} is named, but hidden: {reason}")));
        }
        draft.hide(reason);
    }
    match bound {
        Ok(bound) => bound.map(|(filter, problem)| {
            let is_fixed = draft.rules.row_filter.iter().all(|filter| filter.variable.is_none());
            findings
                .extend(problem.filter(|_| is_fixed).map(|problem| shows_no_rows(label, Severity::Error, &problem)));
            filter
        }),
        Err(reason) => {
            findings.push(Finding::error(format!("{label} is hidden: {reason}")));
            draft.deny(reason);
            None
        }
    }
}

/// A misspelt table in a rule that hides would leave the real one in the open.
fn unmatched_restriction<'r>(raw: &Tables, rules: &'r Rules) -> Option<(&'static str, &'r TablePattern)> {
    let entries = rules.tables.iter().filter(|(pattern, own)| own.restricts() && raw.named(pattern).is_none());
    let denied = rules.deny.iter().map(|pattern| ("deny", pattern));
    let denied_columns = rules.deny_columns.iter().map(|pattern| ("deny_columns", &pattern.table));
    let masked = rules.mask_columns.iter().map(|(pattern, _)| ("mask_columns", &pattern.table));
    let is_unmatched = |pattern: &TablePattern| {
        !pattern.has_wildcard() && !raw.all().iter().any(|entry| pattern.covers(&entry.table.name))
    };
    let hiding = denied.chain(denied_columns).chain(masked).filter(|(_, pattern)| is_unmatched(pattern));
    entries.map(|(pattern, _)| ("tables", pattern)).chain(hiding).next()
}

/// A sentence to append, or nothing. It is for the operator, since it can name a hidden table.
fn nearest_table(raw: &Tables, pattern: &TablePattern) -> String {
    let labels = raw.all().iter().map(|entry| entry.label.as_str()).filter(|_| !pattern.has_wildcard());
    as_sentence(suggest(pattern.table(), labels))
}

fn as_sentence(question: Option<String>) -> String {
    question.map_or_else(String::new, |question| format!(". {question}"))
}

fn finish(draft: Draft<'_>, row_filter: Option<Expr>, raw: &Schema) -> ExposedTable {
    let mut entry = ExposedTable::new(&draft.table, draft.columns.into_iter().flatten().collect());
    let raw_column =
        |position| ColumnRef { source: SourceId::GUARDED, table: Arc::clone(&draft.table), position, masked: false };
    let masked = |mask: Mask, position| {
        (position, mask.over(raw_column(position), &raw.rules.hash_key, &raw.semantics().values))
    };
    let masks: Vec<_> = entry.columns.iter().filter_map(|column| Some(masked(column.mask?, column.position))).collect();
    entry.guard = (row_filter.is_some() || !masks.is_empty()).then(|| Arc::new(Guard::new(masks, row_filter)));
    entry.description = draft.rules.description.clone().or_else(|| draft.table.comment.clone());
    (entry.shows_definition, entry.explainable) = (draft.shows_definition, draft.explainable);
    entry
}
