//! The exposed schema: the only maker of table references, and the only source of names for the binders.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use datagate_core::catalog::{Catalog, Column, DataType, Kind, Name, Table};
use datagate_core::dialect::Dialect;
use datagate_core::grammar::Family;
use datagate_core::semantics::Semantics;
use datagate_core::tree::{ColumnRef, Expr, Guard, Guarded, Source, SourceId, TableRef};

use super::names::{pick, same_ignoring_case};
use super::{Mask, Rules, TablePattern};
use crate::bind::structured::Operator;
use crate::reply::{Refusal, Result, suggest};

pub struct ExposedTable {
    pub table: Arc<Table>,
    /// The name that a caller passes.
    pub label: String,
    pub columns: Vec<ExposedColumn>,
    pub description: Option<String>,
    /// Keys that lead from this table, and keys that lead to it.
    pub links: Vec<Link>,
    pub referrers: Vec<Link>,
    /// A view's definition names nothing hidden.
    pub shows_definition: bool,
    /// A plan that reads it reveals nothing hidden.
    pub explainable: bool,
    /// For a caller without variables.
    pub(super) guard: Option<Arc<Guard>>,
}

#[derive(Clone)]
pub struct ExposedColumn {
    pub position: usize,
    pub mask: Option<Mask>,
    pub operators: Option<Arc<[Operator]>>,
}

impl ExposedColumn {
    pub fn is_unrestricted(&self) -> bool {
        self.mask.is_none() && self.operators.is_none()
    }
}

/// A foreign key, seen from one of its ends.
#[derive(Clone)]
pub struct Link {
    pub name: Option<String>,
    pub columns: Vec<usize>,
    /// The place of the other table in [`Tables`].
    pub other: usize,
    pub other_columns: Vec<usize>,
    /// It leads to at most one row.
    pub is_unique: bool,
}

pub fn plain_type_name(name: &str) -> String {
    name.replace('"', "").to_lowercase()
}

impl ExposedTable {
    pub(super) fn new(table: &Arc<Table>, columns: Vec<ExposedColumn>) -> Self {
        Self {
            table: Arc::clone(table),
            label: String::new(),
            columns,
            description: None,
            links: vec![],
            referrers: vec![],
            shows_definition: false,
            explainable: false,
            guard: None,
        }
    }

    pub fn stored(&self, column: &ExposedColumn) -> &Column {
        &self.table.columns[column.position]
    }

    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| &*self.stored(column).name)
    }

    /// A column with `filter_operators` is absent from SQL, which could test it in any way.
    pub fn sql_columns(&self) -> impl Iterator<Item = &ExposedColumn> {
        self.columns.iter().filter(|column| column.operators.is_none())
    }

    pub fn column(&self, name: &str) -> Option<&ExposedColumn> {
        pick(name, self.columns.iter(), |column| &self.stored(column).name)
    }

    pub fn at(&self, position: usize) -> Option<&ExposedColumn> {
        self.columns.binary_search_by_key(&position, |column| column.position).ok().map(|at| &self.columns[at])
    }

    pub fn kind(&self, column: &ExposedColumn) -> Kind {
        if column.mask.is_some() { Kind::Text } else { self.stored(column).data_type.kind }
    }

    /// Whether every one of the columns is visible and unmasked.
    pub fn shows_plainly(&self, positions: &[usize]) -> bool {
        positions.iter().all(|position| self.at(*position).is_some_and(|column| column.mask.is_none()))
    }

    pub fn has_row_filter(&self) -> bool {
        self.guard.as_ref().is_some_and(|guard| guard.row_filter.is_some())
    }

    pub fn primary_key(&self) -> Option<&[usize]> {
        Some(self.table.primary_key.as_slice()).filter(|key| !key.is_empty() && self.shows_plainly(key))
    }

    pub fn read(&self, source: SourceId, column: &ExposedColumn) -> Expr {
        Expr::Column(ColumnRef {
            source,
            table: Arc::clone(&self.table),
            position: column.position,
            masked: column.mask.is_some(),
        })
    }

    pub fn names(&self, positions: &[usize]) -> Vec<&str> {
        positions.iter().map(|position| &*self.table.columns[*position].name).collect()
    }
}

/// Tables by name, in the order of their labels.
pub struct Tables {
    pub dialect: &'static dyn Dialect,
    pub default_schema: String,
    search_path: Vec<String>,
    pub(super) list: Vec<ExposedTable>,
    /// By name in lower case, without the schema.
    index: HashMap<String, Vec<usize>>,
    /// The types of unmasked columns, by their plain names.
    enums: OnceLock<HashMap<String, Arc<DataType>>>,
}

impl Tables {
    /// What a caller knows the object by, or would if it were exposed.
    pub fn label(&self, name: &Name) -> String {
        if name.schema == self.default_schema {
            return name.name.clone();
        }
        self.place_of(name).map_or_else(|| format!("{}.{}", name.schema, name.name), |at| self.all()[at].label.clone())
    }

