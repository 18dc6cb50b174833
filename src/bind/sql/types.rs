//! Casts, and the names of types.

use std::sync::Arc;

use datagate_core::catalog::{DataType, Kind};
use datagate_core::semantics::Construct;
use datagate_core::tree::{CastType, Expr};
use sqlparser::ast;

use super::respell::BINARY_TYPE;
use super::{Binder, refuse_if, unsupported};
use crate::policy::plain_type_name;
use crate::reply::Result;

const MOST_DIMENSIONS: usize = 6;

impl Binder<'_> {
    pub(super) fn cast(&mut self, operand: Expr, data_type: &ast::DataType, has_format: bool) -> Result<Expr> {
        refuse_if(has_format, "FORMAT in a cast", "")?;
        Ok(Expr::Cast(Box::new(operand), self.cast_type(data_type)?))
    }

    /// Reads the type back from its text: words, then modifiers and array brackets anywhere among them.
    pub(super) fn cast_type(&self, data_type: &ast::DataType) -> Result<CastType> {
        let written = data_type.to_string().to_lowercase();
        let element = written.trim_end_matches("[]");
        let (before, rest) = element.split_once('(').unwrap_or((element, ")"));
        let (modifiers, after) = rest.split_once(')').unwrap_or(("?", ""));
        let words = format!("{before}{after}");
        let name = self.grammar.type_name(if words == BINARY_TYPE {
            "binary"
        } else {
            words.strip_prefix("pg_catalog.").unwrap_or(&words)
        });
        let modifiers =
            modifiers.split_terminator(',').map(|number| number.trim().parse().ok()).collect::<Option<Vec<u32>>>();
        let dimensions = u8::try_from((written.len() - element.len()) / 2)
            .ok()
            .filter(|count| usize::from(*count) <= MOST_DIMENSIONS);
        let listed = name.zip(modifiers).zip(dimensions).map(|((name, modifiers), dimensions)| CastType::Listed {
            name,
            modifiers,
            dimensions,
        });
        let of_column = |written: &str, dimensions: Option<u8>| {
            Some(CastType::OfColumn { data_type: self.type_of_column(written)?, dimensions: dimensions? })
        };
        let found = listed.or_else(|| of_column(&written, Some(0))).or_else(|| of_column(element, dimensions));
        found.ok_or_else(|| unsupported("this type", "Cast to a built-in type, or to the enum of a visible column."))
    }

    /// A user's type is known only through a column that has it.
    fn type_of_column(&self, written: &str) -> Option<Arc<DataType>> {
        let written = self.semantics.has(Construct::CastToUserType).then(|| plain_type_name(written))?;
        let is_meant = |data_type: &&Arc<DataType>| {
            matches!(data_type.kind, Kind::Enum | Kind::Array | Kind::Text)
                && plain_type_name(&data_type.name)
                    .strip_suffix(&written)
                    .is_some_and(|schema| schema.is_empty() || schema.ends_with('.'))
        };
        let items = self.scopes.iter().flat_map(|scope| &scope.names.relations).flat_map(|relation| &relation.columns);
        let mut in_query = items.filter_map(|item| match &item.expr {
            Expr::Column(column) if !column.masked => Some(&column.column().data_type),
            _ => None,
        });
        // A view is bound against hidden tables too, which must not decide whether it is exposed.
        let elsewhere = || if self.is_view { None } else { self.schema.tables.enum_named(&written) };
        in_query.find(is_meant).or_else(elsewhere).cloned()
    }
}
