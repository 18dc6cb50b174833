//! Masks, as expressions that the engine computes before any of a caller's.

use datagate_core::catalog::Kind;
use datagate_core::dialect::Idiom;
use datagate_core::semantics::ValueRules;
use datagate_core::tree::{ColumnRef, Expr, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mask {
    Redact,
    Last4,
    Email,
    Hash,
}

impl Mask {
    pub fn name(self) -> &'static str {
        match self {
            Self::Redact => "redact",
            Self::Last4 => "last4",
            Self::Email => "email",
            Self::Hash => "hash",
        }
    }

    pub(super) fn over(self, column: ColumnRef, hash_key: &str, values: &ValueRules) -> Expr {
        let kind = column.column().data_type.kind;
        let spelling = match kind {
            _ if kind == Kind::Bytes || (values.prints_as_bytes)(&column.column().data_type) => Idiom::BytesAsText,
            _ if kind.is_text() => Idiom::StoredText,
            _ => Idiom::AsText,
        };
        let raw = Expr::Column(column);
        let text = Expr::Idiom(spelling, vec![raw.clone()]);
        let ascii = match self {
            Self::Last4 => return Expr::Idiom(Idiom::MaskLast4, vec![text]),
            Self::Email => return Expr::Idiom(Idiom::MaskEmail, vec![text]),
            Self::Redact => Expr::Idiom(Idiom::MaskRedact, vec![raw.clone()]),
            Self::Hash => Expr::Idiom(Idiom::MaskHash, vec![text, Expr::Bound(Value::Text(hash_key.to_owned()))]),
        };
        if kind.is_text() { Expr::Idiom(Idiom::CollatedAs, vec![ascii, raw]) } else { ascii }
    }
}
