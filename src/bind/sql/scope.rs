//! What each name means at one point of a query, by the dialect's own rules.

use std::borrow::Cow;
use std::rc::Rc;

use datagate_core::catalog::{Kind, Name};
use datagate_core::semantics::{AliasReach, Case, Construct, DoubleQuotes};
use datagate_core::tree::{ColumnRef, Expr, Field, SourceId};
use sqlparser::ast::{self, Ident};

use super::{BYTES_A_NODE, Binder, place, unsupported};
use crate::policy::same_ignoring_case;
use crate::reply::{Refusal, Result, suggest};

/// A column of a source, or an output of a SELECT.
#[derive(Clone)]
pub struct Item<'a> {
    pub name: Cow<'a, str>,
    pub expr: Expr,
    pub is_json: bool,
    pub in_star: bool,
}

impl<'a> Item<'a> {
    pub fn new(name: Cow<'a, str>, expr: Expr) -> Self {
        let is_json =
            matches!(&expr, Expr::Column(column) if !column.masked && column.column().data_type.kind == Kind::Json);
        Self { name, expr, is_json, in_star: true }
    }

    /// What a copy costs, in nodes. A column that FULL JOINs have merged holds those of every side.
    pub fn weight(&self) -> usize {
        fn nodes(expr: &Expr) -> usize {
            if let Expr::Call(call) = expr { 8 + call.arguments.iter().map(nodes).sum::<usize>() } else { 1 }
        }
        nodes(&self.expr) + self.name.len() / BYTES_A_NODE
    }

    /// An output, as the query that has it for a source sees it.
    pub fn seen_through(&self, source: SourceId) -> Self {
        let expr = if let Expr::Alias(field) = self.expr { Expr::Field(source, field) } else { self.expr.clone() };
        Self { name: self.name.clone(), expr, is_json: self.is_json, in_star: true }
    }
}

/// One entry of a FROM clause.
pub struct Relation<'a> {
    pub alias: Option<Cow<'a, str>>,
    /// The stored table, if it is one.
    pub table: Option<&'a Name>,
    pub id: SourceId,
    pub columns: Vec<Rc<Item<'a>>>,
    /// A function that gives plain values, so that its alias means the value and not a row.
    pub is_scalar: bool,
}

#[derive(Clone, Default)]
pub struct Names<'a> {
    pub relations: Vec<Rc<Relation<'a>>>,
    /// What a bare name can mean, in the order of `*`. Columns joined by USING are here once.
    pub columns: Vec<Rc<Item<'a>>>,
}

impl<'a> Names<'a> {
    pub fn of(relation: Relation<'a>) -> Self {
        Self { columns: relation.columns.clone(), relations: vec![Rc::new(relation)] }
    }

    pub fn append(&mut self, other: Self) {
        self.relations.extend(other.relations);
        self.columns.extend(other.columns);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clause {
    #[default]
    Outputs,
    On,
    Where,
    GroupBy,
    Having,
    /// The arguments of an aggregate in HAVING.
    HavingAggregate,
    OrderBy,
}

pub struct NamedOutput<'a> {
    pub item: Item<'a>,
    pub field: Field,
    /// It has an alias, or came from `*`.
    pub is_named: bool,
    pub written: Option<&'a ast::Expr>,
}

#[derive(Default)]
pub struct Scope<'a> {
    pub names: Names<'a>,
    pub clause: Clause,
    pub outputs: Vec<NamedOutput<'a>>,
    /// The columns in GROUP BY.
    pub grouped: Vec<Expr>,
    pub projection: &'a [ast::SelectItem],
    pub windows: &'a [ast::NamedWindowDefinition],
}

pub struct Cte<'a> {
    pub name: Cow<'a, str>,
    pub id: SourceId,
    /// Unknown until its first SELECT has been bound.
    pub columns: Option<Vec<Item<'a>>>,
}

fn ambiguous() -> Refusal {
    Refusal::invalid("The name is ambiguous.").hint("Put its table's name or alias before it.")
}

impl<'a> Binder<'a> {
    pub(super) fn fold(&self, ident: &'a Ident) -> Cow<'a, str> {
        let lowers = self.semantics.names.case == Case::Lowered
            && ident.quote_style.is_none()
            && ident.value.bytes().any(|byte| byte.is_ascii_uppercase());
        if lowers { ident.value.to_ascii_lowercase().into() } else { ident.value.as_str().into() }
    }

    pub(super) fn same(&self, one: &str, other: &str) -> bool {
        match self.semantics.names.case {
            Case::Lowered => one == other,
            Case::Ignored => same_ignoring_case(one, other),
            Case::IgnoredInAscii => one.eq_ignore_ascii_case(other),
        }
    }

    pub(super) fn scope(&mut self) -> &mut Scope<'a> {
        if self.scopes.is_empty() {
            self.scopes.push(Scope::default());
        }
        let last = self.scopes.len() - 1;
        &mut self.scopes[last]
    }

