//! The read-only interface between the gateway and a SQL engine.

use std::future::Future;
use std::pin::Pin;
use std::time::Duration;

use crate::catalog::{Catalog, Details, Name, Object, ObjectKind, Scope, Table};
use crate::cell::Cell;
use crate::error::Result;
use crate::pool::{Connector, Pool, PoolStatus};
use crate::tree::Query;

/// How long an engine may take over one of the gateway's own questions about the schema.
pub const CATALOG_TIME: Duration = Duration::from_secs(60);

pub type Pending<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Takes a result's rows as they arrive.
pub trait RowSink: Send {
    fn cell(&mut self, cell: Cell<'_>);

    /// Returns whether more rows are wanted.
    fn end_row(&mut self) -> bool;

    /// Forgets every row so far, before the query is run again.
    fn restart(&mut self);
}

/// Gives the sink a whole row; returns whether more are wanted.
pub fn send_row<'c>(sink: &mut dyn RowSink, cells: impl IntoIterator<Item = Cell<'c>>) -> bool {
    cells.into_iter().for_each(|cell| sink.cell(cell));
    sink.end_row()
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub query: &'a Query,
    /// Return the plan as rows of one text column, and do not run the query.
    pub explain: bool,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    /// The caller keeps to it by dropping the future. The engine is told too, in case the gateway dies.
    pub timeout: Duration,
    /// The sink wants no more rows than this.
    pub rows: usize,
    /// The sink takes no more bytes than this.
    pub bytes: usize,
}

impl Bounds {
    /// The largest row that a driver may load. A wire format can be several times the size of the JSON.
    pub fn row_bytes(self) -> usize {
        self.bytes.saturating_mul(2).max(1 << 20)
    }

    /// Slightly past the caller's own deadline, so that the engine's limit is only the backstop.
    pub fn engine_timeout_ms(self) -> u128 {
        self.timeout.as_millis() + 250
    }
}

/// Which objects to list.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub kind: ObjectKind,
    /// Only the triggers of this table.
    pub owner: Option<&'a Name>,
}

/// Dropping any of these futures stops its work on the server.
pub trait Driver: Send + Sync {
    fn catalog<'a>(&'a self, scope: &'a Scope) -> Pending<'a, Result<Catalog>>;
    fn objects<'a>(&'a self, wanted: Wanted<'a>) -> Pending<'a, Result<Vec<Object>>>;
    fn details<'a>(&'a self, table: &'a Table) -> Pending<'a, Result<Details>>;
    fn run<'a>(&'a self, request: Request<'a>, sink: &'a mut dyn RowSink) -> Pending<'a, Result<()>>;
    /// Something that the account could write to, were the session not held read-only.
    fn writable_object(&self) -> Pending<'_, Result<Option<String>>>;
    fn ping(&self) -> Pending<'_, Result<()>>;
    fn warm(&self) -> Pending<'_, Result<()>>;
    fn pool_status(&self) -> PoolStatus;
    fn close(&self) -> Pending<'_, ()>;
}

/// What one engine's connection does. A [`Pool`] of them is a [`Driver`].
pub trait Session: Send {
    fn catalog(&mut self, scope: &Scope) -> impl Future<Output = Result<Catalog>> + Send;
    fn objects(&mut self, wanted: Wanted<'_>) -> impl Future<Output = Result<Vec<Object>>> + Send;
    fn details(&mut self, table: &Table) -> impl Future<Output = Result<Details>> + Send;
    fn run(&mut self, request: Request<'_>, sink: &mut dyn RowSink) -> impl Future<Output = Result<()>> + Send;
    fn writable_object(&mut self) -> impl Future<Output = Result<Option<String>>> + Send;
    fn ping(&mut self) -> impl Future<Output = Result<()>> + Send;
}

/// Runs an expression on a pooled connection, and once more on a new one if that one turns out to be dead.
#[macro_export]
macro_rules! on_connection {
    ($pool:expr, |$connection:ident| $work:expr) => {{
        let mut retried = false;
        loop {
            let mut $connection = $pool.lease().await?;
            let started = std::time::Instant::now();
            let result = $work;
            // One that died well into its work was killed, or brought the server down. That must not be repeated.
            retried |= started.elapsed() > std::time::Duration::from_secs(1);
            match $connection.finish(result) {
                Err(error) if error.fault == $crate::error::Fault::ConnectionLost && !retried => retried = true,
                result => break result,
            }
        }
    }};
}

impl<C: Connector<Connection: Session>> Driver for Pool<C> {
    fn catalog<'a>(&'a self, scope: &'a Scope) -> Pending<'a, Result<Catalog>> {
        Box::pin(async move { on_connection!(self, |session| session.catalog(scope).await) })
    }

    fn objects<'a>(&'a self, wanted: Wanted<'a>) -> Pending<'a, Result<Vec<Object>>> {
        Box::pin(async move { on_connection!(self, |session| session.objects(wanted).await) })
    }

    fn details<'a>(&'a self, table: &'a Table) -> Pending<'a, Result<Details>> {
        Box::pin(async move { on_connection!(self, |session| session.details(table).await) })
    }

    fn run<'a>(&'a self, request: Request<'a>, sink: &'a mut dyn RowSink) -> Pending<'a, Result<()>> {
        Box::pin(async move {
            on_connection!(self, |session| {
                sink.restart();
                session.run(request, sink).await
            })
        })
    }

    fn writable_object(&self) -> Pending<'_, Result<Option<String>>> {
        Box::pin(async move { on_connection!(self, |session| session.writable_object().await) })
    }

    fn ping(&self) -> Pending<'_, Result<()>> {
        Box::pin(async move { on_connection!(self, |session| session.ping().await) })
    }

    fn warm(&self) -> Pending<'_, Result<()>> {
        Box::pin(Pool::warm(self))
    }

    fn pool_status(&self) -> PoolStatus {
        self.status()
    }

    fn close(&self) -> Pending<'_, ()> {
        Box::pin(Pool::close(self))
    }
}
