//! Operators. The parser's grouping differs from every engine's somewhere, so each run of operators without
//! parentheses is laid out flat again and regrouped by the dialect's own precedence.

use std::borrow::Cow;
use std::iter::Peekable;

use datagate_core::grammar::Family;
use datagate_core::tree::{Comparison, Expr, Form, Value};
use sqlparser::ast::{self, BinaryOperator as Binary, Expr as Node, UnaryOperator as Unary};

use super::{Binder, refuse_if, unsupported};
use crate::reply::Result;

/// A node as an operator: the operand before it, its name in the precedence table, and the operand after it.
type Shape<'a> = (Option<&'a Node>, Cow<'static, str>, Option<&'a Node>);

enum Piece<'a> {
    Operand(&'a Node),
    Operator { node: &'a Node, symbol: &'static str, power: usize, is_prefix: bool, has_right: bool },
}

type Pieces<'a> = Peekable<std::vec::IntoIter<Piece<'a>>>;

fn binary_symbol(operator: &Binary) -> Cow<'static, str> {
    match operator {
        Binary::And => "AND".into(),
        Binary::Or => "OR".into(),
        Binary::Eq => "=".into(),
        Binary::Is | Binary::IsNot => "IS".into(),
        other => other.to_string().into(),
    }
}

fn shape(node: &Node) -> Option<Shape<'_>> {
    let infix = |left, symbol: &'static str, right| Some((Some(left), symbol.into(), Some(right)));
    let postfix = |operand, symbol: &'static str| Some((Some(operand), symbol.into(), None));
    match node {
        Node::BinaryOp { left, op, right } => Some((Some(left), binary_symbol(op), Some(right))),
        Node::AnyOp { left, compare_op, .. } | Node::AllOp { left, compare_op, .. } => {
            Some((Some(left), binary_symbol(compare_op), None))
        }
        Node::UnaryOp { op: Unary::PGPostfixFactorial, expr } => postfix(&**expr, "factorial"),
        Node::UnaryOp { op, expr } => Some((None, op.to_string().into(), Some(expr))),
        Node::Cast { kind: ast::CastKind::Cast, data_type: ast::DataType::Binary(None), expr, .. } => {
            Some((None, "BINARY".into(), Some(expr)))
        }
        Node::Cast { kind: ast::CastKind::DoubleColon, expr, .. } => postfix(&**expr, "::"),
        Node::IsFalse(operand)
        | Node::IsNotFalse(operand)
        | Node::IsTrue(operand)
        | Node::IsNotTrue(operand)
        | Node::IsNull(operand)
        | Node::IsNotNull(operand)
        | Node::IsUnknown(operand)
        | Node::IsNotUnknown(operand)
        | Node::IsJson { expr: operand, .. } => postfix(&**operand, "IS"),
        Node::IsDistinctFrom(left, right) | Node::IsNotDistinctFrom(left, right) => infix(&**left, "IS", &**right),
        Node::In { expr, .. } => postfix(&**expr, "IN"),
        Node::Between { expr, high, .. } => infix(&**expr, "BETWEEN", &**high),
        Node::Like { expr, pattern, escape_char, .. } => {
            infix(&**expr, "LIKE", escape_char.as_ref().unwrap_or(pattern))
        }
        Node::ILike { expr, pattern, escape_char, .. } => {
            infix(&**expr, "ILIKE", escape_char.as_ref().unwrap_or(pattern))
        }
        Node::SimilarTo { expr, pattern, escape_char, .. } => {
            infix(&**expr, "SIMILAR TO", escape_char.as_ref().unwrap_or(pattern))
        }
        Node::RLike { expr, pattern, .. } => infix(&**expr, "REGEXP", &**pattern),
        Node::AtTimeZone { timestamp, time_zone } => infix(&**timestamp, "AT TIME ZONE", &**time_zone),
        Node::Collate { expr, .. } => postfix(&**expr, "COLLATE"),
        Node::MemberOf(member) => postfix(&*member.value, "MEMBER OF"),
        _ => None,
    }
}

pub fn is_operator(node: &Node) -> bool {
    shape(node).is_some()
}

