//! Foreign keys, declared or given in `references`, between tables whose two ends are both plainly visible.

use std::collections::BTreeSet;

use datagate_core::catalog::{ForeignKey, Name};

use super::{ColumnPattern, ExposedTable, Finding, Link, Rules, Tables};

/// The key that one entry of `references` describes.
fn reference(raw: &Tables, from: usize, column: &str, target: &ColumnPattern) -> Option<ForeignKey> {
    let other = &raw.all()[raw.named(&target.table)?];
    let target_column = other.stored(other.column(target.named_column()?)?).name.to_string();
    let columns = vec![raw.all()[from].column(column)?.position];
    Some(ForeignKey { name: None, columns, target: other.table.name.clone(), target_columns: vec![target_column] })
}

/// Each entry of `references`: its table, its column, and the key if both ends exist.
fn references<'r>(
    raw: &'r Tables,
    rules: &'r Rules,
) -> impl Iterator<Item = (&'r Name, &'r String, Option<ForeignKey>)> {
    let entries = rules.tables.iter().filter_map(|(pattern, own)| Some((raw.named(pattern)?, own)));
    entries.flat_map(move |(from, own)| {
        own.references
            .iter()
            .map(move |(column, target)| (&raw.all()[from].table.name, column, reference(raw, from, column, target)))
    })
}

fn configured(raw: &Tables, rules: &Rules) -> Vec<(Name, ForeignKey)> {
    references(raw, rules).filter_map(|(table, _, key)| Some((table.clone(), key?))).collect()
}

pub fn connect(tables: &mut Tables, raw: &Tables, rules: &Rules) {
    add_all(tables, configured(raw, rules));
}

pub fn connect_raw(raw: &mut Tables, rules: &Rules) {
    add_all(raw, configured(raw, rules));
}

fn add_all(tables: &mut Tables, configured: Vec<(Name, ForeignKey)>) {
    for from in 0..tables.list.len() {
        let table = std::sync::Arc::clone(&tables.list[from].table);
        let mut keys: Vec<_> = table.foreign_keys.iter().collect();
        keys.sort_by_key(|key| (&key.columns, &key.target));
        keys.into_iter().for_each(|key| _ = add(tables, from, key));
    }
    for (table, key) in configured {
        _ = tables.place_of(&table).map(|from| add(tables, from, &key));
    }
}

fn add(tables: &mut Tables, from: usize, key: &ForeignKey) -> Option<()> {
    let to = tables.place_of(&key.target)?;
    let (source, target) = (&tables.list[from], &tables.list[to]);
    let target_columns = target.table.positions(key.target_columns.iter().map(String::as_str))?;
    let is_repeat = source
        .links
        .iter()
        .any(|link| (link.other, &link.columns, &link.other_columns) == (to, &key.columns, &target_columns));
    if is_repeat || !source.shows_plainly(&key.columns) || !target.shows_plainly(&target_columns) {
        return None;
    }
    // Compared with a number, the texts `1` and `01` are the same.
    let kind = |entry: &ExposedTable, position: &usize| entry.table.columns[*position].data_type.kind;
    let is_coerced = key
        .columns
        .iter()
        .zip(&target_columns)
        .any(|(own, other)| kind(source, own).is_number() && kind(target, other).is_text());
    let is_unique = !is_coerced
        && target.table.unique_keys.iter().any(|unique| unique.iter().all(|column| target_columns.contains(column)));
    let back = Link {
        name: key.name.clone(),
        columns: target_columns.clone(),
        other: from,
        other_columns: key.columns.clone(),
        is_unique: false,
    };
    tables.list[from].links.push(Link {
        name: key.name.clone(),
        columns: key.columns.clone(),
        other: to,
        other_columns: target_columns,
        is_unique,
    });
    tables.list[to].referrers.push(back);
    Some(())
}

pub fn findings(tables: &Tables, raw: &Tables, rules: &Rules) -> Vec<Finding> {
    let broken = references(raw, rules).filter(|(_, _, key)| key.is_none());
    let broken = broken.map(|(table, column, _)| {
        format!("references for {}.{column} names a table or column that does not exist", table.name)
    });
    let neighbours = tables.all().iter().flat_map(|entry| {
        referred_to(tables, entry).filter_map(|target| {
            let (from, to) = (&entry.label, &target.label);
            // Most tables that are referred to are lists for everyone. A mask says that this one holds personal data.
            let is_personal = target.columns.iter().any(|column| column.mask.is_some());
            match (entry.has_row_filter(), target.has_row_filter()) {
                (false, true) => Some(format!("{from} has no row_filter, but refers to {to}, which has one")),
                (true, false) if is_personal => {
                    Some(format!("{to} has masks but no row_filter, and {from}, which has one, refers to it"))
                }
                _ => None,
            }
        })
    });
    broken.chain(neighbours).map(Finding::warning).collect()
}

/// By the catalog's keys too, since a neighbour holds the data whether or not its key is shown.
fn referred_to<'t>(tables: &'t Tables, entry: &ExposedTable) -> impl Iterator<Item = &'t ExposedTable> + use<'t> {
    let declared = entry.table.foreign_keys.iter().filter_map(|key| tables.place_of(&key.target));
    let places: BTreeSet<_> = declared.chain(entry.links.iter().map(|link| link.other)).collect();
    places.into_iter().map(|at| &tables.all()[at])
}
