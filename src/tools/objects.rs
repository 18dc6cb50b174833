//! Which routines, sequences, triggers and definitions a policy lets a caller see.

use datagate_core::catalog::{Definition, Name, Object, ObjectKind};
use datagate_core::driver::Wanted;

use crate::gateway::{Call, View};
use crate::policy::ExposedTable;
use crate::reply::Result;

fn is_allowed(view: &View, name: &Name) -> bool {
    let (rules, tables) = (&view.schema.rules, &view.schema.tables);
    let is_matched = rules.allow.iter().any(|pattern| pattern.allows(name, &tables.default_schema));
    is_matched
        && !rules.deny.iter().any(|pattern| pattern.covers(name))
        && !view.exposure.hidden_tables.contains_key(name)
        && !tables.all().is_empty()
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

pub fn shows(view: &View, entry: &ExposedTable, definition: &Definition) -> bool {
    // A column that the catalog does not know yet could be a hidden one.
    let is_known = definition.columns.iter().all(|name| entry.table.position(name).is_some());
    let is_visible = |name: &Name| view.schema.tables.place_of(name).is_some() || is_allowed(view, name);
    is_known && names_only_plain(entry, &definition.columns) && definition.objects.iter().all(is_visible)
}

/// A routine or a column can have a table's row type.
pub fn mentions_hidden_table(view: &View, signature: &str) -> bool {
    let unquoted = signature.replace('"', "");
    let mut names = unquoted.split([' ', ',', '(', ')', '[']).filter_map(|word| word.split_once('.'));
    names.any(|(schema, name)| view.exposure.hidden_tables.contains_key(&Name::new(schema, name)))
}

/// The objects with their labels, in order.
pub async fn visible(
    call: &Call<'_, '_>,
    view: &View,
    kind: ObjectKind,
    owner: Option<&Name>,
) -> Result<Vec<(String, Object)>> {
    let tables = &view.schema.tables;
    let is_visible = |object: &Object| match &object.owner {
        Some(owner) => {
            tables.place_of(owner).is_some_and(|at| names_only_plain(view.schema.table(at), &object.columns))
        }
        None => is_allowed(view, &object.name) && !mentions_hidden_table(view, &object.signature),
    };
    let label = |Name { schema, name }: &Name| {
        if *schema == tables.default_schema { name.clone() } else { format!("{schema}.{name}") }
    };
    let all = call.in_time(call.driver()?.objects(Wanted { kind, owner })).await?;
    let mut found: Vec<_> = all.into_iter().filter(is_visible).map(|object| (label(&object.name), object)).collect();
    found.sort_by(|(one, first), (other, second)| {
        (one, &first.owner, &first.signature).cmp(&(other, &second.owner, &second.signature))
    });
    Ok(found)
}
