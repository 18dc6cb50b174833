//! An engine's rows and a reply's rows, in one form so that they can be compared.

use serde_json::Value;

use super::database::Rows;

/// One spelling for a value, whether it came as the engine's text or as JSON.
fn canonical(text: &str) -> String {
    match (text, text.parse::<f64>(), serde_json::from_str::<Value>(text)) {
        ("t" | "true", ..) => "1".to_owned(),
        ("f" | "false", ..) => "0".to_owned(),
        _ if let Ok(whole) = text.parse::<i128>() => whole.to_string(),
        (_, Ok(number), _) if number.fract() == 0.0 && number.abs() < 1e15 => (number as i64).to_string(),
        // Engines print fractions to fewer digits than they send in binary.
        (_, Ok(number), _) => format!("{:e}", number as f32 + 0.0),
        (.., Ok(json @ (Value::Array(_) | Value::Object(_)))) => json.to_string(),
        _ if text.len() >= 19 && text.as_bytes()[10] == b'T' => text.replacen('T', " ", 1).replace('Z', "+00"),
        _ => text.to_owned(),
    }
}

pub fn as_engine_rows(rows: &Rows) -> Rows {
    rows.iter().map(|row| row.iter().map(|cell| cell.as_deref().map(canonical)).collect()).collect()
}

pub fn as_reply_rows(reply: &Value) -> Rows {
    let text = |cell: &Value| (!cell.is_null()).then(|| cell.as_str().map_or_else(|| cell.to_string(), Into::into));
    as_engine_rows(
        &reply["rows"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|row| row.as_array().unwrap().iter().map(text).collect())
            .collect(),
    )
}
