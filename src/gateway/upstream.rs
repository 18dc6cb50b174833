//! A configured datasource with its driver and catalog.

use std::sync::Arc;

use datagate_core::catalog::Scope;

use super::Backend;
use super::catalog::CatalogCache;
use crate::config::{self, Datasource};
use crate::policy::Rules;

pub struct Upstream {
    pub datasource: Datasource,
    pub backend: Backend,
    /// Absent for Redis.
    pub(super) catalog: Option<Arc<CatalogCache>>,
}

impl Upstream {
    /// A reload keeps the pool of a datasource that is unchanged, and reads its catalog anew.
    pub(super) fn new<'r>(
        datasource: Datasource,
        rules: impl Iterator<Item = &'r Rules> + Clone,
        before: Option<&Self>,
    ) -> config::Result<Self> {
        let reach = |datasource: &Datasource| (datasource.engine, datasource.address.clone(), datasource.pool);
        let widest =
            rules.clone().map(|rules| rules.limits).max_by_key(|limits| limits.max_output_bytes).unwrap_or_default();
        let backend = match before.filter(|known| reach(&known.datasource) == reach(&datasource)) {
            Some(known) => known.backend.clone(),
            None => Backend::new(&datasource, &widest)
                .map_err(|error| format!("datasource {}: {error}", datasource.name))?,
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
