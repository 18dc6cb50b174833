//! Why a driver gave no answer.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub fault: Fault,
    /// For the operator. It never holds a secret or a caller's value, so a failed query gives only the engine's code.
    pub detail: String,
    /// For the caller: the usual causes of this code on this engine.
    pub advice: Option<&'static str>,
}

/// An engine's error, by kind. The gateway has one fixed sentence for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unavailable,
    /// The connection died; a new one may work.
    ConnectionLost,
    /// No connection came free, or a writer holds the file.
    Busy,
    Timeout,
    /// A value is larger than a reply may be.
    TooLarge,
    /// A table or column is no longer as the catalog had it.
    SchemaChanged,
    NotPermitted,
    /// The engine ran out of memory, disk or depth.
    TooComplex,
    /// The engine cut a value short.
    Shortened,
    DivisionByZero,
    OutOfRange,
    InvalidValue,
    TypeMismatch,
    Collation,
    Grouping,
    Window,
    Cardinality,
    Arguments,
    Recursion,
    Unsupported,
    WrongKeyType,
    Other,
}

impl Error {
    pub fn new(fault: Fault, detail: impl fmt::Display) -> Self {
        Self { fault, detail: detail.to_string(), advice: None }
    }

    pub fn unavailable(detail: impl fmt::Display) -> Self {
        Self::new(Fault::Unavailable, detail)
    }

    /// For errors met while connecting, whose real cause is often only in their sources.
    pub fn with_causes(fault: Fault, error: &dyn std::error::Error) -> Self {
        let mut detail = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
            if !detail.contains(&cause) {
                detail = format!("{detail}: {cause}");
            }
        }
        Self::new(fault, detail)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}
