//! PostgreSQL's errors, by SQLSTATE.

use datagate_core::error::{Error, Fault};

pub fn classify(error: &tokio_postgres::Error) -> Error {
    let Some(code) = error.code().map(|state| state.code()) else {
        return Error::with_causes(Fault::ConnectionLost, error);
    };
    let fault = match code {
        "22012" => Fault::DivisionByZero,
        "22003" | "22008" | "22015" | "2201E" | "2201F" => Fault::OutOfRange,
        "21000" => Fault::Cardinality,
        "42803" | "42P10" => Fault::Grouping,
        "42P20" | "22013" => Fault::Window,
        "42P19" => Fault::Recursion,
        "42883" | "42725" | "42809" => Fault::Arguments,
        "42804" | "42846" | "42P18" | "42P08" => Fault::TypeMismatch,
        "42P21" | "42P22" => Fault::Collation,
        "42P01" | "42703" | "3F000" => Fault::SchemaChanged,
        "42501" | "25006" => Fault::NotPermitted,
        "57014" | "55P03" => Fault::Timeout,
        // A replica's conflict with recovery, a deadlock, or an unpopulated materialized view.
        "40001" | "40P01" | "55000" => Fault::Unavailable,
        _ => match code.get(..2).unwrap_or_default() {
            "22" => Fault::InvalidValue,
            "42" | "0A" => Fault::Unsupported,
            "53" | "54" => Fault::TooComplex,
            "08" | "57" => Fault::ConnectionLost,
            _ => Fault::Other,
        },
    };
    Error { advice: advice(code), ..Error::new(fault, format!("PostgreSQL: SQLSTATE {code}")) }
}

fn advice(code: &str) -> Option<&'static str> {
    Some(match code {
        "42883" => {
            "Often: round(x::numeric, 2) for a float; ::text for an enum or UUID; (x ->> 'k')::numeric for a sum."
        }
        "42601" => "INTERVAL takes only a literal: write $1::interval, or n * interval '1 day'.",
        _ => return None,
    })
}
