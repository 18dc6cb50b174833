//! Tables, columns and keys in one snapshot; then, only where there are any, user types, generated columns and views.
//!
//! A new backend spends longer planning than running, so each statement scans one catalog, and the joins, sorts and
//! most tests are made here. Constants are quoted, which spares it a search for casts. Objects made after initdb have
//! identifiers from 16384.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use datagate_core::catalog::{Catalog, Column, DataType, DataTypes, ForeignKey, Kind, Name, Scope, Table, TableKind};
use datagate_core::error::{Fault, Result};
use tokio_postgres::types::{self, Type};

use crate::connect::PostgresSession;
use crate::script::Fields;

type Step = (&'static str, fn(&mut Builder, Fields<'_>) -> Option<()>);

/// The types below this are built in.
const FIRST_USER_TYPE: u32 = 10_000;
const PG_CLASS: u32 = 1259;

/// A migration can fall between this snapshot and the next, so what a later one fails to find must stay hidden.
const ESSENTIALS: [Step; 7] = [
    ("SELECT oid, nspname, has_schema_privilege(oid, 'USAGE') FROM pg_namespace", Builder::schema),
    ("SELECT oid, relnamespace, relname, relkind, relispopulated FROM pg_class WHERE oid >= '16384'", Builder::table),
    (
        "SELECT attrelid, attnum, attname, atttypid, format_type(atttypid, atttypmod), attnotnull, attcollation,
           has_column_privilege(attrelid, attnum, 'SELECT'), attgenerated
         FROM pg_attribute WHERE attrelid >= '16384' AND attnum > '0' AND NOT attisdropped",
        Builder::column,
    ),
    ("SELECT objoid, objsubid, description, classoid FROM pg_description WHERE objoid >= '16384'", Builder::comment),
    (
        "SELECT indrelid, indkey, indnkeyatts, indisprimary, indisunique AND indisvalid AND indpred IS NULL
         FROM pg_index WHERE indrelid >= '16384'",
        Builder::unique_key,
    ),
    (
        "SELECT conrelid, conkey, confrelid, confkey, conname, conparentid FROM pg_constraint WHERE confrelid >= '16384'",
        Builder::foreign_key,
    ),
    ("SELECT inhrelid, inhparent FROM pg_inherits", Builder::parent),
];
const USER_TYPES: [Step; 2] = [
    ("SELECT oid, typcategory, typbasetype FROM pg_type WHERE oid >= '10000' AND typrelid = '0'", Builder::user_type),
    ("SELECT enumtypid, enumlabel FROM pg_enum ORDER BY enumsortorder", Builder::enum_value),
];
const GENERATED: Step = (
    "SELECT adrelid, adnum, adbin FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
     WHERE attgenerated <> ''",
    Builder::generated,
);

pub async fn read(session: &mut PostgresSession, scope: &Scope) -> Result<Catalog> {
    let mut builder = Builder::default();
    let search_path = builder.run(session, &ESSENTIALS).await?;
    if !builder.user_typed.is_empty() {
        builder.run(session, &USER_TYPES).await?;
        builder.apply_user_types();
    }
    if builder.tables.values().any(Entry::has_generated) {
        builder.run(session, &[GENERATED]).await?;
        builder.pass_inputs_to_parents();
    }
    let default_schema = search_path.first().cloned().unwrap_or_default();
    let is_wanted = |table: &Table| match scope {
        Scope::DefaultAnd(others) => {
            others.iter().chain([&default_schema]).any(|schema| schema.eq_ignore_ascii_case(&table.name.schema))
        }
        Scope::Every => true,
    };
    let views = builder.tables.iter().filter(|(_, entry)| entry.table.kind.is_view() && is_wanted(&entry.table));
    let views: Vec<u32> = views.map(|(id, _)| *id).collect();
    if !views.is_empty() {
        builder.read_definitions(session, &views).await?;
    }
    let tables = builder.tables.into_values().map(|entry| Arc::new(entry.table)).collect();
    Ok(Catalog { dialect: crate::DIALECT, default_schema, search_path, tables })
}

#[derive(Default)]
struct Builder {
    /// Each user schema's name, and whether the account may use it.
    schemas: HashMap<u32, (String, bool)>,
    tables: BTreeMap<u32, Entry>,
    user_types: HashMap<u32, UserType>,
    /// Table, attribute number and type.
    user_typed: Vec<(u32, i32, u32)>,
    types: DataTypes,
}

struct Entry {
    table: Table,
    /// Its schema may be used, and it is not a materialized view that has never been filled.
    usable: bool,
    is_partitioned: bool,
    /// The attribute number of each column; dropped columns leave gaps.
    numbers: Vec<i32>,
    parents: Vec<u32>,
}

impl Entry {
    fn has_generated(&self) -> bool {
        self.table.columns.iter().any(|column| column.generated_from.is_some())
    }

    fn position(&self, number: i32) -> Option<usize> {
        self.numbers.binary_search(&number).ok()
    }

