//! Tables, columns and keys.

use std::collections::HashMap;
use std::sync::Arc;

use datagate_core::catalog::{Catalog, Column, DataType, DataTypes, ForeignKey, Kind, Name, Table, TableKind};
use rusqlite::{Connection, ErrorCode, Result, Row};

use crate::definition::{self, after};

pub const SCHEMA: &str = "main";
const SELF_CONTAINED_MODULES: [&str; 5] = ["fts3", "fts4", "fts5", "rtree", "rtree_i32"];
const SHADOW_SUFFIXES: [&str; 11] =
    ["content", "data", "idx", "docsize", "config", "segments", "segdir", "stat", "node", "parent", "rowid"];

/// Runs a pragma about one object, and reads each of its rows.
pub fn pragma<T>(
    connection: &Connection,
    pragma: &str,
    object: &str,
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut rows = vec![];
    connection.pragma(Some(SCHEMA), pragma, object, |row| read(row).map(|item| rows.push(item)))?;
    Ok(rows)
}

pub fn read(connection: &Connection) -> Result<Catalog> {
    let listing = r"SELECT name, type = 'view', sql FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'";
    let (mut types, mut tables) = (DataTypes::default(), vec![]);
    let mut statement = connection.prepare(listing)?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let (Ok(name), Ok(sql)) = (row.get::<_, String>(0), row.get::<_, String>(2)) else { continue };
        let mut table = Table { name: Name::new(SCHEMA, &name), ..Table::default() };
        classify(&mut table, row.get(1)?, &sql);
        match read_columns(connection, &mut table, &sql, &mut types).and_then(|()| read_keys(connection, &mut table)) {
            Err(error) if error.sqlite_error_code().is_some_and(|code| code != ErrorCode::Unknown) => {
                return Err(error);
            }
            // A broken view, or a virtual table whose module is missing. Without columns it is never exposed.
            Err(_) => table = Table { name: table.name, kind: table.kind, ..Table::default() },
            Ok(()) => {}
        }
        tables.push((table, sql.starts_with("CREATE VIRTUAL")));
    }
    let tables = link(tables).into_iter().map(Arc::new).collect();
    Ok(Catalog { dialect: crate::DIALECT, default_schema: SCHEMA.to_owned(), search_path: vec![], tables })
}

fn classify(table: &mut Table, is_view: bool, sql: &str) {
    if is_view {
        table.kind = TableKind::View;
        table.definition =
            after(&definition::tokens(sql), "AS").map(|select| definition::without_comments(select.onward));
    } else if sql.starts_with("CREATE VIRTUAL") {
        let module = after(&definition::tokens(sql), "USING").map(|module| module.unquoted().to_ascii_lowercase());
        let self_contained = module.is_some_and(|module| SELF_CONTAINED_MODULES.contains(&module.as_str()));
        table.kind = if self_contained { TableKind::Virtual } else { TableKind::Internal };
        let content =
            definition::items(sql).into_iter().filter(|item| item.first().is_some_and(|key| key.is("content")));
        let names = content.filter_map(|item| after(&item, "=")).map(|name| name.unquoted());
        table.mirrors = names.filter(|name| !name.is_empty()).map(|name| Name::new(SCHEMA, &name)).collect();
    }
}

fn read_columns(connection: &Connection, table: &mut Table, sql: &str, types: &mut DataTypes) -> Result<()> {
    let found = pragma(connection, "table_xinfo", &table.name.name, |row| {
        Ok((
            row.get::<_, String>(1)?,
            row.get::<_, String>(2)?,
            row.get::<_, bool>(3)?,
            row.get::<_, u32>(5)?,
            row.get::<_, u8>(6)?,
        ))
    })?;
    let (mut key, mut generated) = (vec![], vec![]);
    let is_plain = found.iter().all(|(.., hidden)| *hidden < 2) && !sql.to_ascii_uppercase().contains("COLLATE");
    let items = if is_plain { vec![] } else { definition::items(sql) };
    for (name, declared, not_null, key_order, hidden) in found {
        match hidden {
            1 => continue,
            2 | 3 => generated.push(table.columns.len()),
            _ => {}
        }
        if key_order > 0 {
            key.push((key_order, table.columns.len()));
        }
        let kind = kind_of(&declared);
        // Noted only where it is unexpected.
        let item = items.get(table.columns.len()).filter(|_| kind == Kind::Integer);
        let collation = item.and_then(|item| after(item, "COLLATE")).map(|name| name.unquoted());
        let data_type = types.share(DataType { kind, name: declared, collation, ..DataType::default() });
        // A key is taken to be short, as a number is. `read_keys` says the same of whatever else is indexed.
        let may_be_too_large =
            key_order == 0 && matches!(data_type.kind, Kind::Text | Kind::Bytes | Kind::Json | Kind::Untyped);
        table.columns.push(Column {
            name: name.into(),
            data_type,
            nullable: !not_null,
            may_be_too_large,
            ..Column::default()
        });
    }
    key.sort_unstable();
    table.primary_key = key.into_iter().map(|(_, position)| position).collect();
    if let [rowid] = table.primary_key[..] {
        table.columns[rowid].nullable &= !table.columns[rowid].data_type.name.eq_ignore_ascii_case("integer");
    }
    for position in generated {
        let expression = items.get(position).and_then(|item| after(item, "AS")).map_or(sql, |group| group.text);
        table.columns[position].generated_from = Some(definition::columns_named(expression, table).into());
    }
    Ok(())
}

