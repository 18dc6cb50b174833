//! Values on their way into SQLite and out of it.

use std::borrow::Cow;

use datagate_core::cell::Cell;
use datagate_core::driver::RowSink;
use datagate_core::tree::Value;
use rusqlite::types::ValueRef;

pub type RowValues<'a, 'r> = &'a mut dyn Iterator<Item = ValueRef<'r>>;

pub fn parameter(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Boolean(value) => ValueRef::Integer((*value).into()),
        Value::Integer(value) => ValueRef::Integer(*value),
        Value::Decimal(digits) => ValueRef::Real(digits.to_f64()),
        Value::Float(value) => ValueRef::Real(*value),
        Value::Text(text) | Value::Instant(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}

/// The strict check is several times faster, and nearly always passes.
pub fn lossy_text(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub fn send(sink: &mut dyn RowSink, value: ValueRef<'_>) {
    match value {
        ValueRef::Null => sink.cell(Cell::Null),
        ValueRef::Integer(value) => sink.cell(Cell::Integer(value)),
        ValueRef::Real(value) => sink.cell(Cell::Float64(value)),
        ValueRef::Text(bytes) => sink.cell(Cell::Text(&lossy_text(bytes))),
        ValueRef::Blob(bytes) => sink.cell(Cell::Bytes(bytes)),
    }
}
