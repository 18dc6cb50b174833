//! One caller's rules for one datasource, as the configuration states them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use datagate_core::driver::Bounds;
use serde::Deserialize;

use super::{ColumnPattern, KeyPattern, Mask, TablePattern};
use crate::bind::Statement;
use crate::bind::structured::{Filter, Operator};

/// A caller's values for the `var` of row filters.
pub type Variables = BTreeMap<String, Vec<String>>;

#[derive(Clone, Default)]
pub struct Rules {
    pub allow: Vec<TablePattern>,
    pub deny: Vec<TablePattern>,
    pub deny_columns: Vec<ColumnPattern>,
    pub mask_columns: Vec<(ColumnPattern, Mask)>,
    pub show_secret_columns: bool,
    pub tables: Vec<(TablePattern, TableRules)>,
    pub sql: bool,
    pub explain: bool,
    /// Each is a name, after its schema if it has one.
    pub allow_functions: Vec<Arc<[String]>>,
    pub queries: Vec<Arc<SavedQuery>>,
    pub allow_keys: Vec<KeyPattern>,
    pub deny_keys: Vec<KeyPattern>,
    pub limits: Limits,
    pub text_search_config: Option<String>,
    /// Derived from `DATAGATE_HASH_KEY`; the key itself never reaches a database.
    pub hash_key: String,
}

impl Rules {
    pub fn exposes_anything(&self) -> bool {
        !(self.allow.is_empty() && self.tables.is_empty() && self.allow_keys.is_empty())
    }

    /// The error holds the rule that denies the key, if it is not merely left out.
    pub fn pattern_showing(&self, key: &[u8]) -> Result<&KeyPattern, Option<&KeyPattern>> {
        let allowing = self.allow_keys.iter().find(|pattern| pattern.matches(key)).ok_or(None)?;
        self.deny_keys.iter().find(|pattern| pattern.matches(key)).map_or(Ok(allowing), |rule| Err(Some(rule)))
    }

    /// Every pattern that can name a schema.
    pub fn table_patterns(&self) -> impl Iterator<Item = &TablePattern> {
        let columns = self.deny_columns.iter().chain(self.mask_columns.iter().map(|(pattern, _)| pattern));
        let references = self.tables.iter().flat_map(|(_, rules)| rules.references.values());
        let named = self.tables.iter().map(|(pattern, _)| pattern);
        self.allow.iter().chain(&self.deny).chain(named).chain(columns.chain(references).map(|pattern| &pattern.table))
    }
}

#[derive(Clone, Default)]
pub struct TableRules {
    pub columns: Option<Vec<String>>,
    pub show_columns: Vec<String>,
    pub mask: BTreeMap<String, Mask>,
    pub row_filter: Vec<Filter>,
    pub filter_operators: BTreeMap<String, Arc<[Operator]>>,
    pub references: BTreeMap<String, ColumnPattern>,
    pub description: Option<String>,
}

impl TableRules {
    pub fn restricts(&self) -> bool {
        self.columns.is_some()
            || !(self.mask.is_empty() && self.row_filter.is_empty() && self.filter_operators.is_empty())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub default_rows: usize,
    pub max_rows: usize,
    pub max_complexity: usize,
    pub max_output_bytes: usize,
    pub on_overflow: Overflow,
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            default_rows: 100,
            max_rows: 1000,
            max_complexity: 100,
            max_output_bytes: 65536,
            on_overflow: Overflow::Refuse,
            timeout: Duration::from_secs(30),
        }
    }
}

impl Limits {
    pub fn bounds(&self, rows: usize) -> Bounds {
        Bounds { timeout: self.timeout, rows, bytes: self.max_output_bytes }
    }

    pub fn rows(&self, asked: Option<usize>) -> usize {
        asked.unwrap_or(self.default_rows).min(self.max_rows)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Overflow {
    Refuse,
    Truncate,
}

pub struct SavedQuery {
    pub name: String,
    pub description: String,
    pub statement: Statement,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ParameterType,
    pub description: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ParameterType {
    #[serde(alias = "text")]
    String,
    Integer,
    #[serde(alias = "decimal", alias = "float")]
    Number,
    Boolean,
    Date,
    Timestamp,
}

impl SavedQuery {
    pub fn cannot_run(&self, cause: &dyn std::fmt::Display) -> String {
        format!("saved query {} cannot run: {cause}", self.name)
    }
}
