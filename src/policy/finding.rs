//! What the operator is told about a policy.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The policy does not do what it says, so something was withheld.
    Error,
    Warning,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub severity: Severity,
    pub text: String,
}

impl Finding {
    pub fn error(text: String) -> Self {
        Self { severity: Severity::Error, text }
    }

    pub fn warning(text: String) -> Self {
        Self { severity: Severity::Warning, text }
    }
}
