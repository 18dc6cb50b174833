//! The error envelope. A message is a fixed sentence, so it cannot carry a caller's value or a hidden name.

use datagate_core::catalog::Name;
use serde_json::{Value, json};

pub type Result<T> = std::result::Result<T, Refusal>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    InvalidRequest,
    PolicyDenied,
    RateLimited,
    BackendUnavailable,
    InternalError,
}

impl Code {
    pub fn is_server_fault(self) -> bool {
        matches!(self, Self::BackendUnavailable | Self::InternalError)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidRequest => "invalid_request",
            Self::PolicyDenied => "policy_denied",
            Self::RateLimited => "rate_limited",
            Self::BackendUnavailable => "backend_unavailable",
            Self::InternalError => "internal_error",
        }
    }
}

/// A name that did not resolve. The audit log uses it to tell hidden from absent; the caller never sees it.
#[derive(Clone, Debug)]
pub enum Missed {
    Table(String),
    Column {
        tables: Vec<Name>,
        name: String,
    },
    /// The engine no longer has something that the catalog had.
    AtTheEngine,
}

#[derive(Clone, Debug)]
pub struct Refusal(Box<Parts>);

#[derive(Clone, Debug)]
pub struct Parts {
    pub code: Code,
    pub message: &'static str,
    pub at: Option<String>,
    pub hint: Option<String>,
    pub retry_after_secs: Option<u64>,
    /// For the operator alone.
    pub reason: Option<String>,
    pub missed: Option<Missed>,
}

impl std::ops::Deref for Refusal {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Refusal {
    pub fn new(code: Code, message: &'static str) -> Self {
        Self(Box::new(Parts {
            code,
            message,
            at: None,
            hint: None,
            retry_after_secs: None,
            reason: None,
            missed: None,
        }))
    }

    pub fn invalid(message: &'static str) -> Self {
        Self::new(Code::InvalidRequest, message)
    }

    pub fn denied(message: &'static str) -> Self {
        Self::new(Code::PolicyDenied, message)
    }

    pub fn retry_after(message: &'static str, seconds: u64) -> Self {
        let mut refusal = Self::new(Code::RateLimited, message);
        refusal.0.retry_after_secs = Some(seconds);
        refusal
    }

    pub fn no_table(name: &str, hint: Option<String>) -> Self {
        let hint = hint.unwrap_or_else(|| "Call list_tables to see what is available.".to_owned());
        Self::denied("The table is not available.").hint(hint).missed(Missed::Table(name.to_owned()))
    }

    pub fn no_column(name: &str, tables: Vec<Name>, hint: Option<String>) -> Self {
        let hint = hint.unwrap_or_else(|| "Call describe_table to see what is available.".to_owned());
        Self::denied("The column is not available.").hint(hint).missed(Missed::Column { tables, name: name.to_owned() })
    }

    /// Keeps a place that is already known, which is the more exact one.
    pub fn at(mut self, place: impl std::fmt::Display) -> Self {
        self.0.at.get_or_insert_with(|| place.to_string());
        self
    }

    /// Puts the argument that holds the known place before it.
    pub fn within(mut self, outer: impl std::fmt::Display) -> Self {
        self.0.at = Some(self.0.at.as_ref().map_or_else(|| outer.to_string(), |inner| format!("{outer}.{inner}")));
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    pub fn because(mut self, reason: impl Into<String>) -> Self {
        self.0.reason = Some(reason.into());
        self
    }

    pub fn missed(mut self, missed: Missed) -> Self {
        self.0.missed = Some(missed);
        self
    }

    pub fn to_json(&self, request_id: Option<&str>) -> Vec<u8> {
        let retryable = matches!(self.code, Code::RateLimited | Code::BackendUnavailable);
        let optional =
            [("retry_after_secs", json!(self.retry_after_secs)), ("at", json!(self.at)), ("hint", json!(self.hint))];
        let mut text = format!(
            r#"{{"error":{{"code":"{}","message":{},"retryable":{retryable}"#,
            self.code.name(),
            Value::from(self.message)
        );
        text.extend(
            optional.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| format!(r#","{key}":{value}"#)),
        );
        text.push('}');
        text.extend(request_id.map(|id| format!(r#","request_id":"{id}""#)));
        text.push('}');
        text.into_bytes()
    }
}

/// One line for an operator.
impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.at.iter().try_for_each(|at| write!(formatter, "at {at}: "))?;
        formatter.write_str(self.message)?;
        self.hint.iter().try_for_each(|hint| write!(formatter, " {hint}"))
    }
}

/// Offers the nearest of the names, which must all be visible ones.
pub fn suggest<'n>(wanted: &str, names: impl IntoIterator<Item = &'n str>) -> Option<String> {
    const LONGEST_NAME: usize = 128;
    let wanted = wanted.to_lowercase();
    let near = |name: &'n str| {
        let lower = name.to_lowercase();
        let bare = lower.rsplit('.').next().unwrap_or_default();
        let distance = strsim::osa_distance(&wanted, bare).min(strsim::osa_distance(&wanted, &lower));
        (distance <= ((wanted.len() + 1) / 3).min(3)).then_some((distance, name))
    };
    let mut found: Vec<_> = names.into_iter().filter(|_| wanted.len() <= LONGEST_NAME).filter_map(near).collect();
    found.sort_unstable();
    found.dedup();
    let names: Vec<_> = found.iter().take(3).map(|(_, name)| *name).collect();
    (!names.is_empty()).then(|| format!("Did you mean: {}?", names.join(", ")))
}
