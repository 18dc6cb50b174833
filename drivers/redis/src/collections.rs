//! Collections, read a piece at a time so that neither the server nor the gateway holds a whole one.

use datagate_core::cell::Cell;
use datagate_core::driver::{RowSink, send_row};
use datagate_core::error::Result;
use redis::Cmd;

use crate::command::Range;
use crate::connect::RedisSession;
use crate::execute::{Items, Page, cell, on_key, score};

/// The first rank and the count that `start` and `stop` cover, either of which may count from the end.
fn ranks((start, stop): (i64, i64), length: i64) -> (usize, usize) {
    let from_front = |rank: i64| if rank < 0 { rank.saturating_add(length) } else { rank };
    let (first, last) = (from_front(start).max(0), from_front(stop).min(length - 1));
    (usize::try_from(first).unwrap_or(0), usize::try_from(last.saturating_sub(first).saturating_add(1)).unwrap_or(0))
}

impl RedisSession {
    pub(crate) async fn random_members(
        &mut self,
        key: &[u8],
        count: Option<i64>,
        page: Page<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let most = i64::try_from(page.bounds.rows).unwrap_or(i64::MAX);
        let members: Items = self.ask(on_key("SRANDMEMBER", key).arg(count.unwrap_or(1).clamp(-most, most))).await?;
        if members.is_empty() && count.is_none() {
            send_row(sink, [Cell::Null]);
        }
        _ = members.iter().all(|member| send_row(sink, [cell(member)]));
        Ok(())
    }

    pub(crate) async fn list(
        &mut self,
        key: &[u8],
        range: (i64, i64),
        page: Page<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let span = ranks(range, self.ask(&on_key("LLEN", key)).await?);
        self.pieces(span, false, page, sink, |first, count| {
            on_key("LRANGE", key).arg(first).arg(first + count - 1).take()
        })
        .await
    }

    pub(crate) async fn ranked(
        &mut self,
        key: &[u8],
        range: &Range,
        (reversed, scores): (bool, bool),
        page: Page<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let span = match range {
            Range::Ranks(start, stop) => ranks((*start, *stop), self.ask(&on_key("ZCARD", key)).await?),
            Range::Between { skip, count, .. } => (*skip, count.unwrap_or(usize::MAX)),
        };
        let piece = |first: usize, count: usize| {
            let mut command = on_key("ZRANGE", key);
            match range {
                Range::Ranks(..) => command.arg(first).arg(first + count - 1),
                Range::Between { by_score, from, to, .. } => command
                    .arg(from)
                    .arg(to)
                    .arg(if *by_score { "BYSCORE" } else { "BYLEX" })
                    .arg("LIMIT")
                    .arg(first)
                    .arg(count),
            };
            command.arg(reversed.then_some("REV")).arg(scores.then_some("WITHSCORES")).take()
        };
        self.pieces(span, scores, page, sink, piece).await
    }

    /// Reads `count` entries from position `first`, less the page's offset.
    async fn pieces(
        &mut self,
        (first, count): (usize, usize),
        scored: bool,
        page: Page<'_>,
        sink: &mut dyn RowSink,
        piece: impl Fn(usize, usize) -> Cmd,
    ) -> Result<()> {
        let width = 1 + usize::from(scored);
        let (mut next, mut left) =
            (first.saturating_add(page.offset), count.saturating_sub(page.offset).min(page.bounds.rows));
        while left > 0 {
            let size = left.min(self.piece);
            let items: Items = self.ask(&piece(next, size)).await?;
            let scores = |entry: &[Vec<u8>]| entry.get(1).map(|text| score(&String::from_utf8_lossy(text)));
            let wanted = items
                .chunks_exact(width)
                .all(|entry| send_row(sink, [cell(&entry[0])].into_iter().chain(scores(entry))));
            if !wanted || items.len() < size * width {
                break;
            }
            (next, left) = (next + size, left - size);
        }
        Ok(())
    }

    pub(crate) async fn stream(
        &mut self,
        key: &[u8],
        (start, end): (&[u8], &[u8]),
        count: Option<usize>,
        page: Page<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let total = count.unwrap_or(usize::MAX).min(page.offset.saturating_add(page.bounds.rows));
        let (mut start, mut read) = (start.to_vec(), 0);
        while read < total {
            let size = (total - read).min(self.piece);
            let entries: Vec<(String, Items)> =
                self.ask(on_key("XRANGE", key).arg(&start).arg(end).arg("COUNT").arg(size)).await?;
            let mut wanted = entries.iter().skip(page.offset.saturating_sub(read));
            if !wanted.all(|(id, fields)| send_row(sink, [Cell::Text(id), Cell::Json(&object(fields))]))
                || entries.len() < size
            {
                break;
            }
            start = format!("({}", entries[size - 1].0).into_bytes();
            read += size;
        }
        Ok(())
    }
}

fn object(fields: &[Vec<u8>]) -> String {
    let mut json = vec![b'{'];
    for (at, item) in fields.iter().enumerate() {
        json.extend((at > 0).then_some(if at % 2 == 1 { b':' } else { b',' }));
        cell(item).write_json(&mut json);
    }
    json.push(b'}');
    String::from_utf8_lossy(&json).into_owned()
}
