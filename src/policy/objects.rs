//! Which routines, sequences, triggers and definitions a policy lets a caller see.

use datagate_core::catalog::{Definition, Name, Object};

use super::{ExposedTable, Exposure, Schema};

pub struct Objects<'v> {
    pub schema: &'v Schema,
    pub exposure: &'v Exposure,
}

impl Objects<'_> {
    pub fn shows(&self, object: &Object) -> bool {
        match &object.owner {
            Some(owner) => self
                .schema
                .tables
                .place_of(owner)
                .is_some_and(|at| names_only_plain(self.schema.table(at), &object.columns)),
            None => self.is_allowed(&object.name) && !self.mentions_hidden_table(&object.signature),
        }
    }

    pub fn shows_definition(&self, entry: &ExposedTable, definition: &Definition) -> bool {
        // A column that the catalog does not know yet could be a hidden one.
        let is_known = definition.columns.iter().all(|name| entry.table.position(name).is_some());
        let is_visible = |name: &Name| self.schema.tables.place_of(name).is_some() || self.is_allowed(name);
        is_known && names_only_plain(entry, &definition.columns) && definition.objects.iter().all(is_visible)
    }

    pub fn shows_index(&self, entry: &ExposedTable, name: &str, definition: &Definition) -> bool {
        // MySQL makes an index for each foreign key, under the key's name.
        let serves_key = entry.table.foreign_keys.iter().any(|key| key.name.as_deref() == Some(name));
        let is_key_shown = entry.links.iter().any(|link| link.name.as_deref() == Some(name));
        (is_key_shown || !serves_key) && self.shows_definition(entry, definition)
    }

    /// A routine or a column can have a table's row type.
    pub fn mentions_hidden_table(&self, signature: &str) -> bool {
        let unquoted = signature.replace('"', "");
        let mut names = unquoted.split([' ', ',', '(', ')', '[']).filter_map(|word| word.split_once('.'));
        names.any(|(schema, name)| self.exposure.hidden_tables.contains_key(&Name::new(schema, name)))
    }

    fn is_allowed(&self, name: &Name) -> bool {
        let (rules, tables) = (&self.schema.rules, &self.schema.tables);
        rules.allow.iter().any(|pattern| pattern.allows(name, &tables.default_schema))
            && !rules.deny.iter().any(|pattern| pattern.covers(name))
            && !self.exposure.hidden_tables.contains_key(name)
            && !tables.all().is_empty()
    }
}

/// Whether none of the words is a hidden or masked column of the table.
fn names_only_plain(entry: &ExposedTable, words: &[String]) -> bool {
    let is_named = |name: &str| words.iter().any(|word| word.eq_ignore_ascii_case(name));
    entry
        .table
        .columns
        .iter()
        .enumerate()
        .all(|(position, column)| entry.shows_plainly(&[position]) || !is_named(&column.name))
}