    fn positions(&self, numbers: impl Iterator<Item = i32>) -> Option<Vec<usize>> {
        numbers.map(|number| self.position(number)).collect()
    }

    fn column(&mut self, number: Option<i32>) -> Option<&mut Column> {
        let position = self.position(number?)?;
        self.table.columns.get_mut(position)
    }
}

struct UserType {
    kind: Kind,
    base: u32,
    values: Vec<String>,
}

impl Builder {
    /// Returns the search path.
    async fn run(&mut self, session: &mut PostgresSession, steps: &[Step]) -> Result<Vec<String>> {
        let statements: Vec<_> = steps.iter().map(|(sql, _)| *sql).collect();
        // A row about an index or a system table finds nothing to attach to.
        session.ask(&statements, |statement, row| _ = steps[statement].1(self, row)).await
    }

    /// It needs locks on a view and its tables. A view that is locked now is found by halving, and goes without.
    async fn read_definitions(&mut self, session: &mut PostgresSession, views: &[u32]) -> Result<()> {
        let mut pending = vec![views];
        while let Some(ids) = pending.pop() {
            let list = ids.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
            let sql = format!("SELECT id, pg_get_viewdef(id) FROM unnest('{{{list}}}'::oid[]) AS id");
            let take = |_, row: Fields<'_>| {
                if let Some(entry) = self.entry(row) {
                    entry.table.definition = row.optional(1).map(Into::into);
                }
            };
            match session.ask(&["SET LOCAL lock_timeout = 20", &sql], take).await {
                Err(error) if error.fault != Fault::Timeout => return Err(error),
                Err(_) if ids.len() > 1 => pending.extend(ids.chunks(ids.len().div_ceil(2))),
                _ => {}
            }
        }
        Ok(())
    }

    fn entry(&mut self, row: Fields<'_>) -> Option<&mut Entry> {
        self.tables.get_mut(&row.number(0))
    }

    fn schema(&mut self, row: Fields<'_>) -> Option<()> {
        let name = Some(row.text(1)).filter(|name| !name.starts_with("pg_") && *name != "information_schema")?;
        self.schemas.insert(row.number(0), (name.to_owned(), row.flag(2)));
        Some(())
    }

    fn table(&mut self, row: Fields<'_>) -> Option<()> {
        let (schema, usable) = self.schemas.get(&row.number(1))?;
        let kind = match row.text(3) {
            "v" => TableKind::View,
            "m" => TableKind::MaterializedView,
            "f" => TableKind::Foreign,
            "r" | "p" => TableKind::Table,
            _ => return None,
        };
        let table = Table { name: Name::new(schema, row.text(2)), kind, ..Table::default() };
        self.tables.insert(
            row.number(0),
            Entry {
                table,
                usable: *usable && row.flag(4),
                is_partitioned: row.text(3) == "p",
                numbers: vec![],
                parents: vec![],
            },
        );
        Some(())
    }

    fn user_type(&mut self, row: Fields<'_>) -> Option<()> {
        let kind = match row.text(1) {
            "A" => Kind::Array,
            "E" => Kind::Enum,
            "S" => Kind::Text,
            _ => Kind::Other,
        };
        self.user_types.insert(row.number(0), UserType { kind, base: row.number(2), values: vec![] });
        Some(())
    }

    fn enum_value(&mut self, row: Fields<'_>) -> Option<()> {
        self.user_types.get_mut(&row.number(0))?.values.push(row.text(1).to_owned());
        Some(())
    }

    fn column(&mut self, row: Fields<'_>) -> Option<()> {
        let entry = self.tables.get_mut(&row.number(0))?;
        let (number, type_id, is_generated) = (row.numbers(1).next()?, row.number(3), !row.text(8).is_empty());
        let collation = Some(row.text(6)).filter(|id| *id != "0").map(Into::into);
        let (name, kind) = (row.text(4).to_owned(), built_in_kind(type_id));
        let column = Column {
            name: row.text(2).into(),
            data_type: self.types.share(DataType {
                name,
                kind,
                collation,
                enum_values: vec![],
                item: item_kind(type_id),
            }),
            nullable: !row.flag(5),
            unreadable: !(entry.usable && row.flag(7)),
            generated_from: is_generated.then(|| [Column::UNKNOWN_INPUT].into()),
            ..Column::default()
        };
        let position = entry.numbers.partition_point(|known| *known < number);
        entry.numbers.insert(position, number);
        entry.table.columns.insert(position, column);
        self.user_typed.extend((type_id >= FIRST_USER_TYPE).then_some((row.number(0), number, type_id)));
        Some(())
    }

    fn apply_user_types(&mut self) {
        for &(table, number, mut type_id) in &self.user_typed {
            let Some(column) = self.tables.get_mut(&table).and_then(|entry| entry.column(Some(number))) else {
                continue;
            };
            while let Some(domain) = self.user_types.get(&type_id).filter(|found| found.base != 0) {
                type_id = domain.base;
            }
            let (kind, enum_values) = self
                .user_types
                .get(&type_id)
                .map_or_else(|| (built_in_kind(type_id), vec![]), |found| (found.kind, found.values.clone()));
            column.data_type = self.types.share(DataType {
                kind,
                enum_values,
                item: item_kind(type_id),
                ..DataType::clone(&column.data_type)
            });
        }
    }

    fn generated(&mut self, row: Fields<'_>) -> Option<()> {
        let entry = self.entry(row)?;
        // A system column has a negative number.
        let read = row.columns_read(2).filter(|number| *number >= 0);
        let inputs = read.map(|number| entry.position(number).unwrap_or(Column::UNKNOWN_INPUT)).collect();
        entry.column(row.numbers(1).next())?.generated_from = Some(inputs);
        Some(())
    }

    /// A partition or child can have an expression of its own, whose values its parents then show.
    fn pass_inputs_to_parents(&mut self) {
        let mut pending: Vec<u32> = self.tables.keys().copied().collect();
        while let Some(child) = pending.pop().and_then(|id| self.tables.get(&id)) {
            if child.parents.is_empty() || !child.has_generated() {
                continue;
            }
            let (parents, child) = (child.parents.clone(), child.table.clone());
            for id in parents {
                let Some(parent) = self.tables.get_mut(&id) else { continue };
                pending.extend(add_inputs(&mut parent.table, &child).then_some(id));
            }
        }
    }

    fn comment(&mut self, row: Fields<'_>) -> Option<()> {
        let entry = self.entry(row).filter(|_| row.number(3) == PG_CLASS)?;
        match row.numbers(1).next() {
            Some(0) => entry.table.comment = Some(row.text(2).into()),
            number => entry.column(number)?.comment = Some(row.text(2).into()),
        }
        Some(())
    }

    fn unique_key(&mut self, row: Fields<'_>) -> Option<()> {
        let entry = self.entry(row).filter(|_| row.flag(4))?;
        let key = entry.positions(row.numbers(1).take(row.number(2) as usize))?;
        if row.flag(3) {
            entry.table.primary_key = key.clone();
        }
        entry.table.unique_keys.push(key);
        Some(())
    }

    fn foreign_key(&mut self, row: Fields<'_>) -> Option<()> {
        let is_inherited = row.number(5) != 0;
        let target = self.tables.get(&row.number(2)).filter(|_| !is_inherited)?;
        let target_columns =
            target.positions(row.numbers(3))?.into_iter().map(|at| target.table.columns[at].name.to_string()).collect();
        let target = target.table.name.clone();
        let entry = self.entry(row)?;
        let key = ForeignKey {
            name: Some(row.text(4).into()),
            columns: entry.positions(row.numbers(1))?,
            target,
            target_columns,
        };
        entry.table.foreign_keys.push(key);
        Some(())
    }

    fn parent(&mut self, row: Fields<'_>) -> Option<()> {
        let parent = self.tables.get_mut(&row.number(1))?;
        if !parent.is_partitioned {
            // A child can repeat its parent's keys.
            parent.table.unique_keys.clear();
        }
        let parent = parent.table.name.clone();
        let child = self.entry(row)?;
        child.table.parents.push(parent);
        child.parents.push(row.number(1));
        Some(())
    }
}

