//! Opening a connection whose replies are bounded before they are buffered.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use datagate_core::address::Address;
use datagate_core::error::{Error, Fault, Result};
use datagate_core::pool::Connector;
use datagate_core::tls::{Mode, Tls};
use datagate_core::wire::{self, Gauge, Gauged, Io};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, Pipeline, RedisConnectionInfo, RedisError};
use tokio::task::JoinHandle;

const DEFAULT_PORT: u16 = 6379;
const LEAST_ALLOWANCE: usize = 4 << 20;

pub struct Redis {
    address: Address,
    tls: Tls,
    database: i64,
}

impl Redis {
    pub fn new(address: &Address) -> Result<Self> {
        let database = address.option(&["db"]).or(address.database.as_deref()).unwrap_or("0");
        let database = database.parse().map_err(|_| Error::unavailable("a Redis database is a number"))?;
        Ok(Self { address: address.clone(), tls: Tls::of(address, Mode::Disable)?, database })
    }

    async fn open(&self, settings: &RedisConnectionInfo, encrypted: bool) -> Result<RedisSession> {
        let (host, port) = (self.address.host(), self.address.port.unwrap_or(DEFAULT_PORT));
        let io = wire::open(host, port).await?;
        let io = if encrypted { secure(io, host, &self.tls).await? } else { io };
        let allowance = Allowance::default();
        allowance.renew(0);
        let config = AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let connected =
            MultiplexedConnection::new_with_config(settings, Gauged { io, gauge: allowance.clone() }, config).await;
        let (connection, driver) = connected.map_err(Error::unavailable)?;
        Ok(RedisSession {
            connection,
            task: tokio::spawn(driver),
            allowance,
            reply_bytes: 0,
            piece: 1,
            is_broken: false,
        })
    }
}

#[cfg(feature = "tls")]
async fn secure(io: Box<dyn Io>, host: &str, tls: &Tls) -> Result<Box<dyn Io>> {
    let failed = |cause: &dyn std::fmt::Display| Error::unavailable(format!("TLS: {cause}"));
    let name = host.to_owned().try_into().map_err(|error| failed(&error))?;
    let stream = tokio_rustls::TlsConnector::from(Arc::new(tls.client_config()?)).connect(name, io).await;
    Ok(Box::new(stream.map_err(|error| failed(&error))?))
}

#[cfg(not(feature = "tls"))]
async fn secure(_: Box<dyn Io>, _: &str, _: &Tls) -> Result<Box<dyn Io>> {
    Err(Error::unavailable("this build has no TLS"))
}

/// The bytes that may still arrive for the current request.
#[derive(Clone, Default)]
struct Allowance(Arc<AtomicIsize>);

impl Allowance {
    fn renew(&self, bytes: usize) {
        self.0.store(isize::try_from(bytes.max(LEAST_ALLOWANCE)).unwrap_or(isize::MAX), Relaxed);
    }
}

impl Gauge for Allowance {
    fn admit(&mut self, bytes: &[u8]) -> usize {
        self.0.fetch_sub(bytes.len().cast_signed(), Relaxed);
        if self.is_exceeded() { 0 } else { bytes.len() }
    }

    fn is_exceeded(&self) -> bool {
        self.0.load(Relaxed) < 0
    }
}

pub struct RedisSession {
    connection: MultiplexedConnection,
    task: JoinHandle<()>,
    allowance: Allowance,
    pub(crate) reply_bytes: usize,
    /// How many entries of a collection to ask for at a time.
    pub(crate) piece: usize,
    pub(crate) is_broken: bool,
}

impl Drop for RedisSession {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Connector for Redis {
    type Connection = RedisSession;

    async fn connect(&self) -> Result<RedisSession> {
        let mut settings = RedisConnectionInfo::default().set_db(self.database).set_skip_set_lib_name();
        if let Some(user) = &self.address.user {
            // Without a password no AUTH is sent, and the connection would have the default user's rights.
            settings = settings.set_username(user).set_password("");
        }
        if let Some(password) = self.address.password.reveal().await? {
            settings = settings.set_password(password);
        }
        self.tls.connect(|encrypted| self.open(&settings, encrypted)).await
    }

    fn is_usable(&self, session: &RedisSession) -> bool {
        !session.is_broken && !session.task.is_finished()
    }

    /// Every command sent is short, so closing the connection is enough.
    async fn interrupt(&self, _session: RedisSession) {}
}

impl RedisSession {
    pub(crate) async fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        self.allowance.renew(self.reply_bytes);
        let reply = command.query_async(&mut self.connection).await;
        reply.map_err(|error| self.fault(&error))
    }

    pub(crate) async fn ask_all<T: FromRedisValue>(&mut self, commands: &Pipeline) -> Result<T> {
        self.allowance.renew(self.reply_bytes);
        let reply = commands.query_async(&mut self.connection).await;
        reply.map_err(|error| self.fault(&error))
    }

    fn fault(&mut self, error: &RedisError) -> Error {
        let first = error
            .clone()
            .into_server_errors()
            .and_then(|errors| errors.first().map(|(_, first)| first.code().to_owned()));
        let Some(code) = first.as_deref().or(error.code()) else {
            self.is_broken = true;
            let too_large = self.allowance.is_exceeded();
            return Error::new(
                if too_large { Fault::TooLarge } else { Fault::ConnectionLost },
                format!("Redis: {:?}", error.kind()),
            );
        };
        let fault = match code {
            "WRONGTYPE" => Fault::WrongKeyType,
            "NOPERM" => Fault::NotPermitted,
            "ERR" => Fault::InvalidValue,
            _ => Fault::Unavailable,
        };
        Error::new(fault, format!("Redis: {code}"))
    }
}
