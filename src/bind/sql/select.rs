//! One SELECT: its outputs, conditions, grouping and order.

use datagate_core::grammar::Family;
use datagate_core::semantics::Construct;
use datagate_core::tree::{Distinct, Expr, List, Ordering, Output, Query, Select, Value};
use sqlparser::ast;

use super::query::Columns;
use super::scope::{Clause, Item, NamedOutput, Scope};
use super::{Binder, refuse_if, unsupported};
use crate::reply::{Refusal, Result};

const MOST_OUTPUTS: usize = 2000;

/// Engines drop parentheses before they ask whether a key is a name or a position.
pub fn unwrapped(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

impl<'a> Binder<'a> {
    pub(super) fn select(
        &mut self,
        select: &'a ast::Select,
        order_by: &'a [ast::OrderByExpr],
    ) -> Result<(Query, Columns<'a>)> {
        let ast::Select {
            select_token,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        self.location = select_token.0.span.start;
        refuse_if(into.is_some(), "SELECT INTO", "This server cannot write.")?;
        refuse_if(top.is_some(), "TOP", "Use LIMIT.")?;
        refuse_if(qualify.is_some(), "QUALIFY", "Filter on the window function in an outer query.")?;
        refuse_if(!connect_by.is_empty(), "CONNECT BY", "Use WITH RECURSIVE.")?;
        refuse_if(select_modifiers.is_some(), "modifiers after SELECT", "Leave them out.")?;
        refuse_if(
            exclude.is_some() || value_table_mode.is_some() || *flavor != ast::SelectFlavor::Standard,
            "this form of SELECT",
            "",
        )?;
        let has_foreign_clause = prewhere.is_some()
            || !(lateral_views.is_empty() && cluster_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty());
        refuse_if(has_foreign_clause, "PREWHERE, LATERAL VIEW, CLUSTER BY, DISTRIBUTE BY and SORT BY", "")?;

        self.unused_windows.extend(named_window.iter().map(|window| window.0.span.start));
        self.scopes.push(Scope { projection, windows: named_window, ..Scope::default() });
        let (mut sources, late_conditions) = self.from(from)?;
        self.outputs(projection, select_token.0.span.start)?;
        self.late_conditions(&mut sources, late_conditions)?;
        let mut bound =
            Select { from: sources, filter: self.condition(Clause::Where, selection.as_ref())?, ..Select::default() };
        self.group_by(group_by, &mut bound)?;
        bound.having = self.condition(Clause::Having, having.as_ref())?;
        self.scope().clause = Clause::OrderBy;
        bound.distinct = match distinct {
            None | Some(ast::Distinct::All) => Distinct::No,
            Some(ast::Distinct::Distinct) => Distinct::Rows,
            Some(ast::Distinct::On(keys)) => {
                Distinct::On(keys.iter().map(|key| self.order_key(key)).collect::<Result<_>>()?)
            }
        };
        let mut order_by: Vec<_> =
            order_by.iter().map(|key| self.ordering(key, Self::order_key)).collect::<Result<_>>()?;
        let outputs = self.scopes.pop().map(|scope| scope.outputs).unwrap_or_default();
        let split = |NamedOutput { item, field, .. }| {
            (Output { expr: item.expr, field }, Item { expr: Expr::Alias(field), in_star: true, ..item })
        };
        let columns;
        (bound.outputs, columns) = outputs.into_iter().map(split).unzip();
        if self.semantics.groups.literals_fix_columns {
            super::fixed_columns::keep_literals(&mut bound, &mut order_by);
        }
        Ok((Query { order_by, ..bound.into() }, columns))
    }

    pub(super) fn condition(&mut self, clause: Clause, condition: Option<&'a ast::Expr>) -> Result<Option<Expr>> {
        let outer = std::mem::replace(&mut self.scope().clause, clause);
        let bound = condition.map(|condition| self.expr(condition)).transpose()?;
        self.scope().clause = outer;
        Ok(bound)
    }

    fn outputs(&mut self, projection: &'a [ast::SelectItem], select: sqlparser::tokenizer::Location) -> Result<()> {
        let (mut outputs, mut texts) = (Vec::with_capacity(projection.len()), None);
        for (at, output) in projection.iter().enumerate() {
            let (item, is_named, written) = match output {
                ast::SelectItem::UnnamedExpr(expr) => {
                    let item = self.item(expr)?;
                    let name = self.heading(expr, &item, || {
                        texts.get_or_insert_with(|| self.written_outputs(select)).get(at).copied()
                    });
                    (Item { name, ..item }, false, expr)
                }
                ast::SelectItem::ExprWithAlias { expr, alias } => {
                    // The parser takes it for an alias, where the engine sees the rest of a string.
                    refuse_if(
                        alias.quote_style == Some('\'') && !self.semantics.has(Construct::StringAlias),
                        "an alias in single quotes",
                        "Use double quotes.",
                    )?;
                    (Item { name: self.fold(alias), ..self.item(expr)? }, true, expr)
                }
                ast::SelectItem::ExprWithAliases { .. } => {
                    return Err(unsupported("several aliases for one output", ""));
                }
                ast::SelectItem::Wildcard(options) => {
                    self.star(None, options, &mut outputs)?;
                    continue;
                }
                ast::SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    self.star(Some(name), options, &mut outputs)?;
                    continue;
                }
                ast::SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::Expr(_), _) => {
                    return Err(unsupported("(expression).*", "Name the columns."));
                }
            };
            outputs.push(NamedOutput { item, field: self.ids.field(), is_named, written: Some(written) });
        }
        if outputs.is_empty() || outputs.len() > MOST_OUTPUTS {
            return Err(Refusal::invalid("A SELECT needs from 1 to 2,000 outputs."));
        }
        self.scope().outputs = outputs;
        Ok(())
    }

    fn star(
        &mut self,
        qualifier: Option<&'a ast::ObjectName>,
        options: &ast::WildcardAdditionalOptions,
        outputs: &mut Vec<NamedOutput<'a>>,
    ) -> Result<()> {
        let ast::WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let has_options = opt_ilike.is_some()
            || opt_exclude.is_some()
            || opt_except.is_some()
            || opt_replace.is_some()
            || opt_rename.is_some();
        refuse_if(has_options || opt_alias.is_some(), "options after *", "Name the columns.")?;
        let columns = match qualifier.map(|name| self.parts(name)).transpose()? {
            Some(qualifier) => self.relation(&qualifier)?.ok_or_else(Self::unknown_relation)?.columns.clone(),
            None => self.scope().names.columns.clone(),
        };
        self.spend(columns.iter().map(|item| item.weight()).sum())?;
        let shown = columns.iter().filter(|item| item.in_star);
        outputs.extend(shown.map(|item| NamedOutput {
            item: Item::clone(item),
            field: self.ids.field(),
            is_named: true,
            written: None,
        }));
        Ok(())
    }

    /// An expression, keeping what is known of it when it is a plain column.
    fn item(&mut self, expr: &'a ast::Expr) -> Result<Item<'a>> {
        match unwrapped(expr) {
            ast::Expr::Identifier(name) => self.column(&[name]),
            ast::Expr::CompoundIdentifier(parts) => self.column(&parts.iter().collect::<Vec<_>>()),
            ast::Expr::Subquery(query) => {
                let (query, columns) = self.query(query, None)?;
                let name = columns.into_iter().next().map(|first| first.name).unwrap_or_default();
                Ok(Item::new(name, Expr::Subquery(Box::new(query))))
            }
            _ => Ok(Item::new("".into(), self.expr(expr)?)),
        }
    }

    fn group_by(&mut self, group_by: &'a ast::GroupByExpr, bound: &mut Select) -> Result<()> {
        let ast::GroupByExpr::Expressions(keys, modifiers) = group_by else {
            return Err(unsupported("GROUP BY ALL", "List the columns."));
        };
        bound.with_rollup = match modifiers.as_slice() {
            [] => false,
            [ast::GroupByWithModifier::Rollup] => true,
            _ => return Err(unsupported("this modifier of GROUP BY", "")),
        };
        self.scope().clause = Clause::GroupBy;
        bound.group_by = self.group_keys(keys)?;
        let scope = self.scope();
        let keys = bound
            .group_by
            .iter()
            .map(|key| if let Expr::Ordinal(at) = key { &scope.outputs[*at].item.expr } else { key });
        scope.grouped = keys.filter(|key| key.is_bare_column()).cloned().collect();
        Ok(())
    }

    fn group_keys(&mut self, keys: &'a [ast::Expr]) -> Result<Vec<Expr>> {
        keys.iter().map(|key| self.nested(|binder| binder.group_key(key))).collect()
    }

    fn group_sets(&mut self, list: List, sets: &'a [Vec<ast::Expr>]) -> Result<Expr> {
        let set = |keys: &'a Vec<ast::Expr>| self.group_keys(keys).map(|keys| Expr::List(List::Tuple, keys));
        Ok(Expr::List(list, sets.iter().map(set).collect::<Result<_>>()?))
    }

    /// In GROUP BY a column comes before an output of the same name.
    fn group_key(&mut self, key: &'a ast::Expr) -> Result<Expr> {
        match unwrapped(key) {
            ast::Expr::Rollup(sets) => self.group_sets(List::Rollup, sets),
            ast::Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("rollup") => Err(unsupported(
                "ROLLUP (...) in this place",
                "List its sets. MySQL and MariaDB take GROUP BY a, b WITH ROLLUP.",
            )),
            ast::Expr::Cube(sets) => self.group_sets(List::Cube, sets),
            ast::Expr::GroupingSets(sets) => self.group_sets(List::GroupingSets, sets),
            ast::Expr::Tuple(keys) if self.semantics.has(Construct::GroupingTuple) => {
                Ok(Expr::List(List::Tuple, self.group_keys(keys)?))
            }
            ast::Expr::Identifier(ident) => {
                let name = self.fold(ident);
                let scope = &self.scopes[self.scopes.len() - 1];
                match self.only(&scope.names.columns, &name) {
                    Ok(Some(_)) => self.expr(key),
                    Err(ambiguous) if !self.semantics.groups.outputs_settle_keys => Err(ambiguous),
                    _ => self.order_key(key),
                }
            }
            _ => self.position_or_expr(key),
        }
    }

    fn output_position(&self, key: &'a ast::Expr) -> Result<Option<usize>> {
        match (unwrapped(key), self.scopes.last()) {
            (ast::Expr::Identifier(ident), Some(scope)) => self.output_named(scope, &self.fold(ident)),
            _ => Ok(None),
        }
    }

    pub(super) fn names_an_output(&self, key: &'a ast::Expr) -> bool {
        !matches!(self.output_position(key), Ok(None))
    }

    /// In ORDER BY an output comes before a column of the same name.
    pub(super) fn order_key(&mut self, key: &'a ast::Expr) -> Result<Expr> {
        if self.semantics.names.matches_sort_keys_loosely
            && let ast::Expr::Collate { expr, collation } = unwrapped(key)
        {
            let key = self.nested(|binder| binder.order_key(expr))?;
            return self.collate(key, collation);
        }
        self.output_position(key)?.map_or_else(|| self.position_or_expr(key), |at| Ok(Expr::Ordinal(at)))
    }

    fn position_or_expr(&mut self, key: &'a ast::Expr) -> Result<Expr> {
        match unwrapped(key) {
            // MySQL's parser drops the sign before it asks what the key is.
            ast::Expr::UnaryOp { op: ast::UnaryOperator::Plus, expr } if self.grammar.family == Family::Mysql => {
                return if self.clause() == Clause::GroupBy { self.group_key(expr) } else { self.order_key(expr) };
            }
            ast::Expr::Value(_)
            | ast::Expr::Identifier(_)
            | ast::Expr::CompoundIdentifier(_)
            | ast::Expr::UnaryOp { .. } => {}
            // Bound twice, it would get new aliases and parameters, and the engine would not see that it is the output.
            repeated => {
                if let Some(at) = self
                    .scope()
                    .outputs
                    .iter()
                    .position(|output| output.written.is_some_and(|written| unwrapped(written) == repeated))
                {
                    return Ok(Expr::Ordinal(at));
                }
            }
        }
        match self.expr(key)? {
            Expr::Literal(Value::Integer(position)) => {
                let at = usize::try_from(position)
                    .ok()
                    .and_then(|position| position.checked_sub(1))
                    .filter(|at| *at < self.scope().outputs.len());
                at.map(Expr::Ordinal).ok_or_else(|| Refusal::invalid("The position is not one of the outputs."))
            }
            key => Ok(key),
        }
    }

    pub(super) fn ordering(
        &mut self,
        key: &'a ast::OrderByExpr,
        bind: impl FnOnce(&mut Self, &'a ast::Expr) -> Result<Expr>,
    ) -> Result<Ordering> {
        let ast::OrderByExpr { expr, options: ast::OrderByOptions { sort, nulls_first }, with_fill } = key;
        refuse_if(with_fill.is_some(), "WITH FILL", "")?;
        let descending = match sort {
            None | Some(ast::OrderBySort::Asc) => false,
            Some(ast::OrderBySort::Desc) => true,
            Some(ast::OrderBySort::Using(_)) => return Err(unsupported("ORDER BY USING", "Use ASC or DESC.")),
        };
        Ok(Ordering { key: bind(self, expr)?, descending, nulls_first: *nulls_first })
    }
}
