//! What `check` found, as JSON or as text.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use crate::cli::logging::printable;

#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    pub warnings: Vec<String>,
    pub datasources: Vec<Section>,
}

/// One datasource, as one caller sees it.
#[derive(Default, Serialize)]
pub struct Section {
    pub datasource: String,
    pub engine: &'static str,
    pub caller: String,
    pub exposed: Vec<Exposed>,
    /// Each table with its reason.
    pub hidden: BTreeMap<String, String>,
    pub allow_keys: Vec<String>,
    pub deny_keys: Vec<String>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Exposed {
    pub table: String,
    pub columns: Vec<String>,
    pub masked: BTreeMap<String, &'static str>,
    pub hidden_columns: BTreeMap<String, &'static str>,
    pub row_filter: bool,
}

/// Names that share a reason go on one line.
fn by_reason<'n>(names: impl Iterator<Item = (&'n String, &'n str)>) -> impl Iterator<Item = String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    names.for_each(|(name, reason)| groups.entry(reason).or_default().push(name.as_str()));
    groups.into_iter().map(|(reason, names)| format!("{} ({reason})", names.join(", ")))
}

impl Report {
    pub fn to_text(&self, names_callers: bool) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let mut line = |line: String| _ = writeln!(text, "{}", printable(line.trim_end()));
        for section in &self.datasources {
            let caller = if names_callers { format!(", for {}", section.caller) } else { String::new() };
            line(format!("{} ({}){caller}", section.datasource, section.engine));
            let width = section.exposed.iter().map(|table| table.table.chars().count()).max().unwrap_or(0).min(40);
            for table in &section.exposed {
                let total = table.columns.len() + table.hidden_columns.len();
                let rows = if table.row_filter { ", rows filtered" } else { "" };
                line(format!("  exposed  {:width$}  {} of {total} columns{rows}", table.table, table.columns.len()));
                by_reason(table.masked.iter().map(|(name, mask)| (name, *mask)))
                    .for_each(|names| line(format!("{:11}  masked: {names}", "")));
                by_reason(table.hidden_columns.iter().map(|(name, why)| (name, *why)))
                    .for_each(|names| line(format!("{:11}  hidden: {names}", "")));
            }
            by_reason(section.hidden.iter().map(|(name, why)| (name, why.as_str())))
                .for_each(|names| line(format!("  hidden   {names}")));
            section.allow_keys.iter().for_each(|pattern| line(format!("  exposed  keys {pattern}")));
            section.deny_keys.iter().for_each(|pattern| line(format!("  hidden   keys {pattern}")));
            section.warnings.iter().for_each(|warning| line(format!("  warning  {warning}")));
            section.errors.iter().for_each(|error| line(format!("  ERROR    {error}")));
            line(String::new());
        }
        self.warnings.iter().for_each(|warning| line(format!("warning  {warning}")));
        let count = |read: fn(&Section) -> usize| self.datasources.iter().map(read).sum::<usize>();
        let (errors, warnings) =
            (count(|section| section.errors.len()), count(|section| section.warnings.len()) + self.warnings.len());
        line(format!("{}. Errors: {errors}. Warnings: {warnings}.", if self.ok { "OK" } else { "FAILED" }));
        text
    }
}
