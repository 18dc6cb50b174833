//! The driver of each engine in the build.

use std::sync::Arc;

use datagate_core::driver::Driver;
use datagate_core::error::{Error, Result};
#[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
use datagate_core::pool::Pool;
use datagate_core::pool::PoolStatus;

use crate::config::{Datasource, Engine};
use crate::policy::Limits;

#[derive(Clone)]
pub enum Backend {
    Sql(Arc<dyn Driver>),
    #[cfg(feature = "redis")]
    Redis(Arc<datagate_redis::Store>),
}

impl Backend {
    #[cfg_attr(not(feature = "mysql"), expect(unused_variables, reason = "only MySQL needs them to connect"))]
    pub fn new(datasource: &Datasource, usual: &Limits) -> Result<Self> {
        let Datasource { address, pool, engine, .. } = datasource;
        #[allow(unreachable_patterns, reason = "the last arm is for engines left out of the build")]
        match engine {
            #[cfg(feature = "postgres")]
            Engine::Postgres => Ok(Self::Sql(Arc::new(Pool::new(datagate_postgres::Postgres::new(address)?, *pool)?))),
            #[cfg(feature = "mysql")]
            Engine::Mysql => Ok(Self::Sql(Arc::new(Pool::new(
                datagate_mysql::Mysql::new(address, usual.bounds(usual.max_rows))?,
                *pool,
            )?))),
            #[cfg(feature = "sqlite")]
            Engine::Sqlite => {
                Ok(Self::Sql(Arc::new(Pool::new(datagate_sqlite::Sqlite::new(address, pool.max_connections)?, *pool)?)))
            }
            #[cfg(feature = "redis")]
            Engine::Redis => {
                Ok(Self::Redis(Arc::new(datagate_redis::Store::new(datagate_redis::Redis::new(address)?, *pool)?)))
            }
            _ => Err(Error::unavailable(format!("this build has no {} driver", engine.name()))),
        }
    }

    pub fn sql(&self) -> Option<&Arc<dyn Driver>> {
        match self {
            Self::Sql(driver) => Some(driver),
            #[cfg(feature = "redis")]
            Self::Redis(_) => None,
        }
    }

    pub async fn ping(&self) -> Result<()> {
        match self {
            Self::Sql(driver) => driver.ping().await,
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.ping().await,
        }
    }

    pub async fn warm(&self) -> Result<()> {
        match self {
            Self::Sql(driver) => driver.warm().await,
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.warm().await,
        }
    }

    pub fn pool_status(&self) -> PoolStatus {
        match self {
            Self::Sql(driver) => driver.pool_status(),
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.pool_status(),
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Sql(driver) => driver.close().await,
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.close().await,
        }
    }
}
