//! Function calls and their windows. A function is on the dialect's list or in `allow_functions`, or it is refused.

use std::sync::Arc;

use datagate_core::dialect::Idiom;
use datagate_core::grammar::Class;
use datagate_core::semantics::Construct;
use datagate_core::tree::{Call, Callee, Expr, Form, Frame, FrameBound, Ordering, Value, Window};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments};

use super::expr::push_spread;
use super::respell::COMPOUND_EXTRACT;
use super::scope::Clause;
use super::select::unwrapped;
use super::{BYTES_A_NODE, Binder, refuse_if, unsupported};
use crate::reply::{Refusal, Result, suggest};

fn type_as_text(argument: &mut Expr) {
    if matches!(argument, Expr::Parameter(_, Value::Text(_) | Value::Null)) {
        *argument = Expr::Idiom(Idiom::AsText, vec![argument.clone()]);
    }
}

fn is_star(argument: &FunctionArg) -> bool {
    match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => {
            matches!(unwrapped(expr), ast::Expr::QualifiedWildcard(..))
        }
        _ => matches!(argument, FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(_))),
    }
}

pub fn unlisted(hint: Option<String>) -> Refusal {
    let general = "Use a built-in function of this database's own dialect, one that only computes on its arguments.";
    Refusal::denied("The function is not available.").hint(hint.unwrap_or_else(|| general.to_owned()))
}

impl<'a> Binder<'a> {
    pub(super) fn callee(&mut self, name: &'a ast::ObjectName) -> Result<Callee> {
        let parts: Vec<_> = self.parts(name)?.into_iter().map(|part| self.fold(part)).collect();
        let function_schema = self.schema.tables.dialect.spelling().function_schema.strip_suffix('.');
        let bare = match parts.as_slice() {
            [bare] => Some(bare),
            [schema, bare] if function_schema == Some(schema) => Some(bare),
            _ => None,
        };
        if let Some(function) = bare.and_then(|bare| self.grammar.function(&bare.to_ascii_lowercase())) {
            return Ok(Callee::Listed(function));
        }
        let is_meant = |allowed: &&Arc<[String]>| {
            allowed.len() >= parts.len()
                && allowed.iter().rev().zip(parts.iter().rev()).all(|(one, other)| self.same(one, other))
        };
        let allowed = self.schema.rules.allow_functions.iter().find(is_meant).cloned();
        allowed
            .map(Callee::Allowed)
            .ok_or_else(|| unlisted(bare.and_then(|bare| suggest(bare, self.grammar.all_functions().keys().copied()))))
    }

    /// A word such as CURRENT_DATE, which the parser can take for a column.
    pub(super) fn niladic(&self, word: &ast::Ident) -> Option<Expr> {
        let function = self.grammar.function(&word.value.to_ascii_lowercase())?;
        (function.class == Class::Niladic && word.quote_style.is_none()).then_some(Expr::Keyword(function.name))
    }

