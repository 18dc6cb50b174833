//! Running a query: on the event loop while it is quick, and again on a worker thread if it is not.

use std::time::Duration;

use datagate_core::catalog::{Catalog, Details, Object, Scope, Table};
use datagate_core::driver::{Bounds, CATALOG_TIME, Request, RowSink, Session, Wanted};
use datagate_core::emit::{self, Values};
use datagate_core::error::{Fault, Result};
use datagate_core::tree::Value;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Row, Statement};

use crate::buffer::Rows;
use crate::connect::SqliteSession;
use crate::values::{RowValues, parameter, send};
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
                Err(error) if matches!(error.fault, Fault::Timeout | Fault::Busy) => {}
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
    async fn writable_object(&mut self) -> Result<Option<String>> {
        Ok(None)
    }
}

struct Plan {
    sql: String,
    first_column: usize,
    bounds: Bounds,
}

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
        let outcome = self.run(connection, parameters.iter(), |values, count| {
            rows.push(values, self.bounds.row_bytes()) && count < self.bounds.rows
        });
        match outcome {
            // The rows before it may be all that the page needs.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::TooBig) => rows.cut(),
            outcome => outcome?,
        }
        Ok(rows)
    }
}

fn value_at<'r>(row: &'r Row<'_>, at: usize) -> ValueRef<'r> {
    row.get_ref(at).unwrap_or(ValueRef::Null)
}
