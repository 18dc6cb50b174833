//! SQLite's errors, by kind.

use datagate_core::error::{Error, Fault};
use rusqlite::ErrorCode;

/// Most mistakes share one code, so only the message tells them apart.
const MESSAGES: [(&str, Fault); 18] = [
    ("no such table", Fault::SchemaChanged),
    ("no such column", Fault::SchemaChanged),
    ("integer overflow", Fault::OutOfRange),
    ("JSON", Fault::InvalidValue),
    ("ESCAPE", Fault::InvalidValue),
    ("wrong number of arguments", Fault::Arguments),
    ("no such function", Fault::Arguments),
    ("window", Fault::Window),
    ("frame", Fault::Window),
    ("aggregate", Fault::Grouping),
    ("sub-select returns", Fault::Cardinality),
    ("row value misused", Fault::Cardinality),
    ("same number of", Fault::Cardinality),
    ("recursive", Fault::Recursion),
    ("circular reference", Fault::Recursion),
    ("too ", Fault::TooComplex),
    ("does not match any column", Fault::Unsupported),
    ("syntax error", Fault::Unsupported),
];

pub fn classify(error: rusqlite::Error) -> Error {
    let (failure, message) = match &error {
        rusqlite::Error::SqliteFailure(failure, message) => (failure, message.as_deref().unwrap_or_default()),
        rusqlite::Error::SqlInputError { error, msg, .. } => (error, msg.as_str()),
        _ => return Error::new(Fault::Other, "SQLite gave a value that the driver could not read"),
    };
    let fault = match failure.code {
        ErrorCode::OperationInterrupted => Fault::Timeout,
        ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => Fault::Busy,
        ErrorCode::TooBig => Fault::TooLarge,
        ErrorCode::OutOfMemory | ErrorCode::DiskFull => Fault::TooComplex,
        ErrorCode::TypeMismatch => Fault::TypeMismatch,
        ErrorCode::SchemaChanged => Fault::SchemaChanged,
        ErrorCode::AuthorizationForStatementDenied => Fault::NotPermitted,
        ErrorCode::Unknown => {
            MESSAGES.iter().find(|(words, _)| message.contains(words)).map_or(Fault::Other, |(_, fault)| *fault)
        }
        _ => Fault::ConnectionLost,
    };
    Error::new(fault, format!("SQLite: {failure}"))
}
