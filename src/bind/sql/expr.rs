//! Expressions other than operators and calls.

use datagate_core::semantics::Construct;
use datagate_core::tree::{Expr, Form, List};
use sqlparser::ast::{self, Expr as Node};

use super::call::unlisted;
use super::operators::is_operator;
use super::select::unwrapped;
use super::{Binder, refuse_if, unsupported};
use crate::reply::Result;

/// Inside a row, `t.*` stands for each of its columns, while `t` is one value.
pub fn push_spread(items: &mut Vec<Expr>, item: Expr, is_star: bool) {
    match item {
        Expr::Record(_, fields) if is_star => items.extend(fields.into_iter().map(|(_, field)| field)),
        item => items.push(item),
    }
}

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, node: &'a Node) -> Result<Expr> {
        if is_operator(node) { self.operators(node) } else { self.nested(|binder| binder.term(node)) }
    }

    /// An expression in a place where a value is expected.
    pub(super) fn value(&mut self, node: &'a Node) -> Result<Expr> {
        self.expr_taking_string(node, true)
    }

    pub(super) fn expr_taking_string(&mut self, node: &'a Node, takes_string: bool) -> Result<Expr> {
        let before = std::mem::replace(&mut self.takes_quoted_string, takes_string);
        let bound = self.expr(node);
        self.takes_quoted_string = before;
        bound
    }

    pub(super) fn list(&mut self, nodes: impl IntoIterator<Item = &'a Node>) -> Result<Vec<Expr>> {
        nodes.into_iter().map(|node| self.expr(node)).collect()
    }

    pub(super) fn value_list(&mut self, nodes: &'a [Node]) -> Result<Vec<Expr>> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    /// The items of a tuple or of a row of VALUES.
    pub(super) fn row_items(&mut self, nodes: &'a [Node], takes_string: bool) -> Result<Vec<Expr>> {
        let mut items = Vec::with_capacity(nodes.len());
        for node in nodes {
            let item = self.expr_taking_string(node, takes_string || self.takes_quoted_string)?;
            push_spread(&mut items, item, matches!(unwrapped(node), Node::QualifiedWildcard(..)));
        }
        Ok(items)
    }

    fn form(&mut self, form: Form, word: Option<&'static str>, operands: &[&'a Node]) -> Result<Expr> {
        Ok(Expr::Form(form, word.map(Expr::Keyword).into_iter().chain(self.list(operands.iter().copied())?).collect()))
    }

    /// A function that the parser gives a node of its own.
    fn builtin(&mut self, name: &str, first: &'a Node, others: impl IntoIterator<Item = &'a Node>) -> Result<Expr> {
        let function = self.grammar.function(name).ok_or_else(|| unlisted(None))?;
        let mut arguments = vec![self.expr(first)?];
        others.into_iter().try_for_each(|node| self.value(node).map(|argument| arguments.push(argument)))?;
        Ok(Expr::call(function, arguments))
    }

    pub(super) fn keyword(&self, word: &str) -> Result<&'static str> {
        self.grammar
            .keyword(word.trim_matches('\''))
            .ok_or_else(|| unsupported("this unit, field or character set in this dialect", ""))
    }

    fn term(&mut self, node: &'a Node) -> Result<Expr> {
        match node {
            Node::Identifier(name) => Ok(self.column(&[name])?.expr),
            Node::CompoundIdentifier(parts) => Ok(self.column(&parts.iter().collect::<Vec<_>>())?.expr),
            Node::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Node::Nested(inner) => self.expr(inner),
            Node::Value(literal) => self.literal(literal),
            Node::TypedString(typed) => self.typed_string(typed),
            Node::Prefixed { prefix, value } => {
                let is_utf8 =
                    ["_utf8mb4", "_utf8mb3", "_utf8"].iter().any(|name| prefix.value.eq_ignore_ascii_case(name));
                let Node::Value(literal) = &**value else { return Err(unsupported("this introducer", "")) };
                refuse_if(!is_utf8, "a character set before a string", "Use CONVERT(... USING ...).")?;
                self.string(literal).map(Expr::text)
            }
            Node::Function(function) => self.function(function),
            Node::Cast { kind: ast::CastKind::Cast, expr, data_type, format } => {
                let operand = self.expr(expr)?;
                self.cast(operand, data_type, format.is_some())
            }
            Node::Convert { is_try: false, expr, data_type, charset, target_before_value: false, styles }
                if styles.is_empty() =>
            {
                let operand = self.expr(expr)?;
                match (data_type, charset) {
                    (Some(data_type), None) => self.cast(operand, data_type, false),
                    (None, Some(charset)) => Ok(Expr::Form(
                        Form::ConvertUsing,
                        vec![operand, Expr::Keyword(self.keyword(&charset.to_string())?)],
                    )),
                    _ => Err(unsupported("this form of CONVERT", "Use CAST().")),
                }
            }
            Node::Extract { field, syntax: ast::ExtractSyntax::From, expr } => {
                refuse_if(!self.semantics.has(Construct::Extract), "EXTRACT in this dialect", "Use strftime().")?;
                self.form(Form::Extract, Some(self.keyword(&field.to_string())?), &[expr])
            }
            Node::Ceil { expr, field: ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => {
                self.builtin("ceil", expr, [])
            }
            Node::Floor { expr, field: ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) } => {
                self.builtin("floor", expr, [])
            }
            Node::Position { expr, r#in } => self.form(Form::Position, None, &[expr, r#in]),
            Node::Substring { expr, substring_from, substring_for, special, shorthand } => {
                match (substring_from.as_deref(), substring_for.as_deref()) {
                    (from, length) if *special => self.builtin(
                        if *shorthand { "substr" } else { "substring" },
                        expr,
                        from.into_iter().chain(length),
                    ),
                    (Some(from), None) => self.form(Form::SubstringFrom, None, &[expr, from]),
                    (Some(from), Some(length)) => self.form(Form::SubstringFromFor, None, &[expr, from, length]),
                    (None, Some(length)) => Ok(Expr::Form(
                        Form::SubstringFromFor,
                        vec![self.expr(expr)?, Expr::integer(1), self.expr(length)?],
                    )),
                    (None, None) => Err(unsupported("SUBSTRING without a start", "")),
                }
            }
            Node::Trim { trim_where, trim_what, expr, trim_characters } => {
                self.trim(trim_where.as_ref(), trim_what.as_deref(), expr, trim_characters.as_deref())
            }
            Node::Overlay { expr, overlay_what, overlay_from, overlay_for } => match overlay_for {
                Some(length) => self.form(Form::OverlayFor, None, &[expr, overlay_what, overlay_from, length]),
                None => self.form(Form::Overlay, None, &[expr, overlay_what, overlay_from]),
            },
            Node::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                let operand = operand
                    .as_ref()
                    .map(|operand| self.expr_taking_string(operand, false).map(Box::new))
                    .transpose()?;
                let arm = |ast::CaseWhen { condition, result }: &'a ast::CaseWhen| {
                    Ok((self.expr_taking_string(condition, operand.is_some())?, self.value(result)?))
                };
                let arms = conditions.iter().map(arm).collect::<Result<_>>()?;
                Ok(Expr::Case {
                    operand,
                    arms,
                    otherwise: else_result.as_ref().map(|result| self.value(result).map(Box::new)).transpose()?,
                })
            }
            Node::Exists { subquery, negated } => Ok(Expr::Exists(self.subquery(subquery)?).negated_if(*negated)),
            Node::Subquery(query) => self.subquery(query).map(Expr::Subquery),
            Node::Tuple(items) => Ok(Expr::List(List::Tuple, self.row_items(items, false)?)),
            Node::Array(ast::Array { elem, named: _ }) if self.semantics.has(Construct::Arrays) => {
                Ok(Expr::List(List::Array, self.list(elem)?))
            }
            Node::Interval(ast::Interval {
                value,
                leading_field,
                leading_precision: None,
                last_field: None,
                fractional_seconds_precision: None,
            }) => {
                refuse_if(
                    !self.semantics.has(Construct::Interval),
                    "INTERVAL in this dialect",
                    "Use date(x, '+1 day').",
                )?;
                let unit = leading_field.as_ref().map(|field| self.keyword(&field.to_string())).transpose()?;
                Ok(Expr::Interval(Box::new(self.expr(value)?), unit))
            }
            Node::QualifiedWildcard(name, _) => self.row_of(name),
            Node::Interval(_) => Err(unsupported(
                "an interval with a range of fields or a precision",
                "Write the units inside the string.",
            )),
            Node::MatchAgainst { .. } => Err(unsupported("MATCH AGAINST", "Use LIKE, or the search tool.")),
            Node::Cast { .. } | Node::Convert { .. } => Err(unsupported("this form of cast", "Use CAST(x AS type).")),
            Node::Extract { .. } | Node::Ceil { .. } | Node::Floor { .. } => {
                Err(unsupported("this form of EXTRACT, CEIL or FLOOR", ""))
            }
            Node::GroupingSets(_) | Node::Cube(_) | Node::Rollup(_) | Node::Wildcard(_) => {
                Err(unsupported("* or a grouping set in this place", ""))
            }
            Node::Array(_)
            | Node::JsonAccess { .. }
            | Node::IsNormalized { .. }
            | Node::Struct { .. }
            | Node::Named { .. }
            | Node::Dictionary(_)
            | Node::Map(_)
            | Node::OuterJoin(_)
            | Node::Prior(_)
            | Node::Lambda(_) => Err(unsupported("this syntax of another dialect", "")),
            Node::BinaryOp { .. }
            | Node::UnaryOp { .. }
            | Node::AnyOp { .. }
            | Node::AllOp { .. }
            | Node::IsFalse(_)
            | Node::IsNotFalse(_)
            | Node::IsTrue(_)
            | Node::IsNotTrue(_)
            | Node::IsNull(_)
            | Node::IsNotNull(_)
            | Node::IsUnknown(_)
            | Node::IsNotUnknown(_)
            | Node::IsJson { .. }
            | Node::IsDistinctFrom(..)
            | Node::IsNotDistinctFrom(..)
            | Node::In { .. }
            | Node::Between { .. }
            | Node::Like { .. }
            | Node::ILike { .. }
            | Node::SimilarTo { .. }
            | Node::RLike { .. }
            | Node::AtTimeZone { .. }
            | Node::Collate { .. }
            | Node::MemberOf(_) => self.operators(node),
        }
    }

    pub(super) fn row_of(&mut self, name: &'a ast::ObjectName) -> Result<Expr> {
        let qualifier = self.parts(name)?;
        let relation = self.relation(&qualifier)?.ok_or_else(Self::unknown_relation)?;
        self.whole_row(&relation)
    }

    fn trim(
        &mut self,
        side: Option<&ast::TrimWhereField>,
        what: Option<&'a Node>,
        operand: &'a Node,
        after_comma: Option<&'a [Node]>,
    ) -> Result<Expr> {
        let word = Some(match side {
            Some(ast::TrimWhereField::Leading) => "LEADING",
            Some(ast::TrimWhereField::Trailing) => "TRAILING",
            Some(ast::TrimWhereField::Both) | None => "BOTH",
        });
        match (side, what, after_comma) {
            (None, None, others) => self.builtin(
                if self.grammar.function("btrim").is_some() { "btrim" } else { "trim" },
                operand,
                others.unwrap_or_default(),
            ),
            (_, None, None) => self.form(Form::Trim, word, &[operand]),
            (_, Some(characters), None) => self.form(Form::TrimCharacters, word, &[characters, operand]),
            _ => Err(unsupported("this form of TRIM", "")),
        }
    }

    /// Subscripts. A field after a value is refused, since PostgreSQL also reads `(value).name` as a call.
    fn access(&mut self, root: &'a Node, chain: &'a [ast::AccessExpr]) -> Result<Expr> {
        refuse_if(!self.semantics.has(Construct::Arrays), "subscripts in this dialect", "Use a JSON function.")?;
        let name = |access: &'a ast::AccessExpr| {
            if let ast::AccessExpr::Dot(Node::Identifier(name)) = access { Some(name) } else { None }
        };
        let (array, rest) = match root {
            Node::Identifier(first) => {
                let parts: Vec<_> = std::iter::once(first).chain(chain.iter().map_while(name)).collect();
                (self.column(&parts)?.expr, &chain[parts.len() - 1..])
            }
            root => (self.expr(root)?, chain),
        };
        let subscript = |access: &'a ast::AccessExpr| match access {
            ast::AccessExpr::Subscript(ast::Subscript::Index { index }) => self.form(Form::Subscript, None, &[index]),
            ast::AccessExpr::Subscript(ast::Subscript::Slice { lower_bound, upper_bound, stride: None }) => {
                let ends = [lower_bound, upper_bound]
                    .map(|end| end.as_ref().map_or(Ok(Expr::Keyword("")), |end| self.expr(end)));
                Ok(Expr::Form(Form::Slice, ends.into_iter().collect::<Result<_>>()?))
            }
            _ => Err(unsupported("a field of a value, or a stride", "Use to_jsonb(value) ->> 'field'.")),
        };
        Ok(Expr::Index(Box::new(array), rest.iter().map(subscript).collect::<Result<_>>()?))
    }
}
