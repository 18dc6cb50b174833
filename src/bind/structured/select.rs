//! Rows of one table: what `select` and `search` ask for.

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::tree::{Distinct, Expr, Ordering, Select};

use super::builder::{Builder, break_ties};
use super::condition::{check_allowed, contains_ignoring_case, exactly};
use super::operand::Operand;
use super::{Filter, Operator};
use crate::bind::Bound;
use crate::bind::input::each;
use crate::policy::Schema;
use crate::reply::{Page, Refusal, Result};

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
        // A collation can take different texts for equal. A second copy of a long one could fail the sort.
        let is_long = |expr: &Expr| matches!(expr, Expr::Column(column) if column.column().may_fail_sort);
        let texts = outputs
            .iter()
            .filter(|(_, operand)| !self.distinct && operand.kind == Kind::Text && !is_long(&operand.expr));
        // Inside JSON, `true` and `"true"` have one text.
        let inside_json = outputs.iter().filter(|(_, operand)| !self.distinct && operand.inside_json.is_some());
        let is_string = |operand: &Operand<'_>| Expr::Idiom(Idiom::Like, vec![operand.text(), Expr::text("\"%")]);
        let spellings =
            texts.map(|(_, operand)| exactly(operand.text())).chain(inside_json.map(|(_, operand)| is_string(operand)));
        let by_spellings = spellings.map(|key| Ordering { key, descending: false, nulls_first: None });
        match builder.identity().filter(|_| !self.distinct) {
            Some(identity) => break_ties(&mut order_by, identity),
            // Sorting a whole table without a key, only to show its first rows, could take minutes.
            None if order_by.is_empty() && !self.distinct => {}
            None => break_ties(&mut order_by, by_outputs.chain(by_spellings)),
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

impl Builder<'_> {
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
}
