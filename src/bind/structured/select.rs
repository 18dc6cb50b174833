//! Rows of one table: what `select` and `search` ask for, and what a row filter lets through.

use datagate_core::catalog::Kind;
use datagate_core::tree::{Distinct, Expr, Field, Ordering, Output, Query, Select, SourceId, Value};

use super::condition::{Operand, Tester, check_allowed, combine, contains_ignoring_case};
use super::path::{self, Frame, Place, Reach};
use super::{Filter, Operator};
use crate::bind::input::{MOST_COLUMNS, each};
use crate::bind::{Bound, Ids, check_complexity, row_cap};
use crate::policy::{ExposedTable, Schema, Variables};
use crate::reply::{Code, Heading, Page, Refusal, Result};

pub struct Selection {
    pub table: String,
    pub columns: Vec<String>,
    pub filters: Vec<Filter>,
    pub search: Option<Search>,
    pub order_by: Vec<Order>,
    pub distinct: bool,
    pub page: Page,
}

pub struct Search {
    pub text: String,
    pub columns: Vec<String>,
}

pub struct Order {
    pub column: String,
    pub descending: bool,
}

/// The parts that every structured query has.
pub(super) struct Builder<'s> {
    pub schema: &'s Schema,
    pub frame: Frame<'s>,
    ids: Ids,
    /// The paths that the caller named, each once.
    named: Vec<String>,
    pub filter_count: usize,
}

impl<'s> Builder<'s> {
    pub fn new(schema: &'s Schema, table: &str) -> Result<Self> {
        let mut ids = Ids::default();
        let root = Place {
            table: schema.tables.labelled(table).map_err(|refusal| refusal.at("table"))?,
            source: ids.source(),
        };
        Ok(Self { schema, frame: Frame::new(schema, root, false), ids, named: vec![], filter_count: 0 })
    }

