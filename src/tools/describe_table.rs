//! `describe_table`. It reports no row estimate or size: having one would show that a table is not restricted.

use datagate_core::catalog::{self, Constraint, ConstraintKind, Details, ObjectKind};
use serde_json::{Value, json};

use super::json_schema::{Definition, text};
use crate::bind::input::Object;
use crate::gateway::{Call, Freshness, Snapshot};
use crate::policy::{ExposedColumn, ExposedTable, Link};
use crate::reply::{Answer, Format, Refusal, Result, document};

/// The order of the keys in every entry.
const KEYS: [&str; 13] = [
    "name",
    "type",
    "nullable",
    "default",
    "values",
    "mask",
    "operators",
    "columns",
    "table",
    "table_columns",
    "definition",
    "event",
    "comment",
];

pub fn definition() -> Definition {
    Definition::new(
        "Show a table's columns, types, keys in both directions, indexes and constraints.",
        json!({ "table": text() }),
        &["table"],
    )
}

pub async fn run(call: &mut Call<'_, '_>, mut arguments: Object) -> Result<Answer> {
    let name = arguments.required_text("table");
    arguments.finish()?;
    let name = name?;
    let (snapshot, at) = call
        .resolve(Freshness::Recent, |schema| schema.tables.labelled(&name).map_err(|refusal| refusal.at("table")))
        .await?;
    let entry = snapshot.schema.table(at);
    call.note(Some(&entry.label), None);
    let mut details = call.details(entry).await?;
    details.indexes.sort_by(|one, other| one.0.cmp(&other.0));
    details.constraints.sort_by(|one, other| one.definition.text.cmp(&other.definition.text));
    let triggers = call.objects(&snapshot, ObjectKind::Trigger, Some(&entry.table.name)).await?;

    let keys = |links: &[Link]| links.iter().map(|link| key(&snapshot, entry, link)).collect();
    let indexes =
        details.indexes.iter().filter(|(name, definition)| snapshot.objects().shows_index(entry, name, definition));
    let constraints = details
        .constraints
        .iter()
        .filter(|constraint| snapshot.objects().shows_definition(entry, &constraint.definition));
    let mut parts: Vec<(&str, Value)> = vec![
        ("table", json!(entry.label)),
        ("kind", json!(entry.table.kind.label())),
        ("description", json!(entry.description)),
        ("columns", entry.columns.iter().map(|exposed| column(&snapshot, entry, exposed, &details)).collect()),
        ("primary_key", json!(entry.primary_key().map(|key| entry.names(key)))),
        ("foreign_keys", keys(&entry.links)),
        ("referenced_by", keys(&entry.referrers)),
        ("indexes", indexes.map(|(name, definition)| json!({ "name": name, "definition": definition.text })).collect()),
        ("constraints", constraints.map(constraint).collect()),
        ("triggers", triggers.iter().map(|(_, found)| trigger(found)).collect()),
        ("definition", json!(entry.table.definition.as_deref().filter(|_| entry.shows_definition).map(str::trim))),
        ("request_id", json!(call.request_id)),
    ];
    parts.retain(|(_, value)| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    let text =
        if call.format == Format::Json { document::json(&parts, &KEYS) } else { document::markdown(&parts, &KEYS) };
    if text.len() > call.limits().max_output_bytes {
        return Err(Refusal::denied("The reply would be larger than the policy allows.")
            .hint("list_tables with search finds a table's columns by word."));
    }
    Ok(Answer { text, rows: entry.columns.len() })
}

fn column(snapshot: &Snapshot, entry: &ExposedTable, exposed: &ExposedColumn, details: &Details) -> Value {
    let stored = entry.stored(exposed);
    let operators =
        exposed.operators.as_ref().map(|operators| operators.iter().map(|operator| operator.name()).collect::<Value>());
    let mut column =
        json!({ "name": stored.name, "nullable": stored.nullable, "operators": operators, "comment": stored.comment });
    if let Some(mask) = exposed.mask {
        (column["type"], column["mask"]) = ("text".into(), mask.name().into());
        return column;
    }
    let default = details
        .defaults
        .iter()
        .find(|(name, definition)| *name == *stored.name && snapshot.objects().shows_definition(entry, definition));
    column["type"] = Some(stored.data_type.name.as_str())
        .filter(|name| !snapshot.objects().mentions_hidden_table(name))
        .unwrap_or("record")
        .into();
    column["default"] = json!(default.map(|(_, definition)| &definition.text));
    column["values"] = json!(Some(&stored.data_type.enum_values).filter(|values| !values.is_empty()));
    column
}

fn key(snapshot: &Snapshot, entry: &ExposedTable, link: &Link) -> Value {
    let other = snapshot.schema.table(link.other);
    json!({
        "name": link.name,
        "columns": entry.names(&link.columns),
        "table": other.label,
        "table_columns": other.names(&link.other_columns),
    })
}

fn constraint(found: &Constraint) -> Value {
    json!({ "name": found.name, "type": kind_name(found.kind), "definition": found.definition.text })
}

fn trigger(found: &catalog::Object) -> Value {
    json!({ "name": found.name.name, "event": found.signature })
}

fn kind_name(kind: ConstraintKind) -> &'static str {
    match kind {
        ConstraintKind::Unique => "UNIQUE",
        ConstraintKind::Check => "CHECK",
        ConstraintKind::Exclusion => "EXCLUSION",
    }
}
