//! SCAN, SSCAN and HSCAN, paged by position, because the server's own cursor would reveal how many keys are hidden.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use datagate_core::driver::{RowSink, send_row};
use datagate_core::error::{Error, Fault, Result};
use redis::cmd;

use crate::connect::RedisSession;
use crate::execute::{Items, Page, cell, on_key};

/// A scan remembers what it has passed, to drop the repeats that Redis may send.
const FURTHEST_SCAN: usize = 500_000;
const MOST_BOOKMARKS: usize = 64;

#[derive(Hash)]
pub enum Scan<'k> {
    /// With SCAN's options.
    Keys(Items),
    Members(&'k [u8]),
    Hash {
        key: &'k [u8],
        values: bool,
    },
}

/// An entry that a scan has met.
struct Mark {
    /// The cursor of the step that gave it.
    cursor: u64,
    name: u64,
    /// How many entries came before it. A repeat has no position.
    position: Option<usize>,
}

/// The last entries of recent pages. Entries that expire shift the positions of the rest, so a page that counted again
/// from the start would skip some.
#[derive(Default)]
pub struct Bookmarks {
    hasher: RandomState,
    scans: Mutex<VecDeque<(u64, Vec<Mark>)>>,
}

impl Bookmarks {
    fn scans(&self) -> MutexGuard<'_, VecDeque<(u64, Vec<Mark>)>> {
        self.scans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The step that holds the entry at `offset`, and the names in it that came before.
    fn find(&self, scan: u64, offset: usize) -> Option<(u64, HashSet<u64>)> {
        let scans = self.scans();
        let (_, marks) = scans.iter().find(|(known, _)| *known == scan && offset > 0)?;
        let next = marks.iter().position(|mark| mark.position == Some(offset))?;
        Some((marks[next].cursor, marks[..next].iter().map(|mark| mark.name).collect()))
    }

    fn keep(&self, scan: u64, marks: Vec<Mark>) {
        let mut scans = self.scans();
        scans.retain(|(known, _)| *known != scan);
        scans.push_front((scan, marks));
        scans.truncate(MOST_BOOKMARKS);
    }
}

impl RedisSession {
    pub(crate) async fn scan(
        &mut self,
        scan: Scan<'_>,
        bookmarks: &Bookmarks,
        page: Page<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let identity = bookmarks.hasher.hash_one((page.reader, &scan));
        let (mut count, (mut cursor, mut seen)) = match bookmarks.find(identity, page.offset) {
            Some(place) => (page.offset, place),
            None if page.offset > FURTHEST_SCAN => {
                let advice = Some("Past 500,000 entries, only the next page can be read.");
                return Err(Error { advice, ..Error::new(Fault::TooComplex, "the offset is too far into a scan") });
            }
            None => Default::default(),
        };
        let (start, options): (_, &[Vec<u8>]) = match &scan {
            Scan::Keys(options) => (cmd("SCAN"), options),
            Scan::Members(key) => (on_key("SSCAN", key), &[]),
            Scan::Hash { key, .. } => (on_key("HSCAN", key), &[]),
        };
        // How many items make an entry, and how many of those make a row.
        let (width, shown) = if let Scan::Hash { values, .. } = scan { (2, 1 + usize::from(values)) } else { (1, 1) };
        let is_visible = |name: &[u8]| !matches!(scan, Scan::Keys(_)) || (page.is_visible)(name);
        let mut marks: Vec<Mark> = vec![];
        loop {
            let (next, items): (u64, Items) =
                self.ask(start.clone().arg(cursor).arg("COUNT").arg(self.piece).arg(options)).await?;
            // The step before stays, since a reply may give up its last rows to fit.
            let last_step = marks.last().map(|mark| mark.cursor);
            marks.retain(|mark| Some(mark.cursor) == last_step);
            for entry in items.chunks_exact(width).filter(|entry| is_visible(&entry[0])) {
                let name = bookmarks.hasher.hash_one(&entry[0]);
                let is_new = seen.insert(name);
                marks.push(Mark { cursor, name, position: is_new.then_some(count) });
                count += usize::from(is_new);
                if is_new && count > page.offset && !send_row(sink, entry[..shown].iter().map(|item| cell(item))) {
                    bookmarks.keep(identity, marks);
                    return Ok(());
                }
            }
            if next == 0 {
                return Ok(());
            }
            cursor = next;
        }
    }
}
