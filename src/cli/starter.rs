//! The text of a starter policy, from a catalog.

use std::collections::HashMap;

use datagate_core::catalog::{Catalog, Name, Table, TableKind};

use super::logging::printable;
use super::personal::{Guess, guesses, is_secret_table};
use crate::policy::quote_part;
use crate::policy::words::stems;

const WIDTH: usize = 110;

const OPENING: &str = "\
# Only the tables and columns listed below exist for the assistant. They were chosen by their names and types,
# not by their data, so read the list once: look at each REVIEW, and delete whatever it should not see.
[policy]
sql = false  # true adds the query tool: any SELECT, under this same policy
";

const LEFT_OUT: &str = "
# Left out. An entry like those above exposes one. A view then shows all that it reads, unmasked;
# `datagate check` warns of that.
";

/// JSON's strings are TOML's too, but for the delete character.
pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', r"\u007f")
}

fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if is_bare { name.to_owned() } else { string(name) }
}

fn array(name: &str, items: &[String]) -> String {
    let line = format!("{name} = [{}]\n", items.join(", "));
    if line.len() <= WIDTH {
        return line;
    }
    let mut lines = vec![String::from(" ")];
    for item in items {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < WIDTH => line.extend([" ", item, ","]),
            _ => lines.push(format!("  {item},")),
        }
    }
    format!("{name} = [\n{}\n]\n", lines.join("\n"))
}

fn comment(text: String) -> String {
    format!("# {}\n", printable(&text))
}

pub struct Starter<'c> {
    catalog: &'c Catalog,
    /// By schema and the stems of their names.
    by_stems: HashMap<(&'c str, Vec<String>), &'c Table>,
    /// For the tables to expose.
    guesses: HashMap<&'c Name, Vec<Guess>>,
}

impl<'c> Starter<'c> {
    /// The policy, and how many tables it exposes.
    pub fn write(catalog: &'c Catalog) -> (String, usize) {
        let mut tables: Vec<&Table> = catalog
            .tables
            .iter()
            .map(|table| &**table)
            .filter(|table| table.parents.is_empty() && table.kind != TableKind::Internal)
            .collect();
        tables.sort_by_key(|table| (table.name.schema != catalog.default_schema, &table.name));
        let keyed = tables.iter().filter(|table| !table.primary_key.is_empty());
        let by_stems = keyed.map(|table| ((table.name.schema.as_str(), stems(&table.name.name)), *table)).collect();
        let (mut starter, mut left_out) = (Self { catalog, by_stems, guesses: HashMap::new() }, vec![]);
        for table in &tables {
            let guesses = guesses(table, catalog, |position| starter.undeclared_key(table, position).is_some());
            match reason_to_omit(table, &guesses) {
                Some(reason) => left_out.push((&table.name, reason)),
                None => drop(starter.guesses.insert(&table.name, guesses)),
            }
        }
        let mut text = OPENING.to_owned();
        text.extend(tables.iter().filter_map(|table| Some(starter.entry(table, starter.guesses.get(&table.name)?))));
        if !left_out.is_empty() {
            text += LEFT_OUT;
            text.extend(left_out.iter().map(|(name, reason)| comment(format!("  {} ({reason})", starter.label(name)))));
        }
        (text, starter.guesses.len())
    }

    fn label(&self, Name { schema, name }: &Name) -> String {
        if *schema == self.catalog.default_schema {
            quote_part(name)
        } else {
            format!("{}.{}", quote_part(schema), quote_part(name))
        }
    }

    fn entry(&self, table: &Table, guesses: &[Guess]) -> String {
        let (mut columns, mut masks, mut notes) = (vec![], vec![], Vec::<(String, Vec<&str>)>::new());
        for (column, guess) in table.columns.iter().zip(guesses).filter(|(column, _)| !column.unreadable) {
            columns.extend((!matches!(guess, Guess::LeftOut(_))).then(|| string(&column.name)));
            let note = match guess {
                Guess::Plain => continue,
                Guess::Masked(mask) => {
                    masks.push(format!("{} = \"{}\"", key(&column.name), mask.name()));
                    continue;
                }
                Guess::LeftOut(why) => format!("Left out, {why}"),
                Guess::Doubtful(why) => format!("REVIEW, {why}"),
            };
            match notes.iter_mut().find(|(known, _)| *known == note) {
                Some((_, names)) => names.push(&column.name),
                None => notes.push((note, vec![&column.name])),
            }
        }
        let mut text = format!("\n[policy.tables.{}]\n{}", key(&self.label(&table.name)), array("columns", &columns));
        text.extend((!masks.is_empty()).then(|| format!("mask = {{ {} }}\n", masks.join(", "))));
        let references: Vec<_> =
            (0..table.columns.len()).filter_map(|position| self.reference(table, position)).collect();
        text.extend((!references.is_empty()).then(|| {
            format!(
                "# Keys that the schema does not declare, guessed from their names:\nreferences = {{ {} }}\n",
                references.join(", ")
            )
        }));
        text.extend(notes.into_iter().map(|(note, names)| comment(format!("{note}: {}", names.join(", ")))));
        text
    }

    /// `customer_id` is taken to refer to the primary key of `customers`, if their types agree.
    fn undeclared_key(&self, table: &Table, position: usize) -> Option<(&'c Table, usize)> {
        let column = &table.columns[position];
        let mut name = Some(stems(&column.name)).filter(|name| name.len() > 1)?;
        name.pop()
            .filter(|last| last == "id" && !table.foreign_keys.iter().any(|key| key.columns.contains(&position)))?;
        let target =
            self.by_stems.get(&(table.name.schema.as_str(), name)).filter(|target| target.name != table.name)?;
        let [target_key] = target.primary_key[..] else { return None };
        (target.columns[target_key].data_type.kind == column.data_type.kind).then_some((target, target_key))
    }

    /// A key is followed only if both its ends are shown as they are stored.
    fn reference(&self, table: &Table, position: usize) -> Option<String> {
        let (target, target_key) = self.undeclared_key(table, position)?;
        let is_shown = |(table, position): (&Table, usize)| {
            self.guesses.get(&table.name).is_some_and(|guesses| guesses[position].is_shown_as_stored())
        };
        [(table, position), (target, target_key)].into_iter().all(is_shown).then(|| {
            let target = format!("{}.{}", self.label(&target.name), quote_part(&target.columns[target_key].name));
            format!("{} = {}", key(&table.columns[position].name), string(&target))
        })
    }
}

fn reason_to_omit(table: &Table, guesses: &[Guess]) -> Option<&'static str> {
    let is_left_out = |guess: &Guess| matches!(guess, Guess::LeftOut(_));
    match table.kind {
        _ if !table.is_readable() => Some(Table::WHY_UNREADABLE),
        _ if table.name.name.is_empty() => Some("a policy cannot name it"),
        _ if guesses.iter().all(is_left_out) => Some("no column is safe to show"),
        _ if is_secret_table(&table.name.name) => Some("looks like secrets or bookkeeping"),
        TableKind::Table => None,
        kind => Some(kind.label()),
    }
}