    pub(super) fn function(&mut self, function: &'a ast::Function) -> Result<Expr> {
        let ast::Function { name, uses_odbc_syntax: _, parameters, args, within_group, filter, null_treatment, over } =
            function;
        refuse_if(null_treatment.is_some(), "IGNORE NULLS and RESPECT NULLS", "")?;
        refuse_if(!matches!(parameters, FunctionArguments::None), "a second list of arguments", "")?;
        let ast::FunctionArgumentList { duplicate_treatment, args: arguments, clauses } =
            match (args, &self.parts(name)?[..]) {
                (FunctionArguments::List(list), [word])
                    if word.value == COMPOUND_EXTRACT && list.args.len() == 2 && over.is_none() =>
                {
                    return Ok(Expr::Form(Form::Extract, self.arguments(Class::KeywordFirst, &list.args)?));
                }
                (FunctionArguments::List(list), _) => list,
                (FunctionArguments::None, [word]) => return self.niladic(word).ok_or_else(|| unlisted(None)),
                (FunctionArguments::Subquery(query), [word])
                    if word.value.eq_ignore_ascii_case("array") && over.is_none() && filter.is_none() =>
                {
                    return Ok(Expr::Form(Form::ArrayOfQuery, vec![Expr::Subquery(self.subquery(query)?)]));
                }
                _ => return Err(unsupported("this form of call", "Put a subquery in its own parentheses.")),
            };
        let mut call = Call::new(self.callee(name)?, vec![]);
        let class = if let Callee::Listed(function) = call.callee { function.class } else { Class::Scalar };
        let clause = self.clause();
        if class == Class::Aggregate && clause == Clause::Having {
            self.scope().clause = Clause::HavingAggregate;
        }
        call.distinct = matches!(duplicate_treatment, Some(ast::DuplicateTreatment::Distinct));
        let is_row = matches!(call.callee, Callee::Listed(function) if function.name == "row");
        for (value, written) in self.arguments(class, arguments)?.into_iter().zip(arguments) {
            push_spread(&mut call.arguments, value, is_row && is_star(written));
        }
        if let Callee::Listed(function) = call.callee
            && self.semantics.values.take_any_type.contains(&function.name)
        {
            call.arguments.iter_mut().for_each(type_as_text);
        }
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) => call.order_by = self.orderings(keys)?,
                FunctionArgumentClause::Separator(separator) => call.separator = Some(self.string(separator)?),
                FunctionArgumentClause::IgnoreOrRespectNulls(_)
                | FunctionArgumentClause::Where(_)
                | FunctionArgumentClause::Limit(_)
                | FunctionArgumentClause::OnOverflow(_)
                | FunctionArgumentClause::Having(_)
                | FunctionArgumentClause::JsonNullClause(_)
                | FunctionArgumentClause::JsonReturningClause(_) => {
                    return Err(unsupported("this clause among a function's arguments", ""));
                }
            }
        }
        call.within_group = self.orderings(within_group)?;
        call.filter = filter.as_ref().map(|filter| self.expr_taking_string(filter, false)).transpose()?;
        call.over = match over {
            None => None,
            Some(ast::WindowType::WindowSpec(window)) => Some(self.window(window)?),
            Some(ast::WindowType::NamedWindow(name)) => Some(self.named_window(name)?),
        };
        self.scope().clause = clause;
        Ok(Expr::Call(Box::new(call)))
    }

    pub(super) fn arguments(&mut self, class: Class, arguments: &'a [FunctionArg]) -> Result<Vec<Expr>> {
        let mut bound = Vec::with_capacity(arguments.len());
        for argument in arguments {
            let (name, argument) = match argument {
                FunctionArg::Unnamed(argument) => (None, argument),
                FunctionArg::Named { name, arg, operator }
                | FunctionArg::ExprNamed { name: ast::Expr::Identifier(name), arg, operator }
                    if matches!(
                        operator,
                        ast::FunctionArgOperator::RightArrow | ast::FunctionArgOperator::Assignment
                    ) && self.semantics.has(Construct::NamedArgument) =>
                {
                    (Some(self.keyword(&name.value)?), arg)
                }
                FunctionArg::Named { .. } | FunctionArg::ExprNamed { .. } => {
                    return Err(unsupported("this kind of named argument", "Pass the arguments in order."));
                }
            };
            let value = match argument {
                FunctionArgExpr::Expr(word) if class == Class::KeywordFirst && bound.is_empty() => {
                    Expr::Keyword(self.keyword(&word.to_string())?)
                }
                FunctionArgExpr::Expr(expr) => self.expr_taking_string(expr, !bound.is_empty())?,
                FunctionArgExpr::Wildcard if arguments.len() == 1 && class == Class::Aggregate => Expr::Keyword("*"),
                FunctionArgExpr::QualifiedWildcard(name) => self.row_of(name)?,
                FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_) => {
                    return Err(unsupported("* as this function's argument", ""));
                }
            };
            bound.push(match name {
                Some(name) => Expr::Form(Form::NamedArgument, vec![Expr::Keyword(name), value]),
                None => value,
            });
        }
        Ok(bound)
    }

    fn orderings(&mut self, keys: &'a [ast::OrderByExpr]) -> Result<Vec<Ordering>> {
        keys.iter().map(|key| self.ordering(key, |binder, key| binder.expr_taking_string(key, false))).collect()
    }

    /// A named window is written out at each use.
    fn named_window(&mut self, name: &'a ast::Ident) -> Result<Window> {
        self.location = name.span.start;
        let (name, windows) = (self.fold(name), self.scope().windows);
        let found = windows.iter().find(|ast::NamedWindowDefinition(defined, _)| self.same(&self.fold(defined), &name));
        let ast::NamedWindowDefinition(defined, definition) =
            found.ok_or_else(|| Refusal::invalid("No window has this name."))?;
        self.unused_windows.remove(&defined.span.start);
        self.spend(definition.to_string().len() / BYTES_A_NODE)?;
        self.nested(|binder| match definition {
            ast::NamedWindowExpr::NamedWindow(other) => binder.named_window(other),
            ast::NamedWindowExpr::WindowSpec(window) => binder.window(window),
        })
    }

    fn window(&mut self, window: &'a ast::WindowSpec) -> Result<Window> {
        let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = window;
        let mut bound = window_name.as_ref().map(|name| self.named_window(name)).transpose()?.unwrap_or_default();
        let overrides = !partition_by.is_empty()
            || (!order_by.is_empty() && !bound.order_by.is_empty())
            || (window_frame.is_some() && bound.frame.is_some());
        if window_name.is_some() && overrides {
            return Err(Refusal::invalid("A window cannot replace a part of the one that it extends."));
        }
        bound.partition_by.extend(self.list(partition_by)?);
        for key in order_by {
            bound.order_by.push(self.ordering(key, |binder, key| {
                let aliased = binder.aliased_in_window(key);
                binder.spend(aliased.map_or(0, |output| output.to_string().len() / BYTES_A_NODE))?;
                binder.expr_taking_string(aliased.unwrap_or(key), false)
            })?);
        }
        if let Some(ast::WindowFrame { units, start_bound, end_bound }) = window_frame {
            let units = match units {
                ast::WindowFrameUnits::Rows => "ROWS",
                ast::WindowFrameUnits::Range => "RANGE",
                ast::WindowFrameUnits::Groups => "GROUPS",
            };
            bound.frame = Some(Frame {
                units,
                start: self.frame_bound(start_bound)?,
                end: end_bound.as_ref().map(|end| self.frame_bound(end)).transpose()?,
            });
        }
        Ok(bound)
    }

    /// MariaDB looks for a name in a window's ORDER BY among the aliases first.
    fn aliased_in_window(&self, key: &ast::Expr) -> Option<&'a ast::Expr> {
        let ast::Expr::Identifier(name) = key else { return None };
        self.scopes.last().filter(|_| self.semantics.names.windows_see_aliases)?.projection.iter().find_map(|output| {
            match output {
                ast::SelectItem::ExprWithAlias { expr, alias } if self.same(&alias.value, &name.value) => Some(expr),
                _ => None,
            }
        })
    }

    fn frame_bound(&mut self, bound: &'a ast::WindowFrameBound) -> Result<FrameBound> {
        let (distance, words) = match bound {
            ast::WindowFrameBound::CurrentRow => (None, "CURRENT ROW"),
            ast::WindowFrameBound::Preceding(None) => (None, "UNBOUNDED PRECEDING"),
            ast::WindowFrameBound::Following(None) => (None, "UNBOUNDED FOLLOWING"),
            ast::WindowFrameBound::Preceding(Some(distance)) => (Some(distance), "PRECEDING"),
            ast::WindowFrameBound::Following(Some(distance)) => (Some(distance), "FOLLOWING"),
        };
        Ok(FrameBound { distance: distance.map(|distance| self.expr(distance)).transpose()?, words })
    }
}
