//! Opening a connection, and pinning the session so that emitted SQL means one thing and cannot write.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datagate_core::address::Address;
use datagate_core::dialect::Dialect;
use datagate_core::driver::Bounds;
use datagate_core::error::{Error, Fault, Result};
use datagate_core::pool::Connector;
use datagate_core::statements::StatementCache;
use datagate_core::tls::{Mode, Tls};
use datagate_core::wire::unreachable_server;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, IoError, OptsBuilder, SslOpts, Statement};

use crate::script::{Fields, run_script, timeout_setting};
use crate::{MARIADB, MYSQL};

const DEFAULT_PORT: u16 = 3306;
const LEAST_PACKET_LIMIT: usize = 2 << 20;
/// The server's modes that are kept, because they shape its answers or touch no query. The others change how SQL is read.
const KEPT_MODES: [&str; 12] = [
    "ONLY_FULL_GROUP_BY",
    "NO_ZERO_DATE",
    "NO_ZERO_IN_DATE",
    "ALLOW_INVALID_DATES",
    "ERROR_FOR_DIVISION_BY_ZERO",
    "NO_UNSIGNED_SUBTRACTION",
    "PAD_CHAR_TO_FULL_LENGTH",
    "REAL_AS_FLOAT",
    "STRICT_TRANS_TABLES",
    "STRICT_ALL_TABLES",
    "NO_ENGINE_SUBSTITUTION",
    "NO_AUTO_CREATE_USER",
];
const SETTINGS: &str = "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_auto_is_null = 0,
    sql_select_limit = 18446744073709551615, group_concat_max_len = 67108864";
const IDENTIFY: &str = "SELECT VERSION(), CONCAT_WS(':', @@hostname, @@port, @@server_id), DATABASE(), @@sql_mode";

pub struct Mysql {
    address: Address,
    tls: Tls,
    /// The largest row that new connections accept. It grows with the largest reply that a policy allows.
    packet_limit: Arc<AtomicUsize>,
    timeout_ms: u128,
}

pub struct MysqlSession {
    pub(crate) connection: Conn,
    pub(crate) dialect: &'static dyn Dialect,
    pub(crate) is_mariadb: bool,
    pub(crate) database: String,
    /// The server may still be sending a result, or the connection is of no more use.
    pub(crate) busy: bool,
    pub(crate) timeout_ms: u128,
    pub(crate) statements: StatementCache<Statement>,
    server: String,
    packet_limit: usize,
    wanted_packet_limit: Arc<AtomicUsize>,
}

fn refused(error: mysql_async::Error) -> Error {
    Error::with_causes(Fault::Unavailable, &error)
}

impl Mysql {
    /// Sessions start out fit for the `usual` bounds, so that the first call needs no second connection or setting.
    pub fn new(address: &Address, usual: Bounds) -> Result<Self> {
        Ok(Self {
            address: address.clone(),
            tls: Tls::of(address, Mode::Allow)?,
            packet_limit: Arc::new(usual.row_bytes().max(LEAST_PACKET_LIMIT).into()),
            timeout_ms: usual.engine_timeout_ms(),
        })
    }

    async fn open(&self, packet_limit: usize) -> Result<Conn> {
        let address = &self.address;
        let port = address.port.unwrap_or(DEFAULT_PORT);
        let options = OptsBuilder::default()
            .ip_or_hostname(address.host())
            .tcp_port(port)
            .socket(address.is_socket().then(|| address.host()))
            .prefer_socket(false)
            .user(address.user.as_ref())
            .pass(address.password.reveal().await?)
            .db_name(address.database.as_ref())
            // Token and directory logins send the password as it is, so the server must have proved who it is.
            .enable_cleartext_plugin(address.is_local() || self.tls.mode >= Mode::VerifyCa)
            .stmt_cache_size(0)
            .max_allowed_packet(Some(packet_limit))
            .wait_timeout(Some(0));
        let attempt = async |encrypted: bool| {
            let ssl = if encrypted { Some(ssl_options(&self.tls)?) } else { None };
            Conn::new(options.clone().ssl_opts(ssl)).await.map_err(|error| match error {
                mysql_async::Error::Io(IoError::Io(error)) => unreachable_server(address.host(), port, &error),
                error => refused(error),
            })
        };
        self.tls.connect(attempt).await
    }
}

#[cfg(feature = "tls")]
fn ssl_options(tls: &Tls) -> Result<SslOpts> {
    let roots = tls.roots()?.into_iter().map(|root| root.to_vec().into()).collect();
    let identity =
        tls.identity.clone().map(|(certificate, key)| mysql_async::ClientIdentity::new(certificate.into(), key.into()));
    let options = SslOpts::default()
        .with_root_certs(roots)
        .with_disable_built_in_roots(tls.mode >= Mode::VerifyCa)
        .with_danger_accept_invalid_certs(tls.mode < Mode::VerifyCa)
        .with_client_identity(identity);
    // mysql_async skips a name mismatch only if the error's text holds this word, which rustls no longer prints. It does
    // print the expected name, in that error alone, and only after the chain has been verified.
    let skip_name = tls.mode == Mode::VerifyCa;
    Ok(options
        .with_danger_skip_domain_validation(skip_name)
        .with_danger_tls_hostname_override(skip_name.then_some("NotValidForName")))
}

