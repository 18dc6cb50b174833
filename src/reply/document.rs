//! A reply made of named parts, some of them lists of entries. `keys` gives the order within an entry; nulls are left out.

use datagate_core::cell::Cell;
use serde_json::Value;

use super::markdown::{write_cell, write_header, write_text};

fn entries(value: &Value) -> Option<&Vec<Value>> {
    value.as_array().filter(|items| items.iter().all(Value::is_object))
}

fn object<'k>(fields: impl Iterator<Item = (&'k str, String)>) -> String {
    format!("{{{}}}", fields.map(|(key, value)| format!(r#""{key}":{value}"#)).collect::<Vec<_>>().join(","))
}

pub fn json(parts: &[(&str, Value)], keys: &[&str]) -> Vec<u8> {
    let entry =
        |item: &Value| object(keys.iter().filter(|key| !item[key].is_null()).map(|key| (*key, item[key].to_string())));
    let part = |value: &Value| {
        entries(value).map_or_else(
            || value.to_string(),
            |items| format!("[{}]", items.iter().map(entry).collect::<Vec<_>>().join(",")),
        )
    };
    object(parts.iter().map(|(name, value)| (*name, part(value)))).into_bytes()
}

pub fn markdown(parts: &[(&str, Value)], keys: &[&str]) -> Vec<u8> {
    let mut out = vec![];
    for (name, value) in parts {
        out.extend_from_slice(format!("**{name}**:").as_bytes());
        let Some(items) = entries(value) else {
            out.push(b' ');
            write_text(&mut out, &plain(value));
            out.extend_from_slice(b"\n\n");
            continue;
        };
        let keys: Vec<_> = keys.iter().copied().filter(|key| items.iter().any(|item| !item[key].is_null())).collect();
        out.extend_from_slice(b"\n\n");
        write_header(&mut out, keys.iter().copied());
        for item in items {
            keys.iter().for_each(|key| write_cell(&mut out, Cell::Text(&plain(&item[key]))));
            out.extend_from_slice(b"|\n");
        }
        out.push(b'\n');
    }
    out
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