    fn table(&self) -> &'s ExposedTable {
        self.schema.table(self.frame.root.table)
    }

    fn path(&mut self, name: &str, reach: Reach) -> Result<path::Path<'s>> {
        let path = path::resolve(self.schema, self.frame.root.table, name, reach)?;
        if path.column.is_some() && !self.named.contains(&path.label) {
            self.named.push(path.label.clone());
        }
        Ok(path)
    }

    pub fn value(&mut self, name: &str) -> Result<(String, Operand<'s>)> {
        let path = self.path(name, Reach::Value)?;
        let operand = self.frame.value(&path, &mut self.ids)?;
        Ok((path.label, operand))
    }

    fn condition(&mut self, filter: &Filter, values: &[String], exact: bool) -> Result<Expr> {
        self.filter_count += 1;
        let asks_for_rows = matches!(filter.operator, Operator::Exists | Operator::NotExists);
        let path = self
            .path(&filter.column, if asks_for_rows { Reach::Rows } else { Reach::Filter })
            .map_err(|refusal| refusal.at("column"))?;
        let tester = Tester { schema: self.schema, exact };
        let test = |operand: Operand<'s>| tester.test(&operand, filter.operator, values);
        let condition = self.frame.condition(&path, &mut self.ids, (!asks_for_rows).then_some(&test))?;
        Ok(condition.negated_if(filter.operator == Operator::NotExists))
    }

    pub fn filters(&mut self, filters: &[Filter]) -> Result<Vec<Expr>> {
        each("filters", filters, |filter| Ok((self.condition(filter, &filter.values, false)?, filter.any))).map(combine)
    }

    fn all_columns(&self) -> impl Iterator<Item = (String, Operand<'s>)> + use<'s> {
        let (table, source) = (self.table(), self.frame.root.source);
        table
            .columns
            .iter()
            .map(move |column| (table.stored(column).name.to_string(), Operand::column(table, source, column)))
    }

    fn search(&mut self, search: &Search) -> Result<Expr> {
        self.filter_count += 1;
        let mut operands = each("searchable_columns", &search.columns, |name| {
            let (_, operand) = self.value(name)?;
            if operand.kind == Kind::Bytes {
                return Err(Refusal::invalid("A binary column cannot be matched as text."));
            }
            check_allowed(&operand, Operator::Ilike).map(|()| operand)
        })?;
        if operands.is_empty() {
            operands.extend(
                self.all_columns()
                    .map(|(_, operand)| operand)
                    .filter(|operand| operand.kind.is_text() && operand.allows(Operator::Ilike)),
            );
        }
        let found = Expr::any(operands.iter().map(|operand| contains_ignoring_case(operand, &search.text)).collect());
        found.ok_or_else(|| {
            Refusal::invalid("The table has no text column to search.")
                .hint("Name some in searchable_columns, or use select.")
        })
    }

    /// Columns that tell every two rows apart: the primary key, or else a unique key without NULLs.
    fn identity(&self) -> Option<Vec<Ordering>> {
        let table = self.table();
        let is_total = |key: &&Vec<usize>| {
            table.shows_plainly(key) && key.iter().all(|position| !table.table.columns[*position].nullable)
        };
        let key =
            table.primary_key().or_else(|| table.table.unique_keys.iter().filter(is_total).min().map(Vec::as_slice))?;
        let operands = key
            .iter()
            .filter_map(|position| table.at(*position))
            .map(|column| Operand::column(table, self.frame.root.source, column));
        Some(operands.flat_map(|operand| operand.orderings(operand.expr.clone(), false)).collect())
    }

    /// No subquery here has outputs that anything names, so positions are unique enough.
    pub fn field(at: usize) -> Field {
        Field::Generated(u32::try_from(at).unwrap_or(u32::MAX))
    }

    pub fn finish(
        self,
        mut select: Select,
        outputs: Vec<(String, Operand<'s>)>,
        order_by: Vec<Ordering>,
        page: Page,
    ) -> Result<Bound> {
        if self.named.len() > MOST_COLUMNS {
            return Err(Refusal::invalid("The request names more than 128 columns."));
        }
        check_complexity(self.named.len(), self.filter_count, &self.schema.rules.limits)?;
        let mut headings = Vec::with_capacity(outputs.len());
        for (at, (name, operand)) in outputs.into_iter().enumerate() {
            headings.push(Heading { name, is_json: operand.kind == Kind::Json });
            select.outputs.push(Output { expr: operand.expr, field: Self::field(at) });
        }
        select.from = vec![self.frame.source()];
        let offset = page
            .offset
            .filter(|offset| *offset > 0)
            .map(|offset| Expr::Bound(Value::Integer(i64::try_from(offset).unwrap_or(i64::MAX))));
        Ok(Bound {
            query: Query { order_by, limit: Some(row_cap(page.limit)), offset, ..select.into() },
            headings,
            page,
        })
    }
}

/// Adds the keys that the order does not have yet.
pub(super) fn break_ties(order_by: &mut Vec<Ordering>, keys: impl IntoIterator<Item = Ordering>) {
    for key in keys {
        if !order_by.iter().any(|known| known.key == key.key) {
            order_by.push(key);
        }
    }
}

impl Selection {
    pub fn bind(&self, schema: &Schema) -> Result<Bound> {
        let mut builder = Builder::new(schema, &self.table)?;
        let mut outputs = match self.columns.as_slice() {
            [] => builder.all_columns().collect(),
            [star] if star == "*" && builder.table().column("*").is_none() => builder.all_columns().collect(),
            columns => each("columns", columns, |name| builder.value(name))?,
        };
        let mut conditions = builder.filters(&self.filters)?;
        conditions.extend(self.search.as_ref().map(|search| builder.search(search)).transpose()?);
        // DISTINCT can be ordered only by its outputs. As a grouping it can be ordered by the numbers inside its JSON.
        let is_grouped = self.distinct && outputs.iter().any(|(_, operand)| operand.inside_json.is_some());
        if self.distinct {
            outputs.iter_mut().for_each(|(_, operand)| *operand = operand.clone().grouped());
        }
        let keys = each("order_by", &self.order_by, |order| {
            let (label, operand) = builder.value(&order.column).map_err(|refusal| refusal.at("column"))?;
            match outputs.iter().position(|(name, _)| *name == label) {
                _ if !self.distinct => Ok(operand.orderings(operand.comparable(), order.descending)),
                Some(at) => Ok(outputs[at].1.orderings(Expr::Ordinal(at), order.descending)),
                None => Err(Refusal::invalid("With distinct, only selected columns can be ordered by.")),
            }
        })?;
        let mut order_by = keys.concat();
        let by_outputs = outputs.iter().enumerate().flat_map(|(at, (_, operand))| {
            let has_no_order = !self.distinct && matches!(operand.kind, Kind::Json | Kind::Array | Kind::Other);
            operand.orderings(if has_no_order { operand.text() } else { Expr::Ordinal(at) }, false)
        });
        match builder.identity().filter(|_| !self.distinct) {
            Some(identity) => break_ties(&mut order_by, identity),
            // Sorting a whole table without a key, only to show its first rows, could take minutes.
            None if order_by.is_empty() && !self.distinct => {}
            None => break_ties(&mut order_by, by_outputs),
        }
        let select = Select {
            distinct: if self.distinct && !is_grouped { Distinct::Rows } else { Distinct::No },
            group_by: (0..if is_grouped { outputs.len() } else { 0 }).map(Expr::Ordinal).collect(),
            filter: Expr::all(conditions),
            ..Select::default()
        };
        builder.finish(select, outputs, order_by, self.page)
    }
}

/// Binds a policy's row filter against the raw schema. A wrong name is an error; a missing variable or a value that
/// does not fit gives a filter that shows no rows, and says why.
pub fn row_filter(
    raw: &Schema,
    table: usize,
    filters: &[Filter],
    variables: &Variables,
) -> Result<(Expr, Option<String>)> {
    let frame = Frame::new(raw, Place { table, source: SourceId::GUARDED }, true);
    let mut builder = Builder { schema: raw, frame, ids: Ids::default(), named: vec![], filter_count: 0 };
    let mut problem = None;
    let conditions = each("row_filter", filters, |filter| {
        let given = filter.variable.as_ref().map_or(Some(&filter.values), |name| {
            variables.get(name).filter(|values| !values.iter().any(String::is_empty))
        });
        let Some(values) = given.filter(|values| filter.operator.arity().contains(&values.len())) else {
            builder.path(&filter.column, Reach::Filter)?;
            problem = filter
                .variable
                .as_ref()
                .map(|name| format!("the variable `{name}` is not set, or has the wrong number of values"));
            return Ok((Expr::never(), false));
        };
        match builder.condition(filter, values, true) {
            Err(refusal) if refusal.code == Code::InvalidRequest && refusal.at.as_deref() == Some("value") => {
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