#[cfg(not(feature = "tls"))]
fn ssl_options(_: &Tls) -> Result<SslOpts> {
    Err(Error::unavailable("this build has no TLS"))
}

struct Identity {
    is_mariadb: bool,
    server: String,
    database: String,
}

/// One round trip, unless the server has a mode that must go.
async fn pin(connection: &mut Conn, timeout_ms: u128) -> Result<Identity> {
    let settings = format!("{SETTINGS}, {}", timeout_setting(timeout_ms));
    let mut answer = None;
    let take = |_, row: Fields<'_>| answer = Some([0, 1, 2, 3].map(|at| row.text(at).to_owned()));
    run_script(connection, &[&settings, "SET SESSION TRANSACTION READ ONLY", IDENTIFY], take).await.map_err(refused)?;
    let [version, server, database, modes] =
        answer.ok_or_else(|| Error::unavailable("the server did not say what it is"))?;
    let kept = modes.split(',').filter(|mode| KEPT_MODES.contains(mode)).collect::<Vec<_>>().join(",");
    if kept != modes {
        connection.query_drop(format!("SET sql_mode = '{kept}'")).await.map_err(refused)?;
    }
    Ok(Identity { is_mariadb: version.contains("MariaDB"), server, database })
}

impl Connector for Mysql {
    type Connection = MysqlSession;

    async fn connect(&self) -> Result<MysqlSession> {
        let packet_limit = self.packet_limit.load(Relaxed);
        let mut connection = self.open(packet_limit).await?;
        let Identity { is_mariadb, server, database } = pin(&mut connection, self.timeout_ms).await?;
        Ok(MysqlSession {
            connection,
            dialect: if is_mariadb { MARIADB } else { MYSQL },
            is_mariadb,
            database,
            busy: false,
            timeout_ms: self.timeout_ms,
            statements: StatementCache::default(),
            server,
            packet_limit,
            wanted_packet_limit: Arc::clone(&self.packet_limit),
        })
    }

    fn is_usable(&self, session: &MysqlSession) -> bool {
        !session.busy && !session.connection.is_disconnected()
    }

    async fn interrupt(&self, session: MysqlSession) {
        let Ok(mut other) = self.open(LEAST_PACKET_LIMIT).await else { return };
        // Behind a load balancer the same number on another server is someone else's connection.
        if pin(&mut other, self.timeout_ms).await.is_ok_and(|found| found.server == session.server) {
            // It fails if the connection has already gone.
            drop(other.query_drop(format!("KILL {}", session.connection.id())).await);
        }
        drop(other.disconnect().await);
    }
}

impl MysqlSession {
    /// The limit is fixed when a connection opens, so a higher one takes a new connection.
    pub(crate) fn allow_rows_of(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.packet_limit {
            return Ok(());
        }
        self.wanted_packet_limit.fetch_max(bytes, Relaxed);
        self.busy = true;
        Err(Error::new(Fault::ConnectionLost, "reconnecting for larger rows"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Under `tests/run`, a missing one is a failure.
    fn servers() -> impl Iterator<Item = Mysql> {
        let names = ["DATAGATE_TEST_MYSQL_URL", "DATAGATE_TEST_MARIADB_URL"];
        let is_set = |name: &str| std::env::var_os(name).is_some();
        names.into_iter().filter(move |name| is_set(name) || is_set("DATAGATE_TEST_HOME")).map(|name| {
            let address = Address::parse(std::env::var(name).unwrap().split_once("://").unwrap().1).unwrap();
            Mysql::new(&address, Bounds { timeout: std::time::Duration::from_secs(5), rows: 1, bytes: 1 }).unwrap()
        })
    }

    #[tokio::test]
    async fn the_connection_itself_refuses_writes() {
        for server in servers() {
            let mut session = server.connect().await.unwrap();
            for write in ["DELETE FROM mysql.time_zone WHERE 0", "CREATE DATABASE datagate_written"] {
                let error = session.connection.query_drop(write).await.unwrap_err();
                assert_eq!(crate::errors::classify(error).detail, "MySQL: error 1792", "{write}");
            }
        }
    }

    #[tokio::test]
    async fn a_session_loses_the_modes_that_change_how_sql_is_read_and_gains_a_timeout() {
        for server in servers() {
            let mut connection = server.open(LEAST_PACKET_LIMIT).await.unwrap();
            connection.query_drop("SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,NO_ZERO_DATE'").await.unwrap();
            let is_mariadb = pin(&mut connection, 2000).await.unwrap().is_mariadb;
            let timeout = if is_mariadb { "@@max_statement_time * 1000" } else { "@@max_execution_time" };
            let found = connection.query_first(format!("SELECT @@sql_mode, {timeout} = 2000")).await.unwrap();
            assert_eq!(found, Some(("NO_ZERO_DATE".to_owned(), true)));
        }
    }
}
