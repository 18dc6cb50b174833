//! Tables, columns and keys, from information_schema. Rows are sorted here, because the server sorts them on disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use datagate_core::catalog::{Catalog, Column, DataType, DataTypes, ForeignKey, Kind, Name, Scope, Table, TableKind};
use datagate_core::emit::write_string;
use datagate_core::error::Result;

use crate::connect::MysqlSession;
use crate::execute::Fields;

pub const SYSTEM_SCHEMAS: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];
/// Storage engines that serve the rows of other tables.
const MIRRORING_ENGINES: [&str; 5] = ["MRG_MYISAM", "FEDERATED", "SPIDER", "CONNECT", "OQGRAPH"];

pub fn literal(text: &str) -> String {
    let mut sql = String::new();
    write_string(&mut sql, text, crate::MYSQL.spelling());
    sql
}

pub fn in_user_schemas(column: &str) -> String {
    format!("{column} NOT IN ({})", SYSTEM_SCHEMAS.map(literal).join(", "))
}

/// The text between quotes, a doubled quote standing for one, for each of the quote characters in `text`.
pub fn quoted(text: &str, wanted: char) -> Vec<String> {
    let (mut found, mut characters) = (vec![], text.chars().peekable());
    while let Some(quote) = characters.find(|character| matches!(character, '`' | '\'')) {
        let mut inside = String::new();
        while let Some(character) = characters.next() {
            match character {
                '\\' if quote == '\'' => inside.extend(characters.next()),
                _ if character == quote && characters.next_if_eq(&quote).is_none() => break,
                _ => inside.push(character),
            }
        }
        found.extend((quote == wanted).then_some(inside));
    }
    found
}

/// The columns whose names stand in an expression, or all of them if one of its names cannot be read.
///
/// MySQL escapes an expression's quotes a second time, which defeats a lexer, so whatever stands between backticks
/// counts. It also encodes names as UTF-8 twice.
pub fn columns_named(expression: &str, table: &Table) -> Vec<usize> {
    let position =
        |name: &str| table.columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase());
    let resolve = |written: &str| {
        let name = written.replace('\0', "`");
        let unescaped = name.replace(r"\'", "'");
        let bytes: Option<Vec<u8>> = unescaped.chars().map(|character| u8::try_from(character).ok()).collect();
        let found: Vec<_> = [bytes.and_then(|bytes| String::from_utf8(bytes).ok()), Some(unescaped), Some(name)]
            .iter()
            .flatten()
            .filter_map(|name| position(name))
            .collect();
        (!found.is_empty()).then_some(found)
    };
    let named: Option<Vec<_>> = expression.replace("``", "\0").split('`').skip(1).step_by(2).map(resolve).collect();
    named.map_or_else(|| (0..table.columns.len()).collect(), |named| named.concat())
}

#[derive(Default)]
struct Draft {
    table: Table,
    /// Ordinal, column, generating expression.
    columns: Vec<(u32, Column, String)>,
    /// Index, ordinal, column.
    unique_parts: Vec<(String, u32, String)>,
    /// Constraint, ordinal, column, target, target column.
    foreign_parts: Vec<(String, u32, String, Name, String)>,
    checks: Vec<String>,
}

pub async fn read(session: &mut MysqlSession, scope: &Scope) -> Result<Catalog> {
    let from = |view: &str, schema: &str| {
        let wanted = match scope {
            Scope::Every => in_user_schemas(schema),
            Scope::DefaultAnd(others) => {
                let names: Vec<_> = others.iter().chain([&session.database]).map(|name| literal(name)).collect();
                format!("{schema} IN ({})", names.join(", "))
            }
        };
        format!("FROM information_schema.{view} WHERE {wanted}")
    };
    let select = |columns: &str, view: &str| {
        format!("SELECT table_schema, table_name, {columns} {}", from(view, "table_schema"))
    };
    let mut statements = vec![
        select("table_type, table_comment, engine", "tables"),
        select(
            "ordinal_position, column_name, data_type, column_type, is_nullable, collation_name, column_comment, privileges, extra, generation_expression",
            "columns",
        ),
        select("index_name, seq_in_index, column_name", "statistics") + " AND non_unique = 0",
        select(
            "constraint_name, ordinal_position, column_name, referenced_table_schema, referenced_table_name, referenced_column_name",
            "key_column_usage",
        ) + " AND referenced_table_name IS NOT NULL",
        select("view_definition", "views"),
    ];
    // MariaDB's JSON is text with a CHECK.
    statements.extend(session.is_mariadb.then(|| {
        format!("SELECT constraint_schema, table_name, check_clause {}", from("check_constraints", "constraint_schema"))
    }));
    let (mut drafts, mut types) = (BTreeMap::<Name, Draft>::new(), DataTypes::default());
    let take = |statement: usize, row: Fields<'_>| {
        let name = Name::new(row.text(0), row.text(1));
        if statement == 0 {
            return drafts.extend(table(name.clone(), row).map(|table| (name, Draft { table, ..Draft::default() })));
        }
        let Some(draft) = drafts.get_mut(&name) else { return };
        let owned = |at: usize| row.text(at).to_owned();
        match statement {
            1 => draft.columns.push((row.number(2), column(row, &mut types), owned(11))),
            2 => draft.unique_parts.push((owned(2), row.number(3), owned(4))),
            3 => draft.foreign_parts.push((
                owned(2),
                row.number(3),
                owned(4),
                Name::new(row.text(5), row.text(6)),
                owned(7),
            )),
            4 => draft.table.definition = row.optional(2).map(Into::into),
            _ => draft.checks.push(owned(2)),
        }
    };
    session.ask(&statements, take).await?;
    let tables = drafts.into_values().map(|draft| Arc::new(draft.finish(&mut types))).collect();
    Ok(Catalog { dialect: session.dialect, default_schema: session.database.clone(), search_path: vec![], tables })
}

