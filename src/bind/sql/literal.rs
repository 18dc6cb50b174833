//! Literals and placeholders.

use datagate_core::cell::from_hex;
use datagate_core::dialect::Idiom;
use datagate_core::grammar::Family;
use datagate_core::semantics::Construct;
use datagate_core::tree::{CastType, Digits, Expr, ParameterKey, Value};
use sqlparser::ast::{self, Value as Written};

use super::{Binder, refuse_if, unsupported};
use crate::bind::Argument;
use crate::reply::{Refusal, Result};

impl<'a> Binder<'a> {
    pub(super) fn literal(&mut self, literal: &'a ast::ValueWithSpan) -> Result<Expr> {
        self.location = literal.span.start;
        let malformed = || Refusal::invalid("A number or binary literal is malformed.");
        let value = match &literal.value {
            Written::Null => Value::Null,
            Written::Boolean(value) => Value::Boolean(*value),
            Written::Number(digits, false) => {
                let digits = digits.replace('_', "");
                digits
                    .parse()
                    .ok()
                    .map(Value::Integer)
                    .or_else(|| Digits::parse(&digits).map(Value::Decimal))
                    .ok_or_else(malformed)?
            }
            // The tokenizer gives the same token for 0x1F and x'1F', which no engine takes for quite the same thing.
            Written::HexStringLiteral(digits) => {
                match (self.grammar.family, self.text.between(literal.span.start, literal.span.end).starts_with('0')) {
                    (Family::Postgres | Family::Sqlite, true) => {
                        Value::Integer(i64::from_str_radix(digits, 16).map_err(|_| malformed())?)
                    }
                    (Family::Postgres, false) => {
                        return Err(unsupported(
                            "bit string literals",
                            r"Cast a string: '0101'::varbit, or '\x1f'::bytea.",
                        ));
                    }
                    (Family::Mysql, true) => {
                        let padded = format!("{}{digits}", "0".repeat(digits.len() % 2));
                        return from_hex(&padded).map(Expr::Hexadecimal).ok_or_else(malformed);
                    }
                    (Family::Mysql | Family::Sqlite, false) => Value::Bytes(from_hex(digits).ok_or_else(malformed)?),
                }
            }
            Written::Placeholder(name) => return self.parameter(name),
            _ => Value::Text(self.string(literal)?),
        };
        Ok(Expr::Literal(value))
    }

    fn parameter(&mut self, name: &str) -> Result<Expr> {
        let number = name.strip_prefix('$').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let key = |argument| ParameterKey { argument, typed_as: None };
        match number.and_then(|number| Some((number, self.arguments.get(number)?))) {
            Some((number, Argument::Typed(value))) => Ok(Expr::Parameter(key(number), value.clone())),
            Some((number, Argument::Dated(kind, value))) => {
                let key = ParameterKey { argument: number, typed_as: Some(*kind) };
                Ok(Expr::Idiom(Idiom::AsDated(*kind), vec![Expr::Parameter(key, value.clone())]))
            }
            Some((number, Argument::Text(text))) => {
                self.spend(text.len() / super::BYTES_A_NODE)?;
                Ok(Expr::Parameter(key(number), Value::Text(text.clone())))
            }
            None => {
                Err(unsupported("named placeholders and variables", "Write ? or $1, and give the value in params."))
            }
        }
    }

    pub(super) fn string(&self, literal: &ast::ValueWithSpan) -> Result<String> {
        let text = match (&literal.value, self.grammar.family) {
            (
                Written::SingleQuotedString(text)
                | Written::DoubleQuotedString(text)
                | Written::NationalStringLiteral(text),
                Family::Mysql,
            ) => text.replace('\u{7}', "a").replace('\u{c}', "f"),
            (Written::SingleQuotedString(text), _) => text.clone(),
            (Written::EscapedStringLiteral(text) | Written::UnicodeStringLiteral(text), Family::Postgres) => {
                let written = self.text.between(literal.span.start, literal.span.end);
                // The tokenizer reads these escapes unlike PostgreSQL.
                let has_high_byte = written.as_bytes().windows(3).any(|part| {
                    matches!(part, [b'\\', b'x', b'8'..=b'f'] | [b'\\', b'v', _] | [b'\\', b'2' | b'3', b'0'..=b'7'])
                });
                refuse_if(
                    has_high_byte && written.starts_with(['e', 'E']),
                    r"\v, and byte escapes above 127",
                    r"Use \u escapes.",
                )?;
                text.clone()
            }
            (Written::DollarQuotedString(quoted), Family::Postgres) => quoted.value.clone(),
            _ => return Err(unsupported("this kind of literal here", "Use a string in single quotes.")),
        };
        if text.contains('\0') { Err(Refusal::invalid("A text value cannot hold a NUL character.")) } else { Ok(text) }
    }

    /// Elsewhere a type's name before a string is a column and its alias.
    pub(super) fn typed_string(&mut self, typed: &'a ast::TypedString) -> Result<Expr> {
        let ast::TypedString { data_type, value, uses_odbc_syntax: _ } = typed;
        self.location = value.span.start;
        let cast = self.cast_type(data_type)?;
        let is_dated = matches!(cast, CastType::Listed { name: "date" | "time" | "timestamp", .. });
        refuse_if(
            !(self.semantics.has(Construct::TypedString) || (is_dated && self.semantics.has(Construct::TypedDate))),
            "a type's name before a string",
            "Use a plain string, or AS before an alias.",
        )?;
        Ok(Expr::Typed(cast, self.string(value)?))
    }
}
