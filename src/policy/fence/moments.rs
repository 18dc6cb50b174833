//! The closed list of computed dates that cannot fail, such as `now() - INTERVAL '7 days'`.
//!
//! An engine may compute one only when it meets a row, so one that could overflow would reveal a hidden row.

use datagate_core::tree::{Callee, CastType, Expr, Value};

use super::safe_conditions::value_of;

/// With the longest span, these many steps from the year 1 stay inside PostgreSQL's range. MySQL gives NULL outside its own.
const MOST_STEPS: usize = 4;
const CLOCKS: [&str; 7] =
    ["now", "curdate", "current_date", "current_timestamp", "localtimestamp", "utc_date", "utc_timestamp"];
const UNITS: [&str; 8] = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"];

pub fn is_moment(expr: &Expr) -> bool {
    within_steps(expr, MOST_STEPS)
}

pub fn is_date_text(text: &str) -> bool {
    text.as_bytes().get(4) == Some(&b'-') && text.trim_end_matches('Z').parse::<jiff::civil::DateTime>().is_ok()
}

fn within_steps(expr: &Expr, steps: usize) -> bool {
    let is_earlier_step = |expr: &Expr| steps > 0 && within_steps(expr, steps - 1);
    let is_start = |expr: &Expr| text_of(expr).is_some_and(is_date_text) || is_earlier_step(expr);
    match expr {
        Expr::Keyword(word) => CLOCKS.contains(word),
        Expr::Typed(cast, text) => is_dated(cast) && is_date_text(text),
        Expr::Cast(operand, cast) => is_dated(cast) && is_start(operand),
        Expr::Infix(moment, "+" | "-", span) => is_earlier_step(moment) && is_span(span),
        Expr::Call(call) if call.over.is_none() && call.filter.is_none() => {
            let Callee::Listed(function) = call.callee else { return false };
            match (function.name, call.arguments.as_slice()) {
                (name, []) => CLOCKS.contains(&name),
                ("date_trunc", [unit, moment]) => {
                    text_of(unit).is_some_and(|unit| UNITS.contains(&unit)) && is_earlier_step(moment)
                }
                ("date_add" | "date_sub", [start, span]) => steps > 0 && is_start(start) && is_span(span),
                ("date" | "datetime", [Expr::Literal(Value::Text(start)), modifiers @ ..]) => {
                    (start == "now" || is_date_text(start)) && modifiers.iter().all(is_modifier)
                }
                ("date", [moment]) => is_earlier_step(moment),
                _ => false,
            }
        }
        _ => false,
    }
}

/// A literal is read before any row is. A parameter that is used as text elsewhere would be converted later.
fn text_of(expr: &Expr) -> Option<&str> {
    if let Expr::Literal(Value::Text(text)) = expr { Some(text) } else { None }
}

fn is_dated(cast: &CastType) -> bool {
    matches!(cast, CastType::Listed { name: "date" | "datetime" | "timestamp" | "timestamptz", dimensions: 0, .. })
}

/// SQLite's. It gives NULL for a wrong one, but can fail on `localtime`.
fn is_modifier(expr: &Expr) -> bool {
    text_of(expr).is_some_and(|text| text.starts_with("start of ") || is_written_span(text))
}

fn is_span(expr: &Expr) -> bool {
    let is_counted = |amount: &Expr, unit: &str| match value_of(amount) {
        Some(Value::Integer(count)) => is_short(*count, unit),
        Some(Value::Text(count)) => count.parse().is_ok_and(|count| is_short(count, unit)),
        _ => false,
    };
    match expr {
        Expr::Interval(amount, Some(unit)) => is_counted(amount, unit),
        Expr::Interval(text, None) | Expr::Cast(text, CastType::Listed { name: "interval", dimensions: 0, .. }) => {
            text_of(text).is_some_and(is_written_span)
        }
        Expr::Literal(Value::Integer(days)) => is_short(*days, "day"),
        _ => false,
    }
}

fn is_written_span(text: &str) -> bool {
    let Some((count, unit)) = text.split_once(' ') else { return false };
    count.parse().is_ok_and(|count| is_short(count, unit.to_ascii_lowercase().trim_end_matches('s')))
}

/// Each is under a thousand years.
fn is_short(count: i64, unit: &str) -> bool {
    UNITS.contains(&unit) && count.unsigned_abs() < if matches!(unit, "year" | "quarter") { 1000 } else { 10_000 }
}