impl<'a> Binder<'a> {
    pub(super) fn operators(&mut self, root: &'a Node) -> Result<Expr> {
        let (mut pieces, mut pending) = (Vec::with_capacity(8), vec![Piece::Operand(root)]);
        while let Some(piece) = pending.pop() {
            let Some((node, (left, symbol, right))) =
                (if let Piece::Operand(node) = piece { shape(node).map(|shape| (node, shape)) } else { None })
            else {
                pieces.push(piece);
                continue;
            };
            let is_negated_glob =
                self.grammar.family == Family::Sqlite && matches!(node, Node::RLike { regexp: false, .. });
            let symbol = if is_negated_glob { "GLOB".into() } else { symbol };
            let listed = if left.is_some() { self.grammar.infix(&symbol) } else { self.grammar.prefix(&symbol) };
            let (symbol, power) = listed.ok_or_else(|| match (self.grammar.family, &*symbol) {
                (Family::Mysql, "||") => {
                    unsupported("||, whose meaning depends on a server setting", "Use CONCAT() or OR.")
                }
                (_, "ILIKE") => unsupported("ILIKE in this dialect", "Use lower(x) LIKE."),
                (_, "::") => unsupported(":: in this dialect", "Use CAST()."),
                (_, "MATCH" | "REGEXP") => unsupported("MATCH and REGEXP in this dialect", "Use LIKE."),
                _ => unsupported("this operator in this dialect", ""),
            })?;
            let operator =
                Piece::Operator { node, symbol, power, is_prefix: left.is_none(), has_right: right.is_some() };
            pending.extend(right.map(Piece::Operand).into_iter().chain([operator]).chain(left.map(Piece::Operand)));
        }
        self.climb(&mut pieces.into_iter().peekable(), 0)
    }

    /// Reads an operand and then every operator that binds more tightly than `floor`.
    fn climb(&mut self, pieces: &mut Pieces<'a>, floor: usize) -> Result<Expr> {
        self.nested(|binder| {
            let mut left = match pieces.next() {
                Some(Piece::Operand(operand)) => binder.expr(operand)?,
                Some(Piece::Operator { symbol, power, is_prefix: true, .. }) => {
                    prefixed(symbol, binder.climb(pieces, power)?)
                }
                _ => return Err(unsupported("this order of operators", "Add parentheses.")),
            };
            while let Some(Piece::Operator { node, symbol, power, has_right, .. }) =
                pieces.next_if(|next| matches!(next, Piece::Operator { power, .. } if *power > floor))
            {
                let is_logical = matches!(symbol, "AND" | "OR");
                let took_string = std::mem::replace(
                    &mut binder.takes_quoted_string,
                    !is_logical && !matches!(symbol, "+" | "-" | "*" | "/" | "%"),
                );
                // MySQL's BETWEEN ends in a whole predicate.
                let takes_its_own_level = binder.grammar.family == Family::Mysql && symbol == "BETWEEN";
                let right =
                    has_right.then(|| binder.climb(pieces, power - usize::from(takes_its_own_level))).transpose()?;
                // For SQLite the NULL of IS NULL is an operand, which a tighter operator would take.
                let is_followed = matches!(pieces.peek(), Some(Piece::Operator { power: next, .. }) if *next > power);
                refuse_if(
                    is_followed && symbol == "IS" && binder.grammar.family == Family::Sqlite,
                    "an operator after IS NULL",
                    "Add parentheses.",
                )?;
                binder.takes_quoted_string = took_string;
                // A run of ANDs or of ORs stays one flat node; anything else nests.
                binder.depth += usize::from(!is_logical);
                binder.spend(1)?;
                left = match right {
                    Some(right) => binder.infix(node, symbol, left, right)?,
                    None => binder.postfix(node, symbol, left)?,
                };
            }
            Ok(left)
        })
    }

    fn infix(&mut self, node: &'a Node, symbol: &'static str, left: Expr, right: Expr) -> Result<Expr> {
        let plain = |left, symbol, right| Expr::Infix(Box::new(left), symbol, Box::new(right));
        let comparison = Comparison::ALL.into_iter().find(|comparison| comparison.symbol() == symbol);
        Ok(match (node, left, symbol) {
            (_, Expr::And(mut all), "AND" | "&&") if symbol == "AND" || self.grammar.family == Family::Mysql => {
                all.push(right);
                Expr::And(all)
            }
            (_, Expr::Or(mut any), "OR") => {
                any.push(right);
                Expr::Or(any)
            }
            (_, left, "AND" | "&&") if symbol == "AND" || self.grammar.family == Family::Mysql => {
                Expr::And(vec![left, right])
            }
            (_, left, "OR") => Expr::Or(vec![left, right]),
            (Node::Between { expr: _, negated, low, high: _ }, left, _) => {
                let low = self.value(low)?;
                self.between(left, low, right)?.negated_if(*negated)
            }
            (
                Node::Like { negated, any, expr: _, pattern, escape_char }
                | Node::ILike { negated, any, expr: _, pattern, escape_char },
                left,
                _,
            ) => self.like(left, symbol, (*negated, *any), escape_char.as_ref().map(|_| &**pattern), right)?,
            (Node::SimilarTo { negated, expr: _, pattern, escape_char }, left, _) => {
                self.like(left, symbol, (*negated, false), escape_char.as_ref().map(|_| &**pattern), right)?
            }
            (Node::RLike { negated, expr: _, pattern: _, regexp: _ }, left, _) => {
                self.like(left, symbol, (*negated, false), None, right)?
            }
            (Node::IsDistinctFrom(..), left, _) => plain(left, "IS DISTINCT FROM", right),
            (Node::IsNotDistinctFrom(..), left, _) => plain(left, "IS NOT DISTINCT FROM", right),
            (Node::BinaryOp { op: Binary::IsNot, .. }, left, _) => plain(left, "IS NOT", right),
            (_, left, _) => match comparison {
                Some(comparison) => self.compare(left, comparison, right)?,
                None => plain(left, symbol, right),
            },
        })
    }

