//! Opening a connection, and holding it read-only whether or not a pooler is in the way.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use datagate_core::address::Address;
use datagate_core::error::{Error, Fault, Result};
use datagate_core::pool::Connector;
use datagate_core::statements::StatementCache;
use datagate_core::tls::{Mode, Tls};

use tokio::task::JoinHandle;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation};
use tokio_postgres::{Client, Config, SimpleQueryMessage};

use crate::execute::Prepared;
use crate::transport::{Negotiated, Transport, Watch};

/// For the gateway's own questions, whose longest answer is a view's definition.
pub const CATALOG_MESSAGE_LIMIT: usize = 16 << 20;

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
        if let Some(user) = &address.user {
            config.user(user);
        }
        if let Some(database) = &address.database {
            config.dbname(database);
        }
        if let Some(options) = address.option(&["options"]) {
            config.options(options);
        }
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
        if let Some(password) = self.address.password.reveal().await? {
            config.password(password);
        }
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
        let if_direct = |settings: &[(&str, &str)]| {
            let calls =
                settings.iter().map(|(name, value)| format!("pg_catalog.set_config('{name}', '{value}', false)"));
            let calls = calls.collect::<Vec<_>>().join(", ");
            format!("SELECT {calls} WHERE pg_catalog.pg_backend_pid() = {process_id}")
        };
        // A synchronized scan starts wherever the last one stopped, so the pages of a table without a key would skip rows.
        let hold = if_direct(&[("default_transaction_read_only", "on"), ("synchronize_seqscans", "off")]);
        // Stops a query whose client has died. It fails before version 14, and on Windows.
        let watch_client = if_direct(&[("client_connection_check_interval", "1000")]);
        let (held, _) = tokio::join!(biased; self.client.simple_query(&hold), self.client.batch_execute(&watch_client));
        self.direct = held?.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_)));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_connection_itself_refuses_writes() {
        let Ok(url) = std::env::var("DATAGATE_TEST_POSTGRES_URL") else {
            return assert!(std::env::var_os("DATAGATE_TEST_HOME").is_none(), "tests/run gave no server");
        };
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
