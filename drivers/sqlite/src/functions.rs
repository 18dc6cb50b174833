//! Functions that the bundled SQLite lacks: its optional math functions, and what masks and `ilike` need.

use std::borrow::Cow;
use std::f64::consts::PI;

use datagate_core::cell::hex;
use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use sha2::{Digest, Sha256};

use crate::values::lossy_text;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;
type Textual = fn(&str) -> String;

const ROUNDING: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", |x| x * (180.0 / PI)),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", |x| x * (PI / 180.0)),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: [(&str, Binary); 5] = [
    ("atan2", f64::atan2),
    ("log", |base, x| positive(x).ln() / positive(base.ln())),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

const TEXTUAL: [(&str, Textual); 5] = [
    ("datagate_fold", |text| {
        if text.is_ascii() { text.to_owned() } else { text.chars().flat_map(char::to_lowercase).collect() }
    }),
    ("datagate_glob", like_as_glob),
    ("datagate_words", |text| {
        format!(" {} ", text.to_lowercase().replace(|character: char| !character.is_alphanumeric(), " "))
    }),
    ("datagate_domain", domain),
    ("datagate_sha256", |text| hex(&Sha256::digest(text))),
];

pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    connection.create_scalar_function("pi", 0, flags, |_| Ok(PI))?;
    for (name, round) in ROUNDING {
        connection.create_scalar_function(name, 1, flags, move |call| {
            Ok(match numeric(call, 0) {
                Value::Real(real) => Value::Real(round(real)),
                other => other,
            })
        })?;
    }
    // SQLite turns a NaN result into NULL, which is its answer to a domain error.
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, flags, move |call| Ok(real(call, 0).map(function)))?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, flags, move |call| {
            Ok(real(call, 0).zip(real(call, 1)).map(|(x, y)| function(x, y)))
        })?;
    }
    for (name, function) in TEXTUAL {
        connection.create_scalar_function(name, 1, flags, move |call| Ok(text(call).map(|text| function(&text))))?;
    }
    connection.create_scalar_function("datagate_microseconds", 2, flags, |call| Ok(microseconds(call)))?;
    rusqlite::vtab::series::load_module(connection)
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// The argument under numeric affinity; NULL when it is not a number.
fn numeric(call: &Context<'_>, at: usize) -> Value {
    match call.get_raw(at) {
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(bytes) => {
            let text = std::str::from_utf8(bytes).unwrap_or_default().trim();
            let real =
                || datagate_core::tree::Digits::parse(text).map_or(Value::Null, |digits| Value::Real(digits.to_f64()));
            text.parse().map_or_else(|_| real(), Value::Integer)
        }
        ValueRef::Null | ValueRef::Blob(_) => Value::Null,
    }
}

fn real(call: &Context<'_>, at: usize) -> Option<f64> {
    match numeric(call, at) {
        Value::Integer(integer) => Some(integer as f64),
        Value::Real(real) => Some(real),
        _ => None,
    }
}

fn text<'a>(call: &'a Context<'_>) -> Option<Cow<'a, str>> {
    match call.get_raw(0) {
        ValueRef::Null => None,
        ValueRef::Integer(integer) => Some(integer.to_string().into()),
        ValueRef::Real(real) => Some(format!("{real:?}").into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(lossy_text(bytes)),
    }
}

fn domain(address: &str) -> String {
    let tail = address.rfind('@').map(|at| &address[at..]);
    tail.filter(|tail| !tail.contains(|character: char| character.is_whitespace() || r#"<>,;:()""#.contains(character)))
        .unwrap_or_default()
        .to_owned()
}

/// Takes a date as it is stored and as Unix time. SQLite keeps only milliseconds, so the fraction comes from the text.
fn microseconds(call: &Context<'_>) -> Option<i64> {
    let (seconds, stored) = (real(call, 1)?, text(call)?);
    let digits = stored
        .split_once('.')
        .filter(|(before, _)| before.contains(':'))
        .map(|(_, after)| after.bytes().take_while(u8::is_ascii_digit));
    let Some(digits) = digits else { return Some((seconds * 1e3).round() as i64 * 1000) };
    let fraction = digits.chain([b'0'; 6]).take(6).fold(0, |all, digit| all * 10 + i64::from(digit - b'0'));
    Some((seconds - fraction as f64 / 1e6).round() as i64 * 1_000_000 + fraction)
}

/// GLOB is SQLite's case-sensitive match.
fn like_as_glob(pattern: &str) -> String {
    let (mut glob, mut escaped) = (String::new(), false);
    for character in pattern.chars() {
        match (character, escaped) {
            ('\\', false) => {}
            ('%', false) => glob.push('*'),
            ('_', false) => glob.push('?'),
            ('*' | '?' | '[', _) => glob.extend(['[', character, ']']),
            _ => glob.push(character),
        }
        escaped = character == '\\' && !escaped;
    }
    glob
}
