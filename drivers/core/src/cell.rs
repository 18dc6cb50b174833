//! One value of a result, borrowed from the driver's buffer, and its exact JSON spelling.

use serde_json::value::RawValue;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    /// A number in the engine's own digits, or a word such as `NaN`.
    Decimal(&'a str),
    Float32(f32),
    Float64(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// Written as text if it turns out not to be JSON.
    Json(&'a str),
}

const LARGEST_EXACT_INTEGER: u64 = 1 << 53;
const EXACT_DIGITS: usize = 15;

impl Cell<'_> {
    pub fn write_json(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Boolean(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Integer(value) => {
                write_digits(out, itoa::Buffer::new().format(value), value.unsigned_abs() <= LARGEST_EXACT_INTEGER);
            }
            Self::Decimal(digits) => write_digits(out, digits, fits_a_double(digits)),
            // Writing to a vector cannot fail.
            Self::Float32(value) if value.is_finite() => drop(serde_json::to_writer(out, &value)),
            Self::Float64(value) if value.is_finite() => drop(serde_json::to_writer(out, &value)),
            Self::Float32(value) => Self::Float64(value.into()).write_json(out),
            Self::Float64(value) if value.is_nan() => write_json_string(out, "NaN"),
            Self::Float64(value) => write_json_string(out, if value > 0.0 { "Infinity" } else { "-Infinity" }),
            Self::Text(text) => write_json_string(out, text),
            Self::Bytes(bytes) => {
                out.extend_from_slice(br#""\\x"#);
                out.extend(hex_digits(bytes));
                out.push(b'"');
            }
            Self::Json(text) if serde_json::from_str::<&RawValue>(text).is_ok() => write_compact(out, text),
            Self::Json(text) => write_json_string(out, text),
        }
    }

    /// The fewest bytes that any spelling of it takes.
    pub fn least_size(self) -> usize {
        match self {
            Self::Text(text) | Self::Decimal(text) => text.len(),
            Self::Bytes(bytes) => bytes.len() * 2,
            _ => 1,
        }
    }
}

pub fn write_json_string(out: &mut Vec<u8>, text: &str) {
    // Writing to a vector cannot fail.
    drop(serde_json::to_writer(out, text));
}

pub fn hex_digits(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

pub fn hex(bytes: &[u8]) -> String {
    hex_digits(bytes).map(char::from).collect()
}

pub fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let pairs = digits.as_bytes().chunks(2);
    pairs.map(|pair| u8::try_from(digit(pair[0])? * 16 + digit(*pair.get(1)?)?).ok()).collect()
}

fn write_digits(out: &mut Vec<u8>, digits: &str, as_number: bool) {
    if as_number { out.extend_from_slice(digits.as_bytes()) } else { write_json_string(out, digits) }
}

/// Whether the text is a JSON number that a client parsing doubles reads back unchanged.
fn fits_a_double(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || (whole.len() > 1 && whole.starts_with('0')) {
        return false;
    }
    match (whole, fraction.trim_end_matches('0')) {
        (_, "") => whole.parse::<u64>().is_ok_and(|integer| integer <= LARGEST_EXACT_INTEGER),
        ("0", fraction) => fraction.len() < 300 && fraction.trim_start_matches('0').len() <= EXACT_DIGITS,
        (_, fraction) => whole.len() + fraction.len() <= EXACT_DIGITS,
    }
}

/// Drops the white space between tokens, and leaves every number and string as it was stored.
fn write_compact(out: &mut Vec<u8>, json: &str) {
    let (mut in_string, mut escaped) = (false, false);
    for byte in json.bytes() {
        if in_string || !byte.is_ascii_whitespace() {
            out.push(byte);
        }
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
}