    pub(super) fn clause(&self) -> Clause {
        self.scopes.last().map(|scope| scope.clause).unwrap_or_default()
    }

    /// The one item of that name.
    pub(super) fn only<'i>(
        &self,
        items: impl IntoIterator<Item = &'i Rc<Item<'a>>>,
        name: &str,
    ) -> Result<Option<&'i Rc<Item<'a>>>> {
        let mut found = items.into_iter().filter(|item| self.same(&item.name, name));
        let first = found.next();
        if found.next().is_some() { Err(ambiguous()) } else { Ok(first) }
    }

    /// The position of the output that a bare name means. Where the first match wins, it must have an alias.
    pub(super) fn output_named(&self, scope: &Scope<'a>, name: &str) -> Result<Option<usize>> {
        let mut found = scope.outputs.iter().enumerate().filter(|(_, output)| self.same(&output.item.name, name));
        if self.semantics.names.first_match_wins {
            return Ok(found.find(|(_, output)| output.is_named).map(|(at, _)| at));
        }
        let Some((at, first)) = found.next() else { return Ok(None) };
        if found.all(|(_, other)| other.item.expr == first.item.expr) { Ok(Some(at)) } else { Err(ambiguous()) }
    }

    fn bare_in(&self, scope: &Scope<'a>, name: &str) -> Result<Option<Item<'a>>> {
        let alias = || {
            let output = self.output_named(scope, name)?.map(|at| &scope.outputs[at]);
            Ok(output.map(|NamedOutput { item, field, .. }| match scope.clause {
                Clause::OrderBy if item.expr.is_bare_column() => item.clone(),
                _ => Item { expr: Expr::Alias(*field), ..item.clone() },
            }))
        };
        let column = || Ok(self.only(&scope.names.columns, name)?.map(|item| Item::clone(item)));
        let either = |first: &dyn Fn() -> Result<Option<Item<'a>>>, second: &dyn Fn() -> Result<Option<Item<'a>>>| {
            first()?.map_or_else(second, |item| Ok(Some(item)))
        };
        match (self.semantics.names.output_aliases, scope.clause) {
            (AliasReach::Nowhere, _) | (_, Clause::Outputs) | (AliasReach::AfterWhere, Clause::On | Clause::Where) => {
                column()
            }
            (AliasReach::AfterWhere, Clause::Having) => {
                let grouped = scope.names.columns.iter().filter(|item| scope.grouped.contains(&item.expr));
                self.only(grouped, name)?.map_or_else(|| either(&alias, &column), |item| Ok(Some(Item::clone(item))))
            }
            _ => either(&column, &alias),
        }
    }

    /// The relations that a qualifier can mean, in the nearest scopes first.
    fn relations(&self, scope: &Scope<'a>, qualifier: &[&'a Ident]) -> Vec<Rc<Relation<'a>>> {
        let Some((table, schemas)) = qualifier.split_last() else { return vec![] };
        let (table, schema) = (self.fold(table), schemas.last().map(|schema| self.fold(schema)));
        let in_schema = |relation: &Relation<'a>| {
            schema.as_ref().is_none_or(|schema| relation.table.is_some_and(|name| self.same(&name.schema, schema)))
        };
        let is_meant = |relation: &&Rc<Relation<'a>>| {
            schemas.len() < 2
                && relation.alias.as_ref().is_some_and(|alias| self.same(alias, &table))
                && in_schema(relation)
        };
        let mut found: Vec<_> = scope.names.relations.iter().filter(is_meant).cloned().collect();
        if self.semantics.names.table_aliases_keep_case && found.len() > 1 {
            found.retain(|relation| relation.alias.as_ref() == Some(&table));
        }
        found
    }

    pub(super) fn relation(&self, qualifier: &[&'a Ident]) -> Result<Option<Rc<Relation<'a>>>> {
        match self.scopes.iter().rev().map(|scope| self.relations(scope, qualifier)).find(|found| !found.is_empty()) {
            Some(found) if found.len() > 1 => Err(ambiguous()),
            found => Ok(found.and_then(|mut found| found.pop())),
        }
    }

    pub(super) fn unknown_relation() -> Refusal {
        Refusal::invalid("No table in FROM has this name or alias.")
            .hint("A table that has an alias goes by the alias alone.")
    }

    fn find(&self, qualifier: &[&'a Ident], name: &str) -> Result<Option<Item<'a>>> {
        for scope in self.scopes.iter().rev() {
            let relations = self.relations(scope, qualifier);
            let found = match qualifier {
                [] => self.bare_in(scope, name)?,
                _ => self
                    .only(relations.iter().flat_map(|relation| &relation.columns), name)?
                    .map(|item| Item::clone(item)),
            };
            if found.is_some() || !(self.semantics.names.qualifiers_fall_through || relations.is_empty()) {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub(super) fn column(&mut self, parts: &[&'a Ident]) -> Result<Item<'a>> {
        let Some((ident, qualifier)) = parts.split_last() else { return Err(unsupported("an empty name", "")) };
        self.location = parts[0].span.start;
        let name = self.fold(ident);
        let Some(item) = self.find(qualifier, &name)? else { return self.not_a_column(qualifier, ident, name) };
        self.spend(item.weight() - 1)?;
        if let Expr::Column(ColumnRef { table, position, .. }) = &item.expr {
            self.named_columns.insert((std::sync::Arc::as_ptr(table).addr(), *position));
        }
        Ok(item)
    }

    fn not_a_column(&mut self, qualifier: &[&'a Ident], ident: &'a Ident, name: Cow<'a, str>) -> Result<Item<'a>> {
        if qualifier.is_empty() {
            if let Some(relation) = self.relation(&[ident])?.filter(|_| self.semantics.has(Construct::WholeRow)) {
                return Ok(Item::new(name, self.whole_row(&relation)?));
            }
            super::refuse_if(
                ident.quote_style.is_none() && name.starts_with('@'),
                "variables",
                "Use params or a CTE.",
            )?;
            if self.is_quoted_string(ident) {
                return Ok(Item::new(name, Expr::text(&*ident.value)));
            }
            if let Some(function) = self.niladic(ident) {
                return Ok(Item::new(name, function));
            }
        }
        let relations: Vec<_> = match qualifier {
            [] => self.scopes.iter().flat_map(|scope| scope.names.relations.iter().cloned()).collect(),
            _ => vec![self.relation(qualifier)?.ok_or_else(Self::unknown_relation)?],
        };
        let refusal = self.missing_column(&name, &relations);
        let is_meant = |output: &ast::SelectItem| match output {
            ast::SelectItem::ExprWithAlias { alias, .. } => self.same(&self.fold(alias), &name),
            _ => false,
        };
        if qualifier.is_empty() && self.scopes.iter().flat_map(|scope| scope.projection).any(is_meant) {
            return Err(refusal.hint("An output's alias is not known here. Repeat its expression, or use a subquery."));
        }
        let could_be_text = self.semantics.names.double_quotes != DoubleQuotes::String
            && ident.quote_style == Some('"')
            && qualifier.is_empty();
        let advice = format!("{} A text goes in single quotes.", refusal.hint.as_deref().unwrap_or_default());
        Err(if could_be_text { refusal.hint(advice) } else { refusal })
    }

    /// Hints come from stored columns alone, since any other name is the caller's own text.
    pub(super) fn missing_column(&self, name: &str, relations: &[Rc<Relation<'a>>]) -> Refusal {
        let stored = relations.iter().flat_map(|relation| &relation.columns).filter_map(|item| match &item.expr {
            Expr::Column(column) => Some(&*column.column().name),
            _ => None,
        });
        let tables = relations.iter().filter_map(|relation| relation.table.cloned()).collect();
        Refusal::no_column(name, tables, self.with_quoting_advice(suggest(name, stored))).at(place(self.location))
    }

    pub(super) fn with_quoting_advice(&self, hint: Option<String>) -> Option<String> {
        let needs_quotes =
            |hint: &str| self.semantics.names.case == Case::Lowered && hint.chars().skip(1).any(char::is_uppercase);
        hint.map(|hint| if needs_quotes(&hint) { hint + " A name with capitals needs double quotes." } else { hint })
    }

    /// SQLite would take any unknown name in double quotes for a string, which turns a typo into a wrong answer. So
    /// it is one only where a value is expected, or when it does not look like a name.
    fn is_quoted_string(&self, ident: &Ident) -> bool {
        let is_name = ident.value.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && !ident.value.eq_ignore_ascii_case("now");
        let is_row_id = ["rowid", "oid", "_rowid_"].iter().any(|name| ident.value.eq_ignore_ascii_case(name));
        self.semantics.names.double_quotes == DoubleQuotes::NameOrString
            && ident.quote_style == Some('"')
            && !is_row_id
            && (self.takes_quoted_string || !is_name)
    }

    pub(super) fn whole_row(&mut self, relation: &Relation<'a>) -> Result<Expr> {
        self.spend(relation.columns.iter().map(|item| item.weight()).sum())?;
        match relation.columns.as_slice() {
            [only] if relation.is_scalar => Ok(only.expr.clone()),
            _ if !self.semantics.has(Construct::WholeRow) => {
                Err(unsupported("a whole row as a value", "Name its columns."))
            }
            columns => Ok(Expr::Record(
                relation.id,
                columns.iter().map(|item| (item.name.to_string(), item.expr.clone())).collect(),
            )),
        }
    }
}
