//! A policy's row filter.

use datagate_core::tree::Expr;

use super::Filter;
use super::builder::Builder;
use super::condition::{AT_VALUE, combine};
use super::path;
use crate::bind::input::each;
use crate::policy::{Schema, Variables};
use crate::reply::{Code, Refusal, Result};

/// Binds a policy's row filter against the raw schema. A wrong name is an error; a missing variable or a value that
/// does not fit gives a filter that shows no rows, and says why.
pub fn row_filter(
    raw: &Schema,
    table: usize,
    filters: &[Filter],
    variables: &Variables,
) -> Result<(Expr, Option<String>)> {
    let mut builder = Builder::inside_guard(raw, table);
    let mut problem = None;
    let conditions = each("row_filter", filters, |filter| {
        check_grants(raw, table, filter).map_err(|refusal| refusal.at("column"))?;
        let given = filter.variable.as_ref().map_or(Some(&filter.values), |name| {
            variables.get(name).filter(|values| !values.iter().any(String::is_empty))
        });
        let Some(values) = given.filter(|values| filter.operator.arity().admits(values.len())) else {
            problem = filter.variable.as_ref().map(|name| match given {
                Some(_) => format!("the variable `{name}` has the wrong number of values for its operator"),
                None => format!(
                    "the variable `{name}` is empty or not set; pass --var {name}=VALUE, or set a client's vars"
                ),
            });
            return Ok((Expr::never(), false));
        };
        match builder.condition(filter, values, true) {
            Err(refusal) if refusal.code == Code::InvalidRequest && refusal.at.as_deref() == Some(AT_VALUE) => {
                problem = Some(format!(
                    "a value does not fit `{}`. {}",
                    filter.column,
                    refusal.hint.as_deref().unwrap_or_default()
                ));
                Ok((Expr::never(), false))
            }
            condition => Ok((condition?, filter.any)),
        }
    })?;
    Ok((Expr::all(combine(conditions)).filter(|_| problem.is_none()).unwrap_or_else(Expr::never), problem))
}

/// A filter reads hidden columns too, which an account with grants on single columns may lack.
fn check_grants(raw: &Schema, mut table: usize, filter: &Filter) -> Result<()> {
    let path = path::resolve(raw, table, &filter.column, filter.reach())?;
    let mut read = vec![];
    for link in path.steps {
        read.extend(link.columns.iter().map(|position| (table, *position)));
        table = link.other;
        read.extend(link.other_columns.iter().map(|position| (table, *position)));
    }
    read.extend(path.column.map(|column| (table, column.position)));
    read.into_iter().try_for_each(|(table, position)| {
        let table = raw.table(table);
        let column = &table.table.columns[position];
        let hint = || format!("GRANT SELECT ({}) ON {} to it.", column.name, table.label);
        if column.unreadable {
            Err(Refusal::denied("The database account may not read a column.").hint(hint()))
        } else {
            Ok(())
        }
    })
}
