//! One fixed sentence for each kind of engine error. The engine's own words could quote hidden data.

use datagate_core::error::{Error, Fault};

use super::{Code, Missed, Refusal};

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        use Code::{BackendUnavailable, InternalError, InvalidRequest, PolicyDenied};
        let (code, message) = match error.fault {
            Fault::Unavailable | Fault::ConnectionLost => {
                (BackendUnavailable, "The database is not reachable right now.")
            }
            Fault::Busy => (BackendUnavailable, "The database is busy. Try again shortly."),
            Fault::SchemaChanged => (BackendUnavailable, "The schema changed while the call ran. Try again."),
            Fault::Timeout => {
                (PolicyDenied, "The call ran past its time limit and was stopped. Narrow it with filters.")
            }
            Fault::TooLarge => {
                (PolicyDenied, "A value is larger than a reply may be. Leave its column out, or read part of it.")
            }
            Fault::NotPermitted => (PolicyDenied, "The database account may not read this."),
            Fault::TooComplex => {
                (PolicyDenied, "The request needs more memory or depth than the database allows. Simplify it.")
            }
            Fault::Shortened => {
                (PolicyDenied, "The database cut a value short, so the answer is withheld. Combine fewer rows.")
            }
            Fault::DivisionByZero => (InvalidRequest, "Division by zero. Guard the divisor with NULLIF(x, 0)."),
            Fault::OutOfRange => (InvalidRequest, "A number or date is out of range for its type or function."),
            Fault::InvalidValue => {
                (InvalidRequest, "A value cannot be read as its type, or is a malformed pattern, format or JSON text.")
            }
            Fault::TypeMismatch => (InvalidRequest, "Types do not match. Add a cast."),
            Fault::Collation => {
                (InvalidRequest, "Texts with different collations or character sets are compared. Add COLLATE.")
            }
            Fault::Grouping => (
                InvalidRequest,
                "A column is neither grouped nor aggregated, an aggregate is misplaced, or a DISTINCT query is ordered by something it does not select.",
            ),
            Fault::Window => (InvalidRequest, "A window function or its frame is misplaced or invalid."),
            Fault::Cardinality => (InvalidRequest, "A subquery returns more rows or columns than its place allows."),
            Fault::Arguments => (
                InvalidRequest,
                "No function or operator takes arguments of these types or this number. Check them, or add a cast.",
            ),
            Fault::Recursion => {
                (InvalidRequest, "A recursive CTE is malformed, or recurses further than the database allows.")
            }
            Fault::Unsupported => {
                (InvalidRequest, "This database does not accept the query as it is written. Check its dialect.")
            }
            Fault::WrongKeyType => (InvalidRequest, "The key holds another type of value. TYPE tells which."),
            Fault::Other => (InternalError, "The database could not answer."),
        };
        let refusal = Self::new(code, message).because(error.detail);
        match (error.fault, error.advice) {
            (Fault::SchemaChanged, _) => refusal.missed(Missed::AtTheEngine),
            (Fault::Unavailable, _) => {
                refusal.hint("If this lasts, the operator can run `datagate check` for the cause.")
            }
            (_, Some(advice)) => refusal.hint(advice),
            (_, None) => refusal,
        }
    }
}
