//! Groups of rows, and figures over them.

use datagate_core::catalog::Kind;
use datagate_core::dialect::{Idiom, Period};
use datagate_core::grammar::Function;
use datagate_core::tree::{Call, Callee, Expr, Select};

use super::builder::{Builder, break_ties};
use super::condition::{Tester, combine, exactly};
use super::operand::Operand;
use super::{Filter, Order};
use crate::bind::Bound;
use crate::bind::input::each;
use crate::policy::{Schema, pick};
use crate::reply::{Page, Refusal, Result};

pub struct Aggregate {
    pub table: String,
    pub operations: Vec<Operation>,
    pub filters: Vec<Filter>,
    pub group_by: Vec<Group>,
    pub having: Vec<Filter>,
    pub order_by: Vec<Order>,
    pub page: Page,
}

pub struct Operation {
    pub function: Function,
    pub distinct: bool,
    pub column: Option<String>,
    pub alias: Option<String>,
}

pub struct Group {
    pub column: String,
    pub bucket: Option<Period>,
}

type Named<'s> = (String, Operand<'s>);

impl Aggregate {
    pub fn bind(&self, schema: &Schema) -> Result<Bound> {
        let mut builder = Builder::new(schema, &self.table)?;
        let mut outputs = each("group_by", &self.group_by, |group| group.bind(&mut builder))?;
        let groups = outputs.len();
        each("operations", &self.operations, |operation| {
            let output = operation.bind(&mut builder)?;
            let is_alias = |name: &str| self.operations.iter().any(|any| any.alias.as_deref() == Some(name));
            if outputs.iter().any(|(name, _)| *name == output.0) && is_alias(&output.0) {
                return Err(Refusal::invalid("Two outputs have the same name.").at("alias"));
            }
            outputs.push(output);
            Ok(())
        })?;
        let filter = Expr::all(builder.filters(&self.filters)?);
        let having = each("having", &self.having, |filter| {
            let named = outputs_named(&outputs, &filter.column)?;
            let at = named[0];
            if named.iter().any(|other| outputs[*other].1.expr != outputs[at].1.expr) {
                return Err(Refusal::invalid("More than one output has this name.")
                    .hint("Use filters, or group by the column once.")
                    .at("column"));
            }
            let mut operand = outputs[at].1.clone();
            if at < groups && schema.semantics().groups.having_needs_alias {
                operand.expr = Expr::Alias(Builder::field(at));
            }
            Ok((Tester { schema, exact: false }.test(&operand, filter.operator, &filter.values)?, filter.any))
        })?;
        builder.filter_count += having.len();
        let by_output = |at: usize, descending| outputs[at].1.orderings(Expr::Ordinal(at), descending);
        let mut order_by = each("order_by", &self.order_by, |order| {
            Ok(outputs_named(&outputs, &order.column)?
                .into_iter()
                .flat_map(|at| by_output(at, order.descending))
                .collect::<Vec<_>>())
        })?
        .concat();
        break_ties(&mut order_by, (0..groups).flat_map(|at| by_output(at, false)));
        let select = Select {
            filter,
            group_by: (0..groups).map(Expr::Ordinal).collect(),
            having: Expr::all(combine(having)),
            ..Select::default()
        };
        builder.finish(select, outputs, order_by, self.page)
    }
}

/// At least one. A column that is grouped by two buckets names both.
fn outputs_named(outputs: &[Named<'_>], name: &str) -> Result<Vec<usize>> {
    let places = |(found, _): &Named<'_>| (0..outputs.len()).filter(|at| outputs[*at].0 == *found).collect();
    pick(name, outputs.iter(), |(name, _)| name).map(places).ok_or_else(|| {
        // It lists no names, because aliases are the caller's own text.
        let hint = "Use an operation's alias or a group_by column. Without an alias, an operation is named like sum_total, or count.";
        Refusal::invalid("The name is not one of this call's outputs.").hint(hint).at("column")
    })
}

impl Group {
    fn bind<'s>(&self, builder: &mut Builder<'s>) -> Result<Named<'s>> {
        let (label, operand) = builder.value(&self.column).map_err(|refusal| refusal.at("column"))?;
        let Some(period) = self.bucket else {
            return Ok((label, operand.grouped()));
        };
        let could_be_date = matches!(operand.kind, Kind::Text | Kind::Untyped | Kind::Integer)
            && builder.schema.semantics().values.has_untyped_dates;
        if !operand.kind.is_dated() && !could_be_date {
            return Err(Refusal::invalid("A bucket needs a date or timestamp column.").at("bucket"));
        }
        let is_zoned = operand.kind == Kind::ZonedTimestamp;
        let apply = |idiom, expr, applies: bool| if applies { Expr::Idiom(idiom, vec![expr]) } else { expr };
        let start = Expr::Idiom(Idiom::Bucket(period), vec![apply(Idiom::InUtc, operand.expr, is_zoned)]);
        let kind = match period {
            Period::Hour if is_zoned => Kind::ZonedTimestamp,
            Period::Hour => Kind::Timestamp,
            _ => Kind::Date,
        };
        Ok((
            label,
            Operand {
                operators: operand.operators,
                ..Operand::computed(apply(Idiom::FromUtc, start, kind == Kind::ZonedTimestamp), kind)
            },
        ))
    }
}