    /// With ESCAPE, the pattern stands between the two words and `right` is the escape character.
    fn like(
        &mut self,
        left: Expr,
        symbol: &'static str,
        (negated, any): (bool, bool),
        enclosed: Option<&'a Node>,
        right: Expr,
    ) -> Result<Expr> {
        self.count_comparison();
        let operator = match (symbol, negated) {
            ("LIKE", true) => "NOT LIKE",
            ("ILIKE", true) => "NOT ILIKE",
            ("SIMILAR TO", true) => "NOT SIMILAR TO",
            ("REGEXP", true) => "NOT REGEXP",
            ("GLOB", true) => "NOT GLOB",
            _ => symbol,
        };
        refuse_if(any && enclosed.is_some(), "ESCAPE with ANY", "")?;
        Ok(match enclosed {
            Some(pattern) => {
                Expr::Form(Form::Escaped, vec![left, Expr::Keyword(operator), self.value(pattern)?, right])
            }
            None if any => Expr::Quantified { left: Box::new(left), operator, all: false, right: Box::new(right) },
            None => Expr::Infix(Box::new(left), operator, Box::new(right)),
        })
    }

    fn postfix(&mut self, node: &'a Node, symbol: &'static str, operand: Expr) -> Result<Expr> {
        let test = match node {
            Node::Cast { kind: _, expr: _, data_type, format } => {
                return self.cast(operand, data_type, format.is_some());
            }
            Node::Collate { expr: _, collation } => return self.collate(operand, collation),
            Node::MemberOf(ast::MemberOf { value: _, array }) => {
                return Ok(Expr::Form(Form::MemberOf, vec![operand, self.expr(array)?]));
            }
            Node::In { expr: _, target, negated, global: false } => {
                return Ok(self.is_in(operand, target)?.negated_if(*negated));
            }
            Node::AnyOp { left: _, compare_op: _, right, is_some: _ }
            | Node::AllOp { left: _, compare_op: _, right } => {
                self.count_comparison();
                let all = matches!(node, Node::AllOp { .. });
                return Ok(Expr::Quantified {
                    left: Box::new(operand),
                    operator: symbol,
                    all,
                    right: Box::new(self.expr(right)?),
                });
            }
            Node::IsNull(_) => {
                self.count_comparison();
                return Ok(Expr::IsNull(Box::new(nullness(operand))));
            }
            // Not a negated IS NULL: for a row the two differ.
            Node::IsNotNull(_) => {
                self.count_comparison();
                return Ok(Expr::Postfix(Box::new(nullness(operand)), "IS NOT NULL"));
            }
            Node::IsTrue(_) => "IS TRUE",
            Node::IsNotTrue(_) => "IS NOT TRUE",
            Node::IsFalse(_) => "IS FALSE",
            Node::IsNotFalse(_) => "IS NOT FALSE",
            Node::IsUnknown(_) => "IS UNKNOWN",
            Node::IsNotUnknown(_) => "IS NOT UNKNOWN",
            Node::IsJson { expr: _, kind: None, unique_keys: None, negated: false } => "IS JSON",
            Node::IsJson { expr: _, kind: None, unique_keys: None, negated: true } => "IS NOT JSON",
            _ => return Err(unsupported("this form of IS or IN", "")),
        };
        self.count_comparison();
        Ok(Expr::Postfix(Box::new(operand), test))
    }

    pub(super) fn collate(&mut self, operand: Expr, collation: &'a ast::ObjectName) -> Result<Expr> {
        let parts = self.parts(collation)?;
        let listed = parts
            .last()
            .and_then(|name| self.grammar.collation(&name.value))
            .ok_or_else(|| unsupported("this collation", ""))?;
        Ok(Expr::Collate(Box::new(operand), listed))
    }
}

/// PostgreSQL cannot type a parameter from IS NULL, and only its being NULL matters there.
fn nullness(operand: Expr) -> Expr {
    match operand {
        Expr::Parameter(_, Value::Null) => Expr::Literal(Value::Null),
        Expr::Parameter(..) => Expr::integer(1),
        operand => operand,
    }
}

fn prefixed(symbol: &'static str, operand: Expr) -> Expr {
    match (symbol, operand) {
        ("NOT", operand) => Expr::Not(Box::new(operand)),
        ("-", Expr::Literal(Value::Integer(number @ 1..))) => Expr::integer(-number),
        (symbol, operand) => Expr::Prefix(symbol, Box::new(operand)),
    }
}
