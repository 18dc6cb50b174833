//! Messages from a stream of lines, in bounded memory.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::LONGEST_MESSAGE;
use super::message::Incoming;
use crate::bind::input::Nesting;

const READ_SIZE: usize = 16 << 10;

/// A message's bytes, or once there are too many, just its outline: enough to answer it by its id.
#[derive(Default)]
pub struct Collector {
    bytes: Vec<u8>,
    outline: Option<Nesting>,
}

impl Collector {
    const LONGEST_OUTLINE: usize = 4096;
    /// The depth of `params`. What lies deeper is dropped.
    const OUTLINE_DEPTH: usize = 2;

    pub fn push(&mut self, piece: &[u8]) {
        if self.outline.is_none() && self.bytes.len() + piece.len() <= LONGEST_MESSAGE {
            return self.bytes.extend_from_slice(piece);
        }
        let earlier = if self.outline.is_none() { std::mem::take(&mut self.bytes) } else { vec![] };
        let nesting = self.outline.get_or_insert_default();
        for &byte in earlier.iter().chain(piece) {
            let before = nesting.depth;
            nesting.step(byte);
            if before.min(nesting.depth) <= Self::OUTLINE_DEPTH && self.bytes.len() < Self::LONGEST_OUTLINE {
                self.bytes.push(byte);
            }
        }
    }

    /// Nothing, if there was only white space.
    pub fn finish(&mut self) -> Option<Incoming> {
        let Self { bytes, outline } = std::mem::take(self);
        if outline.is_some() { Some(Incoming::oversized(&bytes)) } else { parse_line(&bytes) }
    }
}

fn parse_line(line: &[u8]) -> Option<Incoming> {
    (!line.trim_ascii().is_empty()).then(|| Incoming::parse(line))
}

pub struct Lines<R> {
    reader: BufReader<R>,
    partial: Collector,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(READ_SIZE, reader), partial: Collector::default() }
    }

    /// Nothing at the end of input. It is safe to drop this future.
    pub async fn next(&mut self) -> io::Result<Option<Incoming>> {
        loop {
            let available = self.reader.fill_buf().await?;
            if available.is_empty() {
                return Ok(self.partial.finish());
            }
            let end = memchr::memchr(b'\n', available);
            let piece = &available[..end.map_or(available.len(), |end| end + 1)];
            let message = if end.is_some() && self.partial.bytes.is_empty() && self.partial.outline.is_none() {
                parse_line(piece)
            } else {
                self.partial.push(piece);
                end.and_then(|_| self.partial.finish())
            };
            let length = piece.len();
            self.reader.consume(length);
            if message.is_some() {
                return Ok(message);
            }
        }
    }
}
