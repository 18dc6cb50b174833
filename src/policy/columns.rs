//! Which columns of one table the rules leave visible, and under which masks.

use datagate_core::catalog::Table;

use super::names::same_ignoring_case;
use super::secrets::looks_secret;
use super::{ColumnPattern, ExposedColumn, Mask, Rules, TableRules};

/// For each column of a table: how it is exposed, or why it is not.
pub type Verdicts = Vec<Result<ExposedColumn, &'static str>>;

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| same_ignoring_case(listed, name))
}

/// A name that exposes must mean one column, even where two differ only in case.
fn picks(names: &[String], table: &Table, position: usize) -> bool {
    let column = &table.columns[position].name;
    let means_it = |name: &String| {
        super::pick(name, table.columns.iter().enumerate(), |(_, column)| &column.name)
            .is_some_and(|(at, _)| at == position)
    };
    lists(names, column) && names.iter().filter(|name| same_ignoring_case(name, column)).any(means_it)
}

pub fn judge(table: &Table, rules: &Rules, own: &TableRules) -> Verdicts {
    let denied: Vec<_> = rules.deny_columns.iter().filter(|pattern| pattern.table.covers(&table.name)).collect();
    let masked: Vec<_> = rules.mask_columns.iter().filter(|(pattern, _)| pattern.table.covers(&table.name)).collect();
    let is_listed = |position: usize| own.columns.as_ref().map(|names| picks(names, table, position));
    let is_shown = |position: usize| picks(&own.show_columns, table, position);
    let verdict = |position: usize| {
        let column = &table.columns[position];
        match () {
            () if denied.iter().any(|pattern| pattern.covers_column(&column.name)) => return Err("deny_columns"),
            () if is_listed(position) == Some(false) => return Err("not in columns"),
            () if !rules.show_secret_columns && looks_secret(column) && !is_shown(position) => {
                return Err("looks like a secret; show_columns shows it");
            }
            () if column.unreadable => return Err("the database does not let it be read"),
            () => {}
        }
        let own_masks =
            own.mask.iter().filter(|(name, _)| same_ignoring_case(name, &column.name)).map(|(_, mask)| *mask);
        let pattern_masks =
            masked.iter().filter(|(pattern, _)| pattern.covers_column(&column.name)).map(|(_, mask)| *mask);
        let strictest = |one: Mask, other: Mask| if one == other { one } else { Mask::Redact };
        let operators = own.filter_operators.iter().find(|(name, _)| same_ignoring_case(name, &column.name));
        let mask = own_masks.reduce(strictest).or_else(|| pattern_masks.reduce(strictest));
        Ok(ExposedColumn { position, mask, operators: operators.map(|(_, operators)| operators.clone()) })
    };
    let mut verdicts: Verdicts = (0..table.columns.len()).map(verdict).collect();
    let reveals = |position: &usize, verdicts: &Verdicts| {
        let inputs = table.columns[*position].generated_from.as_deref().unwrap_or_default();
        let is_plain = |input: usize| matches!(verdicts.get(input), Some(Ok(column)) if column.mask.is_none());
        let reads_hidden = inputs.iter().any(|input| input != position && !is_plain(*input));
        reads_hidden && verdicts[*position].is_ok() && is_listed(*position) != Some(true) && !is_shown(*position)
    };
    while let Some(position) = (0..verdicts.len()).find(|position| reveals(position, &verdicts)) {
        verdicts[position] = Err("generated from a hidden or masked column");
    }
    verdicts
}

fn lacks(table: &Table, name: &str) -> bool {
    !table.columns.iter().any(|column| same_ignoring_case(&column.name, name))
}

/// A column that a restricting rule names and the table lacks, with the rule's key.
pub fn misspelt<'r>(table: &Table, rules: &'r Rules, own: &'r TableRules) -> Option<(&'static str, &'r str)> {
    let named = |pattern: &'r ColumnPattern| {
        pattern.named_column().filter(|_| pattern.table.names_table() && pattern.table.covers(&table.name))
    };
    let denied = rules.deny_columns.iter().filter_map(named).map(|name| ("deny_columns", name));
    let masked = rules.mask_columns.iter().filter_map(|(pattern, _)| named(pattern)).map(|name| ("mask_columns", name));
    let own_masks = own.mask.keys().map(|name| ("mask", name.as_str()));
    let operators = own.filter_operators.keys().map(|name| ("filter_operators", name.as_str()));
    denied.chain(masked).chain(own_masks).chain(operators).find(|(_, name)| lacks(table, name))
}

/// Names in `columns` and `show_columns` that the table lacks. They expose nothing, so they only earn a warning.
pub fn unknown<'r>(table: &'r Table, own: &'r TableRules) -> impl Iterator<Item = &'r String> {
    own.columns.iter().flatten().chain(&own.show_columns).filter(|name| lacks(table, name))
}