impl Operation {
    fn bind<'s>(&self, builder: &mut Builder<'s>) -> Result<Named<'s>> {
        let call = |argument: Expr| {
            Expr::Call(Box::new(Call {
                distinct: self.distinct,
                ..Call::new(Callee::Listed(self.function), vec![argument])
            }))
        };
        let count = |argument: Expr| Operand { nullable: false, ..Operand::computed(call(argument), Kind::Integer) };
        let function = if self.distinct { "count_distinct" } else { self.function.name };
        let Some(column) = self.column.as_deref().filter(|column| *column != "*") else {
            if function != "count" {
                return Err(Refusal::invalid("Only count works without a column.").at("column"));
            }
            return Ok((self.alias.clone().unwrap_or_else(|| function.to_owned()), count(Expr::Keyword("*"))));
        };
        let (label, operand) = builder.value(column).map_err(|refusal| refusal.at("column"))?;
        let result = match self.function {
            // The values that a grouping tells apart, but for JSON's null.
            Function::COUNT if self.distinct && operand.inside_json.is_some() => {
                let is_present = Expr::IsNull(Box::new(operand.scalar(false).expr)).negated_if(true);
                count(Expr::Case { operand: None, arms: vec![(is_present, operand.comparable())], otherwise: None })
            }
            Function::COUNT => count(operand.scalar(false).comparable()),
            // Inside JSON, the numbers. If there are none, min and max take the texts.
            _ if operand.inside_json.is_some() => {
                let of_numbers = call(operand.scalar(true).expr);
                let as_json = Expr::Idiom(Idiom::NumberAsJson, vec![of_numbers.clone()]);
                let adds = matches!(self.function, Function::SUM | Function::AVG);
                let of_texts = if adds { as_json.clone() } else { call(operand.scalar(false).expr) };
                let either = Expr::call(
                    Function::COALESCE,
                    vec![as_json.clone(), Expr::Idiom(Idiom::TextAsJson, vec![of_texts.clone()])],
                );
                Operand {
                    expr: if adds { as_json } else { either },
                    inside_json: Some([of_numbers, of_texts]),
                    ..operand
                }
            }
            Function::SUM | Function::AVG => {
                if !operand.kind.is_number() && !matches!(operand.kind, Kind::Untyped | Kind::Other) {
                    return Err(Refusal::invalid("sum and avg need a numeric column.").at("column"));
                }
                Operand {
                    expr: call(operand.expr),
                    kind: if operand.kind == Kind::Other { Kind::Other } else { Kind::Decimal },
                    nullable: true,
                    ..operand
                }
            }
            // The text of a boolean is JSON.
            _ if builder.schema.semantics().groups.without_extremes.contains(&operand.kind) => {
                let text = call(exactly(operand.text()));
                let inside_json = (operand.kind == Kind::Boolean).then(|| [text.clone(), text.clone()]);
                Operand {
                    expr: text,
                    kind: if inside_json.is_some() { Kind::Json } else { Kind::Uuid },
                    nullable: true,
                    inside_json,
                    ..operand
                }
            }
            // MariaDB gives the extreme of bits as the bytes of its digits.
            _ if operand.kind == Kind::Flag => {
                let number = Expr::Infix(Box::new(call(operand.expr)), "+", Box::new(Expr::integer(0)));
                Operand { expr: number, nullable: true, ..operand }
            }
            _ => Operand { expr: call(operand.expr), nullable: true, ..operand },
        };
        Ok((self.alias.clone().unwrap_or_else(|| format!("{function}_{label}")), result))
    }
}
