//! `aggregate`: figures over groups of rows.

use datagate_core::dialect::Period;
use datagate_core::grammar::Function;
use serde_json::{Value, json};

use super::json_schema::{self, Definition, list, object, text};
use super::read_page;
use super::select::{read_filters, read_order};
use crate::bind::input::{MOST_COLUMNS, MOST_OPERATIONS, Object};
use crate::bind::structured::{Aggregate, Group, Operation};
use crate::gateway::Call;
use crate::reply::{Answer, Result};

/// Each with whether it counts distinct values.
const FUNCTIONS: [(&str, (Function, bool)); 6] = [
    ("count", (Function::COUNT, false)),
    ("count_distinct", (Function::COUNT, true)),
    ("sum", (Function::SUM, false)),
    ("avg", (Function::AVG, false)),
    ("min", (Function::MIN, false)),
    ("max", (Function::MAX, false)),
];

const BUCKETS: [(&str, Period); 6] = [
    ("hour", Period::Hour),
    ("day", Period::Day),
    ("week", Period::Week),
    ("month", Period::Month),
    ("quarter", Period::Quarter),
    ("year", Period::Year),
];

pub fn definition() -> Definition {
    let properties = json!({
        "table": text(),
        "operations": list(object(json!({ "function": json_schema::names(&FUNCTIONS), "column": text(), "alias": text() }), &["function"])),
        "filters": json_schema::filters(false),
        "group_by": list(object(json!({ "column": text(), "bucket": json_schema::names(&BUCKETS) }), &["column"])),
        "having": json_schema::filters(false),
        "order_by": json_schema::order_by(),
    });
    let description = "Count, sum, average, min or max, optionally by group. Columns can be paths, as in select. having and order_by name aliases or group columns.";
    Definition::new(description, properties, &["table", "operations"]).paged()
}

pub async fn run(call: &mut Call<'_, '_>, mut arguments: Object) -> Result<Answer> {
    let table = arguments.required_text("table");
    let (operations, group_by) = (
        arguments.list("operations", MOST_OPERATIONS, read_operation)?,
        arguments.list("group_by", MOST_COLUMNS, read_group)?,
    );
    let (filters, having) = (read_filters(&mut arguments, "filters")?, read_filters(&mut arguments, "having")?);
    let (order_by, page) = (read_order(&mut arguments)?, read_page(&mut arguments, call.limits())?);
    arguments.finish()?;
    if operations.is_empty() {
        return Err(arguments.missing().at("operations"));
    }
    let aggregate = Aggregate { table: table?, operations, filters, group_by, having, order_by, page };
    call.rows(|schema| aggregate.bind(schema)).await
}

fn read_operation(item: Value) -> Result<Operation> {
    let mut operation = Object::or_name(item, "function")?;
    let (function, column, alias) =
        (operation.choice("function", &FUNCTIONS)?, operation.text("column")?, operation.text("alias")?);
    operation.finish()?;
    let (function, distinct) = function.ok_or_else(|| operation.missing().at("function"))?;
    Ok(Operation { function, distinct, column, alias })
}

fn read_group(item: Value) -> Result<Group> {
    let mut group = Object::or_name(item, "column")?;
    let (column, bucket) = (group.required_text("column"), group.choice("bucket", &BUCKETS)?);
    group.finish()?;
    Ok(Group { column: column?, bucket })
}
