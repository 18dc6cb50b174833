//! Work on an open connection that leaves nothing behind: a read-only transaction, and the gateway's own questions.

use std::future::Future;
use std::sync::atomic::Ordering::Relaxed;

use datagate_core::driver::CATALOG_TIME;
use datagate_core::error::{Error, Fault, Result};
use futures_util::StreamExt;
use tokio_postgres::{SimpleQueryMessage, SimpleQueryRow};

use crate::connect::{CATALOG_MESSAGE_LIMIT, PostgresSession};

impl PostgresSession {
    pub(crate) fn fault(&self, error: &tokio_postgres::Error) -> Error {
        if self.watch.exceeded.load(Relaxed) {
            return Error::new(Fault::TooLarge, "a row is larger than a reply");
        }
        crate::errors::classify(error)
    }

    /// Sends BEGIN, the work and ROLLBACK together. `work` must send its request when first polled.
    pub(crate) async fn read_only<T>(&self, timeout_ms: u128, work: impl Future<Output = Result<T>>) -> Result<T> {
        let begin = format!(
            "BEGIN READ ONLY; SET LOCAL synchronize_seqscans = off; SET LOCAL statement_timeout = {timeout_ms}"
        );
        let (begin, rollback) = (self.client.batch_execute(&begin), self.client.batch_execute("ROLLBACK"));
        // Work that fails or stops early must not wait for the ROLLBACK behind the rest of its rows.
        let mut rollback = std::pin::pin!(futures_util::future::maybe_done(rollback));
        let mut both = std::pin::pin!(async { tokio::join!(biased; begin, work) });
        let (begun, result) = std::future::poll_fn(|context| {
            let outcome = both.as_mut().poll(context);
            _ = rollback.as_mut().poll(context);
            outcome
        })
        .await;
        begun.map_err(|error| self.fault(&error))?;
        result
    }

    /// Runs the gateway's own statements, giving each row with the number of its statement. Returns the search path.
    pub(crate) async fn ask(
        &mut self,
        statements: &[&str],
        mut take: impl FnMut(usize, Fields<'_>) + Send,
    ) -> Result<Vec<String>> {
        // The empty search path keeps users' objects out of these statements, and qualifies them in definitions.
        let before = [
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            &format!("SET LOCAL statement_timeout = {}", CATALOG_TIME.as_millis()),
            "SET LOCAL jit = off",
            "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))",
            "SET LOCAL search_path = ''",
        ];
        let script = [&before[..], statements, &["ROLLBACK"]].concat().join(";");
        self.watch.message_limit.store(CATALOG_MESSAGE_LIMIT, Relaxed);
        self.busy = true;
        let reading = async {
            let mut messages = std::pin::pin!(self.client.simple_query_raw(&script).await?);
            let (mut finished, mut search_path) = (0usize, vec![]);
            while let Some(message) = messages.next().await {
                match (message?, finished.checked_sub(before.len())) {
                    (SimpleQueryMessage::Row(row), Some(statement)) => take(statement, Fields(&row)),
                    (SimpleQueryMessage::Row(row), None) => search_path.push(Fields(&row).text(0).to_owned()),
                    (SimpleQueryMessage::CommandComplete(_), _) => finished += 1,
                    _ => {}
                }
            }
            Ok(search_path)
        };
        let result = reading.await.map_err(|error| self.fault(&error));
        // An error skips the script's own ROLLBACK.
        self.busy = result.is_err() && self.client.batch_execute("ROLLBACK").await.is_err();
        result
    }
}

#[derive(Clone, Copy)]
pub struct Fields<'r>(&'r SimpleQueryRow);

impl<'r> Fields<'r> {
    pub fn optional(self, at: usize) -> Option<&'r str> {
        self.0.try_get(at).ok().flatten()
    }

    pub fn text(self, at: usize) -> &'r str {
        self.optional(at).unwrap_or_default()
    }

    pub fn number(self, at: usize) -> u32 {
        self.text(at).parse().unwrap_or_default()
    }

    pub fn flag(self, at: usize) -> bool {
        self.text(at) == "t"
    }

    /// The numbers of an array or a vector.
    pub fn numbers(self, at: usize) -> impl Iterator<Item = i32> + 'r {
        self.text(at).split(['{', '}', ',', ' ']).filter_map(|number| number.parse().ok())
    }

    /// The column numbers that a stored expression tree reads. Zero is the whole row.
    pub fn columns_read(self, at: usize) -> impl Iterator<Item = i32> + 'r {
        self.text(at).split(":varattno ").skip(1).filter_map(|rest| rest.split(' ').next()?.parse().ok())
    }
}
