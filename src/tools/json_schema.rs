//! Pieces of JSON Schema that every client accepts: one type for each property, and no unions or references.

use serde_json::{Value, json};

use crate::bind::structured::Operator;

pub struct Definition {
    pub description: String,
    pub properties: Value,
    pub required: Vec<String>,
}

impl Definition {
    pub fn new(description: impl Into<String>, properties: Value, required: &[&str]) -> Self {
        Self {
            description: description.into(),
            properties,
            required: required.iter().map(|name| (*name).to_owned()).collect(),
        }
    }

    pub fn paged(mut self) -> Self {
        self.properties["limit"] = plain("integer");
        self.properties["offset"] = plain("integer");
        self
    }
}

pub fn plain(kind: &str) -> Value {
    json!({ "type": kind })
}

pub fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = description.into();
    schema
}

pub fn text() -> Value {
    plain("string")
}

pub fn choice<'c>(choices: impl IntoIterator<Item = &'c str>) -> Value {
    json!({ "type": "string", "enum": choices.into_iter().collect::<Value>() })
}

pub fn names<T>(choices: &[(&'static str, T)]) -> Value {
    choice(choices.iter().map(|(name, _)| *name))
}

pub fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

pub fn object(properties: Value, required: &[impl AsRef<str>]) -> Value {
    let mut schema = json!({ "type": "object", "properties": properties });
    if !required.is_empty() {
        schema["required"] = required.iter().map(AsRef::as_ref).collect();
    }
    schema
}

/// The operators are listed once, in `select`, to keep the tool list short.
pub fn filters(list_operators: bool) -> Value {
    let operator = if list_operators { names(&Operator::NAMES) } else { described(text(), "As in select") };
    let properties = json!({
        "column": text(),
        "operator": operator,
        "value": text(),
        "value_to": text(),
        "values": list(text()),
        "any": plain("boolean"),
    });
    list(object(properties, &["column", "operator"]))
}

pub fn order_by() -> Value {
    list(object(json!({ "column": text(), "direction": choice(["asc", "desc"]) }), &["column"]))
}
