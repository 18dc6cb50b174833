//! Whole queries: WITH, set operations, VALUES, ORDER BY and LIMIT.

use std::rc::Rc;

use datagate_core::tree::{
    self, Body, Expr, Output, ParameterKey, Query, Select, SetOperator, Source, SourceId, Value,
};
use sqlparser::ast;

use super::parse::not_a_select;
use super::scope::{Cte, Item, NamedOutput, Scope};
use super::{Binder, refuse_if, unsupported};
use crate::bind::Argument;
use crate::reply::{Refusal, Result};

/// A query's outputs, each as an [`Expr::Alias`].
pub type Columns<'a> = Vec<Item<'a>>;

/// The CTE being defined: its place on the stack, and its column names.
pub type Defining<'a> = Option<(usize, &'a [ast::TableAliasColumnDef])>;

impl<'a> Binder<'a> {
    /// The row cap goes on the outermost query, so parentheses around all of it are taken off.
    pub(super) fn outermost(&mut self, query: &'a ast::Query) -> Result<(Query, Columns<'a>)> {
        let (mut query, mut columns) = self.query(query, None)?;
        while let Body::Nested(inner) = query.body {
            let adds_clauses = !query.order_by.is_empty() || query.limit.is_some() || query.offset.is_some();
            let is_limited = inner.limit.is_some() || inner.offset.is_some();
            let with_is_doubled = !query.with.is_empty() && !inner.with.is_empty();
            query = match *inner {
                inner
                    if with_is_doubled
                        || (adds_clauses && is_limited)
                        || (!query.order_by.is_empty() && !inner.order_by.is_empty()) =>
                {
                    refuse_if(
                        query.order_by.iter().any(|ordering| !matches!(ordering.key, Expr::Ordinal(_))),
                        "this ORDER BY after parentheses",
                        "Order by a column.",
                    )?;
                    let id = self.ids.source();
                    let select = self.select_all(
                        Source::Derived { query: Box::new(inner), lateral: false, id },
                        id,
                        &mut columns,
                    );
                    Query { body: Body::Select(Box::new(select)), ..query }
                }
                mut inner => {
                    if !query.with.is_empty() {
                        (inner.with, inner.recursive) = (query.with, query.recursive);
                    }
                    inner.order_by.extend(query.order_by);
                    if !is_limited {
                        (inner.limit, inner.offset, inner.with_ties) = (query.limit, query.offset, query.with_ties);
                    }
                    inner
                }
            };
        }
        Ok((query, columns))
    }

