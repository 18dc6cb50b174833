//! Running a query in one round trip, on a direct connection or through a transaction pooler.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use datagate_core::catalog::{Catalog, Details, Object, Scope, Table};
use datagate_core::cell::Cell;
use datagate_core::driver::{Request, RowSink, Session, Wanted};
use datagate_core::emit::{self, Values};
use datagate_core::error::{Error, Fault, Result};
use datagate_core::tree::{Query, Value};
use futures_util::StreamExt;
use tokio_postgres::types::{Kind, Type};
use tokio_postgres::{RowStream, Statement};

use crate::connect::PostgresSession;
use crate::parameters::{Parameter, type_of};
use crate::values::{Decoder, Raw};
use crate::{DIALECT, catalog, details};

#[derive(Clone)]
pub enum Prepared {
    Named(Statement),
    /// Text whose outputs all have built-in types. tokio-postgres would look any other type up in mid-result, with
    /// named statements, and hang.
    Unnamed(Arc<str>),
}

/// How an output that cannot be decoded is asked for instead.
#[derive(Clone, Copy, PartialEq)]
enum Fetch {
    AsIs,
    Text,
    TextArray,
}

impl Fetch {
    fn of(column: Option<&Type>, is_array: bool) -> Self {
        match column.and_then(Decoder::of) {
            Some(_) => Self::AsIs,
            None if is_array => Self::TextArray,
            None => Self::Text,
        }
    }
}

/// Whether the server has sent the whole result.
type Drained = bool;

impl Session for PostgresSession {
    async fn catalog(&mut self, scope: &Scope) -> Result<Catalog> {
        catalog::read(self, scope).await
    }

    async fn objects(&mut self, wanted: Wanted<'_>) -> Result<Vec<Object>> {
        details::objects(self, wanted).await
    }

    async fn details(&mut self, table: &Table) -> Result<Details> {
        details::read(self, table).await
    }

    async fn ping(&mut self) -> Result<()> {
        self.client.batch_execute("").await.map_err(|error| self.fault(&error))
    }

    async fn writable_object(&mut self) -> Result<Option<String>> {
        details::writable_object(self).await
    }

    async fn run(&mut self, request: Request<'_>, sink: &mut dyn RowSink) -> Result<()> {
        let emit::Statement { mut sql, parameters, strings, .. } =
            emit::statement(request.query, DIALECT, Values::Bound);
        let emitted_length = sql.len();
        if request.explain {
            sql.insert_str(0, "EXPLAIN ");
        }
        // The same text with other parameter types is another statement.
        let (length, mut key) = (sql.len(), sql);
        parameters.iter().for_each(|value| key.extend([" ", itoa::Buffer::new().format(type_of(value).oid())]));
        self.watch.message_limit.store(request.bounds.row_bytes(), Relaxed);
        if let Some(prepared) = self.statements.get(&key) {
            match self.execute(&prepared, &parameters, request, sink).await {
                // Any of these can mean that a table changed under the prepared statement.
                Err(error)
                    if matches!(
                        error.fault,
                        Fault::Unsupported | Fault::Arguments | Fault::TypeMismatch | Fault::SchemaChanged
                    ) && !self.busy =>
                {
                    self.statements.remove(&key);
                    sink.restart();
                }
                result => return result,
            }
        }
        let prepared = self.prepare(&key[..length], &parameters, request).await?;
        let emitted = &key[length - emitted_length..length];
        if !strings.into_iter().any(|span| reads_the_clock(&emitted[span])) {
            self.statements.insert(key, prepared.clone());
        }
        self.execute(&prepared, &parameters, request, sink).await
    }
}

impl PostgresSession {
    async fn prepare(&mut self, sql: &str, parameters: &[&Value], request: Request<'_>) -> Result<Prepared> {
        if !self.direct {
            let fetches = if request.explain { vec![] } else { self.probe(sql, parameters, request).await? };
            return Ok(Prepared::Unnamed(wrap(sql, request.query, &fetches).as_deref().unwrap_or(sql).into()));
        }
        let types: Vec<Type> = parameters.iter().map(|value| type_of(value)).collect();
        let statement = self.client.prepare_typed(sql, &types).await.map_err(|error| self.fault(&error))?;
        let columns = statement.columns().iter().map(|column| column.type_());
        let fetches: Vec<_> =
            columns.map(|column| Fetch::of(Some(column), matches!(column.kind(), Kind::Array(_)))).collect();
        match wrap(sql, request.query, &fetches) {
            Some(wrapped) => self
                .client
                .prepare_typed(&wrapped, &types)
                .await
                .map(Prepared::Named)
                .map_err(|error| self.fault(&error)),
            None => Ok(Prepared::Named(statement)),
        }
    }

