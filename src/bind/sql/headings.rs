//! The name that each engine gives an output without an alias.

use std::borrow::Cow;

use datagate_core::grammar::Family;
use datagate_core::tree::{CastType, Expr, Value};
use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token};

use super::Binder;
use super::scope::Item;
use super::select::unwrapped;
use super::tokens::keyword;

const AFTER_OUTPUTS: [Keyword; 12] = [
    Keyword::FROM,
    Keyword::WHERE,
    Keyword::GROUP,
    Keyword::HAVING,
    Keyword::WINDOW,
    Keyword::ORDER,
    Keyword::LIMIT,
    Keyword::UNION,
    Keyword::INTERSECT,
    Keyword::EXCEPT,
    Keyword::FETCH,
    Keyword::FOR,
];

impl<'a> Binder<'a> {
    pub(super) fn heading(
        &self,
        expr: &'a ast::Expr,
        item: &Item<'a>,
        written: impl FnOnce() -> Option<&'a str>,
    ) -> Cow<'a, str> {
        let mut heart = unwrapped(expr);
        // MySQL's parser drops a plus sign.
        while let (Family::Mysql, ast::Expr::UnaryOp { op: ast::UnaryOperator::Plus, expr }) =
            (self.grammar.family, heart)
        {
            heart = unwrapped(expr);
        }
        if let (Family::Mysql, ast::Expr::Value(literal)) = (self.grammar.family, heart) {
            match &literal.value {
                ast::Value::Number(digits, _) => return digits.as_str().into(),
                ast::Value::Null => return "NULL".into(),
                _ => {}
            }
        }
        let column = match heart {
            ast::Expr::Identifier(name) => Some(name),
            ast::Expr::CompoundIdentifier(parts) => parts.last(),
            _ => None,
        };
        match (self.grammar.family, column, &item.expr) {
            (Family::Postgres, _, Expr::Subquery(_)) => item.name.clone(),
            (Family::Postgres, ..) => {
                self.postgres_name(expr).unwrap_or_else(|| weak_name(&item.expr).to_owned().into())
            }
            (Family::Mysql, Some(name), _) => name.value.as_str().into(),
            (Family::Mysql, None, Expr::Literal(Value::Text(text))) => text.trim_start().to_owned().into(),
            (Family::Sqlite, Some(_), Expr::Column(_) | Expr::Field(..)) => item.name.clone(),
            (Family::Mysql | Family::Sqlite, ..) => written().unwrap_or("?column?").into(),
        }
    }

    /// PostgreSQL names an output after the column or function at its heart.
    fn postgres_name(&self, mut expr: &'a ast::Expr) -> Option<Cow<'a, str>> {
        loop {
            expr = match expr {
                ast::Expr::Nested(inner)
                | ast::Expr::Cast { expr: inner, .. }
                | ast::Expr::Collate { expr: inner, .. } => inner,
                ast::Expr::Case { else_result, .. } => else_result.as_deref()?,
                ast::Expr::CompoundFieldAccess { root, access_chain } => {
                    let field = access_chain
                        .iter()
                        .rev()
                        .find_map(|access| if let ast::AccessExpr::Dot(field) = access { Some(field) } else { None });
                    field.unwrap_or(root)
                }
                ast::Expr::Identifier(name) => return Some(self.fold(name)),
                ast::Expr::CompoundIdentifier(parts) => return Some(self.fold(parts.last()?)),
                ast::Expr::Function(function) => return Some(self.fold(function.name.0.last()?.as_ident()?)),
                ast::Expr::Subquery(query) => match &query.body.as_select()?.projection[..] {
                    [ast::SelectItem::ExprWithAlias { alias, .. }] => return Some(self.fold(alias)),
                    [ast::SelectItem::UnnamedExpr(only)] => only,
                    _ => return None,
                },
                other => return special_name(other).map(Into::into),
            };
        }
    }

    /// The text of each output of the SELECT at `select`.
    pub(super) fn written_outputs(&self, select: Location) -> Vec<&'a str> {
        let tokens = &self.text.tokens;
        let mut start = tokens.partition_point(|token| token.span.start <= select);
        start += usize::from(
            tokens.get(start).is_some_and(|token| matches!(keyword(token), Keyword::DISTINCT | Keyword::ALL)),
        );
        let (mut found, mut depth) = (vec![], 0usize);
        let positions = start..=tokens.len();
        for at in positions {
            let token = tokens.get(at).map_or(&Token::EOF, |token| &token.token);
            let is_inside_output = || {
                matches!(keyword(&tokens[at - 1]), Keyword::DISTINCT | Keyword::WITHIN)
                    || tokens[at - 1].token == Token::Period
            };
            let is_last = matches!(token, Token::EOF | Token::SemiColon | Token::RParen)
                || (matches!(token, Token::Word(word) if AFTER_OUTPUTS.contains(&word.keyword))
                    && !(at > start && is_inside_output()));
            if depth == 0 && (is_last || *token == Token::Comma) {
                found.push(
                    tokens.get(start).map_or("", |first| self.text.between(first.span.start, tokens[at - 1].span.end)),
                );
                start = at + 1;
                if is_last {
                    break;
                }
            }
            depth = (depth + usize::from(*token == Token::LParen)).saturating_sub(usize::from(*token == Token::RParen));
        }
        found
    }
}

/// Syntax that PostgreSQL turns into a call.
fn special_name(expr: &ast::Expr) -> Option<&'static str> {
    Some(match expr {
        ast::Expr::Extract { .. } => "extract",
        ast::Expr::Ceil { .. } => "ceil",
        ast::Expr::Floor { .. } => "floor",
        ast::Expr::Position { .. } => "position",
        ast::Expr::Overlay { .. } => "overlay",
        ast::Expr::Substring { shorthand: true, .. } => "substr",
        ast::Expr::Substring { .. } => "substring",
        ast::Expr::Trim { trim_where: Some(ast::TrimWhereField::Leading), .. } => "ltrim",
        ast::Expr::Trim { trim_where: Some(ast::TrimWhereField::Trailing), .. } => "rtrim",
        ast::Expr::Trim { .. } => "btrim",
        ast::Expr::AtTimeZone { .. } => "timezone",
        ast::Expr::Exists { negated: false, .. } => "exists",
        ast::Expr::BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => "overlaps",
        ast::Expr::Array(_) => "array",
        ast::Expr::Tuple(_) => "row",
        _ => return None,
    })
}

/// The name when there is no column or function to take it from.
fn weak_name(expr: &Expr) -> &str {
    match expr {
        Expr::Cast(_, CastType::OfColumn { data_type, .. }) => {
            data_type.name.rsplit('.').next().unwrap_or_default().trim_end_matches("[]").trim_matches('"')
        }
        Expr::Cast(_, CastType::Listed { name: "char", .. }) => "bpchar",
        Expr::Cast(_, CastType::Listed { name: "float", .. }) => "float8",
        Expr::Cast(_, CastType::Listed { name, .. }) | Expr::Typed(CastType::Listed { name, .. }, _) => name,
        Expr::Interval(..) => "interval",
        Expr::Case { .. } => "case",
        _ => "?column?",
    }
}
