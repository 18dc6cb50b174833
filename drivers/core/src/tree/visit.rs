//! A walk over every node that a caller wrote. It does not enter guards.

use super::{Body, Distinct, Expr, Ordering, Query, Select, Source, TableRef, Value};

/// What a text costs each time that it is copied.
pub const BYTES_A_NODE: usize = 32;

/// Each method goes on to the node's children unless overridden.
pub trait Visitor: Sized {
    fn expr(&mut self, expr: &mut Expr) {
        expr.walk(self);
    }

    fn select(&mut self, select: &mut Select) {
        select.walk(self);
    }

    /// Comes before `select`, with the keys that sort that SELECT alone.
    fn sorted(&mut self, _select: &mut Select, _order_by: &mut [Ordering]) {}

    fn query(&mut self, query: &mut Query) {
        query.walk(self);
    }

    fn source(&mut self, source: &mut Source) {
        source.walk(self);
    }

    fn table(&mut self, _table: &mut TableRef) {}
}

fn each<'a>(visitor: &mut impl Visitor, exprs: impl IntoIterator<Item = &'a mut Expr>) {
    exprs.into_iter().for_each(|expr| visitor.expr(expr));
}

fn keys(orderings: &mut [Ordering]) -> impl Iterator<Item = &mut Expr> {
    orderings.iter_mut().map(|ordering| &mut ordering.key)
}

impl Query {
    pub fn walk(&mut self, visitor: &mut impl Visitor) {
        self.with.iter_mut().for_each(|cte| visitor.query(&mut cte.query));
        self.body.walk(&mut self.order_by, visitor);
        each(visitor, keys(&mut self.order_by).chain(&mut self.limit).chain(&mut self.offset));
    }
}

impl Body {
    fn walk(&mut self, order_by: &mut [Ordering], visitor: &mut impl Visitor) {
        match self {
            Self::Select(select) => {
                visitor.sorted(select, order_by);
                visitor.select(select);
            }
            Self::Nested(query) => visitor.query(query),
            Self::Chain(first, rest) => {
                first.walk(&mut [], visitor);
                rest.iter_mut().for_each(|(_, body)| body.walk(&mut [], visitor));
            }
        }
    }
}

impl Select {
    pub fn walk(&mut self, visitor: &mut impl Visitor) {
        self.from.iter_mut().for_each(|source| visitor.source(source));
        if let Distinct::On(keys) = &mut self.distinct {
            each(visitor, keys);
        }
        each(visitor, self.outputs.iter_mut().map(|output| &mut output.expr));
        each(visitor, self.filter.iter_mut().chain(&mut self.group_by).chain(&mut self.having));
    }
}

impl Source {
    pub fn walk(&mut self, visitor: &mut impl Visitor) {
        match self {
            Self::Table(table) => visitor.table(table),
            Self::Cte { .. } => {}
            Self::Derived { query, .. } => visitor.query(query),
            Self::Values { rows, .. } => each(visitor, rows.iter_mut().flatten()),
            Self::Function { calls, .. } => each(visitor, calls),
            Self::JsonTable { document, .. } => visitor.expr(document),
            Self::Join(join) => {
                visitor.source(&mut join.left);
                visitor.source(&mut join.right);
                each(visitor, &mut join.on);
            }
        }
    }
}

impl Expr {
    /// What a copy of it costs, in nodes.
    pub fn size(&mut self) -> usize {
        struct Size(usize);

        impl Visitor for Size {
            fn expr(&mut self, expr: &mut Expr) {
                self.0 += 1 + if let Expr::Literal(Value::Text(text)) = expr { text.len() / BYTES_A_NODE } else { 0 };
                expr.walk(self);
            }
        }

        let mut size = Size(0);
        size.expr(self);
        size.0
    }

    pub fn walk(&mut self, visitor: &mut impl Visitor) {
        match self {
            Self::Column(_) | Self::Field(..) | Self::Alias(_) | Self::Ordinal(_) | Self::Keyword(_) => {}
            Self::Bound(_) | Self::Parameter(..) | Self::Literal(_) | Self::Hexadecimal(_) | Self::Typed(..) => {}
            Self::And(items)
            | Self::Or(items)
            | Self::List(_, items)
            | Self::Form(_, items)
            | Self::Idiom(_, items) => {
                each(visitor, items);
            }
            Self::Not(operand)
            | Self::IsNull(operand)
            | Self::Prefix(_, operand)
            | Self::Postfix(operand, _)
            | Self::Cast(operand, _)
            | Self::Interval(operand, _)
            | Self::Collate(operand, _) => visitor.expr(operand),
            Self::Compare(left, _, right) | Self::Infix(left, _, right) | Self::Quantified { left, right, .. } => {
                each(visitor, [&mut **left, &mut **right]);
            }
            Self::Between(operands) => each(visitor, operands.iter_mut()),
            Self::InList(operand, items) | Self::Index(operand, items) => {
                visitor.expr(operand);
                each(visitor, items);
            }
            Self::InQuery(operand, query) => {
                visitor.expr(operand);
                visitor.query(query);
            }
            Self::Exists(query) | Self::Subquery(query) => visitor.query(query),
            Self::Case { operand, arms, otherwise } => {
                each(visitor, operand.as_deref_mut());
                each(visitor, arms.iter_mut().flat_map(|(condition, result)| [condition, result]));
                each(visitor, otherwise.as_deref_mut());
            }
            Self::Record(_, fields) => each(visitor, fields.iter_mut().map(|(_, field)| field)),
            Self::Call(call) => {
                each(visitor, call.arguments.iter_mut().chain(&mut call.filter));
                each(visitor, keys(&mut call.order_by).chain(keys(&mut call.within_group)));
                if let Some(window) = &mut call.over {
                    each(visitor, window.partition_by.iter_mut().chain(keys(&mut window.order_by)));
                    if let Some(frame) = &mut window.frame {
                        each(visitor, &mut frame.start.distance);
                        each(visitor, frame.end.iter_mut().filter_map(|bound| bound.distance.as_mut()));
                    }
                }
            }
        }
    }
}
