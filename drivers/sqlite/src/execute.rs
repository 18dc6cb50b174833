//! Running a query: on the event loop while it is quick, and again on a worker thread if it is not.

use std::time::Duration;

use datagate_core::catalog::{Catalog, Details, Object, Scope, Table};
use datagate_core::cell::Cell;
use datagate_core::driver::{Bounds, CATALOG_TIME, Request, RowSink, Session, Wanted};
use datagate_core::emit::{self, Values};
use datagate_core::error::{Error, Fault, Result};
use datagate_core::tree::Value;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row, Statement};

use crate::connect::SqliteSession;
use crate::{DIALECT, catalog, details, errors};

/// A hop to a thread and back costs more than most queries do.
const INLINE_TIME: Duration = Duration::from_millis(4);
/// Values up to this size can be searched even when they could not be returned.
const LEAST_VALUE_LIMIT: usize = 8 << 20;
const LONGEST_CACHED_SQL: usize = 8 << 10;
const PLAN_DETAIL_COLUMN: usize = 3;

impl Session for SqliteSession {
    async fn catalog(&mut self, _scope: &Scope) -> Result<Catalog> {
        self.on_worker(CATALOG_TIME, catalog::read).await
    }

    async fn objects(&mut self, wanted: Wanted<'_>) -> Result<Vec<Object>> {
        let (kind, owner) = (wanted.kind, wanted.owner.cloned());
        self.on_worker(CATALOG_TIME, move |connection| details::objects(connection, kind, owner.as_ref())).await
    }

    async fn details(&mut self, table: &Table) -> Result<Details> {
        let table = table.clone();
        self.on_worker(CATALOG_TIME, move |connection| details::read(connection, &table)).await
    }

    async fn run(&mut self, request: Request<'_>, sink: &mut dyn RowSink) -> Result<()> {
        let mut statement = emit::statement(request.query, DIALECT, Values::Bound);
        let mut first_column = 0;
        if request.explain {
            statement.sql.insert_str(0, "EXPLAIN QUERY PLAN ");
            first_column = PLAN_DETAIL_COLUMN;
        }
        let plan = Plan { sql: statement.sql, first_column, bounds: request.bounds };
        self.check_file()?;
        if let Some(connection) = self.connection.as_ref().filter(|_| !statement.may_stall) {
            self.alarm.set(INLINE_TIME);
            let mut late = false;
            let result = plan.run(connection, statement.parameters.iter().copied(), |values, count| {
                values.for_each(|value| send(sink, value));
                // A few steps that each take long would never reach the progress handler.
                late = count % 64 == 0 && self.alarm.is_due();
                sink.end_row() && !late
            });
            match result.map_err(errors::classify) {
                Err(error) if matches!(error.fault, Fault::Timeout | Fault::PoolExhausted) => {}
                Ok(()) if late => {}
                result => return self.check_unlocked_file().and(result),
            }
        }
        let parameters: Vec<Value> = statement.parameters.into_iter().cloned().collect();
        let rows = self
            .on_worker(request.bounds.timeout + INLINE_TIME, move |connection| plan.collect(connection, &parameters))
            .await?;
        sink.restart();
        rows.replay(sink)
    }

    async fn ping(&mut self) -> Result<()> {
        self.check_file()
    }

    /// A file has no accounts, and is opened read-only.
    async fn account_can_write(&mut self) -> Result<bool> {
        Ok(false)
    }
}

struct Plan {
    sql: String,
    first_column: usize,
    bounds: Bounds,
}

type RowValues<'a, 'r> = &'a mut dyn Iterator<Item = ValueRef<'r>>;

impl Plan {
    /// Calls `take` with each row and its number, until it returns false.
    fn run<'v>(
        &self,
        connection: &Connection,
        parameters: impl Iterator<Item = &'v Value>,
        mut take: impl FnMut(RowValues<'_, '_>, usize) -> bool,
    ) -> rusqlite::Result<()> {
        let value_limit = self.bounds.row_bytes().max(LEAST_VALUE_LIMIT);
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, i32::try_from(value_limit).unwrap_or(i32::MAX))?;
        let (mut cached, mut fresh);
        let statement: &mut Statement<'_> = if self.sql.len() <= LONGEST_CACHED_SQL {
            cached = connection.prepare_cached(&self.sql)?;
            &mut cached
        } else {
            fresh = connection.prepare(&self.sql)?;
            &mut fresh
        };
        for (at, value) in parameters.enumerate() {
            statement.raw_bind_parameter(at + 1, parameter(value))?;
        }
        let columns = self.first_column..statement.column_count();
        let (mut rows, mut count) = (statement.raw_query(), 0);
        while let Some(row) = rows.next()? {
            count += 1;
            if !take(&mut columns.clone().map(|at| value_at(row, at)), count) {
                break;
            }
        }
        Ok(())
    }

    /// Reads just past what the sink can take.
    fn collect(&self, connection: &Connection, parameters: &[Value]) -> rusqlite::Result<Rows> {
        let mut rows = Rows::default();
        self.run(connection, parameters.iter(), |values, count| {
            rows.push(values, self.bounds.row_bytes()) && count < self.bounds.rows
        })?;
        Ok(rows)
    }
}

fn value_at<'r>(row: &'r Row<'_>, at: usize) -> ValueRef<'r> {
    row.get_ref(at).unwrap_or(ValueRef::Null)
}

fn parameter(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Boolean(value) => ValueRef::Integer((*value).into()),
        Value::Integer(value) => ValueRef::Integer(*value),
        Value::Decimal(digits) => ValueRef::Real(digits.to_f64()),
        Value::Float(value) => ValueRef::Real(*value),
        Value::Text(text) | Value::Instant(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}

fn send(sink: &mut dyn RowSink, value: ValueRef<'_>) {
    match value {
        ValueRef::Null => sink.cell(Cell::Null),
        ValueRef::Integer(value) => sink.cell(Cell::Integer(value)),
        ValueRef::Real(value) => sink.cell(Cell::Float64(value)),
        ValueRef::Text(bytes) => match std::str::from_utf8(bytes) {
            Ok(text) => sink.cell(Cell::Text(text)),
            Err(_) => sink.cell(Cell::Text(&String::from_utf8_lossy(bytes))),
        },
        ValueRef::Blob(bytes) => sink.cell(Cell::Bytes(bytes)),
    }
}

/// Rows on their way back from a worker thread.
#[derive(Default)]
struct Rows {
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
    fn push(&mut self, values: RowValues<'_, '_>, most: usize) -> bool {
        for value in values {
            let (stored, bytes): (Stored, &[u8]) = match value {
                ValueRef::Null => (Stored::Plain(ValueRef::Null), &[]),
                ValueRef::Integer(value) => (Stored::Plain(ValueRef::Integer(value)), &[]),
                ValueRef::Real(value) => (Stored::Plain(ValueRef::Real(value)), &[]),
                ValueRef::Text(bytes) => (Stored::Text(bytes.len()), bytes),
                ValueRef::Blob(bytes) => (Stored::Blob(bytes.len()), bytes),
            };
            if self.values.len() + self.bytes.len() + bytes.len() > most {
                self.values.push(Stored::Cut);
                return false;
            }
            self.values.push(stored);
            self.bytes.extend_from_slice(bytes);
        }
        self.values.push(Stored::EndOfRow);
        true
    }

    fn replay(&self, sink: &mut dyn RowSink) -> Result<()> {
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
