//! Reading a tool's JSON arguments as clients really send them, within fixed limits. Nothing given is ever ignored.

use serde_json::{Map, Value};

use crate::reply::{Refusal, Result};

pub const LONGEST_TEXT: usize = 4096;
pub const LONGEST_LIST: usize = 1000;
pub const MOST_FILTERS: usize = 64;
pub const MOST_COLUMNS: usize = 128;
pub const MOST_OPERATIONS: usize = 64;
const DEEPEST_JSON: usize = 32;
/// A parsed value takes some sixty bytes, however short it was.
const MOST_VALUES: usize = 70_000;

/// Follows JSON text byte by byte, without parsing it.
#[derive(Default)]
pub struct Nesting {
    pub depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Returns whether the byte is outside every string.
    pub fn step(&mut self, byte: u8) -> bool {
        let is_structure = !self.in_string;
        match byte {
            b'[' | b'{' if is_structure => self.depth += 1,
            b']' | b'}' if is_structure => self.depth = self.depth.saturating_sub(1),
            b'"' if !self.escaped => self.in_string = !self.in_string,
            _ => {}
        }
        self.escaped = byte == b'\\' && !self.escaped;
        is_structure
    }
}

pub fn parse_json(text: &str) -> Result<Value> {
    let (mut nesting, mut values, mut keys) = (Nesting::default(), 0, 0);
    for byte in text.bytes() {
        if nesting.step(byte) {
            values += usize::from(matches!(byte, b',' | b'[' | b'{'));
            keys += usize::from(byte == b':');
        }
        if nesting.depth > DEEPEST_JSON {
            return Err(Refusal::invalid("The arguments are nested more than 32 deep."));
        }
    }
    if values > MOST_VALUES {
        return Err(Refusal::invalid("The arguments hold too many values."));
    }
    let value = serde_json::from_str(text).map_err(|_| Refusal::invalid("The value is not valid JSON."))?;
    // The parser keeps only the last of a repeated key, which could drop a filter.
    if count_keys(&value) == keys { Ok(value) } else { Err(Refusal::invalid("An object has the same key twice.")) }
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_keys).sum(),
        Value::Object(fields) => fields.len() + fields.values().map(count_keys).sum::<usize>(),
        _ => 0,
    }
}

/// What clients send for an argument that the model left out.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => matches!(text.as_str(), "" | "null" | "[]"),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// A string, number or boolean, as text.
pub fn scalar(value: Value) -> Result<String> {
    let text = match value {
        Value::String(text) => text,
        Value::Number(number) => number.as_str().to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Null => return Err(Refusal::invalid("A value cannot be null.").hint("Use is_null or is_not_null.")),
        Value::Array(_) | Value::Object(_) => return Err(Refusal::invalid("A single value is expected here.")),
    };
    match text.len() {
        ..=LONGEST_TEXT if text.contains('\0') => Err(Refusal::invalid("A text value cannot hold a NUL character.")),
        ..=LONGEST_TEXT => Ok(text),
        _ => Err(Refusal::invalid("A text value is longer than 4,096 bytes.")),
    }
}

/// An array, an array encoded in a string, or one item by itself.
pub fn items(value: Value, most: usize) -> Result<Vec<Value>> {
    let decoded = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{'])).map(parse_json);
    let items = match decoded.transpose()?.unwrap_or(value) {
        Value::Array(items) => items,
        item => vec![item],
    };
    if items.len() > most {
        return Err(Refusal::invalid("The list is too long.").hint(format!("It can hold {most} items.")));
    }
    Ok(items)
}

/// An object whose keys are taken one by one. [`Object::finish`] refuses any that are left.
pub struct Object {
    fields: Map<String, Value>,
    asked: Vec<&'static str>,
}

impl Object {
    pub fn new(value: Value) -> Result<Self> {
        let decoded = value.as_str().filter(|text| text.trim_start().starts_with('{')).map(parse_json);
        let fields = match decoded.transpose()?.unwrap_or(value) {
            Value::Object(fields) => fields,
            Value::Null => Map::new(),
            _ => return Err(Refusal::invalid("An object is expected here.")),
        };
        Ok(Self { fields, asked: Vec::with_capacity(12) })
    }

    /// Reads an object, or a plain name that stands for its `key`.
    pub fn or_name(value: Value, key: &str) -> Result<Self> {
        match value {
            Value::String(name) if !name.trim_start().starts_with('{') => {
                Self::new(Value::Object(Map::from_iter([(key.to_owned(), name.into())])))
            }
            value => Self::new(value),
        }
    }

    /// For keys that the operator chose.
    pub fn take_named(&mut self, key: &str) -> Option<Value> {
        self.fields.remove(key).filter(|value| !value.is_null())
    }

    /// Any value but null.
    pub fn take(&mut self, key: &'static str) -> Option<Value> {
        self.asked.push(key);
        self.take_named(key)
    }

    pub fn optional<T>(&mut self, key: &'static str, read: impl FnOnce(Value) -> Result<T>) -> Result<Option<T>> {
        self.take(key).filter(|value| !is_blank(value)).map(read).transpose().map_err(|refusal| refusal.within(key))
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        self.optional(key, scalar)
    }

    /// Here the word `null` is a name or a text like any other.
    pub fn required_text(&mut self, key: &'static str) -> Result<String> {
        let value = self.take(key).filter(|value| value != "").ok_or_else(|| self.missing());
        value.and_then(scalar).map_err(|refusal| refusal.within(key))
    }

    pub fn missing(&self) -> Refusal {
        Refusal::invalid("A required argument is missing.")
    }

    pub fn count(&mut self, key: &'static str) -> Result<Option<usize>> {
        self.optional(key, |value| {
            let number =
                scalar(value)?.trim().parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
            // Far past any real table, and still exact in a double.
            number
                .map(|number| number.min(1e15) as usize)
                .ok_or_else(|| Refusal::invalid("A whole number, zero or more, is expected here."))
        })
    }

    pub fn flag(&mut self, key: &'static str) -> Result<bool> {
        let read = |value| {
            super::values::boolean(&scalar(value)?).ok_or_else(|| Refusal::invalid("true or false is expected here."))
        };
        Ok(self.optional(key, read)?.unwrap_or(false))
    }

    pub fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.optional(key, |value| choose(&scalar(value)?, choices))
    }

    pub fn list<T>(&mut self, key: &'static str, most: usize, read: impl FnMut(Value) -> Result<T>) -> Result<Vec<T>> {
        let items = self.optional(key, |value| items(value, most))?.unwrap_or_default();
        each(key, items, read)
    }

    /// The key is not repeated, since it is the caller's text.
    pub fn finish(&self) -> Result<()> {
        let Some((key, _)) = self.fields.iter().next() else { return Ok(()) };
        let near = crate::reply::suggest(key, self.asked.iter().copied()).map_or_else(String::new, |near| near + " ");
        Err(Refusal::invalid("There is an unknown key.")
            .hint(format!("{near}The keys here are: {}.", self.asked.join(", "))))
    }
}

pub fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())).map(|(_, choice)| *choice);
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    found.ok_or_else(|| {
        Refusal::invalid("The value is not one of the choices.").hint(format!("Use one of: {}.", names()))
    })
}

/// Maps the items of a list argument, and says which one failed.
pub fn each<I, T>(
    key: &str,
    items: impl IntoIterator<Item = I>,
    mut read: impl FnMut(I) -> Result<T>,
) -> Result<Vec<T>> {
    items
        .into_iter()
        .enumerate()
        .map(|(at, item)| read(item).map_err(|refusal| refusal.within(format!("{key}[{at}]"))))
        .collect()
}