    pub(super) fn new(catalog: &Catalog, mut list: Vec<ExposedTable>) -> Self {
        let is_default = |name: &Name| name.schema == catalog.default_schema;
        let dotted: Vec<String> = list
            .iter()
            .map(|entry| &entry.table.name)
            .filter(|name| is_default(name) && name.name.contains('.'))
            .map(|name| name.name.clone())
            .collect();
        for entry in &mut list {
            let Name { schema, name } = &entry.table.name;
            entry.label = match format!("{schema}.{name}") {
                _ if is_default(&entry.table.name) => name.clone(),
                label if dotted.contains(&label) || label.matches('.').count() > 1 => {
                    format!("\"{}\".\"{}\"", schema.replace('"', "\"\""), name.replace('"', "\"\""))
                }
                label => label,
            };
        }
        list.sort_by(|one, other| one.label.cmp(&other.label));
        let mut index = HashMap::<_, Vec<_>>::new();
        for (at, entry) in list.iter().enumerate() {
            index.entry(entry.table.name.name.to_lowercase()).or_default().push(at);
        }
        Self {
            dialect: catalog.dialect,
            default_schema: catalog.default_schema.clone(),
            search_path: catalog.search_path.clone(),
            list,
            index,
            enums: OnceLock::new(),
        }
    }

    pub fn all(&self) -> &[ExposedTable] {
        &self.list
    }

    /// The tables of this name in any schema and any case.
    pub(super) fn namesakes(&self, name: &str) -> &[usize] {
        self.index.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    pub fn place_of(&self, name: &Name) -> Option<usize> {
        self.namesakes(&name.name).iter().copied().find(|at| self.list[*at].table.name == *name)
    }

    fn in_schema(&self, schema: &str, name: &str, exactly: bool) -> Option<usize> {
        let name_of = |at: &usize| &self.list[*at].table.name;
        let mut near =
            self.namesakes(name).iter().copied().filter(|at| same_ignoring_case(&name_of(at).schema, schema));
        let exact = near.clone().find(|at| name_of(at).schema == schema && name_of(at).name == name);
        exact.or_else(|| near.next().filter(|_| !exactly && near.next().is_none()))
    }

    /// As SQL finds a table.
    pub fn resolve(&self, schema: Option<&str>, name: &str, exactly: bool) -> Option<usize> {
        match schema {
            Some(schema) => self.in_schema(schema, name, exactly),
            None => std::iter::once(&self.default_schema)
                .chain(&self.search_path)
                .find_map(|schema| self.in_schema(schema, name, exactly)),
        }
    }

    /// As SQL finds a type, given its plain name.
    pub fn enum_named(&self, name: &str) -> Option<&Arc<DataType>> {
        let enums = self.enums.get_or_init(|| {
            let columns = self.list.iter().flat_map(|entry| entry.sql_columns().map(move |column| (entry, column)));
            let enums = columns.filter(|(entry, column)| entry.kind(column) == Kind::Enum);
            let types = enums.map(|(entry, column)| &entry.stored(column).data_type);
            types.map(|data_type| (plain_type_name(&data_type.name), Arc::clone(data_type))).collect()
        });
        let in_schema = |schema: &String| enums.get(&format!("{}.{name}", plain_type_name(schema)));
        enums.get(name).or_else(|| self.search_path.iter().find_map(in_schema))
    }

    /// The one table that a pattern without wildcards names.
    pub(super) fn named(&self, pattern: &TablePattern) -> Option<usize> {
        let schema = pattern.schema().map_or(self.default_schema.as_str(), |(schema, _)| schema);
        let dotted = || self.in_schema(&self.default_schema, &pattern.as_dotted_name()?, false);
        self.in_schema(schema, pattern.table(), false).or_else(dotted)
    }

    /// As the structured tools find a table.
    pub fn labelled(&self, label: &str) -> Result<usize> {
        let exact = self.list.binary_search_by(|entry| entry.label.as_str().cmp(label)).ok();
        let near = || self.in_schema(&self.default_schema, label, false);
        let qualified =
            || self.named(&TablePattern::try_from(label.to_owned()).ok().filter(|pattern| !pattern.has_wildcard())?);
        exact.or_else(near).or_else(qualified).ok_or_else(|| self.missing(label))
    }

    pub fn missing(&self, label: &str) -> Refusal {
        Refusal::no_table(label, suggest(label, self.list.iter().map(|entry| entry.label.as_str())))
    }
}

/// The tables as one caller sees them.
#[derive(Clone)]
pub struct Schema {
    pub tables: Arc<Tables>,
    pub rules: Arc<Rules>,
    /// The guards whose row filters depend on the caller's variables.
    pub(super) own_guards: HashMap<usize, Arc<Guard>>,
}

impl Schema {
    pub fn semantics(&self) -> &'static Semantics {
        self.tables.dialect.semantics()
    }

    pub fn family(&self) -> Family {
        self.tables.dialect.grammar().family
    }

    pub fn table(&self, at: usize) -> &ExposedTable {
        &self.tables.list[at]
    }

    /// The reference starts fenced, and without columns until it is sealed.
    pub fn reference(&self, at: usize, id: SourceId) -> Source {
        let entry = self.table(at);
        let guard = entry.guard.as_ref().map(|shared| self.own_guards.get(&at).unwrap_or(shared));
        let guard =
            guard.map(|guard| Guarded { guard: Arc::clone(guard), columns: vec![], fenced: true, copied: vec![] });
        Source::Table(TableRef { table: Arc::clone(&entry.table), id, guard })
    }
}
