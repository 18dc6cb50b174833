//! A datasource's driver and catalog.

use std::sync::Arc;

use datagate_core::catalog::Scope;
use datagate_core::driver::Driver;
use datagate_core::error::{Error, Result};
#[cfg(any(feature = "postgres", feature = "mysql", feature = "sqlite"))]
use datagate_core::pool::Pool;
use datagate_core::pool::PoolStatus;

use super::catalog::CatalogCache;
use crate::config::{self, Datasource, Engine};
use crate::policy::Rules;

#[derive(Clone)]
pub enum Backend {
    Sql(Arc<dyn Driver>),
    #[cfg(feature = "redis")]
    Redis(Arc<datagate_redis::Store>),
}

impl Backend {
    pub fn new(datasource: &Datasource) -> Result<Self> {
        let Datasource { address, pool, engine, .. } = datasource;
        #[allow(unreachable_patterns, reason = "the last arm is for engines left out of the build")]
        match engine {
            #[cfg(feature = "postgres")]
            Engine::Postgres => Ok(Self::Sql(Arc::new(Pool::new(datagate_postgres::Postgres::new(address)?, *pool)?))),
            #[cfg(feature = "mysql")]
            Engine::Mysql => Ok(Self::Sql(Arc::new(Pool::new(datagate_mysql::Mysql::new(address)?, *pool)?))),
            #[cfg(feature = "sqlite")]
            Engine::Sqlite => Ok(Self::Sql(Arc::new(Pool::new(datagate_sqlite::Sqlite::new(address)?, *pool)?))),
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
            Self::Redis(store) => store.ping().await.and(store.0.warm().await),
        }
    }

    pub fn pool_status(&self) -> PoolStatus {
        match self {
            Self::Sql(driver) => driver.pool_status(),
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.0.status(),
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Sql(driver) => driver.close().await,
            #[cfg(feature = "redis")]
            Self::Redis(store) => store.0.close().await,
        }
    }
}

pub struct Source {
    pub datasource: Datasource,
    pub backend: Backend,
    /// Absent for Redis.
    pub(super) catalog: Option<Arc<CatalogCache>>,
}

impl Source {
    /// A reload keeps the pool of a datasource that is unchanged, and reads its catalog anew.
    pub(super) fn new<'r>(
        datasource: Datasource,
        rules: impl Iterator<Item = &'r Rules>,
        before: Option<&Self>,
    ) -> config::Result<Self> {
        let reach = |datasource: &Datasource| (datasource.engine, datasource.address.clone(), datasource.pool);
        let backend = match before.filter(|known| reach(&known.datasource) == reach(&datasource)) {
            Some(known) => known.backend.clone(),
            None => Backend::new(&datasource).map_err(|error| format!("datasource {}: {error}", datasource.name))?,
        };
        let catalog = backend.sql().map(|driver| Arc::new(CatalogCache::new(Arc::clone(driver), scope(rules))));
        Ok(Self { datasource, backend, catalog })
    }

    /// MariaDB is known from MySQL only once it has been reached.
    pub fn engine_name(&self) -> &'static str {
        let known = self.catalog.as_ref().and_then(|cache| cache.last());
        known.map_or(self.datasource.engine.name(), |catalog| catalog.dialect.spelling().engine)
    }
}

fn scope<'r>(rules: impl Iterator<Item = &'r Rules>) -> Scope {
    let mut named = vec![];
    for (schema, has_wildcard) in rules.flat_map(Rules::table_patterns).filter_map(|pattern| pattern.schema()) {
        if has_wildcard {
            return Scope::Every;
        }
        named.extend([schema.to_owned(), schema.to_lowercase()]);
    }
    named.sort();
    named.dedup();
    Scope::DefaultAnd(named)
}
