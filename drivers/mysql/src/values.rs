//! Values in the binary protocol, both ways.

use std::fmt::Write;

use datagate_core::cell::Cell;
use datagate_core::iso8601::{write_date, write_time};
use datagate_core::tree;
use mysql_async::consts::ColumnType;
use mysql_async::{Column, Value};

const BINARY_CHARACTER_SET: u16 = 63;
/// A float column reports this many decimals or more when it has no fixed number of them.
const FLOATING_DECIMALS: u8 = 31;

pub fn parameter(value: &tree::Value) -> Value {
    match value {
        tree::Value::Null => Value::NULL,
        tree::Value::Boolean(value) => Value::Int((*value).into()),
        tree::Value::Integer(value) => Value::Int(*value),
        tree::Value::Decimal(digits) => digits.as_str().into(),
        tree::Value::Float(value) => Value::Double(*value),
        tree::Value::Text(text) | tree::Value::Instant(text) => text.into(),
        tree::Value::Bytes(bytes) => Value::Bytes(bytes.clone()),
    }
}

pub fn cell<'a>(value: &'a Value, column: &Column, text: &'a mut String) -> Cell<'a> {
    text.clear();
    let decimals = usize::from(column.decimals());
    let is_fixed = column.decimals() < FLOATING_DECIMALS;
    // Writing to a string cannot fail.
    match *value {
        Value::NULL => return Cell::Null,
        Value::Int(value) => return Cell::Integer(value),
        Value::Bytes(ref bytes) => return from_bytes(bytes, column),
        Value::Float(value) if !is_fixed => return Cell::Float32(value),
        Value::Double(value) if !is_fixed => return Cell::Float64(value),
        Value::Float(value) => write_fixed(text, value.into(), decimals),
        Value::Double(value) => write_fixed(text, value, decimals),
        Value::UInt(value) => _ = write!(text, "{value}"),
        Value::Date(year, month, day, hours, minutes, seconds, microseconds) => {
            write_date(text, year.into(), month, day);
            if !matches!(column.column_type(), ColumnType::MYSQL_TYPE_DATE | ColumnType::MYSQL_TYPE_NEWDATE) {
                let is_real = month > 0 && day > 0;
                text.push(if is_real { 'T' } else { ' ' });
                write_time(text, seconds_in(0, hours, minutes, seconds), microseconds);
                text.extend((is_real && column.column_type() == ColumnType::MYSQL_TYPE_TIMESTAMP).then_some('Z'));
            }
            return Cell::Text(text);
        }
        Value::Time(negative, days, hours, minutes, seconds, microseconds) => {
            text.extend(negative.then_some('-'));
            write_time(text, seconds_in(days, hours, minutes, seconds), microseconds);
            return Cell::Text(text);
        }
    }
    Cell::Decimal(text)
}

/// As the server does: the fewest digits that give the value back, rounded or padded with zeros.
fn write_fixed(text: &mut String, value: f64, decimals: usize) {
    let shortest = value.to_string();
    let (whole, fraction) = shortest.split_once('.').unwrap_or((&shortest, ""));
    _ = match decimals {
        _ if fraction.len() >= decimals.max(1) => write!(text, "{value:.decimals$}"),
        0 => write!(text, "{whole}"),
        _ => write!(text, "{whole}.{fraction:0<decimals$}"),
    };
}

fn seconds_in(days: u32, hours: u8, minutes: u8, seconds: u8) -> u64 {
    ((u64::from(days) * 24 + u64::from(hours)) * 60 + u64::from(minutes)) * 60 + u64::from(seconds)
}

fn from_bytes<'a>(bytes: &'a [u8], column: &Column) -> Cell<'a> {
    let Ok(text) = std::str::from_utf8(bytes) else { return Cell::Bytes(bytes) };
    match column.column_type() {
        ColumnType::MYSQL_TYPE_DECIMAL | ColumnType::MYSQL_TYPE_NEWDECIMAL => Cell::Decimal(without_padding(text)),
        ColumnType::MYSQL_TYPE_JSON => Cell::Json(text),
        _ if column.character_set() == BINARY_CHARACTER_SET => Cell::Bytes(bytes),
        _ => Cell::Text(text),
    }
}

/// ZEROFILL writes 12.30 as 0012.30.
fn without_padding(digits: &str) -> &str {
    let zeros = digits.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
    &digits[zeros..]
}
