//! Identifiers, literals and parameters: everything in a statement that is not a fixed word.

use std::ops::Range;

use super::{Statement, Values};
use crate::cell::hex_digits;
use crate::dialect::{Dialect, Spelling};
use crate::tree::{Field, ParameterKey, SourceId, Value};

pub(super) struct Writer<'q> {
    pub dialect: &'static dyn Dialect,
    pub spelling: &'static Spelling,
    pub may_stall: bool,
    pub is_guarded: bool,
    pub has_grouping_sets: bool,
    values: Values,
    sql: String,
    parameters: Vec<&'q Value>,
    /// For each parameter of the tree, its number in the statement.
    numbered: Vec<(ParameterKey, usize)>,
    strings: Vec<Range<usize>>,
}

pub fn write_identifier(sql: &mut String, name: &str, spelling: &Spelling) {
    sql.push(spelling.quote);
    if name.bytes().any(|byte| char::from(byte) == spelling.quote) {
        sql.push_str(&name.replace(spelling.quote, &spelling.quote.to_string().repeat(2)));
    } else {
        sql.push_str(name);
    }
    sql.push(spelling.quote);
}

/// A quote is always doubled, so the literal ends in the same place whatever a server makes of backslashes.
pub fn write_string(sql: &mut String, text: &str, spelling: &Spelling) {
    let escaped = spelling.escaped_string.filter(|_| text.contains('\\'));
    sql.push_str(escaped.unwrap_or("'"));
    for character in text.chars() {
        if character == '\'' || (character == '\\' && escaped.is_some()) {
            sql.push(character);
        }
        sql.push(character);
    }
    sql.push('\'');
}

impl<'q> Writer<'q> {
    pub fn new(dialect: &'static dyn Dialect, values: Values) -> Self {
        let sql = String::with_capacity(512);
        Self {
            dialect,
            spelling: dialect.spelling(),
            may_stall: false,
            is_guarded: false,
            has_grouping_sets: false,
            values,
            sql,
            parameters: vec![],
            numbered: vec![],
            strings: vec![],
        }
    }

    pub fn finish(self) -> Statement<'q> {
        let Self { sql, parameters, strings, may_stall, is_guarded, .. } = self;
        Statement { sql, parameters, strings, may_stall, is_guarded }
    }

    pub fn words(&mut self, words: &'static str) {
        self.sql.push_str(words);
    }

    pub fn words_if(&mut self, condition: bool, words: &'static str) {
        if condition {
            self.words(words);
        }
    }

    pub fn number(&mut self, number: impl itoa::Integer) {
        self.sql.push_str(itoa::Buffer::new().format(number));
    }

    pub fn identifier(&mut self, name: &str) {
        write_identifier(&mut self.sql, name, self.spelling);
    }

    /// A type's name exactly as the engine's catalog printed it.
    pub fn catalog_type(&mut self, data_type: &crate::catalog::DataType) {
        self.sql.push_str(&data_type.name);
    }

    pub fn source_id(&mut self, id: SourceId) {
        self.words("dgt");
        self.number(id.0);
    }

    pub fn field(&mut self, field: Field) {
        match field {
            Field::Generated(number) => {
                self.words("dgc");
                self.number(number);
            }
            Field::Fixed(name) => self.identifier(name),
        }
    }

    /// A name that a caller chose and the result must carry, such as a key of a JSON row.
    pub fn label(&mut self, name: &str) {
        self.identifier(if self.values == Values::Withheld { "?" } else { name });
    }

    pub fn string(&mut self, text: &str) {
        if self.values == Values::Withheld {
            return self.words("?");
        }
        let start = self.sql.len();
        write_string(&mut self.sql, text, self.spelling);
        self.strings.push(start..self.sql.len());
    }

    pub fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &'static str,
        mut write: impl FnMut(&mut Self, T),
    ) {
        for (at, item) in items.into_iter().enumerate() {
            self.words_if(at > 0, separator);
            write(self, item);
        }
    }

    pub fn bound(&mut self, value: &'q Value) {
        if self.values != Values::Bound {
            return self.literal(value);
        }
        self.parameters.push(value);
        self.dialect.placeholder(&mut self.sql, self.parameters.len(), value);
    }

    pub fn parameter(&mut self, key: ParameterKey, value: &'q Value) {
        if self.values == Values::Bound && self.spelling.numbered_parameters {
            if let Some(&(_, number)) = self.numbered.iter().find(|(known, _)| *known == key) {
                return self.dialect.placeholder(&mut self.sql, number, value);
            }
            self.numbered.push((key, self.parameters.len() + 1));
        }
        self.bound(value);
    }

    pub fn literal(&mut self, value: &Value) {
        match value {
            Value::Null => self.words("NULL"),
            _ if self.values == Values::Withheld => self.words("?"),
            Value::Boolean(value) => self.words(if *value { "TRUE" } else { "FALSE" }),
            Value::Integer(value) => self.signed(itoa::Buffer::new().format(*value)),
            Value::Decimal(digits) => self.signed(digits.as_str()),
            Value::Float(value) if value.is_finite() => self.signed(&format!("{value:e}")),
            Value::Float(value) => self.string(&value.to_string()),
            Value::Text(text) => self.string(text),
            Value::Instant(text) => self.string(&format!("{text}+00:00")),
            Value::Bytes(bytes) => self.bytes(bytes, self.spelling.bytes),
        }
    }

    pub fn bytes(&mut self, bytes: &[u8], (before, after): (&'static str, &'static str)) {
        if self.values == Values::Withheld {
            return self.words("?");
        }
        self.words(before);
        self.sql.extend(hex_digits(bytes).map(char::from));
        self.words(after);
    }

    /// Parentheses keep a minus sign from joining the operator before it, or from starting a comment.
    fn signed(&mut self, digits: &str) {
        let negative = digits.starts_with('-');
        self.words_if(negative, "(");
        self.sql.push_str(digits);
        self.words_if(negative, ")");
    }
}
