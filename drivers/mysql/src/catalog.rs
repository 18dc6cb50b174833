//! Tables, columns and keys, from information_schema. Rows are sorted here, because the server sorts them on disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use datagate_core::catalog::{Catalog, Column, DataType, DataTypes, ForeignKey, Kind, Name, Scope, Table, TableKind};
use datagate_core::error::Result;
use mysql_async::Row;
use mysql_async::prelude::Queryable;

use crate::connect::MysqlSession;
use crate::definition::{columns_named, quoted};
use crate::errors::classify;
use crate::script::{Fields, SYSTEM_SCHEMAS, in_user_schemas, literal};

const PRIMARY: &str = "PRIMARY";
/// Storage engines that serve the rows of other tables.
const MIRRORING_ENGINES: [&str; 5] = ["MRG_MYISAM", "FEDERATED", "SPIDER", "CONNECT", "OQGRAPH"];

#[derive(Default)]
struct Draft {
    table: Table,
    /// Ordinal, column, generating expression.
    columns: Vec<(u32, Column, String)>,
    unique_parts: Vec<KeyPart>,
    /// Each with the table and the column that it refers to.
    foreign_parts: Vec<(KeyPart, Name, String)>,
    checks: Vec<String>,
    has_unique_index: bool,
    is_user_table: bool,
}

/// One column of a key. They sort by key, and then into the key's order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KeyPart {
    key: String,
    ordinal: u32,
    column: String,
}

impl KeyPart {
    fn of(row: Fields<'_>) -> Self {
        Self { key: row.text(2).to_owned(), ordinal: row.number(3), column: row.text(4).to_owned() }
    }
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
    take: |draft, row, _| match row.non_empty(6) {
        Some(target) => {
            draft.foreign_parts.push((KeyPart::of(row), Name::new(row.text(5), target), row.text(7).into()))
        }
        None if row.text(2) == PRIMARY => draft.unique_parts.push(KeyPart::of(row)),
        None => draft.has_unique_index = true,
    },
};
/// Unlike the keys, this shows the expressions in a unique index, and the columns of it that the account may not read.
const UNIQUE_INDEXES: Step = Step {
    view: "statistics",
    columns: "index_name, seq_in_index, column_name, non_unique",
    take: |draft, row, _| draft.unique_parts.extend((row.text(5) == "0").then(|| KeyPart::of(row))),
};
const VIEWS: Step = Step {
    view: "views",
    columns: "view_definition",
    take: |draft, row, _| draft.table.definition = row.non_empty(2).map(Into::into),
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
    let needs_indexes = any(|draft| draft.has_unique_index) || may_see_part_of_a_key(session).await?;
    let further =
        [(needs_indexes, UNIQUE_INDEXES), (any(|draft| draft.table.kind.is_view()), VIEWS), (could_be_json, CHECKS)];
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

/// Of a key, MySQL lists just the columns that are granted, which need not be unique by themselves.
async fn may_see_part_of_a_key(session: &mut MysqlSession) -> Result<bool> {
    if session.is_mariadb {
        return Ok(false);
    }
    match session.connection.query::<Row, _>("SHOW GRANTS").await {
        Ok(grants) => Ok(grants.iter().any(|grant| Fields(grant).text(0).contains("SELECT ("))),
        Err(mysql_async::Error::Server(_)) => Ok(true),
        Err(error) => Err(classify(error)),
    }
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
        data_type: types.share(DataType {
            name,
            kind,
            collation: row.non_empty(7).map(Into::into),
            enum_values,
            item: None,
        }),
        nullable: row.text(6) == "YES",
        unreadable: !row.text(9).contains("select"),
        may_fail_sort: matches!(kind, Kind::Text | Kind::Bytes | Kind::Json | Kind::Other) && !is_short(declared),
        outside_star: row.text(10).contains("INVISIBLE"),
        comment: row.non_empty(8).map(Into::into),
        ..Column::default()
    }
}

/// By its declared length, as in `varchar(255)`.
fn is_short(declared: &str) -> bool {
    let length = declared.split(['(', ')']).nth(1).and_then(|length| length.parse::<u32>().ok());
    length.is_some_and(|length| length <= 255)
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
        let comment = row.non_empty(3).filter(|_| kind != TableKind::View).map(Into::into);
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
        self.unique_parts.dedup();
        for parts in self.unique_parts.chunk_by(|one, next| one.key == next.key) {
            let Some(key) = table.positions(parts.iter().map(|part| part.column.as_str())) else { continue };
            if parts[0].key == PRIMARY {
                table.primary_key = key.clone();
            }
            table.unique_keys.push(key);
        }
        self.foreign_parts.sort();
        for parts in self.foreign_parts.chunk_by(|(one, ..), (next, ..)| one.key == next.key) {
            let Some(columns) = table.positions(parts.iter().map(|(part, ..)| part.column.as_str())) else { continue };
            let (first, target, _) = &parts[0];
            table.foreign_keys.push(ForeignKey {
                // An unnamed key is numbered among those that may be hidden.
                name: Some(first.key.clone()).filter(|name| !name.contains("_ibfk_")),
                columns,
                target: target.clone(),
                target_columns: parts.iter().map(|(.., column)| column.clone()).collect(),
            });
        }
        table
    }
}
