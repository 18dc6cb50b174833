//! A caller's text as a value of a column's type. What does not fit is refused, never coerced.

use datagate_core::catalog::Kind;
use datagate_core::cell::from_hex;
use datagate_core::semantics::ValueRules;
use datagate_core::tree::{Digits, Value};
use jiff::civil::{Date, DateTime};

use crate::reply::{Refusal, Result};

#[derive(Clone, Copy)]
pub struct Target<'t> {
    pub kind: Kind,
    pub enum_values: &'t [String],
    pub rules: &'t ValueRules,
}

pub fn boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

pub fn number(text: &str) -> Option<Value> {
    let text = text.trim();
    let decimal = || Digits::parse(text).filter(|digits| digits.to_f64().is_finite()).map(Value::Decimal);
    text.parse().ok().map(Value::Integer).or_else(decimal)
}

/// A number written as JSON would write it, which `007` and `+1` are not.
pub fn plain_number(text: &str) -> Option<Value> {
    number(text).filter(|_| text.parse::<serde_json::Number>().is_ok())
}

fn integer(text: &str) -> Option<Value> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    number(whole).filter(|_| fraction.bytes().all(|digit| digit == b'0') && !whole.contains(['e', 'E']))
}

pub fn bytes(text: &str) -> Option<Vec<u8>> {
    from_hex(text.strip_prefix("\\x")?)
}

pub fn bare_date(text: &str) -> Option<Date> {
    Some(text.trim()).filter(|text| text.len() == 10 && text.as_bytes()[4] == b'-')?.parse().ok()
}

/// A date and time, and whether it came with an offset and is now in UTC.
fn moment(text: &str) -> Option<(DateTime, bool)> {
    let text = Some(text.trim()).filter(|text| text.as_bytes().get(4) == Some(&b'-') && !text.contains('['))?;
    let (moment, is_zoned) = match text.parse::<jiff::Timestamp>() {
        Ok(instant) => (jiff::tz::Offset::UTC.to_datetime(instant), true),
        Err(_) => (text.parse().ok()?, false),
    };
    (moment.year() > 0 && moment.subsec_nanosecond() % 1000 == 0).then_some((moment, is_zoned))
}

pub fn is_date(text: &str) -> bool {
    moment(text).is_some()
}

fn is_time(text: &str) -> bool {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let parts: Vec<_> = clock.strip_prefix('-').unwrap_or(clock).split(':').collect();
    let below = |part: &str, limit: u32| {
        part.bytes().all(|byte| byte.is_ascii_digit()) && part.parse::<u32>().is_ok_and(|number| number < limit)
    };
    (parts.len() == 3 || (parts.len() == 2 && clock == text))
        && below(parts[0], 839)
        && parts[1..].iter().all(|part| below(part, 60))
        && fraction.trim_end_matches('0').len() <= 6
        && below(fraction, 1_000_000)
}

fn uuid(text: &str) -> Option<Value> {
    let digits = text.trim().replace('-', "").to_ascii_lowercase();
    from_hex(&digits).filter(|bytes| bytes.len() == 16)?;
    Some(Value::Text([&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")))
}

impl Target<'_> {
    pub fn convert(self, text: &str) -> Result<Value> {
        let as_text = || Value::Text(text.to_owned());
        if self.is_special(text) {
            return Ok(as_text());
        }
        let float = || number(text).and_then(|_| text.trim().parse::<f64>().ok());
        let (value, expected) = match self.kind {
            Kind::Integer => (integer(text), "a whole number"),
            Kind::Flag => {
                let bits = || {
                    bytes(text)
                        .filter(|bytes| bytes.len() < 8)
                        .map(|bytes| bytes.iter().fold(0, |all, byte| all << 8 | i64::from(*byte)))
                };
                (
                    integer(text).or_else(|| boolean(text).map(i64::from).or_else(bits).map(Value::Integer)),
                    "true, false or a whole number",
                )
            }
            Kind::Decimal => (number(text), "a number"),
            Kind::Float32 => (
                float()
                    .map(|wide| wide as f32)
                    .filter(|narrow| narrow.is_finite())
                    .map(|narrow| Value::Float(narrow.into())),
                "a number",
            ),
            Kind::Float64 => (float().map(Value::Float), "a number"),
            Kind::Boolean => (boolean(text).map(Value::Boolean), "true or false"),
            Kind::Date | Kind::Timestamp | Kind::ZonedTimestamp => return self.dated(text),
            Kind::Time => {
                let seconds = if text.matches(':').count() == 1 { ":00" } else { "" };
                let padding = if text.find(':') == Some(1) { "0" } else { "" };
                (is_time(text).then(|| Value::Text(format!("{padding}{text}{seconds}"))), "a time, such as 09:30:00")
            }
            Kind::Uuid => (uuid(text), "a UUID"),
            Kind::Bytes => (bytes(text).map(Value::Bytes), r"bytes, such as \x00ff"),
            Kind::Enum => {
                let found = crate::policy::pick(text, self.enum_values.iter(), |value| value)
                    .map(|value| Value::Text(value.clone()));
                return found.ok_or_else(|| misfit(&format!("one of: {}", self.enum_values.join(", "))));
            }
            Kind::Untyped => (plain_number(text).or_else(|| Some(as_text())), ""),
            Kind::Text | Kind::Json | Kind::Array | Kind::Other => (Some(as_text()), ""),
        };
        value.ok_or_else(|| misfit(expected))
    }

    fn is_special(self, text: &str) -> bool {
        match self.kind {
            Kind::Decimal | Kind::Float32 | Kind::Float64 => self.rules.special_numbers.contains(&text),
            kind => kind.is_dated() && self.rules.special_dates.contains(&text),
        }
    }

    fn dated(self, text: &str) -> Result<Value> {
        let (moment, is_zoned) =
            moment(text).ok_or_else(|| misfit("a date or timestamp, such as 2025-01-31 or 2025-01-31T09:30:00"))?;
        let spelt = moment.to_string().replace('T', " ");
        match self.kind {
            _ if self.rules.has_untyped_dates => Ok(Value::Text(spelt)),
            Kind::ZonedTimestamp => Ok(Value::Instant(spelt)),
            _ if is_zoned => Err(misfit("a value without Z or an offset, because it stores no time zone")),
            Kind::Date if moment.time() != jiff::civil::Time::MIN => Err(misfit("a date without a time")),
            Kind::Date => Ok(Value::Text(moment.date().to_string())),
            _ => Ok(Value::Text(spelt)),
        }
    }
}

fn misfit(expected: &str) -> Refusal {
    Refusal::invalid("The value is not of the expected type.").hint(format!("It takes {expected}."))
}
