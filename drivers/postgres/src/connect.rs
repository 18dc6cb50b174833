//! Opening a connection, and holding it read-only whether or not a pooler is in the way.

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use datagate_core::address::Address;
use datagate_core::error::{Error, Fault, Result};
use datagate_core::pool::Connector;
use datagate_core::statements::StatementCache;
use datagate_core::tls::{Mode, Tls};
use futures_util::StreamExt;
use tokio::task::JoinHandle;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres::{Client, Config, SimpleQueryMessage, SimpleQueryRow};

use crate::execute::Prepared;
use crate::transport::{Negotiated, Transport, Watch};

/// For the gateway's own questions, whose longest answer is a view's definition.
const CATALOG_MESSAGE_LIMIT: usize = 16 << 20;
/// From version 14, and not on Windows: stops a query whose client has died.
const WATCH_CLIENT: &str = "SET client_connection_check_interval = 1000";

pub struct Postgres {
    address: Address,
    tls: Tls,
    config: Config,
}

impl Postgres {
    pub fn new(address: &Address) -> Result<Self> {
        let mut config = Config::new();
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
        config.application_name(address.option(&["applicationname"]).unwrap_or("datagate"));
        address.user.iter().for_each(|user| _ = config.user(user));
        address.database.iter().for_each(|database| _ = config.dbname(database));
        address.option(&["options"]).into_iter().for_each(|options| _ = config.options(options));
        config.channel_binding(match address.option(&["channelbinding"]) {
            None | Some("prefer") => ChannelBinding::Prefer,
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            Some(_) => return Err(Error::unavailable("channel_binding must be disable, prefer or require")),
        });
        Ok(Self { address: address.clone(), tls: Tls::of(address, Mode::Allow)?, config })
    }

    async fn open(&self, config: &Config, encrypted: bool) -> Result<PostgresSession> {
        let watch = Arc::new(Watch::default());
        watch.message_limit.store(CATALOG_MESSAGE_LIMIT, Relaxed);
        let transport = Transport::open(&self.address, encrypted.then_some(&self.tls), Arc::clone(&watch)).await?;
        let connected = config.connect_raw(transport, Negotiated).await;
        let (client, connection) = connected.map_err(|error| Error::with_causes(Fault::Unavailable, &error))?;
        let task = tokio::spawn(async move { drop(connection.await) });
        let statements = StatementCache::default();
        Ok(PostgresSession { client, task, watch, encrypted, direct: false, busy: false, timeout_ms: 0, statements })
    }
}

pub struct PostgresSession {
    pub(crate) client: Client,
    task: JoinHandle<()>,
    pub(crate) watch: Arc<Watch>,
    encrypted: bool,
    /// No pooler shares this session, so it can keep settings and named statements.
    pub(crate) direct: bool,
    /// The server may still be sending a result.
    pub(crate) busy: bool,
    pub(crate) timeout_ms: u128,
    pub(crate) statements: StatementCache<Prepared>,
}

impl Drop for PostgresSession {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Connector for Postgres {
    type Connection = PostgresSession;

    async fn connect(&self) -> Result<PostgresSession> {
        let mut config = self.config.clone();
        self.address.password.reveal().await?.into_iter().for_each(|password| _ = config.password(password));
        let mut session = self.tls.connect(|encrypted| self.open(&config, encrypted)).await?;
        session.set_up().await.map_err(|error| Error::with_causes(Fault::Unavailable, &error))?;
        Ok(session)
    }

    fn is_usable(&self, session: &PostgresSession) -> bool {
        !session.busy && !session.client.is_closed()
    }

    async fn interrupt(&self, session: PostgresSession) {
        let tls = session.encrypted.then_some(&self.tls);
        if let Ok(transport) = Transport::open(&self.address, tls, Arc::default()).await {
            // Closing the session next is all that is left to try, so a failure changes nothing.
            drop(session.client.cancel_token().cancel_query_raw(transport, Negotiated).await);
        }
    }
}

impl PostgresSession {
    async fn set_up(&mut self) -> std::result::Result<(), tokio_postgres::Error> {
        let process_id = self.watch.process_id.load(Relaxed);
        // A synchronized scan starts wherever the last one stopped, so the pages of a table without a key would skip rows.
        let hold = format!(
            "SELECT pg_catalog.set_config('default_transaction_read_only', 'on', false), pg_catalog.set_config('synchronize_seqscans', 'off', false)
             WHERE pg_catalog.pg_backend_pid() = {process_id}"
        );
        self.direct =
            self.client.simple_query(&hold).await?.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_)));
        if self.direct {
            drop(self.client.batch_execute(WATCH_CLIENT).await);
        }
        Ok(())
    }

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

    /// Runs the gateway's own statements, giving each row with the number of its statement.
    pub(crate) async fn ask(
        &mut self,
        statements: &[&str],
        mut take: impl FnMut(usize, Fields<'_>) + Send,
    ) -> Result<()> {
        // The empty search path keeps users' objects out of these statements, and qualifies them in definitions.
        const BEFORE: [&str; 5] = [
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            "SET LOCAL statement_timeout = 60000",
            "SET LOCAL jit = off",
            "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))",
            "SET LOCAL search_path = ''",
        ];
        let script = [&BEFORE[..], statements, &["ROLLBACK"]].concat().join(";");
        self.watch.message_limit.store(CATALOG_MESSAGE_LIMIT, Relaxed);
        self.busy = true;
        let reading = async {
            let (mut messages, mut finished) = (std::pin::pin!(self.client.simple_query_raw(&script).await?), 0usize);
            while let Some(message) = messages.next().await {
                match message? {
                    SimpleQueryMessage::Row(row) => take((finished + 1).saturating_sub(BEFORE.len()), Fields(&row)),
                    SimpleQueryMessage::CommandComplete(_) => finished += 1,
                    _ => {}
                }
            }
            Ok(())
        };
        let result = reading.await.map_err(|error| self.fault(&error));
        // An error skips the script's own ROLLBACK.
        self.busy = result.is_err() && self.client.batch_execute("ROLLBACK").await.is_err();
        result
    }
}

/// [`PostgresSession::ask`] gives the search path first. The statements that it is given are numbered from one.
pub const SEARCH_PATH: usize = 0;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_connection_itself_refuses_writes() {
        let Ok(url) = std::env::var("DATAGATE_TEST_POSTGRES_URL") else { return };
        let address = Address::parse(url.split_once("://").unwrap().1).unwrap();
        let session = Postgres::new(&address).unwrap().connect().await.unwrap();
        let write = "CREATE TABLE datagate_written (n int)";
        assert_eq!(session.client.batch_execute(write).await.unwrap_err().code().unwrap().code(), "25006");

        // The path taken behind a pooler must not lean on the session's setting.
        session.client.batch_execute("RESET default_transaction_read_only").await.unwrap();
        let attempt = async { session.client.batch_execute(write).await.map_err(|error| session.fault(&error)) };
        assert_eq!(session.read_only(1000, attempt).await.unwrap_err().detail, "PostgreSQL: SQLSTATE 25006");
    }
}
