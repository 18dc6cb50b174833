//! Tables, columns and keys, from information_schema. Rows are sorted here, because the server sorts them on disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use datagate_core::catalog::{Catalog, Column, DataType, DataTypes, ForeignKey, Kind, Name, Scope, Table, TableKind};
use datagate_core::emit::write_string;
use datagate_core::error::Result;

use crate::connect::MysqlSession;
use crate::execute::Fields;

pub const SYSTEM_SCHEMAS: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];
const PRIMARY: &str = "PRIMARY";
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
    has_unique_index: bool,
    is_user_table: bool,
}

/// A view of information_schema, the columns to read after the schema and table, and what to do with a row.
struct Step {
    view: &'static str,
    columns: &'static str,
    take: fn(&mut Draft, Fields<'_>, &mut DataTypes),
}

const TABLES: Step = Step { view: "tables", columns: "table_type, table_comment, engine", take: Draft::describe };
const COLUMNS: Step = Step {
    view: "columns",
    columns: "ordinal_position, column_name, data_type, column_type, is_nullable, collation_name, column_comment, privileges, extra, generation_expression",
    take: |draft, row, types| draft.columns.push((row.number(2), column(row, types), row.text(11).to_owned())),
};
const KEYS: Step = Step {
    view: "key_column_usage",
    columns: "constraint_name, ordinal_position, column_name, referenced_table_schema, referenced_table_name, referenced_column_name",
    take: |draft, row, _| {
        let (name, ordinal, column) = (row.text(2).to_owned(), row.number(3), row.text(4).to_owned());
        match row.optional(6) {
            Some(target) => draft.foreign_parts.push((
                name,
                ordinal,
                column,
                Name::new(row.text(5), target),
                row.text(7).to_owned(),
            )),
            None if name == PRIMARY => draft.unique_parts.push((name, ordinal, column)),
            None => draft.has_unique_index = true,
        }
    },
};
/// Unlike the keys, this shows the expressions in a unique index.
const UNIQUE_INDEXES: Step = Step {
    view: "statistics",
    columns: "index_name, seq_in_index, column_name, non_unique",
    take: |draft, row, _| {
        draft.unique_parts.extend(
            (row.text(5) == "0" && row.text(2) != PRIMARY)
                .then(|| (row.text(2).to_owned(), row.number(3), row.text(4).to_owned())),
        )
    },
};
const VIEWS: Step = Step {
    view: "views",
    columns: "view_definition",
    take: |draft, row, _| draft.table.definition = row.optional(2).map(Into::into),
};
/// MariaDB's JSON is text with a CHECK.
const CHECKS: Step = Step {
    view: "check_constraints",
    columns: "check_clause",
    take: |draft, row, _| draft.checks.push(row.text(2).to_owned()),
};

#[derive(Default)]
struct Reader {
    drafts: BTreeMap<Name, Draft>,
    types: DataTypes,
}

impl Reader {
    async fn run(&mut self, session: &mut MysqlSession, scope: &Scope, steps: &[Step]) -> Result<()> {
        let statement = |Step { view, columns, .. }: &Step| {
            let schema = if *view == CHECKS.view { "constraint_schema" } else { "table_schema" };
            let wanted = match scope {
                Scope::Every => in_user_schemas(schema),
                Scope::DefaultAnd(others) => format!(
                    "{schema} IN ({})",
                    others.iter().chain([&session.database]).map(|name| literal(name)).collect::<Vec<_>>().join(", ")
                ),
            };
            format!("SELECT {schema}, table_name, {columns} FROM information_schema.{view} WHERE {wanted}")
        };
        let statements: Vec<_> = steps.iter().map(statement).collect();
        let take = |at: usize, row: Fields<'_>| {
            (steps[at].take)(self.drafts.entry(Name::new(row.text(0), row.text(1))).or_default(), row, &mut self.types)
        };
        if steps.is_empty() { Ok(()) } else { session.ask(&statements, take).await }
    }
}

pub async fn read(session: &mut MysqlSession, scope: &Scope) -> Result<Catalog> {
    let mut reader = Reader::default();
    reader.run(session, scope, &[TABLES, COLUMNS, KEYS]).await?;
    // Each view costs the server about a millisecond, so the rest are read only if they can have rows that matter.
    let any = |holds: fn(&Draft) -> bool| reader.drafts.values().any(holds);
    let could_be_json = session.is_mariadb
        && any(|draft| draft.columns.iter().any(|(_, column, _)| column.data_type.name == "longtext"));
    let further = [
        (any(|draft| draft.has_unique_index), UNIQUE_INDEXES),
        (any(|draft| draft.table.kind.is_view()), VIEWS),
        (could_be_json, CHECKS),
    ];
    reader
        .run(
            session,
            scope,
            &further.into_iter().filter_map(|(is_needed, step)| is_needed.then_some(step)).collect::<Vec<_>>(),
        )
        .await?;
    let Reader { drafts, mut types } = reader;
    let tables = drafts
        .into_values()
        .filter(|draft| draft.is_user_table)
        .map(|draft| Arc::new(draft.finish(&mut types)))
        .collect();
    Ok(Catalog { dialect: session.dialect, default_schema: session.database.clone(), search_path: vec![], tables })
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
        ..Column::default()
    }
}

impl Draft {
    fn describe(&mut self, row: Fields<'_>, _: &mut DataTypes) {
        let kind = match row.text(2) {
            _ if SYSTEM_SCHEMAS.contains(&row.text(0).to_lowercase().as_str()) => return,
            "VIEW" => TableKind::View,
            _ if MIRRORING_ENGINES.contains(&row.text(4).to_uppercase().as_str()) => TableKind::Internal,
            "BASE TABLE" | "SYSTEM VERSIONED" => TableKind::Table,
            _ => return,
        };
        let comment = row.optional(3).filter(|_| kind != TableKind::View).map(Into::into);
        self.table = Table { name: Name::new(row.text(0), row.text(1)), kind, comment, ..Table::default() };
        self.is_user_table = true;
    }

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
            if parts[0].0 == PRIMARY {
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