    /// A SELECT of all a source's columns. They become its own outputs.
    fn select_all(&mut self, source: Source, id: SourceId, columns: &mut Columns<'a>) -> Select {
        let mut output = |item: &mut Item<'a>| {
            let field = self.ids.field();
            Output {
                expr: std::mem::replace(item, Item { expr: Expr::Alias(field), ..item.clone() }).seen_through(id).expr,
                field,
            }
        };
        Select { outputs: columns.iter_mut().map(&mut output).collect(), from: vec![source], ..Select::default() }
    }

    pub(super) fn query(&mut self, query: &'a ast::Query, defining: Defining<'a>) -> Result<(Query, Columns<'a>)> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse_if(!locks.is_empty(), "FOR UPDATE and FOR SHARE", "Leave it out; this server takes no locks.")?;
        refuse_if(
            for_clause.is_some() || settings.is_some() || format_clause.is_some() || !pipe_operators.is_empty(),
            "FOR, SETTINGS, FORMAT and pipes",
            "",
        )?;
        let order_by = match order_by {
            None => &[],
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), interpolate: None }) => keys.as_slice(),
            Some(_) => return Err(unsupported("ORDER BY ALL and INTERPOLATE", "List the columns.")),
        };
        let (known_ctes, took_string) = (self.ctes.len(), std::mem::take(&mut self.takes_quoted_string));
        let bound = self.nested(|binder| {
            let ctes = with.as_ref().map(|with| binder.with(with)).transpose()?.unwrap_or_default();
            let (mut query, columns) = match &**body {
                ast::SetExpr::Select(select) => binder.select(select, order_by)?,
                body => {
                    let (bound, columns) = binder.chain(body, defining)?;
                    let order_by = binder.order_outputs(order_by, &columns, body)?;
                    (Query { order_by, ..Query::new(bound) }, columns)
                }
            };
            (query.with, query.recursive) = (ctes, with.as_ref().is_some_and(|with| with.recursive));
            binder.limits(&mut query, limit_clause.as_ref(), fetch.as_ref())?;
            Ok((query, columns))
        });
        self.ctes.truncate(known_ctes);
        self.takes_quoted_string = took_string;
        bound
    }

    pub(super) fn subquery(&mut self, query: &'a ast::Query) -> Result<Box<Query>> {
        self.query(query, None).map(|(query, _)| Box::new(query))
    }

    fn with(&mut self, with: &'a ast::With) -> Result<Vec<tree::Cte>> {
        let ast::With { with_token, recursive, cte_tables } = with;
        self.location = with_token.0.span.start;
        let first = self.ctes.len();
        let mut declared: Vec<_> = cte_tables
            .iter()
            .map(|cte| Cte { name: self.fold(&cte.alias.name), id: self.ids.source(), columns: None })
            .collect();
        if declared
            .iter()
            .enumerate()
            .any(|(at, cte)| declared[..at].iter().any(|earlier| self.same(&earlier.name, &cte.name)))
        {
            return Err(Refusal::invalid("Two CTEs have the same name."));
        }
        // Where a CTE can see itself, its name and its later siblings' must not fall through to a table.
        let sees_itself = *recursive || self.semantics.names.ctes_see_themselves;
        if sees_itself {
            self.ctes.append(&mut declared);
        }
        declared.reverse();
        let mut bound = vec![];
        for (at, cte) in (first..).zip(cte_tables) {
            let ast::Cte { alias, query, from, materialized, closing_paren_token: _ } = cte;
            refuse_if(from.is_some() || alias.at.is_some(), "FROM after a CTE", "")?;
            let (query, mut columns) = self.query(query, sees_itself.then_some((at, &alias.columns)))?;
            self.rename(&mut columns, &alias.columns)?;
            self.ctes.extend(declared.pop());
            self.ctes[at].columns = Some(columns);
            let materialized = materialized.as_ref().map(|how| matches!(how, ast::CteAsMaterialized::Materialized));
            bound.push(tree::Cte { id: self.ctes[at].id, query, materialized });
        }
        Ok(bound)
    }

    pub(super) fn rename(&self, columns: &mut [Item<'a>], names: &'a [ast::TableAliasColumnDef]) -> Result<()> {
        refuse_if(names.iter().any(|name| name.data_type.is_some()), "types in a list of column names", "")?;
        if names.len() > columns.len() {
            return Err(Refusal::invalid("There are more column names than columns."));
        }
        columns.iter_mut().zip(names).for_each(|(column, name)| column.name = self.fold(&name.name));
        Ok(())
    }

    /// Lists the arms of set operations in the order written, whatever precedence the parser gave them.
    fn chain(&mut self, body: &'a ast::SetExpr, defining: Defining<'a>) -> Result<(Body, Columns<'a>)> {
        let (mut pending, mut arms) = (vec![(None, body)], vec![]);
        while let Some((before, body)) = pending.pop() {
            match body {
                ast::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                    pending.extend([(Some(set_operator(op, set_quantifier)?), &**right), (before, &**left)]);
                }
                arm => arms.push((before, arm)),
            }
        }
        let (first, mut columns) = self.arm(arms[0].1, defining)?;
        if let Some((at, names)) = defining {
            let mut known = columns.clone();
            self.rename(&mut known, names)?;
            self.ctes[at].columns = Some(known);
        }
        let mut rest = vec![];
        for (operator, arm) in arms.into_iter().filter_map(|(operator, arm)| Some((operator?, arm))) {
            let (body, others) = self.arm(arm, None)?;
            if others.len() != columns.len() {
                return Err(Refusal::invalid("The parts of a set operation have different numbers of columns."));
            }
            columns.iter_mut().zip(others).for_each(|(column, other)| column.is_json &= other.is_json);
            rest.push((operator, body));
        }
        Ok((if rest.is_empty() { first } else { Body::Chain(Box::new(first), rest) }, columns))
    }

    fn arm(&mut self, arm: &'a ast::SetExpr, defining: Defining<'a>) -> Result<(Body, Columns<'a>)> {
        match arm {
            ast::SetExpr::Select(select) => self.select(select, &[]).map(|(query, columns)| (query.body, columns)),
            ast::SetExpr::Query(query) => {
                self.query(query, defining).map(|(query, columns)| (Body::Nested(Box::new(query)), columns))
            }
            ast::SetExpr::SetOperation { .. } => self.chain(arm, defining),
            ast::SetExpr::Values(values) => self.values(values),
            ast::SetExpr::Table(table) => {
                let ast::Table { table_name, schema_name } = &**table;
                let (source, names) = self.table(&schema_name.iter().chain(table_name).collect::<Vec<_>>(), None)?;
                let mut columns =
                    names.columns.iter().filter(|item| item.in_star).map(|item| Item::clone(item)).collect();
                let select = self.select_all(source, names.relations[0].id, &mut columns);
                Ok((Body::Select(Box::new(select)), columns))
            }
            ast::SetExpr::Insert(_) | ast::SetExpr::Update(_) | ast::SetExpr::Delete(_) | ast::SetExpr::Merge(_) => {
                Err(not_a_select())
            }
        }
    }

    fn values(&mut self, values: &'a ast::Values) -> Result<(Body, Columns<'a>)> {
        let ast::Values { explicit_row: _, value_keyword: _, rows } = values;
        self.scopes.push(Scope::default());
        let rows = rows.iter().map(|row| self.row_items(&row.content, true)).collect::<Result<Vec<_>>>()?;
        self.scopes.pop();
        let width = rows.first().map_or(0, Vec::len);
        if width == 0 || rows.iter().any(|row| row.len() != width) {
            return Err(Refusal::invalid("The rows of VALUES are empty, or of different lengths."));
        }
        let fields: Vec<_> = (0..width).map(|_| self.ids.field()).collect();
        let (prefix, first) = self.semantics.names.values_columns;
        let name = |at: usize| format!("{prefix}{}", first + at);
        let mut columns =
            fields.iter().enumerate().map(|(at, field)| Item::new(name(at).into(), Expr::Alias(*field))).collect();
        let id = self.ids.source();
        let select = self.select_all(Source::Values { rows, fields, id }, id, &mut columns);
        Ok((Body::Select(Box::new(select)), columns))
    }

    /// ORDER BY after a set operation sees only the outputs.
    fn order_outputs(
        &mut self,
        keys: &'a [ast::OrderByExpr],
        columns: &Columns<'a>,
        body: &'a ast::SetExpr,
    ) -> Result<Vec<tree::Ordering>> {
        let named = |item: &Item<'a>| {
            if let Expr::Alias(field) = item.expr {
                Some(NamedOutput { item: item.clone(), field, is_named: true, written: None })
            } else {
                None
            }
        };
        let mut scope = Scope { outputs: columns.iter().filter_map(named).collect(), ..Scope::default() };
        scope.names.columns = columns.iter().cloned().map(Rc::new).collect();
        self.scopes.push(scope);
        let bound = keys.iter().map(|key| self.ordering(key, |binder, key| binder.output_key(key, body))).collect();
        self.scopes.pop();
        bound
    }

    fn output_key(&mut self, key: &'a ast::Expr, body: &'a ast::SetExpr) -> Result<Expr> {
        match key {
            _ if !self.semantics.names.matches_sort_keys_loosely || self.names_an_output(key) => self.order_key(key),
            ast::Expr::Collate { expr, collation } => {
                self.output_key(expr, body).and_then(|key| self.collate(key, collation))
            }
            _ => written_position(body, key).map_or_else(|| self.order_key(key), |at| Ok(Expr::Ordinal(at))),
        }
    }

    fn limits(
        &mut self,
        query: &mut Query,
        clause: Option<&'a ast::LimitClause>,
        fetch: Option<&'a ast::Fetch>,
    ) -> Result<()> {
        let (limit, offset) = match clause {
            None => (None, None),
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse_if(!limit_by.is_empty(), "LIMIT BY", "Use row_number().")?;
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
        };
        query.limit = limit.map(|limit| self.row_count(limit)).transpose()?;
        query.offset = offset.map(|offset| self.row_count(offset)).transpose()?;
        if let Some(ast::Fetch { with_ties, percent, quantity }) = fetch {
            refuse_if(*percent || query.limit.is_some(), "FETCH with PERCENT or beside LIMIT", "Use LIMIT.")?;
            query.limit = Some(quantity.as_ref().map_or(Ok(Expr::integer(1)), |quantity| self.row_count(quantity))?);
            query.with_ties = *with_ties;
        }
        Ok(())
    }

    fn row_count(&mut self, count: &'a ast::Expr) -> Result<Expr> {
        self.scopes.push(Scope::default());
        let count = self.expr(count)?;
        self.scopes.pop();
        let Expr::Parameter(ParameterKey { argument: number, .. }, _) = count else { return Ok(count) };
        let rows = match &self.arguments[number] {
            Argument::Typed(Value::Integer(rows)) => Some(*rows),
            Argument::Text(text) => text.trim().parse().ok(),
            Argument::Typed(_) | Argument::Dated(..) => None,
        };
        let rows = rows.filter(|rows| *rows >= 0).map(Expr::integer);
        rows.ok_or_else(|| {
            Refusal::invalid("A whole number, zero or more, is expected here.").at(format!("params[{number}]"))
        })
    }
}