/// Returns whether the parent gained any.
fn add_inputs(parent: &mut Table, child: &Table) -> bool {
    let mut gained = false;
    for column in &child.columns {
        let Some(inputs) = &column.generated_from else { continue };
        let Some(position) = parent.position(&column.name) else { continue };
        let in_parent = |input: &usize| parent.position(&child.columns.get(*input)?.name);
        let mut all: BTreeSet<_> =
            inputs.iter().map(|input| in_parent(input).unwrap_or(Column::UNKNOWN_INPUT)).collect();
        let known = &mut parent.columns[position].generated_from;
        all.extend(known.iter().flatten());
        let all = Some(all.into_iter().collect());
        gained |= *known != all;
        *known = all;
    }
    gained
}

fn item_kind(oid: u32) -> Option<Kind> {
    if let types::Kind::Array(item) = Type::from_oid(oid)?.kind() { Some(built_in_kind(item.oid())) } else { None }
}

fn built_in_kind(oid: u32) -> Kind {
    let Some(built_in) = Type::from_oid(oid) else { return Kind::Other };
    match built_in {
        Type::INT2 | Type::INT4 | Type::INT8 => Kind::Integer,
        Type::NUMERIC => Kind::Decimal,
        Type::FLOAT4 => Kind::Float32,
        Type::FLOAT8 => Kind::Float64,
        Type::BOOL => Kind::Boolean,
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME => Kind::Text,
        Type::DATE => Kind::Date,
        Type::TIME => Kind::Time,
        Type::TIMESTAMP => Kind::Timestamp,
        Type::TIMESTAMPTZ => Kind::ZonedTimestamp,
        Type::UUID => Kind::Uuid,
        Type::BYTEA => Kind::Bytes,
        Type::JSON | Type::JSONB => Kind::Json,
        _ if matches!(built_in.kind(), types::Kind::Array(_)) => Kind::Array,
        _ => Kind::Other,
    }
}
