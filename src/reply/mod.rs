//! What a caller gets back: a bounded table, or a refusal.

pub mod document;
mod faults;
mod markdown;
mod refusal;
mod table;

pub use refusal::{Code, Missed, Refusal, Result, suggest};
pub use table::{Heading, Page, TableWriter};

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Markdown,
}

/// A successful call's text.
pub struct Answer {
    pub text: Vec<u8>,
    pub rows: usize,
}