fn table(name: Name, row: Fields<'_>) -> Option<Table> {
    let kind = match row.text(2) {
        _ if SYSTEM_SCHEMAS.contains(&name.schema.to_lowercase().as_str()) => return None,
        "VIEW" => TableKind::View,
        _ if MIRRORING_ENGINES.contains(&row.text(4).to_uppercase().as_str()) => TableKind::Internal,
        "BASE TABLE" | "SYSTEM VERSIONED" => TableKind::Table,
        _ => return None,
    };
    let comment = row.optional(3).filter(|_| kind != TableKind::View).map(Into::into);
    Some(Table { name, kind, comment, ..Table::default() })
}

fn column(row: Fields<'_>, types: &mut DataTypes) -> Column {
    let declared = row.text(5);
    let kind = match row.text(4) {
        "tinyint" if declared.starts_with("tinyint(1)") => Kind::Flag,
        "bit" => Kind::Flag,
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" => Kind::Integer,
        "decimal" => Kind::Decimal,
        "float" => Kind::Float32,
        "double" => Kind::Float64,
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" | "set" => Kind::Text,
        "enum" => Kind::Enum,
        "date" => Kind::Date,
        "time" => Kind::Time,
        "datetime" => Kind::Timestamp,
        "timestamp" => Kind::ZonedTimestamp,
        "uuid" => Kind::Uuid,
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Kind::Bytes,
        "json" => Kind::Json,
        _ => Kind::Other,
    };
    let enum_values = if kind == Kind::Enum { quoted(declared, '\'') } else { vec![] };
    let name = if kind == Kind::Enum { "enum" } else { declared }.to_owned();
    Column {
        name: row.text(3).into(),
        data_type: types.share(DataType { name, kind, collation: row.optional(7).map(Into::into), enum_values }),
        nullable: row.text(6) == "YES",
        unreadable: !row.text(9).contains("select"),
        outside_star: row.text(10).contains("INVISIBLE"),
        comment: row.optional(8).map(Into::into),
        generated_from: None,
    }
}

impl Draft {
    fn finish(mut self, types: &mut DataTypes) -> Table {
        self.columns.sort_by_key(|(ordinal, ..)| *ordinal);
        let (columns, expressions): (Vec<_>, Vec<_>) =
            self.columns.into_iter().map(|(_, column, expression)| (column, expression)).unzip();
        let mut table = Table { columns, ..self.table };
        for (position, expression) in expressions.iter().enumerate().filter(|(_, expression)| !expression.is_empty()) {
            table.columns[position].generated_from = Some(columns_named(expression, &table).into());
        }
        for column in &mut table.columns {
            if self.checks.iter().any(|check| *check == format!("json_valid(`{}`)", column.name.replace('`', "``"))) {
                column.data_type =
                    types.share(DataType { name: "json".into(), kind: Kind::Json, ..DataType::default() });
            }
        }
        self.unique_parts.sort();
        for parts in self.unique_parts.chunk_by(|one, next| one.0 == next.0) {
            let Some(key) = table.positions(parts.iter().map(|part| part.2.as_str())) else { continue };
            if parts[0].0 == "PRIMARY" {
                table.primary_key = key.clone();
            }
            table.unique_keys.push(key);
        }
        self.foreign_parts.sort();
        for parts in self.foreign_parts.chunk_by(|one, next| one.0 == next.0) {
            let Some(columns) = table.positions(parts.iter().map(|part| part.2.as_str())) else { continue };
            let target_columns = parts.iter().map(|part| part.4.clone()).collect();
            table.foreign_keys.push(ForeignKey {
                name: Some(parts[0].0.clone()),
                columns,
                target: parts[0].3.clone(),
                target_columns,
            });
        }
        table
    }
}