/// SQLite's own affinity rules, after the names that say more than an affinity does.
fn kind_of(declared: &str) -> Kind {
    const RULES: [(&[&str], Kind); 11] = [
        (&["DATETIME", "TIMESTAMP"], Kind::Timestamp),
        (&["DATE"], Kind::Date),
        (&["TIME"], Kind::Time),
        (&["BOOL"], Kind::Flag),
        (&["JSON"], Kind::Json),
        (&["POINT", "INTERVAL"], Kind::Untyped),
        (&["INT"], Kind::Integer),
        (&["CHAR", "CLOB", "TEXT"], Kind::Text),
        (&["BLOB"], Kind::Bytes),
        (&["REAL", "FLOA", "DOUB"], Kind::Float64),
        (&["NUM", "DEC"], Kind::Decimal),
    ];
    let declared = declared.to_ascii_uppercase();
    RULES
        .iter()
        .find(|(words, _)| words.iter().any(|word| declared.contains(word)))
        .map_or(Kind::Untyped, |(_, kind)| *kind)
}

/// The columns of an index; nothing if it holds an expression.
pub fn index_columns(connection: &Connection, index: &str) -> Result<Option<Vec<String>>> {
    Ok(pragma(connection, "index_info", index, |row| row.get::<_, Option<String>>(2))?.into_iter().collect())
}

fn read_keys(connection: &Connection, table: &mut Table) -> Result<()> {
    if table.kind != TableKind::Table {
        return Ok(());
    }
    table.unique_keys.extend((!table.primary_key.is_empty()).then(|| table.primary_key.clone()));
    let indexes = pragma(connection, "index_list", &table.name.name, |row| {
        Ok((row.get::<_, String>(1)?, row.get::<_, bool>(2)? && !row.get::<_, bool>(4)?))
    })?;
    for (index, wholly_unique) in indexes {
        let key =
            index_columns(connection, &index)?.and_then(|names| table.positions(names.iter().map(String::as_str)));
        key.iter().flatten().for_each(|position| table.columns[*position].may_be_too_large = false);
        table.unique_keys.extend(key.filter(|_| wholly_unique));
    }
    let parts = pragma(connection, "foreign_key_list", &table.name.name, |row| {
        Ok((
            row.get::<_, u32>(0)?,
            row.get::<_, String>(2)?,
            row.get::<_, String>(3)?,
            row.get::<_, Option<String>>(4)?,
        ))
    })?;
    for key in parts.chunk_by(|one, next| one.0 == next.0).rev() {
        let Some(columns) = table.positions(key.iter().map(|part| part.2.as_str())) else { continue };
        let target_columns = key.iter().filter_map(|part| part.3.clone()).collect();
        table.foreign_keys.push(ForeignKey {
            name: None,
            columns,
            target: Name::new(SCHEMA, &key[0].1),
            target_columns,
        });
    }
    Ok(())
}

/// Marks shadow tables, and gives references the spelling of their targets, since SQLite ignores case.
fn link(found: Vec<(Table, bool)>) -> Vec<Table> {
    let (mut tables, is_virtual): (Vec<Table>, Vec<bool>) = found.into_iter().unzip();
    let by_name: HashMap<_, _> =
        tables.iter().enumerate().map(|(at, table)| (table.name.name.to_ascii_lowercase(), at)).collect();
    let find = |name: &str| by_name.get(&name.to_ascii_lowercase()).copied();
    for at in 0..tables.len() {
        let owner = tables[at].name.name.rsplit_once('_').filter(|(_, suffix)| SHADOW_SUFFIXES.contains(suffix));
        if owner.and_then(|(owner, _)| find(owner)).is_some_and(|owner| is_virtual[owner]) {
            tables[at].kind = TableKind::Internal;
        }
        let spelt = |name: &Name| find(&name.name).map_or(name, |found| &tables[found].name).clone();
        let mirrors = tables[at].mirrors.iter().map(spelt).collect();
        let keys =
            tables[at].foreign_keys.iter().filter_map(|key| respell(key, &tables[find(&key.target.name)?])).collect();
        (tables[at].mirrors, tables[at].foreign_keys) = (mirrors, keys);
    }
    tables
}

fn respell(key: &ForeignKey, target: &Table) -> Option<ForeignKey> {
    let named = |name: &String| target.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
    let positions = if key.target_columns.is_empty() {
        target.primary_key.clone()
    } else {
        key.target_columns.iter().map(named).collect::<Option<_>>()?
    };
    let target_columns: Vec<_> =
        positions.into_iter().map(|position| target.columns[position].name.to_string()).collect();
    (target_columns.len() == key.columns.len()).then(|| ForeignKey {
        target: target.name.clone(),
        target_columns,
        ..key.clone()
    })
}
