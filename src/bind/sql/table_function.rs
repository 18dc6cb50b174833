//! Functions in FROM.

use std::borrow::Cow;
use std::rc::Rc;

use datagate_core::grammar::{Class, Function};
use datagate_core::semantics::Construct;
use datagate_core::tree::{Callee, Expr, Field, JsonColumn, Source};
use sqlparser::ast;

use super::call::unlisted;
use super::from::Entry;
use super::scope::{Item, Names, Relation};
use super::{Binder, refuse_if, unsupported};
use crate::reply::Result;

impl<'a> Binder<'a> {
    pub(super) fn table_function(
        &mut self,
        name: &'a ast::ObjectName,
        arguments: &'a [ast::FunctionArg],
        ordinality: bool,
        alias: Option<&'a ast::TableAlias>,
    ) -> Result<Entry<'a>> {
        let Callee::Listed(function) = self.callee(name)? else {
            return Err(unsupported("a function from allow_functions in FROM", "Call it among the outputs."));
        };
        let arguments = self.arguments(function.class, arguments)?;
        self.function_source(function, vec![Expr::call(function, arguments)], ordinality, alias)
    }

    /// With several arrays, `unnest` is shorthand for one call on each.
    pub(super) fn unnest(
        &mut self,
        arrays: &'a [ast::Expr],
        ordinality: bool,
        alias: Option<&'a ast::TableAlias>,
    ) -> Result<Entry<'a>> {
        let function = self.grammar.function("unnest").ok_or_else(|| unlisted(None))?;
        let calls = self.list(arrays)?.into_iter().map(|array| Expr::call(function, vec![array])).collect();
        self.function_source(function, calls, ordinality, alias)
    }

    fn function_source(
        &mut self,
        function: Function,
        calls: Vec<Expr>,
        ordinality: bool,
        alias: Option<&'a ast::TableAlias>,
    ) -> Result<Entry<'a>> {
        let Class::Table(own_names) = function.class else {
            return Err(unsupported("this function in FROM", "Call it among the outputs."));
        };
        let (id, given) = (self.ids.source(), alias.map_or(&[][..], |alias| &alias.columns));
        refuse_if(alias.is_some_and(|alias| alias.at.is_some()), "AT after an alias", "")?;
        let relation_name = alias.map_or(function.name.into(), |alias| self.fold(&alias.name));
        let is_record = given.iter().any(|column| column.data_type.is_some());
        let mut names: Vec<Cow<'a, str>> = match (own_names, calls.len()) {
            _ if is_record => vec!["".into(); given.len()],
            ([], 1) => vec![relation_name.clone()],
            ([], calls) => vec![function.name.into(); calls],
            (names, _) => names.iter().map(|name| (*name).into()).collect(),
        };
        names.extend(ordinality.then_some("ordinality".into()));
        refuse_if(given.len() > names.len() || (is_record && ordinality), "this list of column names", "")?;
        names.iter_mut().zip(given).for_each(|(name, given)| *name = self.fold(&given.name));
        let typed = given.iter().filter_map(|column| Some((&column.name, column.data_type.as_ref()?)));
        let record = typed
            .map(|(name, data_type)| Ok((self.fold(name).into_owned(), self.cast_type(data_type)?)))
            .collect::<Result<_>>()?;
        let field = |at: usize| {
            own_names
                .get(at)
                .filter(|_| !self.semantics.names.renames_function_columns)
                .map_or_else(|| self.ids.field(), |name| Field::Fixed(name))
        };
        let fields: Vec<_> = (0..names.len()).map(field).collect();
        let columns: Vec<_> = names
            .into_iter()
            .zip(&fields)
            .map(|(name, field)| Rc::new(Item::new(name, Expr::Field(id, *field))))
            .collect();
        let relation = Relation {
            alias: Some(relation_name),
            table: None,
            id,
            is_scalar: columns.len() == 1 && !is_record,
            columns,
        };
        Ok((Source::Function { calls, record, fields, ordinality, id }, Names::of(relation)))
    }

    pub(super) fn json_table(
        &mut self,
        document: &'a ast::Expr,
        path: &'a ast::ValueWithSpan,
        columns: &'a [ast::JsonTableColumn],
        alias: Option<&'a ast::TableAlias>,
    ) -> Result<Entry<'a>> {
        refuse_if(!self.semantics.has(Construct::JsonTable), "JSON_TABLE", "Use jsonb_to_recordset or json_each.")?;
        let (document, path, id) = (Box::new(self.expr(document)?), self.string(path)?, self.ids.source());
        let (mut bound, mut items) = (vec![], vec![]);
        for column in columns {
            let (name, value) = match column {
                ast::JsonTableColumn::ForOrdinality(name) => (name, None),
                ast::JsonTableColumn::Named(ast::JsonTableNamedColumn {
                    name,
                    r#type,
                    path,
                    exists: false,
                    on_empty: None | Some(ast::JsonTableColumnErrorHandling::Null),
                    on_error: None | Some(ast::JsonTableColumnErrorHandling::Null),
                }) => (name, Some((self.cast_type(r#type)?, self.string(path)?))),
                _ => {
                    return Err(unsupported(
                        "NESTED, EXISTS, DEFAULT and ERROR in JSON_TABLE",
                        "Join a second JSON_TABLE, or use COALESCE.",
                    ));
                }
            };
            let field = self.ids.field();
            bound.push(JsonColumn { field, value });
            items.push(Item::new(self.fold(name), Expr::Field(id, field)));
        }
        Ok((Source::JsonTable { document, path, columns: bound, id }, self.names(id, items, alias, None, None)?))
    }
}
