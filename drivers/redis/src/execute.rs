//! Running a command. A value's size is asked for first, so that a huge one is never sent.

use datagate_core::cell::Cell;
use datagate_core::driver::{Bounds, RowSink, send_row};
use datagate_core::error::{Error, Fault, Result};
use datagate_core::on_connection;
use datagate_core::pool::{Pool, PoolSettings, PoolStatus};
use redis::{Cmd, cmd};

use crate::command::{Command, Fact, Lookup};
use crate::connect::{Redis, RedisSession};
use crate::scan::{Bookmarks, Scan};

const LARGEST_PIECE: usize = 1024;

pub(crate) type Items = Vec<Vec<u8>>;

/// Which rows of a command's result are wanted.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    /// Who is paging, so that no caller's scan moves another's.
    pub reader: &'a str,
    pub offset: usize,
    pub bounds: Bounds,
    /// Whether SCAN may return a key.
    pub is_visible: &'a (dyn Fn(&[u8]) -> bool + Sync),
}

/// The read-only interface to one Redis server.
pub struct Store {
    pool: Pool<Redis>,
    bookmarks: Bookmarks,
}

impl Store {
    pub fn new(redis: Redis, settings: PoolSettings) -> Result<Self> {
        Ok(Self { pool: Pool::new(redis, settings)?, bookmarks: Bookmarks::default() })
    }

    /// An ACL user that may not PING has still been let in.
    pub async fn ping(&self) -> Result<()> {
        let answer: Result<()> = on_connection!(self.pool, |session| session.ask(&cmd("PING")).await);
        answer.or_else(|error| if error.fault == Fault::NotPermitted { Ok(()) } else { Err(error) })
    }

    pub async fn warm(&self) -> Result<()> {
        self.ping().await.and(self.pool.warm().await)
    }

    pub fn pool_status(&self) -> PoolStatus {
        self.pool.status()
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    pub async fn run(&self, command: &Command, page: Page<'_>, sink: &mut dyn RowSink) -> Result<()> {
        // A page is read in one piece if it can be, since a collection may change between pieces.
        let mut piece = match command {
            // Most of the keys that it meets may be hidden, or not match.
            Command::Scan { .. } => LARGEST_PIECE,
            _ => page.bounds.rows.min(LARGEST_PIECE),
        };
        loop {
            let (result, is_cut_off) = on_connection!(self.pool, |session| {
                sink.restart();
                (session.reply_bytes, session.piece) = (page.bounds.row_bytes(), piece);
                match session.run(command, &self.bookmarks, page, sink).await {
                    Err(error) if error.fault == Fault::ConnectionLost => Err(error),
                    result => Ok((result, session.is_broken)),
                }
            })?;
            if !is_cut_off || piece == 1 {
                return result;
            }
            piece = piece.div_ceil(32);
        }
    }
}

/// Text that could be mistaken for the spelling of bytes is spelt as bytes, so that every key can be asked for again.
pub(crate) fn cell(bytes: &[u8]) -> Cell<'_> {
    std::str::from_utf8(bytes).ok().filter(|text| !text.starts_with("\\x")).map_or(Cell::Bytes(bytes), Cell::Text)
}

pub(crate) fn score(text: &str) -> Cell<'static> {
    let whole = text.parse::<i64>().ok().filter(|whole| whole.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS);
    whole.map_or_else(|| Cell::Float64(text.parse().unwrap_or(f64::NAN)), Cell::Integer)
}

pub(crate) fn on_key(name: &str, key: &[u8]) -> Cmd {
    let mut command = cmd(name);
    command.arg(key);
    command
}