    /// Learns the outputs' types without running the query. COALESCE gives a domain's base type.
    async fn probe(&self, sql: &str, parameters: &[&Value], request: Request<'_>) -> Result<Vec<Fetch>> {
        let types: Vec<_> =
            aliases(request.query).map(|alias| format!("pg_catalog.pg_typeof(COALESCE(dgq.{alias}, NULL))")).collect();
        let types = types.join(", ");
        let probe = format!(
            "SELECT t::oid, t::text LIKE '%[]' FROM (SELECT) AS dge LEFT JOIN (SELECT * FROM ({sql}) AS dgq LIMIT 0) AS dgq ON true,
             pg_catalog.unnest(ARRAY[{types}]) AS t"
        );
        let work = async {
            let mut rows = std::pin::pin!(self.client.query_typed_raw(&probe, typed(parameters)).await?);
            let mut fetches = vec![];
            while let Some(row) = rows.next().await.transpose()? {
                fetches.push(Fetch::of(Type::from_oid(row.try_get(0)?).as_ref(), row.try_get(1)?));
            }
            Ok(fetches)
        };
        self.read_only(request.bounds.engine_timeout_ms(), async { work.await.map_err(|error| self.fault(&error)) })
            .await
    }

    async fn execute(
        &mut self,
        prepared: &Prepared,
        parameters: &[&Value],
        request: Request<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        let timeout_ms = request.bounds.engine_timeout_ms();
        let result = match prepared {
            Prepared::Named(statement) => {
                let set_timeout = async {
                    if self.timeout_ms == timeout_ms {
                        return Ok(());
                    }
                    self.client.batch_execute(&format!("SET statement_timeout = {timeout_ms}")).await
                };
                let rows = self.client.query_raw(statement, parameters.iter().map(|value| Parameter(value)));
                let (set, rows) = tokio::join!(biased; set_timeout, rows);
                // After a failure the query is running without its limit, and the pool must stop it.
                self.busy = set.is_err();
                set.map_err(|error| self.fault(&error))?;
                self.timeout_ms = timeout_ms;
                self.stream(rows, request, sink).await
            }
            Prepared::Unnamed(sql) => {
                let work = async {
                    self.stream(self.client.query_typed_raw(sql, typed(parameters)).await, request, sink).await
                };
                self.read_only(timeout_ms, work).await
            }
        };
        self.busy = match &result {
            Ok(drained) => !drained,
            Err(error) => matches!(error.fault, Fault::Other | Fault::TooLarge | Fault::ConnectionLost),
        };
        result.map(drop)
    }

    async fn stream(
        &self,
        rows: std::result::Result<RowStream, tokio_postgres::Error>,
        request: Request<'_>,
        sink: &mut dyn RowSink,
    ) -> Result<Drained> {
        let mut rows = std::pin::pin!(rows.map_err(|error| self.fault(&error))?);
        let (mut decoders, mut text, mut count) = (vec![], String::new(), 0);
        let malformed = || Error::new(Fault::Other, "PostgreSQL sent a value that the driver could not read");
        while let Some(row) = rows.next().await {
            let row = row.map_err(|error| self.fault(&error))?;
            if count == 0 {
                let found: Option<_> = row.columns().iter().map(|column| Decoder::of(column.type_())).collect();
                decoders = found.ok_or_else(|| Error::new(Fault::SchemaChanged, "an output changed its type"))?;
            }
            for (at, decoder) in decoders.iter().enumerate() {
                sink.cell(match row.try_get::<_, Option<Raw<'_>>>(at).map_err(|_| malformed())? {
                    Some(Raw(bytes)) => decoder.cell(bytes, &mut text).ok_or_else(malformed)?,
                    None => Cell::Null,
                });
            }
            count += 1;
            if !sink.end_row() {
                // At the row cap the query's own LIMIT ends it too.
                return Ok(count >= request.bounds.rows && rows.next().await.is_none());
            }
        }
        Ok(true)
    }
}

/// A literal such as 'today' is turned into a date when its statement is prepared, so that statement cannot be kept.
fn reads_the_clock(literal: &str) -> bool {
    let mut words = literal.split(|character: char| !character.is_ascii_alphabetic());
    words.any(|word| ["now", "today", "tomorrow", "yesterday"].iter().any(|moment| word.eq_ignore_ascii_case(moment)))
}

fn typed<'v>(parameters: &[&'v Value]) -> Vec<(Parameter<'v>, Type)> {
    parameters.iter().map(|value| (Parameter(value), type_of(value))).collect()
}

fn aliases(query: &Query) -> impl Iterator<Item = String> {
    query.body.outputs().iter().map(|output| emit::alias(output.field, DIALECT))
}

/// Converts outside the query, so that it still sorts and groups by the real values. `format` gives the type's own
/// output, which a cast to text does not.
fn wrap(sql: &str, query: &Query, fetches: &[Fetch]) -> Option<String> {
    let text =
        |alias: &str| format!("CASE WHEN pg_catalog.num_nulls({alias}) = 0 THEN pg_catalog.format('%s', {alias}) END");
    let convert = |(alias, fetch): (String, &Fetch)| match fetch {
        Fetch::AsIs => alias,
        Fetch::Text => text(&alias),
        Fetch::TextArray => format!("({})::text[]", text(&alias)),
    };
    let outputs = || aliases(query).zip(fetches).map(convert).collect::<Vec<_>>().join(", ");
    fetches.iter().any(|fetch| *fetch != Fetch::AsIs).then(|| format!("SELECT {} FROM ({sql}) AS dgq", outputs()))
}
