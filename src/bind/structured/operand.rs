//! A column, an aggregate or a value inside JSON, with what is known of its type.

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::grammar::Function;
use datagate_core::tree::{Expr, Ordering, SourceId};

use super::Operator;
use crate::policy::{ExposedColumn, ExposedTable};

#[derive(Clone)]
pub struct Operand<'s> {
    pub expr: Expr,
    pub kind: Kind,
    pub nullable: bool,
    pub enum_values: &'s [String],
    pub operators: Option<&'s [Operator]>,
    /// For a value inside JSON: it as a number, and as text.
    pub inside_json: Option<[Expr; 2]>,
}

impl<'s> Operand<'s> {
    pub fn column(table: &'s ExposedTable, source: SourceId, column: &'s ExposedColumn) -> Self {
        let stored = table.stored(column);
        let enum_values = if column.mask.is_some() { &[] } else { stored.data_type.enum_values.as_slice() };
        let (expr, kind) = (table.read(source, column), table.kind(column));
        Self {
            expr,
            kind,
            nullable: stored.nullable,
            enum_values,
            operators: column.operators.as_deref(),
            inside_json: None,
        }
    }

    pub fn computed(expr: Expr, kind: Kind) -> Self {
        Self { expr, kind, nullable: true, enum_values: &[], operators: None, inside_json: None }
    }

    pub fn allows(&self, operator: Operator) -> bool {
        self.operators.is_none_or(|allowed| allowed.contains(&operator))
    }

    /// The value inside JSON as text or as a number; any other operand as it is.
    pub fn scalar(&self, as_number: bool) -> Self {
        let Some([number, text]) = &self.inside_json else { return self.clone() };
        let (expr, kind) = if as_number { (number, Kind::Decimal) } else { (text, Kind::Text) };
        Self { expr: expr.clone(), kind, inside_json: None, ..*self }
    }

    /// For a group key. Its number and its text are the same throughout a group, but only an aggregate may say so.
    pub fn grouped(self) -> Self {
        let inside_json =
            self.inside_json.clone().map(|both| both.map(|scalar| Expr::call(Function::MIN, vec![scalar])));
        Self { expr: self.comparable(), inside_json, ..self }
    }

    /// What to sort by. Inside JSON, numbers come in their own order, before texts.
    pub fn orderings(&self, plain_key: Expr, descending: bool) -> Vec<Ordering> {
        // `true` and `"true"` have one text, so between two groups the JSON itself decides.
        let needs_plain_key = self.inside_json.is_none() || matches!(plain_key, Expr::Ordinal(_));
        let keys = self.inside_json.clone().into_iter().flatten().chain(needs_plain_key.then_some(plain_key));
        // Saying where NULLs go when there can be none would cost the use of an index.
        keys.map(|key| Ordering { key, descending, nulls_first: self.nullable.then_some(false) }).collect()
    }

    /// In a form that can be grouped and sorted.
    pub fn comparable(&self) -> Expr {
        if self.kind == Kind::Json {
            Expr::Idiom(Idiom::ComparableJson, vec![self.expr.clone()])
        } else {
            self.expr.clone()
        }
    }

    pub fn text(&self) -> Expr {
        if self.kind == Kind::Text { self.expr.clone() } else { Expr::Idiom(Idiom::AsText, vec![self.expr.clone()]) }
    }
}
