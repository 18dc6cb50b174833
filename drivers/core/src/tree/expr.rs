//! Expressions.

use std::sync::Arc;

use super::{Field, Ordering, Query, SourceId};
use crate::catalog::{Column, DataType, Kind, Table};
use crate::dialect::Idiom;
use crate::grammar::Function;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Column(ColumnRef),
    Field(SourceId, Field),
    /// An output of the same SELECT, by its alias.
    Alias(Field),
    /// An output of the same query, by position from zero. For ORDER BY, GROUP BY and DISTINCT ON.
    Ordinal(usize),
    /// Sent beside the statement.
    Bound(Value),
    /// Like `Bound`, but every use of one key is the same parameter.
    Parameter(ParameterKey, Value),
    /// Spelt in the statement, where binding would change its type or is not allowed.
    Literal(Value),
    /// MySQL's `0x1F`, which is a number or bytes by its context.
    Hexadecimal(Vec<u8>),
    /// A fixed word of SQL, such as a unit, `*` or a function without parentheses.
    Keyword(&'static str),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    Compare(Box<Expr>, Comparison, Box<Expr>),
    Between(Box<[Expr; 3]>),
    InList(Box<Expr>, Vec<Expr>),
    InQuery(Box<Expr>, Box<Query>),
    Prefix(&'static str, Box<Expr>),
    Infix(Box<Expr>, &'static str, Box<Expr>),
    Postfix(Box<Expr>, &'static str),
    /// `left operator ANY (right)`, or ALL; `right` is a subquery or an array.
    Quantified {
        left: Box<Expr>,
        operator: &'static str,
        all: bool,
        right: Box<Expr>,
    },
    Exists(Box<Query>),
    Subquery(Box<Query>),
    Case {
        operand: Option<Box<Expr>>,
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    Cast(Box<Expr>, CastType),
    /// Such as `DATE '2025-01-31'`.
    Typed(CastType, String),
    Interval(Box<Expr>, Option<&'static str>),
    Collate(Box<Expr>, &'static str),
    Call(Box<Call>),
    List(List, Vec<Expr>),
    /// An array, then its `Subscript` and `Slice` forms.
    Index(Box<Expr>, Vec<Expr>),
    /// The visible columns of one source as a single value.
    Record(SourceId, Vec<(String, Expr)>),
    /// Syntax that is the same wherever it exists.
    Form(Form, Vec<Expr>),
    /// An operation that each dialect spells in its own way.
    Idiom(Idiom, Vec<Expr>),
}

impl Expr {
    pub fn compare(self, comparison: Comparison, right: Self) -> Self {
        Self::Compare(Box::new(self), comparison, Box::new(right))
    }

    pub fn negated_if(self, negated: bool) -> Self {
        if negated { Self::Not(Box::new(self)) } else { self }
    }

    pub fn all(mut conditions: Vec<Self>) -> Option<Self> {
        if conditions.len() > 1 { Some(Self::And(conditions)) } else { conditions.pop() }
    }

    pub fn any(mut conditions: Vec<Self>) -> Option<Self> {
        if conditions.len() > 1 { Some(Self::Or(conditions)) } else { conditions.pop() }
    }

    /// In an expression of ORDER BY such an output must be repeated: MariaDB can misread its alias there.
    pub fn is_bare_column(&self) -> bool {
        matches!(self, Self::Column(_) | Self::Field(..))
    }

    /// Whether it is an aggregate, or a call, idiom or operator over one.
    pub fn holds_aggregate(&self) -> bool {
        match self {
            Self::Call(call) => call.is_aggregate() || call.arguments.iter().any(Self::holds_aggregate),
            Self::Idiom(_, operands) => operands.iter().any(Self::holds_aggregate),
            Self::Infix(left, _, right) => left.holds_aggregate() || right.holds_aggregate(),
            _ => false,
        }
    }

    pub fn never() -> Self {
        Self::integer(0).compare(Comparison::Equal, Self::integer(1))
    }

    pub fn integer(value: i64) -> Self {
        Self::Literal(Value::Integer(value))
    }

    pub fn text(value: impl Into<String>) -> Self {
        Self::Literal(Value::Text(value.into()))
    }

    pub fn call(function: Function, arguments: Vec<Self>) -> Self {
        Self::Call(Box::new(Call::new(Callee::Listed(function), arguments)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParameterKey {
    /// Its place among the caller's arguments.
    pub argument: usize,
    /// The kind of the column that gave it a type.
    pub typed_as: Option<Kind>,
}

#[derive(Clone, Debug)]
pub struct ColumnRef {
    pub source: SourceId,
    pub table: Arc<Table>,
    pub position: usize,
    /// The source gives masked text here, whatever the column's type.
    pub masked: bool,
}

impl ColumnRef {
    pub fn column(&self) -> &Column {
        &self.table.columns[self.position]
    }
}

impl PartialEq for ColumnRef {
    fn eq(&self, other: &Self) -> bool {
        (self.source, self.position) == (other.source, other.position)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    /// Any other number, in the digits that it was written with.
    Decimal(Digits),
    Float(f64),
    /// The engine types it by its context, as it does a quoted literal.
    Text(String),
    /// A moment in UTC, as `2025-01-31 09:30:00`.
    Instant(String),
    Bytes(Vec<u8>),
}

/// Text known to be a decimal number: an optional minus, digits with an optional point, an optional exponent.
#[derive(Clone, Debug, PartialEq)]
pub struct Digits(String);

impl Digits {
    pub fn parse(text: &str) -> Option<Self> {
        let numeric = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'));
        (numeric && text.parse::<f64>().is_ok()).then(|| Self(text.trim_start_matches('+').to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn to_f64(&self) -> f64 {
        self.0.parse().unwrap_or(f64::NAN)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub const ALL: [Self; 6] =
        [Self::Equal, Self::NotEqual, Self::Less, Self::LessOrEqual, Self::Greater, Self::GreaterOrEqual];

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum CastType {
    Listed {
        name: &'static str,
        modifiers: Vec<u32>,
        dimensions: u8,
    },
    /// The type of a visible column, such as an enum, or an array of it.
    OfColumn {
        data_type: Arc<DataType>,
        dimensions: u8,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub callee: Callee,
    pub distinct: bool,
    pub arguments: Vec<Expr>,
    pub order_by: Vec<Ordering>,
    pub separator: Option<String>,
    pub within_group: Vec<Ordering>,
    pub filter: Option<Expr>,
    pub over: Option<Window>,
}

impl Call {
    pub fn new(callee: Callee, arguments: Vec<Expr>) -> Self {
        let (order_by, within_group) = (vec![], vec![]);
        Self { callee, distinct: false, arguments, order_by, separator: None, within_group, filter: None, over: None }
    }

    /// Whether it folds the rows of a group into one value.
    pub fn is_aggregate(&self) -> bool {
        self.over.is_none()
            && matches!(self.callee, Callee::Listed(function) if function.is_aggregate(self.arguments.len()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    Listed(Function),
    /// One that the operator allowed: its name, after its schema if it has one.
    Allowed(Arc<[String]>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Ordering>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub units: &'static str,
    pub start: FrameBound,
    pub end: Option<FrameBound>,
}

/// Such as `1 PRECEDING`, or `CURRENT ROW` with no distance.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameBound {
    pub distance: Option<Expr>,
    pub words: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Tuple,
    Array,
    Rollup,
    Cube,
    GroupingSets,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Operand, operator, pattern, escape character.
    Escaped,
    Extract,
    Position,
    SubstringFrom,
    SubstringFromFor,
    /// Side, operand.
    Trim,
    /// Side, characters, operand.
    TrimCharacters,
    Overlay,
    OverlayFor,
    ConvertUsing,
    Subscript,
    Slice,
    ArrayOfQuery,
    NamedArgument,
    MemberOf,
}

impl Form {
    pub fn template(self) -> &'static str {
        match self {
            Self::Escaped => "({0} {1} {2} ESCAPE {3})",
            Self::Extract => "EXTRACT({0} FROM {1})",
            Self::Position => "POSITION({0} IN {1})",
            Self::SubstringFrom => "SUBSTRING({0} FROM {1})",
            Self::SubstringFromFor => "SUBSTRING({0} FROM {1} FOR {2})",
            Self::Trim => "TRIM({0} FROM {1})",
            Self::TrimCharacters => "TRIM({0} {1} FROM {2})",
            Self::Overlay => "OVERLAY({0} PLACING {1} FROM {2})",
            Self::OverlayFor => "OVERLAY({0} PLACING {1} FROM {2} FOR {3})",
            Self::ConvertUsing => "CONVERT({0} USING {1})",
            Self::Subscript => "[{0}]",
            Self::Slice => "[{0}:{1}]",
            Self::ArrayOfQuery => "ARRAY{0}",
            Self::NamedArgument => "{0} => {1}",
            Self::MemberOf => "({0} MEMBER OF ({1}))",
        }
    }
}
