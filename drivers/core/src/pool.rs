//! A pool whose connections are stopped and discarded unless their work ran to its end.

use std::future::Future;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::error::{Error, Fault, Result};

/// How long to spend telling a server to stop a query.
const INTERRUPT_TIME: Duration = Duration::from_millis(1500);
/// Firewalls drop idle connections without a word, and the next query would then hang until its deadline.
const IDLE_TIME: Duration = Duration::from_secs(240);

pub trait Connector: Send + Sync + 'static {
    type Connection: Send + 'static;

    fn connect(&self) -> impl Future<Output = Result<Self::Connection>> + Send;

    /// Decided without a round trip.
    fn is_usable(&self, connection: &Self::Connection) -> bool;

    /// Stops whatever the connection is running on the server, and closes it.
    fn interrupt(&self, connection: Self::Connection) -> impl Future<Output = ()> + Send;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoolSettings {
    pub min_connections: usize,
    pub max_connections: usize,
    pub acquire_timeout: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct PoolStatus {
    pub max: usize,
    pub size: usize,
    pub idle: usize,
}

struct Manager<C>(Arc<C>);

impl<C: Connector> managed::Manager for Manager<C> {
    type Type = C::Connection;
    type Error = Error;

    async fn create(&self) -> Result<C::Connection> {
        // Boxed, because a handshake's state would otherwise make every call's future large.
        Box::pin(self.0.connect()).await
    }

    async fn recycle(&self, connection: &mut C::Connection, metrics: &Metrics) -> RecycleResult<Error> {
        let usable = self.0.is_usable(connection) && metrics.last_used() < IDLE_TIME;
        if usable { Ok(()) } else { Err(RecycleError::message("closed")) }
    }
}

pub struct Pool<C: Connector> {
    connections: managed::Pool<Manager<C>>,
    settings: PoolSettings,
    /// Each lease holds a receiver, until its work has ended or been stopped.
    leases: watch::Sender<()>,
}

impl<C: Connector> Pool<C> {
    pub fn new(connector: C, settings: PoolSettings) -> Result<Self> {
        // Last in, first out: a lone caller keeps meeting the connection whose statements are prepared.
        let builder = managed::Pool::builder(Manager(Arc::new(connector)));
        let connections = builder.max_size(settings.max_connections).queue_mode(QueueMode::Lifo).build();
        Ok(Self { connections: connections.map_err(Error::unavailable)?, settings, leases: watch::Sender::new(()) })
    }

    pub async fn lease(&self) -> Result<Lease<'_, C>> {
        match timeout(self.settings.acquire_timeout, self.connections.get()).await {
            Ok(Ok(connection)) => {
                Ok(Lease { pool: self, connection: Some(connection), under_way: self.leases.subscribe() })
            }
            Ok(Err(PoolError::Backend(error))) => Err(error),
            Ok(Err(error)) => Err(Error::unavailable(error)),
            Err(_) if self.status().size >= self.settings.max_connections => {
                Err(Error::new(Fault::Busy, "every connection stayed busy; raise max_connections"))
            }
            Err(_) => Err(Error::unavailable("the server did not answer within acquire_timeout_secs")),
        }
    }

    /// Opens `min_connections`.
    pub async fn warm(&self) -> Result<()> {
        let mut held = vec![];
        while self.status().size < self.settings.min_connections {
            held.push(self.connections.get().await.map_err(Error::unavailable)?);
        }
        Ok(())
    }

    pub fn status(&self) -> PoolStatus {
        let status = self.connections.status();
        PoolStatus { max: status.max_size, size: status.size, idle: status.available }
    }

    /// Closes idle connections, and waits until abandoned queries have been stopped.
    pub async fn close(&self) {
        self.connections.close();
        drop(timeout(INTERRUPT_TIME, self.leases.closed()).await);
    }
}

/// A connection in use. Dropping it without [`Lease::finish`] interrupts its work, which is how a call is cancelled.
pub struct Lease<'p, C: Connector> {
    pool: &'p Pool<C>,
    connection: Option<Object<Manager<C>>>,
    under_way: watch::Receiver<()>,
}

impl<C: Connector> Lease<'_, C> {
    /// Gives the connection back, unless it is still busy.
    pub fn finish<T>(mut self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.fault == Fault::ConnectionLost) {
            // Whatever killed this one has probably killed the idle ones too.
            self.pool.connections.retain(|_, _| false);
            drop(self.connection.take().map(Object::take));
        } else if self.pool.connections.manager().0.is_usable(&self) {
            self.connection = None;
        }
        result
    }
}

impl<C: Connector> Drop for Lease<'_, C> {
    fn drop(&mut self) {
        let (Some(connection), Ok(runtime)) = (self.connection.take(), tokio::runtime::Handle::try_current()) else {
            return;
        };
        let connector = Arc::clone(&self.pool.connections.manager().0);
        let (connection, under_way) = (Object::take(connection), self.under_way.clone());
        runtime.spawn(async move {
            if timeout(INTERRUPT_TIME, connector.interrupt(connection)).await.is_err() {
                log::warn!("the server did not answer a request to stop a query");
            }
            drop(under_way);
        });
    }
}

impl<C: Connector> Deref for Lease<'_, C> {
    type Target = C::Connection;

    fn deref(&self) -> &C::Connection {
        self.connection.as_deref().unwrap_or_else(|| unreachable!("a lease holds its connection until it ends"))
    }
}

impl<C: Connector> DerefMut for Lease<'_, C> {
    fn deref_mut(&mut self) -> &mut C::Connection {
        self.connection.as_deref_mut().unwrap_or_else(|| unreachable!("a lease holds its connection until it ends"))
    }
}
