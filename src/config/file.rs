//! The shape of the TOML file, and errors that name the file, line and key.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroU32;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::{Named, Result};
use crate::policy::{ColumnPattern, KeyPattern, Mask, Overflow, Parameter, TablePattern};
use crate::reply::Format;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub profile: Option<Spanned<String>>,
    pub output_format: Option<Format>,
    pub datasources: Named<DatasourceEntry>,
    pub policy: Option<PolicyEntry>,
    pub profiles: Named<Profile>,
    pub clients: Named<Client>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub policy: PolicyEntry,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatasourceEntry {
    pub url: Option<Spanned<String>>,
    pub description: Option<String>,
    #[serde(rename = "type")]
    pub engine: Option<Spanned<String>>,
    pub host: Option<Spanned<String>>,
    pub port: Option<Spanned<toml::Value>>,
    pub user: Option<Spanned<String>>,
    pub database: Option<Spanned<String>>,
    pub path: Option<Spanned<String>>,
    pub options: Option<Spanned<String>>,
    pub password: Option<Spanned<toml::Value>>,
    pub password_file: Option<Spanned<String>>,
    pub password_command: Option<Spanned<toml::Value>>,
    pub min_connections: Option<u16>,
    pub max_connections: Option<std::num::NonZeroU16>,
    pub acquire_timeout_secs: Option<NonZeroU32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyEntry {
    pub allow: Vec<Spanned<TablePattern>>,
    pub deny: Vec<Spanned<TablePattern>>,
    pub deny_columns: Vec<Spanned<ColumnPattern>>,
    pub mask_columns: Named<Mask>,
    pub hide_secret_columns: Option<bool>,
    pub sql: Option<bool>,
    pub explain: Option<bool>,
    pub allow_functions: Option<Vec<Spanned<String>>>,
    pub default_row_limit: Option<Spanned<NonZeroU32>>,
    pub max_row_limit: Option<NonZeroU32>,
    pub max_query_complexity: Option<NonZeroU32>,
    pub max_output_bytes: Option<NonZeroU32>,
    pub on_overflow: Option<Overflow>,
    pub timeout_secs: Option<Spanned<f64>>,
    pub text_search_config: Option<String>,
    pub tables: Named<TableEntry>,
    pub queries: Named<QueryEntry>,
    pub allow_keys: Vec<Spanned<KeyPattern>>,
    pub deny_keys: Vec<Spanned<KeyPattern>>,
    pub datasources: Named<PolicyEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableEntry {
    pub columns: Option<Vec<String>>,
    pub show_columns: Vec<String>,
    pub mask: BTreeMap<String, Mask>,
    pub row_filter: Vec<Spanned<toml::Value>>,
    pub filter_operators: BTreeMap<String, Vec<Spanned<String>>>,
    pub references: BTreeMap<String, ColumnPattern>,
    pub description: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueryEntry {
    pub description: String,
    pub sql: Spanned<String>,
    #[serde(default)]
    pub params: Vec<Parameter>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    pub token_env: Spanned<String>,
    pub profile: Option<String>,
    #[serde(default)]
    pub vars: BTreeMap<String, Spanned<toml::Value>>,
    pub rate_limit_requests: Option<NonZeroU32>,
}

pub struct Document<'d> {
    pub path: &'d Path,
    /// What relative paths in it are relative to.
    pub folder: PathBuf,
    pub text: &'d str,
}

impl Document<'_> {
    /// The parser's own display quotes the line, and its message a misplaced value. Either could hold a password.
    pub fn parse(&self) -> Result<File> {
        toml::from_str(self.text).map_err(|error| {
            let message = error.message().trim_end();
            let quotes_value = ["invalid type:", "unknown variant"].iter().any(|start| message.starts_with(start));
            let message = match message.rsplit_once(", expected ").filter(|_| quotes_value) {
                Some((_, "a sequence")) => "expected a list in [ ]".to_owned(),
                Some((_, expected)) if expected == "a map" || expected.starts_with("struct ") => {
                    "expected a table of keys".to_owned()
                }
                Some((_, expected)) => format!("expected {expected}"),
                None => message.to_owned(),
            };
            self.error(error.span().unwrap_or_default(), message)
        })
    }

    pub fn error(&self, span: Range<usize>, message: impl Display) -> String {
        let before = self.text.get(..span.start).unwrap_or_default();
        let line = self.text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
        let key = self.key_of(line, before);
        format!("{}, line {}, at `{key}`: {message}", self.path.display(), before.matches('\n').count() + 1)
    }

    /// The key or table header on the line, or else on the nearest line before it that has one.
    fn key_of<'t>(&self, line: &'t str, before: &'t str) -> &'t str {
        let key = |line: &'t str| {
            let line = line.trim_start_matches('\u{feff}').trim();
            let key = if line.starts_with('[') {
                line.trim_start_matches('[').split(']').next()?
            } else {
                line.split_once('=')?.0.trim()
            };
            key.starts_with(|first: char| first.is_alphanumeric() || first == '"')
                .then_some(key)
                .filter(|key| !key.contains(':'))
        };
        std::iter::once(line).chain(before.lines().rev()).find_map(key).unwrap_or("the start")
    }

    /// Places the error of a step at the value that it read.
    pub fn at<V, T, E: Display>(
        &self,
        value: &Spanned<V>,
        read: impl FnOnce(&V) -> std::result::Result<T, E>,
    ) -> Result<T> {
        read(value.get_ref()).map_err(|error| self.error(value.span(), error))
    }
}

pub fn to_json(value: &toml::Value) -> serde_json::Value {
    match value {
        toml::Value::String(text) => text.as_str().into(),
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(value) => (*value).into(),
        toml::Value::Datetime(moment) => moment.to_string().into(),
        toml::Value::Array(items) => items.iter().map(to_json).collect(),
        toml::Value::Table(table) => table.iter().map(|(key, value)| (key.clone(), to_json(value))).collect(),
    }
}
