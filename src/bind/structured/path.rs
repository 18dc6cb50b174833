//! Paths: a column, reached through foreign keys and then perhaps into its JSON.

use datagate_core::catalog::Kind;
use datagate_core::dialect::JsonStep;

use crate::policy::{ExposedColumn, ExposedTable, Link, Schema, pick};
use crate::reply::{Refusal, Result, suggest};

const MOST_STEPS: usize = 5;
const MOST_JSON_KEYS: usize = 32;

pub struct Path<'s> {
    pub steps: Vec<&'s Link>,
    /// Absent when the path ends at a table.
    pub column: Option<&'s ExposedColumn>,
    pub json_keys: Vec<JsonStep>,
    /// The path in the catalog's own spelling.
    pub label: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// A value for each row: only keys that lead to one row.
    Value,
    /// A filter, which can ask whether some related row matches.
    Filter,
    /// `exists`, which ends at a table.
    Rows,
}

pub fn resolve<'s>(schema: &'s Schema, mut at: usize, mut rest: &str, reach: Reach) -> Result<Path<'s>> {
    let mut path = Path { steps: vec![], column: None, json_keys: vec![], label: String::new() };
    loop {
        let table = schema.table(at);
        if reach != Reach::Rows && path.ends_at(table, rest)? {
            return Ok(path);
        }
        let whole = (reach == Reach::Rows).then_some((rest, ""));
        let mut splits =
            whole.into_iter().chain(rest.match_indices('.').take(8).map(|(dot, _)| (&rest[..dot], &rest[dot + 1..])));
        let found = splits.find_map(|(head, tail)| step(schema, table, head, reach).map(|found| (found, tail)));
        let Some((found, tail)) = found else { return Err(missing(schema, table, rest, reach)) };
        let (link, name) = found?;
        if path.steps.len() == MOST_STEPS {
            return Err(Refusal::invalid("A path has more than five steps."));
        }
        path.steps.push(link);
        path.label.extend([name, "."]);
        if tail.is_empty() && reach == Reach::Rows {
            return Ok(path);
        }
        (at, rest) = (link.other, tail);
    }
}

impl<'s> Path<'s> {
    fn ends_at(&mut self, table: &'s ExposedTable, rest: &str) -> Result<bool> {
        let inside_json =
            || rest.split_once("->").and_then(|(name, keys)| Some((table.column(name.trim())?, Some(keys))));
        let Some((column, keys)) = table.column(rest).map(|column| (column, None)).or_else(inside_json) else {
            return Ok(false);
        };
        self.column = Some(column);
        self.label.push_str(&table.stored(column).name);
        for written in keys.into_iter().flat_map(|keys| keys.split("->")).map(|key| key.trim_start_matches('>').trim())
        {
            // Digits are a position in an array, unless they are in quotes.
            let key = written.trim_matches('\'');
            self.label.extend(["->", if key.parse::<u32>().is_ok() { written } else { key }]);
            self.json_keys.push(written.parse().map_or_else(|_| JsonStep::Key(key.to_owned()), JsonStep::Index));
        }
        if keys.is_some()
            && (column.mask.is_some() || !matches!(table.kind(column), Kind::Json | Kind::Text | Kind::Untyped))
        {
            return Err(Refusal::invalid("The column does not hold JSON."));
        }
        if self.json_keys.len() > MOST_JSON_KEYS || self.json_keys.contains(&JsonStep::Key(String::new())) {
            return Err(Refusal::invalid("A JSON path has an empty key, or more than 32."));
        }
        Ok(true)
    }
}

/// The key that one word of a path means, with its proper spelling: a key column, a table, or `table(column)`.
fn step<'s>(
    schema: &'s Schema,
    table: &'s ExposedTable,
    word: &str,
    reach: Reach,
) -> Option<Result<(&'s Link, &'s str)>> {
    let by_column = table.column(word).map(|column| (column.position, &*table.stored(column).name));
    let mut found: Vec<_> = table
        .links
        .iter()
        .filter_map(|link| by_column.filter(|(position, _)| link.columns == [*position]).map(|(_, name)| (link, name)))
        .collect();
    if found.is_empty() {
        let (name, via) = word
            .strip_suffix(')')
            .and_then(|word| word.split_once('('))
            .map_or((word, None), |(name, via)| (name, Some(via)));
        let forward = if via.is_none() { table.links.as_slice() } else { &[] };
        let neighbours: Vec<_> =
            forward.iter().chain(&table.referrers).map(|link| (link, schema.table(link.other))).collect();
        let mut tables: Vec<_> = neighbours.iter().map(|(link, _)| link.other).collect();
        tables.sort_unstable();
        tables.dedup();
        let labelled = pick(name, tables.iter(), |at| &schema.table(**at).label);
        let other = *labelled.or_else(|| pick(name, tables.iter(), |at| &schema.table(**at).table.name.name))?;
        let is_via = |link: &Link, other: &ExposedTable| {
            via.is_none_or(|via| other.column(via).is_some_and(|column| link.other_columns.contains(&column.position)))
        };
        found = neighbours
            .into_iter()
            .filter(|(link, entry)| link.other == other && is_via(link, entry))
            .map(|(link, entry)| (link, entry.label.as_str()))
            .collect();
    }
    let candidates = found.len();
    found.retain(|(link, _)| link.is_unique || reach != Reach::Value);
    match found[..] {
        [] if candidates == 0 => None,
        [only] => Some(Ok(only)),
        [] => {
            Some(Err(Refusal::invalid("The path can lead to many rows, so it works only in a filter.").hint(format!(
                "Start from the table that holds the key. For many-to-many, make one call for each group{}.",
                if schema.rules.sql { ", or use query" } else { "" }
            ))))
        }
        _ => Some(Err(Refusal::invalid("More than one key leads to that table.").hint(
            "Name the key: `key_column.name` for a referenced row, or `table(key_column).name` for referring rows.",
        ))),
    }
}

fn missing(schema: &Schema, table: &ExposedTable, rest: &str, reach: Reach) -> Refusal {
    let word = rest.split(['.', '-']).next().unwrap_or(rest);
    if table.column(word).is_some() {
        return Refusal::denied("The column is not a key that can be followed.")
            .hint("describe_table shows the keys of a table.");
    }
    let neighbours = table.links.iter().chain(&table.referrers).map(|link| schema.table(link.other).label.as_str());
    let neighbours = neighbours.filter(|_| reach == Reach::Rows || word != rest);
    Refusal::no_column(word, vec![table.table.name.clone()], suggest(word, table.column_names().chain(neighbours)))
}
