//! Parameters, typed exactly as the same literals would be.

use std::error::Error;
use std::fmt::Write;

use datagate_core::tree::Value;
use tokio_postgres::types::private::BytesMut;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

#[derive(Debug)]
pub struct Parameter<'v>(pub &'v Value);

pub fn type_of(value: &Value) -> Type {
    match value {
        Value::Null | Value::Text(_) => Type::UNKNOWN,
        Value::Boolean(_) => Type::BOOL,
        Value::Integer(integer) if i32::try_from(*integer).is_ok() => Type::INT4,
        Value::Integer(_) => Type::INT8,
        Value::Decimal(_) => Type::NUMERIC,
        Value::Float(_) => Type::FLOAT8,
        Value::Instant(_) => Type::TIMESTAMPTZ,
        Value::Bytes(_) => Type::BYTEA,
    }
}

impl ToSql for Parameter<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        match self.0 {
            Value::Null => return Ok(IsNull::Yes),
            Value::Boolean(value) => write!(out, "{value}")?,
            Value::Integer(value) => out.write_str(itoa::Buffer::new().format(*value))?,
            Value::Decimal(digits) => out.write_str(digits.as_str())?,
            Value::Float(value) => write!(out, "{value:e}")?,
            Value::Text(text) => out.write_str(text)?,
            Value::Instant(text) => write!(out, "{text}+00")?,
            Value::Bytes(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        if matches!(self.0, Value::Bytes(_)) { Format::Binary } else { Format::Text }
    }

    to_sql_checked!();
}
