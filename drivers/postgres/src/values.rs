//! PostgreSQL's binary values, as cells. A type that is not read here is asked for as text.

use datagate_core::cell::{Cell, hex_digits};
use datagate_core::iso8601::{write_date, write_time};
use tokio_postgres::types::{FromSql, Kind, Type};

/// A value's bytes, whatever its type.
pub struct Raw<'a>(pub &'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
enum Scalar {
    Boolean,
    Integer,
    Oid,
    Float,
    Numeric,
    Text,
    Bytes,
    Json,
    Jsonb,
    Uuid,
    Date,
    Time,
    Timestamp { zoned: bool },
}

#[derive(Clone, Copy)]
pub struct Decoder {
    scalar: Scalar,
    array: bool,
}

const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

impl Decoder {
    pub fn of(column: &Type) -> Option<Self> {
        let (element, array) = match column.kind() {
            Kind::Array(element) => (element, true),
            _ => (column, false),
        };
        let scalar = match *element {
            Type::BOOL => Scalar::Boolean,
            Type::INT2 | Type::INT4 | Type::INT8 => Scalar::Integer,
            Type::OID => Scalar::Oid,
            Type::FLOAT4 | Type::FLOAT8 => Scalar::Float,
            Type::NUMERIC => Scalar::Numeric,
            Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME | Type::UNKNOWN => Scalar::Text,
            Type::BYTEA => Scalar::Bytes,
            Type::JSON => Scalar::Json,
            Type::JSONB => Scalar::Jsonb,
            Type::UUID => Scalar::Uuid,
            Type::DATE => Scalar::Date,
            Type::TIME => Scalar::Time,
            Type::TIMESTAMP => Scalar::Timestamp { zoned: false },
            Type::TIMESTAMPTZ => Scalar::Timestamp { zoned: true },
            _ => return None,
        };
        Some(Self { scalar, array })
    }

    /// Nothing if the bytes are not a value of the type.
    pub fn cell<'a>(self, bytes: &'a [u8], text: &'a mut String) -> Option<Cell<'a>> {
        if !self.array {
            return self.scalar.cell(bytes, text);
        }
        let mut rest = bytes;
        let [dimensions, _has_nulls, _element] =
            [take(&mut rest)?, take(&mut rest)?, take(&mut rest)?].map(i32::from_be_bytes);
        let length =
            |_| take::<4>(&mut rest).zip(take::<4>(&mut rest)).map(|(length, _lower_bound)| i32::from_be_bytes(length));
        let lengths = (0..dimensions).map(length).collect::<Option<Vec<_>>>()?;
        let mut json = vec![];
        self.scalar.write_array(if lengths.is_empty() { &[0] } else { &lengths }, &mut rest, &mut json, text)?;
        *text = String::from_utf8(json).ok()?;
        Some(Cell::Json(text))
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn integer(bytes: &[u8]) -> Option<i64> {
    match *bytes {
        [a, b] => Some(i16::from_be_bytes([a, b]).into()),
        [a, b, c, d] => Some(i32::from_be_bytes([a, b, c, d]).into()),
        _ => bytes.try_into().ok().map(i64::from_be_bytes),
    }
}

impl Scalar {
    fn cell<'a>(self, bytes: &'a [u8], text: &'a mut String) -> Option<Cell<'a>> {
        text.clear();
        match self {
            Self::Boolean => return Some(Cell::Boolean(bytes != [0])),
            Self::Integer => return integer(bytes).map(Cell::Integer),
            Self::Oid => return Some(Cell::Integer(u32::from_be_bytes(bytes.try_into().ok()?).into())),
            Self::Float if bytes.len() == 4 => return Some(Cell::Float32(f32::from_be_bytes(bytes.try_into().ok()?))),
            Self::Float => return Some(Cell::Float64(f64::from_be_bytes(bytes.try_into().ok()?))),
            Self::Numeric => return write_numeric(text, bytes).map(|()| Cell::Decimal(text)),
            Self::Text => return std::str::from_utf8(bytes).ok().map(Cell::Text),
            Self::Bytes => return Some(Cell::Bytes(bytes)),
            Self::Json => return std::str::from_utf8(bytes).ok().map(Cell::Json),
            Self::Jsonb => return std::str::from_utf8(bytes.strip_prefix(&[1])?).ok().map(Cell::Json),
            Self::Uuid => {
                for (at, digit) in hex_digits(bytes).enumerate() {
                    text.extend([8, 12, 16, 20].contains(&at).then_some('-').into_iter().chain([char::from(digit)]));
                }
            }
            Self::Time => write_time_of_day(text, integer(bytes)?),
            Self::Date | Self::Timestamp { .. } if let Some(word) = infinity(bytes) => text.push_str(word),
            Self::Date => write_day(text, integer(bytes)?)?,
            Self::Timestamp { zoned } => {
                let moment = integer(bytes)?;
                write_day(text, moment.div_euclid(MICROSECONDS_A_DAY))?;
                text.push('T');
                write_time_of_day(text, moment.rem_euclid(MICROSECONDS_A_DAY));
                text.extend(zoned.then_some('Z'));
            }
        }
        Some(Cell::Text(text))
    }

    fn write_array(self, lengths: &[i32], rest: &mut &[u8], json: &mut Vec<u8>, text: &mut String) -> Option<()> {
        let Some((&length, inner)) = lengths.split_first() else {
            match usize::try_from(i32::from_be_bytes(take(rest)?)) {
                Ok(size) => self.cell(rest.split_off(..size)?, text)?.write_json(json),
                Err(_) => Cell::Null.write_json(json),
            }
            return Some(());
        };
        json.push(b'[');
        for at in 0..length {
            json.extend((at > 0).then_some(b','));
            self.write_array(inner, rest, json, text)?;
        }
        json.push(b']');
        Some(())
    }
}

/// The largest and the least integer of either width.
fn infinity(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x7f, rest @ ..] if rest.iter().all(|byte| *byte == 0xff) => Some("infinity"),
        [0x80, rest @ ..] if rest.iter().all(|byte| *byte == 0) => Some("-infinity"),
        _ => None,
    }
}