fn set_operator(operator: &ast::SetOperator, quantifier: &ast::SetQuantifier) -> Result<SetOperator> {
    let all = match quantifier {
        ast::SetQuantifier::All => true,
        ast::SetQuantifier::Distinct | ast::SetQuantifier::None => false,
        ast::SetQuantifier::ByName | ast::SetQuantifier::AllByName | ast::SetQuantifier::DistinctByName => {
            return Err(unsupported("BY NAME", ""));
        }
    };
    match operator {
        ast::SetOperator::Union => Ok(SetOperator::Union { all }),
        ast::SetOperator::Intersect => Ok(SetOperator::Intersect { all }),
        ast::SetOperator::Except => Ok(SetOperator::Except { all }),
        ast::SetOperator::Minus => Err(unsupported("MINUS", "Use EXCEPT.")),
    }
}

/// SQLite also matches an ORDER BY term with what any arm selects, or with the alias that a later arm gives it.
fn written_position(body: &ast::SetExpr, key: &ast::Expr) -> Option<usize> {
    match body {
        ast::SetExpr::SetOperation { left, right, .. } => {
            written_position(left, key).or_else(|| written_position(right, key))
        }
        ast::SetExpr::Select(select) if !matches!(key, ast::Expr::Value(_)) => {
            let written = select.projection.iter().map_while(|item| match item {
                ast::SelectItem::UnnamedExpr(expr) => Some((expr, None)),
                ast::SelectItem::ExprWithAlias { expr, alias } => Some((expr, Some(alias))),
                _ => None,
            });
            written.into_iter().position(|(expr, alias)| {
                expr == key || matches!(key, ast::Expr::Identifier(name) if Some(name) == alias)
            })
        }
        _ => None,
    }
}
