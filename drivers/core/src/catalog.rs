//! What a database says of itself, before any policy applies.

use std::sync::Arc;

use crate::dialect::Dialect;

/// The tables and views that the account can see. System schemas are never in it.
pub struct Catalog {
    /// Known only once connected, because MySQL and MariaDB share a URL scheme.
    pub dialect: &'static dyn Dialect,
    /// Where a bare name is looked for.
    pub default_schema: String,
    /// Where SQL looks for a bare name next.
    pub search_path: Vec<String>,
    pub tables: Vec<Arc<Table>>,
}

/// The schemas that a policy can reach. A driver may read more when that is as cheap.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    DefaultAnd(Vec<String>),
    Every,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name {
    pub schema: String,
    pub name: String,
}

impl Name {
    pub fn new(schema: &str, name: &str) -> Self {
        Self { schema: schema.to_owned(), name: name.to_owned() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TableKind {
    #[default]
    Table,
    View,
    MaterializedView,
    Foreign,
    Virtual,
    /// Storage that an engine keeps for another object, such as an FTS shadow table.
    Internal,
}

impl TableKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Table | Self::Internal => "table",
            Self::View => "view",
            Self::MaterializedView => "materialized view",
            Self::Foreign => "foreign table",
            Self::Virtual => "virtual table",
        }
    }

    pub fn is_view(self) -> bool {
        matches!(self, Self::View | Self::MaterializedView)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub name: Name,
    pub kind: TableKind,
    pub comment: Option<String>,
    pub columns: Vec<Column>,
    /// Positions in `columns`.
    pub primary_key: Vec<usize>,
    /// Every set of columns that is unique over the whole table, the primary key included.
    pub unique_keys: Vec<Vec<usize>>,
    pub foreign_keys: Vec<ForeignKey>,
    /// The tables that this one is a partition or an inheritance child of.
    pub parents: Vec<Name>,
    /// Tables whose data this one serves without a readable definition, such as an FTS content table.
    pub mirrors: Vec<Name>,
    /// A view's SELECT, when the account may read it.
    pub definition: Option<String>,
}

impl Table {
    /// Why a table can fail [`Self::is_readable`], for the operator.
    pub const WHY_UNREADABLE: &str = "the account may not read it, or it is a broken or unfilled view";

    pub fn is_readable(&self) -> bool {
        self.columns.iter().any(|column| !column.unreadable)
    }

    /// An inheritance parent has a primary key that does not bind its children.
    pub fn key_binds_every_row(&self) -> bool {
        self.unique_keys.contains(&self.primary_key)
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| *candidate.name == *column)
    }

    /// The positions of all the named columns, or nothing if one is missing.
    pub fn positions<'a>(&self, columns: impl IntoIterator<Item = &'a str>) -> Option<Vec<usize>> {
        columns.into_iter().map(|column| self.position(column)).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    pub name: Box<str>,
    pub data_type: Arc<DataType>,
    pub nullable: bool,
    /// The account has no right to read it.
    pub unreadable: bool,
    /// The engine leaves it out of `*`.
    pub outside_star: bool,
    /// Merely reading it fails on a row whose value is too large for the engine.
    pub may_be_too_large: bool,
    /// A sort that carries it fails on a row whose value is long.
    pub may_fail_sort: bool,
    pub comment: Option<Box<str>>,
    /// For a generated column, the positions of the columns that it reads.
    pub generated_from: Option<Box<[usize]>>,
}

impl Column {
    /// Among a generated column's inputs, one that is not a known column of its table.
    pub const UNKNOWN_INPUT: usize = usize::MAX;
}

/// Shared between columns, which keeps a large catalog small.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DataType {
    /// As the engine prints it, such as `numeric(10,2)`.
    pub name: String,
    pub kind: Kind,
    pub collation: Option<String>,
    pub enum_values: Vec<String>,
    /// For an array of a built-in type.
    pub item: Option<Kind>,
}

/// How the gateway converts a caller's value for a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    Integer,
    /// An integer that stands in for a boolean.
    Flag,
    Decimal,
    Float32,
    Float64,
    Boolean,
    Text,
    Enum,
    Date,
    Time,
    Timestamp,
    ZonedTimestamp,
    Uuid,
    Bytes,
    Json,
    Array,
    /// A SQLite column that declares no type.
    Untyped,
    #[default]
    Other,
}

impl Kind {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Flag | Self::Decimal | Self::Float32 | Self::Float64)
    }

    pub fn is_dated(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::ZonedTimestamp)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Enum | Self::Untyped)
    }
}

/// Hands out one shared [`DataType`] for all equal ones.
#[derive(Default)]
pub struct DataTypes(std::collections::HashSet<Arc<DataType>>);

impl DataTypes {
    pub fn share(&mut self, data_type: DataType) -> Arc<DataType> {
        if let Some(known) = self.0.get(&data_type) {
            return Arc::clone(known);
        }
        let shared = Arc::new(data_type);
        self.0.insert(Arc::clone(&shared));
        shared
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ForeignKey {
    pub name: Option<String>,
    pub columns: Vec<usize>,
    pub target: Name,
    pub target_columns: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Function,
    Procedure,
    Sequence,
    Trigger,
}

/// A routine, sequence or trigger. Bodies and current values are never read.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub name: Name,
    pub kind: ObjectKind,
    pub signature: String,
    pub comment: Option<String>,
    /// The table that a trigger or an owned sequence belongs to.
    pub owner: Option<Name>,
    /// The owner's columns that it names.
    pub columns: Vec<String>,
}

/// What `describe_table` needs beyond the catalog; read on demand.
#[derive(Debug, Default)]
pub struct Details {
    /// Keyed by column name.
    pub defaults: Vec<(String, Definition)>,
    /// Keyed by index name.
    pub indexes: Vec<(String, Definition)>,
    pub constraints: Vec<Constraint>,
}

/// Text from the catalog, with everything that it names, so that a policy can withhold it.
#[derive(Debug, Default)]
pub struct Definition {
    pub text: String,
    pub columns: Vec<String>,
    /// Functions, sequences and tables.
    pub objects: Vec<Name>,
}

/// A constraint other than a primary or foreign key, which [`Table`] holds.
#[derive(Debug)]
pub struct Constraint {
    pub name: Option<String>,
    pub kind: ConstraintKind,
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstraintKind {
    Unique,
    Check,
    Exclusion,
}
