//! Defaults, indexes, constraints and triggers, read on demand.

use datagate_core::catalog::{Constraint, ConstraintKind, Definition, Details, Name, Object, ObjectKind, Table};
use rusqlite::{Connection, OptionalExtension, Result};

use crate::catalog::{SCHEMA, index_columns, pragma};
use crate::definition::{self, after};

const TRIGGER_WORDS: [&str; 6] = ["BEFORE", "AFTER", "INSTEAD", "INSERT", "UPDATE", "DELETE"];

fn stored_sql(connection: &Connection, name: &str) -> Result<String> {
    let sql =
        connection
            .query_row("SELECT sql FROM sqlite_schema WHERE name = ? AND type <> 'trigger'", [name], |row| row.get(0));
    Ok(sql.optional()?.unwrap_or_default())
}

pub fn read(connection: &Connection, table: &Table) -> Result<Details> {
    let mut details = Details::default();
    let name = &table.name.name;
    for (column, default) in
        pragma(connection, "table_xinfo", name, |row| Ok((row.get(1)?, row.get::<_, Option<String>>(4)?)))?
    {
        details.defaults.extend(
            default.map(|text| {
                (column, Definition { text: definition::without_comments(&text), ..Definition::default() })
            }),
        );
    }
    let indexes = pragma(connection, "index_list", name, |row| {
        Ok((row.get::<_, String>(1)?, row.get::<_, bool>(2)?, row.get::<_, String>(3)?))
    })?;
    for (index, unique, origin) in indexes {
        if origin == "c" {
            let sql = stored_sql(connection, &index)?;
            let keys = definition::tokens(&sql).into_iter().find(|token| token.inside().is_some());
            let prefix = if unique { "UNIQUE " } else { "" };
            let mut definition = definition::describe(prefix, keys.map_or("", |keys| keys.onward), table);
            // An index can name a column in single quotes.
            definition.columns.extend(
                pragma(connection, "index_info", &index, |row| row.get::<_, Option<String>>(2))?.into_iter().flatten(),
            );
            details.indexes.push((index, definition));
        } else if let (Some(columns), "u") = (index_columns(connection, &index)?, origin.as_str()) {
            // Its index is numbered among those over hidden columns, so the name is left out.
            let definition = Definition { text: format!("UNIQUE ({})", columns.join(", ")), columns, objects: vec![] };
            details.constraints.push(Constraint { name: None, kind: ConstraintKind::Unique, definition });
        }
    }
    let sql = if table.kind.is_view() { String::new() } else { stored_sql(connection, name)? };
    for item in definition::items(&sql) {
        for at in (0..item.len().saturating_sub(1)).filter(|at| item[*at].is("CHECK")) {
            let name = after(&item[at.saturating_sub(2)..at], "CONSTRAINT").map(|name| name.unquoted());
            let definition = definition::describe("CHECK ", item[at + 1].text, table);
            details.constraints.push(Constraint { name, kind: ConstraintKind::Check, definition });
        }
    }
    Ok(details)
}

/// Triggers are the only objects that SQLite has.
pub fn objects(connection: &Connection, kind: ObjectKind, owner: Option<&Name>) -> Result<Vec<Object>> {
    if kind != ObjectKind::Trigger {
        return Ok(vec![]);
    }
    let mut statement = connection.prepare(
        "SELECT g.name, t.name, g.sql FROM sqlite_schema g JOIN sqlite_schema t ON t.name = g.tbl_name COLLATE NOCASE
         WHERE g.type = 'trigger' AND t.type IN ('table', 'view') AND (?1 IS NULL OR t.name = ?1)",
    )?;
    let triggers = statement.query_map([owner.map(|owner| &owner.name)], |row| {
        let sql: String = row.get(2)?;
        let tokens = definition::tokens(&sql);
        let head = tokens.iter().take_while(|token| !token.is("ON"));
        let words: Vec<_> = head.filter_map(|token| TRIGGER_WORDS.into_iter().find(|word| token.is(word))).collect();
        Ok(Object {
            name: Name::new(SCHEMA, &row.get::<_, String>(0)?),
            kind,
            signature: words.join(" ").replace("INSTEAD", "INSTEAD OF"),
            comment: None,
            owner: Some(Name::new(SCHEMA, &row.get::<_, String>(1)?)),
            columns: definition::names(&sql),
        })
    })?;
    triggers.collect()
}
