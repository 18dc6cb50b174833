//! `list_tables`: tables and views, searched by word, or objects of another kind.

use std::cmp::Reverse;

use datagate_core::catalog::ObjectKind;
use datagate_core::cell::Cell;
use datagate_core::driver::send_row;
use serde_json::json;

use super::json_schema::{self, Definition, described, text};
use super::{NOTHING_EXPOSED, read_page};
use crate::bind::input::Object;
use crate::gateway::{Call, Freshness};
use crate::policy::words::{could_hold, stem, stems, words};
use crate::policy::{ExposedTable, Limits};
use crate::reply::{Answer, Heading, Page, Refusal, Result};

#[derive(Clone, Copy, PartialEq)]
enum Listing {
    Relations,
    Views,
    Objects(ObjectKind),
}

const KINDS: [(&str, Listing); 6] = [
    ("table", Listing::Relations),
    ("view", Listing::Views),
    ("function", Listing::Objects(ObjectKind::Function)),
    ("procedure", Listing::Objects(ObjectKind::Procedure)),
    ("sequence", Listing::Objects(ObjectKind::Sequence)),
    ("trigger", Listing::Objects(ObjectKind::Trigger)),
];
const MOST_WORDS: usize = 32;
const MOST_MATCHES_SHOWN: usize = 12;

pub fn definition() -> Definition {
    let properties = json!({
        "search": described(text(), "Words to find in table names, column names and comments"),
        "kind": json_schema::names(&KINDS),
    });
    Definition::new("List or search the tables and views that can be read. Start here.", properties, &[]).paged()
}

pub async fn run(call: &mut Call<'_, '_>, mut arguments: Object) -> Result<Answer> {
    let (search, listing) =
        (arguments.text("search")?, arguments.choice("kind", &KINDS)?.unwrap_or(Listing::Relations));
    // Row limits are about data. A low one should not make the schema hard to find.
    let (own, usual) = (call.limits(), Limits::default());
    let page = read_page(
        &mut arguments,
        &Limits {
            default_rows: own.default_rows.max(usual.default_rows),
            max_rows: own.max_rows.max(usual.max_rows),
            ..*own
        },
    )?;
    arguments.finish()?;
    let search = search.as_deref().map(Search::new).transpose()?;
    let snapshot =
        if call.access.rules.exposes_anything() { Some(call.snapshot(Freshness::Recent).await?) } else { None };
    if let (Listing::Objects(kind), Some(snapshot)) = (listing, &snapshot) {
        let mut found = call.objects(snapshot, kind, None).await?;
        found.retain(|(name, object)| {
            search
                .as_ref()
                .is_none_or(|search| search.hits(name) | search.hits(object.comment.as_deref().unwrap_or_default()) > 0)
        });
        let rows = found.iter().map(|(name, object)| {
            let owner = object.owner.as_ref().map(|owner| owner.name.as_str());
            vec![Cell::Text(name), Cell::Text(&object.signature), optional(owner), optional(object.comment.as_deref())]
        });
        return write(call, &["name", "signature", "table", "description"], page, None, rows);
    }
    let tables = snapshot.as_ref().map_or(&[][..], |snapshot| snapshot.schema.tables.all());
    let listed = tables.iter().filter(|entry| listing != Listing::Views || entry.table.kind.is_view());
    let hint = tables.is_empty().then_some(NOTHING_EXPOSED);
    let Some(search) = search else {
        return write(call, &["table", "kind", "description"], page, hint, listed.map(cells));
    };
    let mut found: Vec<_> = listed.filter_map(|entry| search.rank(entry)).collect();
    found.sort_by_key(|(score, ..)| Reverse(*score));
    let rows = found.iter().map(|(_, entry, columns)| [cells(entry), vec![Cell::Json(columns)]].concat());
    write(call, &["table", "kind", "description", "matching_columns"], page, hint, rows)
}

fn optional(text: Option<&str>) -> Cell<'_> {
    text.map_or(Cell::Null, Cell::Text)
}

fn cells(entry: &ExposedTable) -> Vec<Cell<'_>> {
    vec![Cell::Text(&entry.label), Cell::Text(entry.table.kind.label()), optional(entry.description.as_deref())]
}

fn write<'c>(
    call: &Call<'_, '_>,
    names: &[&str],
    page: Page,
    hint: Option<&'static str>,
    rows: impl Iterator<Item = Vec<Cell<'c>>>,
) -> Result<Answer> {
    let headings = Heading::all(names);
    let mut table = call.table(&headings, page);
    table.hint = hint;
    _ = rows.skip(page.offset.unwrap_or(0)).all(|row| send_row(&mut table, row));
    table.finish(Ok(()))
}

/// The stems of the words to look for.
struct Search(Vec<String>);

impl Search {
    fn new(text: &str) -> Result<Self> {
        let stems = stems(text);
        if stems.len() > MOST_WORDS {
            return Err(Refusal::invalid("A search takes up to 32 words.").at("search"));
        }
        Ok(Self(stems))
    }

    /// A bit for each word that the text holds.
    fn hits(&self, text: &str) -> u32 {
        if !self.0.iter().any(|stem| could_hold(text, stem)) {
            return 0;
        }
        let bits = |word: &String| {
            self.0.iter().enumerate().filter(|(_, wanted)| *wanted == stem(word)).map(|(at, _)| 1 << at).sum::<u32>()
        };
        words(text).iter().map(bits).fold(0, |all, bits| all | bits)
    }

    /// Words in the name count most, then how many words are found at all, then a short name and matching columns.
    fn rank<'t>(&self, entry: &'t ExposedTable) -> Option<(u32, &'t ExposedTable, String)> {
        let in_name = self.hits(&entry.label);
        let (mut anywhere, mut columns) =
            (in_name | self.hits(entry.description.as_deref().unwrap_or_default()), vec![]);
        for column in entry.columns.iter().map(|column| entry.stored(column)) {
            let hits = self.hits(&column.name) | column.comment.as_deref().map_or(0, |comment| self.hits(comment));
            anywhere |= hits;
            columns.extend((hits > 0 && columns.len() < MOST_MATCHES_SHOWN).then_some(&*column.name));
        }
        let is_whole_name = in_name > 0 && words(&entry.table.name.name).len() <= in_name.count_ones() as usize;
        let score = 300 * in_name.count_ones()
            + 200 * anywhere.count_ones()
            + 100 * u32::from(is_whole_name)
            + columns.len() as u32;
        (anywhere > 0).then(|| (score, entry, json!(columns).to_string()))
    }
}
