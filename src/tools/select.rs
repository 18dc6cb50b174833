//! `select`: rows of one table.

use serde_json::json;

use super::json_schema::{self, Definition, list, text};
use super::read_page;
use crate::bind::input::{MOST_COLUMNS, MOST_FILTERS, Object, scalar};
use crate::bind::structured::{Filter, Order, Selection};
use crate::gateway::Call;
use crate::reply::{Answer, Result};

pub fn definition() -> Definition {
    let description = "Read rows of a table. Any column can be a path: customer_id.name follows a foreign key, meta->a reads JSON. \
        In a filter, orders.status holds if some referring row matches, and orders works with exists or not_exists. \
        All filters must hold; of those with any=true, one is enough. between takes value and value_to; in takes values. \
        If truncated is true, pass next_offset as offset.";
    let properties = json!({
        "table": text(),
        "columns": list(text()),
        "filters": json_schema::filters(true),
        "order_by": json_schema::order_by(),
        "distinct": json_schema::plain("boolean"),
    });
    Definition::new(description, properties, &["table"]).paged()
}

pub async fn run(call: &mut Call<'_, '_>, mut arguments: Object) -> Result<Answer> {
    let (order_by, distinct) = (read_order(&mut arguments)?, arguments.flag("distinct")?);
    let selection = Selection { order_by, distinct, ..read_selection(arguments, call)? };
    call.rows(|schema| selection.bind(schema)).await
}

/// The arguments that `search` shares. They must be the last to be read.
pub fn read_selection(mut arguments: Object, call: &Call<'_, '_>) -> Result<Selection> {
    let table = arguments.required_text("table");
    let (columns, filters) =
        (arguments.list("columns", MOST_COLUMNS, scalar)?, read_filters(&mut arguments, "filters")?);
    let page = read_page(&mut arguments, call.limits())?;
    arguments.finish()?;
    Ok(Selection { table: table?, columns, filters, search: None, order_by: vec![], distinct: false, page })
}

pub fn read_filters(arguments: &mut Object, key: &'static str) -> Result<Vec<Filter>> {
    arguments.list(key, MOST_FILTERS, Filter::parse)
}

pub fn read_order(arguments: &mut Object) -> Result<Vec<Order>> {
    arguments.list("order_by", MOST_COLUMNS, |item| {
        let mut order = Object::or_name(item, "column")?;
        let (column, descending) =
            (order.required_text("column"), order.choice("direction", &[("asc", false), ("desc", true)])?);
        order.finish()?;
        Ok(Order { column: column?, descending: descending.unwrap_or(false) })
    })
}
