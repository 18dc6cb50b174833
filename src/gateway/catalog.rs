//! One datasource's catalog, read again when it is old or when a name misses.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use datagate_core::catalog::{Catalog, Scope};
use datagate_core::driver::{CATALOG_TIME, Driver};
use datagate_core::error::{Error, Fault, Result};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::task::AbortHandle;

use crate::lock;

const OLDEST: Duration = Duration::from_secs(60);
/// From this age a call starts a reload and does not wait for it.
const AGING: Duration = Duration::from_secs(40);
/// Past the engine's own limit, by the time to connect.
const LOAD_TIME: Duration = CATALOG_TIME.saturating_add(Duration::from_secs(10));
/// Reloads that callers ask for take at most one part in this many of the database's time.
const DUTY: u32 = 20;
const LEAST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Usual,
    /// For tools that show the schema.
    Recent,
    /// A name missed. Hidden and absent names come here alike.
    AfterMiss,
}

type Loading = Shared<BoxFuture<'static, Result<Arc<Catalog>>>>;

#[derive(Default)]
struct Entry {
    /// The catalog, when it was read, and how long that took.
    loaded: Option<(Arc<Catalog>, Instant, Duration)>,
    loading: Option<(Loading, AbortHandle)>,
    last_miss: Option<Instant>,
}

pub struct CatalogCache {
    driver: Arc<dyn Driver>,
    scope: Scope,
    entry: Mutex<Entry>,
}

impl CatalogCache {
    pub fn new(driver: Arc<dyn Driver>, scope: Scope) -> Self {
        Self { driver, scope, entry: Mutex::default() }
    }

    pub fn last(&self) -> Option<Arc<Catalog>> {
        lock(&self.entry).loaded.as_ref().map(|(catalog, ..)| Arc::clone(catalog))
    }

    pub async fn get(self: &Arc<Self>, freshness: Freshness) -> Result<Arc<Catalog>> {
        let loading = {
            let mut entry = lock(&self.entry);
            if let Some((catalog, read_at, took)) = entry.loaded.clone() {
                let (age, pause) = (read_at.elapsed(), LEAST_PAUSE.max(took * DUTY));
                let must_wait = age > OLDEST
                    || match freshness {
                        Freshness::Usual => false,
                        Freshness::Recent => age > pause * 2,
                        Freshness::AfterMiss => {
                            entry.loading.is_some() || entry.last_miss.is_none_or(|miss| miss.elapsed() > pause)
                        }
                    };
                if !must_wait {
                    drop((age > AGING).then(|| self.start(&mut entry)));
                    return Ok(catalog);
                }
                entry.last_miss = (freshness == Freshness::AfterMiss).then(Instant::now).or(entry.last_miss);
            }
            self.start(&mut entry)
        };
        loading.await
    }

    /// The load is a task of its own, so that it outlives a call whose time runs out.
    fn start(self: &Arc<Self>, entry: &mut Entry) -> Loading {
        let spawn = || {
            let task = tokio::spawn(Arc::clone(self).load());
            let abort = task.abort_handle();
            let loading = async {
                match task.await {
                    // Only a shutdown stops a load, and that is no fault to report.
                    Err(error) if error.is_cancelled() => std::future::pending().await,
                    joined => joined.unwrap_or_else(|error| Err(Error::new(Fault::Other, error))),
                }
            };
            (loading.boxed().shared(), abort)
        };
        entry.loading.get_or_insert_with(spawn).0.clone()
    }

    pub fn preload(self: &Arc<Self>) {
        drop(self.start(&mut lock(&self.entry)));
    }

    pub fn stop_loading(&self) {
        lock(&self.entry).loading.iter().for_each(|(_, task)| task.abort());
    }

    async fn load(self: Arc<Self>) -> Result<Arc<Catalog>> {
        let started = Instant::now();
        // A panic must not leave the load looking as if it were still under way.
        let read =
            tokio::time::timeout(LOAD_TIME, AssertUnwindSafe(self.driver.catalog(&self.scope)).catch_unwind()).await;
        let mut entry = lock(&self.entry);
        entry.loading = None;
        let fresh = read.map_err(|_| Error::unavailable("the catalog took too long to read"))?;
        let fresh = fresh.map_err(|_| Error::new(Fault::Other, "reading the catalog panicked"))?;
        let fresh = fresh.map_err(|error| Error::unavailable(format!("cannot read the catalog: {error}")))?;
        // Keeping an unchanged catalog keeps everything that was derived from it.
        let same = |known: &Arc<Catalog>| (&known.tables, &known.search_path) == (&fresh.tables, &fresh.search_path);
        let catalog = entry.loaded.take().map(|(known, ..)| known).filter(same).unwrap_or_else(|| Arc::new(fresh));
        entry.loaded = Some((Arc::clone(&catalog), Instant::now(), started.elapsed()));
        Ok(catalog)
    }
}
