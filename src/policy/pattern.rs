//! Patterns over tables, columns and keys. `*` is the only wildcard, and a part in double quotes is taken as it is.

use std::fmt;

use datagate_core::catalog::Name;
use serde::Deserialize;
use wildcard::{Wildcard, WildcardBuilder};

use super::names::same_ignoring_case;

#[derive(Clone)]
struct Part {
    text: String,
    /// Case-sensitive, and in lower case.
    globs: Option<[Wildcard<'static>; 2]>,
}

fn glob(text: &str) -> Result<Wildcard<'static>, String> {
    let builder = WildcardBuilder::from_owned(text.as_bytes().to_vec()).without_escape().without_one_metasymbol();
    builder.build().map_err(|error| error.to_string())
}

impl Part {
    fn new(text: String, quoted: bool) -> Result<Self, String> {
        if text.is_empty() || (!quoted && text.trim() != text) {
            return Err("a pattern has an empty part, or space around one".to_owned());
        }
        let globs =
            if !quoted && text.contains('*') { Some([glob(&text)?, glob(&text.to_lowercase())?]) } else { None };
        Ok(Self { text, globs })
    }

    fn matches(&self, name: &str) -> bool {
        self.globs.as_ref().map_or_else(|| self.text == name, |[exact, _]| exact.is_match(name.as_bytes()))
    }

    fn matches_in_any_case(&self, name: &str) -> bool {
        self.globs.as_ref().map_or_else(
            || same_ignoring_case(&self.text, name),
            |[_, lower]| lower.is_match(name.to_lowercase().as_bytes()),
        )
    }
}

fn parts(pattern: &str) -> Result<Vec<Part>, String> {
    let (mut parts, mut characters) = (vec![], pattern.chars().peekable());
    loop {
        let (quoted, mut text) = (characters.next_if_eq(&'"').is_some(), String::new());
        while let Some(character) = characters.next_if(|character| quoted || *character != '.') {
            if quoted && character == '"' && characters.next_if_eq(&'"').is_none() {
                break;
            }
            text.push(character);
        }
        parts.push(Part::new(text, quoted)?);
        match characters.next() {
            None => return Ok(parts),
            Some('.') => {}
            Some(_) => return Err("a quoted part of a pattern must be followed by a dot".to_owned()),
        }
    }
}

/// Spells a name so that a pattern takes it as one part.
pub fn quote_part(name: &str) -> String {
    let is_plain = !name.contains(['.', '*', '"']) && name.trim() == name;
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct TablePattern {
    text: String,
    schema: Option<Part>,
    table: Part,
}

impl TryFrom<String> for TablePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::from_parts(parts(&text)?, text).ok_or_else(|| {
            r#"a table is written [schema.]table; put a name that holds a dot in double quotes"#.to_owned()
        })
    }
}

impl TablePattern {
    fn from_parts(mut parts: Vec<Part>, text: String) -> Option<Self> {
        let (table, schema) = (parts.pop()?, parts.pop());
        parts.is_empty().then_some(Self { text, schema, table })
    }

    pub fn has_wildcard(&self) -> bool {
        self.table.globs.is_some() || self.schema.as_ref().is_some_and(|schema| schema.globs.is_some())
    }

    /// The table part holds no wildcard, though the schema part may.
    pub fn names_table(&self) -> bool {
        self.table.globs.is_none()
    }

    /// The schema part, and whether it holds a wildcard.
    pub fn schema(&self) -> Option<(&str, bool)> {
        self.schema.as_ref().map(|schema| (schema.text.as_str(), schema.globs.is_some()))
    }

    pub fn table(&self) -> &str {
        &self.table.text
    }

    /// `a.b` can also be a table with a dot in its name.
    pub fn as_dotted_name(&self) -> Option<String> {
        self.schema
            .as_ref()
            .filter(|_| !self.has_wildcard())
            .map(|schema| format!("{}.{}", schema.text, self.table.text))
    }

    /// The narrow reading, for rules that expose: a bare name is in the default schema, and case counts.
    pub fn allows(&self, name: &Name, default_schema: &str) -> bool {
        self.table.matches(&name.name)
            && self.schema.as_ref().map_or(name.schema == default_schema, |schema| schema.matches(&name.schema))
    }

    /// The wide reading, for rules that hide: a bare name is in every schema, and case does not count.
    pub fn covers(&self, name: &Name) -> bool {
        let in_schema = |schema: &Part| schema.matches_in_any_case(&name.schema);
        (self.table.matches_in_any_case(&name.name) && self.schema.as_ref().is_none_or(in_schema))
            || (name.name.contains('.')
                && self.as_dotted_name().is_some_and(|dotted| same_ignoring_case(&dotted, &name.name)))
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct ColumnPattern {
    pub table: TablePattern,
    column: Part,
}

impl TryFrom<String> for ColumnPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut parts = parts(&text)?;
        let found = parts.pop().zip(TablePattern::from_parts(parts, text));
        let (column, table) =
            found.ok_or("a column is written [schema.]table.column; `*.name` is that column of every table")?;
        Ok(Self { table, column })
    }
}

impl ColumnPattern {
    pub fn covers_column(&self, name: &str) -> bool {
        self.column.matches_in_any_case(name)
    }

    /// The column, unless it holds a wildcard.
    pub fn named_column(&self) -> Option<&str> {
        self.column.globs.is_none().then_some(self.column.text.as_str())
    }
}

impl fmt::Display for TablePattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.text)
    }
}

impl fmt::Display for ColumnPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.fmt(formatter)
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct KeyPattern {
    glob: Wildcard<'static>,
    /// The key that the pattern spells before any last `*`, if it is written as SCAN writes a binary one.
    binary: Option<Vec<u8>>,
}

impl TryFrom<String> for KeyPattern {
    type Error = String;

    /// Redis's own globs would be taken literally here, and a deny rule would then hide nothing.
    fn try_from(text: String) -> Result<Self, String> {
        if text.contains(['?', '[']) {
            return Err("`*` is the only wildcard in a key pattern; write `*` in place of `?` or `[`".to_owned());
        }
        Ok(Self {
            glob: glob(&text)?,
            binary: crate::bind::values::bytes(text.trim_end_matches('*')).filter(|bytes| !bytes.is_empty()),
        })
    }
}

impl KeyPattern {
    pub fn matches(&self, key: &[u8]) -> bool {
        let spells =
            |bytes: &Vec<u8>| if self.glob.pattern().ends_with(b"*") { key.starts_with(bytes) } else { key == bytes };
        self.glob.is_match(key) || self.binary.as_ref().is_some_and(spells)
    }
}

impl fmt::Display for KeyPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(self.glob.pattern()))
    }
}
