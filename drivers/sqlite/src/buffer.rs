//! Rows on their way back from a worker thread.

use datagate_core::driver::RowSink;
use datagate_core::error::{Error, Fault, Result};
use rusqlite::types::ValueRef;

use crate::values::{RowValues, send};

#[derive(Default)]
pub struct Rows {
    values: Vec<Stored>,
    bytes: Vec<u8>,
}

enum Stored {
    Plain(ValueRef<'static>),
    Text(usize),
    Blob(usize),
    EndOfRow,
    /// The rest was more than any reply can hold.
    Cut,
}

impl Rows {
    /// Returns false once the rows take more than `most` bytes.
    pub fn push(&mut self, values: RowValues<'_, '_>, most: usize) -> bool {
        for value in values {
            let (stored, bytes): (Stored, &[u8]) = match value {
                ValueRef::Null => (Stored::Plain(ValueRef::Null), &[]),
                ValueRef::Integer(value) => (Stored::Plain(ValueRef::Integer(value)), &[]),
                ValueRef::Real(value) => (Stored::Plain(ValueRef::Real(value)), &[]),
                ValueRef::Text(bytes) => (Stored::Text(bytes.len()), bytes),
                ValueRef::Blob(bytes) => (Stored::Blob(bytes.len()), bytes),
            };
            if self.values.len() + self.bytes.len() + bytes.len() > most {
                self.cut();
                return false;
            }
            self.values.push(stored);
            self.bytes.extend_from_slice(bytes);
        }
        self.values.push(Stored::EndOfRow);
        true
    }

    pub fn cut(&mut self) {
        self.values.push(Stored::Cut);
    }

    pub fn replay(&self, sink: &mut dyn RowSink) -> Result<()> {
        let mut bytes = self.bytes.as_slice();
        let mut next = |length: usize| bytes.split_off(..length).unwrap_or_default();
        for stored in &self.values {
            match *stored {
                Stored::Plain(value) => send(sink, value),
                Stored::Text(length) => send(sink, ValueRef::Text(next(length))),
                Stored::Blob(length) => send(sink, ValueRef::Blob(next(length))),
                Stored::EndOfRow if sink.end_row() => {}
                Stored::EndOfRow => break,
                Stored::Cut => return Err(Error::new(Fault::TooLarge, "the rows are larger than a reply")),
            }
        }
        Ok(())
    }
}
