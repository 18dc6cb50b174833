//! `search`: rows that hold a text.

use serde_json::json;

use super::json_schema::{self, Definition, list, text};
use super::select::read_selection;
use crate::bind::input::{MOST_COLUMNS, Object, scalar};
use crate::bind::structured::{Search, Selection};
use crate::gateway::Call;
use crate::reply::{Answer, Result};

pub fn definition() -> Definition {
    let properties = json!({
        "table": text(),
        "text": text(),
        "searchable_columns": list(text()),
        "columns": list(text()),
        "filters": json_schema::filters(false),
    });
    Definition::new(
        "Find rows that contain a text, ignoring case, in any text column or in searchable_columns.",
        properties,
        &["table", "text"],
    )
    .paged()
}

pub async fn run(call: &mut Call<'_, '_>, mut arguments: Object) -> Result<Answer> {
    let (text, columns) =
        (arguments.required_text("text"), arguments.list("searchable_columns", MOST_COLUMNS, scalar)?);
    let rows = read_selection(arguments, call)?;
    let selection = Selection { search: Some(Search { text: text?, columns }), ..rows };
    call.rows(|schema| selection.bind(schema)).await
}