impl RedisSession {
    async fn run(
        &mut self,
        command: &Command,
        bookmarks: &Bookmarks,
        page: Page<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let text: Option<String>;
        let only = match command {
            Command::Get(key) => return self.values(std::slice::from_ref(key), None, false, page, sink).await,
            Command::GetMany(keys) => return self.values(keys, None, true, page, sink).await,
            Command::Fields { key, fields, many } => return self.values(fields, Some(key), *many, page, sink).await,
            Command::Hash { key, values } => {
                return self.scan(Scan::Hash { key, values: *values }, bookmarks, page, sink).await;
            }
            Command::Members(key) => return self.scan(Scan::Members(key), bookmarks, page, sink).await,
            Command::Scan { pattern, kind, .. } => {
                return self
                    .scan(Scan::Keys(given_options(&[("MATCH", pattern), ("TYPE", kind)])), bookmarks, page, sink)
                    .await;
            }
            Command::RandomMembers { key, count } => return self.random_members(key, *count, page, sink).await,
            Command::List { key, start, stop } => return self.list(key, (*start, *stop), page, sink).await,
            Command::Ranked { key, range, reversed, scores } => {
                return self.ranked(key, range, (*reversed, *scores), page, sink).await;
            }
            Command::Stream { key, start, end, count } => {
                return self.stream(key, (start, end), *count, page, sink).await;
            }
            Command::Exists(keys) => Cell::Integer(self.ask(cmd("EXISTS").arg(keys)).await?),
            Command::Fact(Fact::Type, key) => {
                text = self.ask(&on_key("TYPE", key)).await?;
                text.as_deref().map_or(Cell::Null, Cell::Text)
            }
            Command::Fact(fact, key) => Cell::Integer(self.ask(&on_key(fact.name(), key)).await?),
            Command::Lookup(Lookup::Score, key, member) => {
                text = self.ask(on_key("ZSCORE", key).arg(member)).await?;
                text.as_deref().map_or(Cell::Null, score)
            }
            Command::Lookup(Lookup::HasField, key, field) => {
                Cell::Integer(self.ask(on_key("HEXISTS", key).arg(field)).await?)
            }
            Command::Lookup(Lookup::IsMember, key, member) => {
                Cell::Integer(self.ask(on_key("SISMEMBER", key).arg(member)).await?)
            }
        };
        if page.offset == 0 {
            send_row(sink, [only]);
        }
        Ok(())
    }

    /// Reads string keys, or the fields of one hash, as far as they fit a reply.
    async fn values(
        &mut self,
        names: &[Vec<u8>],
        hash: Option<&Vec<u8>>,
        labelled: bool,
        page: Page<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let names: Vec<_> = names.iter().skip(page.offset).take(page.bounds.rows).collect();
        let mut measure = redis::pipe();
        for name in &names {
            measure.cmd(if hash.is_some() { "HSTRLEN" } else { "STRLEN" }).arg(hash).arg(name);
        }
        // MGET gives nil for a key of another type, where STRLEN and GET fail.
        let lenient = labelled && hash.is_none();
        let sizes: Vec<redis::RedisResult<usize>> = match &names[..] {
            [] => return Ok(()),
            _ if lenient => self.ask_all(measure.ignore_errors()).await?,
            _ => self.ask_all::<Vec<usize>>(&measure).await?.into_iter().map(Ok).collect(),
        };
        let totals = sizes.iter().scan(0, |total, size| {
            *total += size.as_ref().unwrap_or(&0);
            Some(*total)
        });
        let fitting = &names[..totals.take_while(|total| *total <= page.bounds.bytes).count()];
        let values: Vec<Option<Vec<u8>>> = match fitting {
            [] => vec![],
            _ => self.ask(cmd(if hash.is_some() { "HMGET" } else { "MGET" }).arg(hash).arg(fitting)).await?,
        };
        for (name, value) in fitting.iter().zip(&values) {
            if !send_row(
                sink,
                labelled.then(|| cell(name)).into_iter().chain([value.as_deref().map_or(Cell::Null, cell)]),
            ) {
                return Ok(());
            }
        }
        if fitting.len() < names.len() {
            Err(Error::new(Fault::TooLarge, "a value is larger than a reply"))
        } else {
            Ok(())
        }
    }
}

fn given_options(options: &[(&str, &Option<Vec<u8>>)]) -> Vec<Vec<u8>> {
    options.iter().filter_map(|(word, value)| Some([word.as_bytes().to_vec(), (*value).clone()?])).flatten().collect()
}

impl Fact {
    fn name(self) -> &'static str {
        match self {
            Self::Type => "TYPE",
            Self::Ttl => "TTL",
            Self::StringLength => "STRLEN",
            Self::HashLength => "HLEN",
            Self::ListLength => "LLEN",
            Self::SetLength => "SCARD",
            Self::SortedSetLength => "ZCARD",
            Self::StreamLength => "XLEN",
        }
    }
}
