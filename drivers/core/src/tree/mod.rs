//! The resolved query tree. It can only describe a SELECT.
//!
//! Words of SQL appear in it as `&'static str` alone, so they come from lists in the source and never from a caller.

mod expr;
mod visit;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use expr::*;
pub use visit::{BYTES_A_NODE, Visitor};

use crate::catalog::Table;

/// Names one entry of a FROM clause, or one CTE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceId(pub u32);

impl SourceId {
    /// What a guard's own expressions call the table that they guard.
    pub const GUARDED: Self = Self(0);
}

/// Names one column of a subquery, CTE or table function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Unique within a statement.
    Generated(u32),
    /// For table functions whose columns cannot be renamed.
    Fixed(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub with: Vec<Cte>,
    pub recursive: bool,
    pub body: Body,
    pub order_by: Vec<Ordering>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
    pub with_ties: bool,
}

impl Query {
    pub fn new(body: Body) -> Self {
        Self { with: vec![], recursive: false, body, order_by: vec![], limit: None, offset: None, with_ties: false }
    }
}

impl From<Select> for Query {
    fn from(select: Select) -> Self {
        Self::new(Body::Select(Box::new(select)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cte {
    pub id: SourceId,
    pub query: Query,
    pub materialized: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Select(Box<Select>),
    Nested(Box<Query>),
    /// Written out in order with no added parentheses, so the engine applies its own precedence.
    Chain(Box<Body>, Vec<(SetOperator, Body)>),
}

impl Body {
    /// The outputs of the first SELECT, which name the result's columns.
    pub fn outputs(&self) -> &[Output] {
        match self {
            Self::Select(select) => &select.outputs,
            Self::Nested(query) => query.body.outputs(),
            Self::Chain(first, _) => first.outputs(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union { all: bool },
    Intersect { all: bool },
    Except { all: bool },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Select {
    pub distinct: Distinct,
    pub outputs: Vec<Output>,
    pub from: Vec<Source>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    pub with_rollup: bool,
    pub having: Option<Expr>,
    /// As a subquery, the planner must not turn it into a join.
    pub is_never_joined: bool,
}

impl Select {
    /// What it is grouped by, in no order. An output that positions name comes once, however often they do.
    pub fn group_keys(&self) -> impl Iterator<Item = &Expr> {
        let position = |key: &Expr| if let Expr::Ordinal(at) = key { Some(*at) } else { None };
        let named: BTreeSet<usize> = self.group_by.iter().filter_map(position).collect();
        let outputs = named.into_iter().map(|at| &self.outputs[at].expr);
        outputs.chain(self.group_by.iter().filter(move |key| position(key).is_none()))
    }

    /// What is computed after grouping: the outputs, HAVING, DISTINCT ON, and the keys that its query sorts by.
    pub fn after_grouping<'s>(&'s mut self, order_by: &'s mut [Ordering]) -> impl Iterator<Item = &'s mut Expr> {
        let outputs = self.outputs.iter_mut().map(|output| &mut output.expr);
        let distinct = if let Distinct::On(keys) = &mut self.distinct { keys.as_mut_slice() } else { &mut [] };
        outputs.chain(&mut self.having).chain(distinct).chain(order_by.iter_mut().map(|ordering| &mut ordering.key))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Distinct {
    #[default]
    No,
    Rows,
    On(Vec<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub expr: Expr,
    pub field: Field,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ordering {
    pub key: Expr,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Table(TableRef),
    Cte {
        cte: SourceId,
        id: SourceId,
    },
    Derived {
        query: Box<Query>,
        lateral: bool,
        id: SourceId,
    },
    Values {
        rows: Vec<Vec<Expr>>,
        fields: Vec<Field>,
        id: SourceId,
    },
    /// `fields` ends with the ordinality column when there is one; `record` declares the shape of a record, whose
    /// names the function looks for in its JSON.
    Function {
        calls: Vec<Expr>,
        record: Vec<(String, CastType)>,
        fields: Vec<Field>,
        ordinality: bool,
        id: SourceId,
    },
    JsonTable {
        document: Box<Expr>,
        path: String,
        columns: Vec<JsonColumn>,
        id: SourceId,
    },
    Join(Box<Join>),
}

impl Source {
    /// A join has none of its own.
    pub fn id(&self) -> Option<SourceId> {
        match self {
            Self::Table(TableRef { id, .. })
            | Self::Cte { id, .. }
            | Self::Derived { id, .. }
            | Self::Values { id, .. }
            | Self::Function { id, .. }
            | Self::JsonTable { id, .. } => Some(*id),
            Self::Join(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct JsonColumn {
    pub field: Field,
    /// The type and path; without them, the row's ordinal.
    pub value: Option<(CastType, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub left: Source,
    pub right: Source,
    pub on: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Cross,
}

impl JoinKind {
    pub fn is_outer(self) -> bool {
        !matches!(self, Self::Inner | Self::Cross)
    }
}

/// A stored table, together with the policy that applies to it.
#[derive(Clone, Debug)]
pub struct TableRef {
    pub table: Arc<Table>,
    pub id: SourceId,
    pub guard: Option<Guarded>,
}

impl PartialEq for TableRef {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// The masks and row filter of one table. Its expressions call the table [`SourceId::GUARDED`].
#[derive(Clone, Debug)]
pub struct Guard {
    pub masks: Vec<(usize, Expr)>,
    pub row_filter: Option<Expr>,
    pub filters_by_subquery: bool,
    /// The table's own columns that the row filter reads.
    pub filter_columns: Vec<usize>,
}

impl Guard {
    pub fn new(masks: Vec<(usize, Expr)>, mut row_filter: Option<Expr>) -> Self {
        #[derive(Default)]
        struct Reads {
            has_subquery: bool,
            columns: Vec<usize>,
        }

        impl Visitor for Reads {
            fn query(&mut self, query: &mut Query) {
                self.has_subquery = true;
                query.walk(self);
            }

            fn expr(&mut self, expr: &mut Expr) {
                match expr {
                    Expr::Column(column) if column.source == SourceId::GUARDED => self.columns.push(column.position),
                    _ => expr.walk(self),
                }
            }
        }

        let mut reads = Reads::default();
        row_filter.iter_mut().for_each(|filter| reads.expr(filter));
        Self { masks, row_filter, filters_by_subquery: reads.has_subquery, filter_columns: reads.columns }
    }

    pub fn mask(&self, column: usize) -> Option<&Expr> {
        self.masks.iter().find(|(masked, _)| *masked == column).map(|(_, mask)| mask)
    }
}

/// One use of a guard: the table is read through a subquery that applies it.
#[derive(Clone, Debug)]
pub struct Guarded {
    pub guard: Arc<Guard>,
    /// The columns that the subquery passes on.
    pub columns: Vec<usize>,
    /// Stops the planner from merging the subquery, and so from running the caller's expressions before the row filter.
    pub fenced: bool,
    /// Conditions that cannot fail, repeated inside the fence so that indexes still serve.
    pub copied: Vec<Expr>,
}

impl Guarded {
    pub fn passes_mask(&self) -> bool {
        self.columns.iter().any(|position| self.guard.mask(*position).is_some())
    }
}