/// Days count from 2000-01-01. The calendar repeats every 400 years, which brings any date into jiff's range.
fn write_day(text: &mut String, days: i64) -> Option<()> {
    const DAYS_A_CYCLE: i64 = 146_097;
    let into_cycle = jiff::SignedDuration::from_hours(days.rem_euclid(DAYS_A_CYCLE) * 24);
    let date = jiff::civil::date(2000, 1, 1).checked_add(into_cycle).ok()?;
    write_date(
        text,
        i64::from(date.year()) + days.div_euclid(DAYS_A_CYCLE) * 400,
        date.month().unsigned_abs(),
        date.day().unsigned_abs(),
    );
    Some(())
}

fn write_time_of_day(text: &mut String, microseconds: i64) {
    let microseconds = microseconds.unsigned_abs();
    write_time(text, microseconds / 1_000_000, (microseconds % 1_000_000) as u32);
}

/// A header of count, weight, sign and scale, then digits in base 10,000.
fn write_numeric(text: &mut String, mut bytes: &[u8]) -> Option<()> {
    let [_count, weight, sign, scale] =
        [take(&mut bytes)?, take(&mut bytes)?, take(&mut bytes)?, take(&mut bytes)?].map(u16::from_be_bytes);
    text.push_str(match sign {
        0x4000 => "-",
        0xC000 => "NaN",
        0xD000 => "Infinity",
        0xF000 => "-Infinity",
        _ => "",
    });
    if sign > 0x4000 {
        return Some(());
    }
    let (weight, groups) = (i32::from(weight.cast_signed()), bytes.as_chunks::<2>().0);
    let group =
        |at: i32| usize::try_from(at).ok().and_then(|at| groups.get(at)).map_or(0, |pair| u16::from_be_bytes(*pair));
    let digits = |at: i32| [1000, 100, 10, 1].map(|unit| char::from(b'0' + (group(at) / unit % 10) as u8));
    text.push_str(itoa::Buffer::new().format(if weight < 0 { 0 } else { group(0) }));
    text.extend((1..=weight).flat_map(digits));
    if scale > 0 {
        text.push('.');
        text.extend((weight + 1..).flat_map(digits).take(scale.into()));
    }
    Some(())
}
