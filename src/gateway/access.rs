//! One caller's access to one datasource. Nothing that depends on a caller's variables is shared with another.

use std::sync::{Arc, Mutex};

use datagate_core::error::Error;
use tokio::time::timeout;

use super::{Freshness, Upstream};
use crate::policy::{Exposure, Finding, Objects, Rules, Schema, Variables};
use crate::reply::{Refusal, Result};
use crate::{lock, tools};

pub struct Access {
    pub upstream: Arc<Upstream>,
    pub rules: Arc<Rules>,
    variables: Variables,
    /// Shared by the callers of one profile.
    exposure: Arc<Mutex<Option<Arc<Exposure>>>>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
}

/// What one caller sees of one reading of a catalog.
pub struct Snapshot {
    pub exposure: Arc<Exposure>,
    pub schema: Schema,
    /// What is wrong with this caller's variables.
    pub findings: Vec<Finding>,
}

impl Snapshot {
    pub fn objects(&self) -> Objects<'_> {
        Objects { schema: &self.schema, exposure: &self.exposure }
    }
}

impl Access {
    /// With a `peer` under the same rules, the two work their exposure out once.
    pub(super) fn new(upstream: Arc<Upstream>, rules: Arc<Rules>, variables: Variables, peer: Option<&Self>) -> Self {
        let exposure = peer.map(|peer| Arc::clone(&peer.exposure)).unwrap_or_default();
        Self { upstream, rules, variables, exposure, snapshot: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.upstream.datasource.name
    }

    /// Opens no connection when the rules expose nothing.
    pub async fn snapshot(&self, freshness: Freshness) -> Result<Arc<Snapshot>> {
        let Some(cache) = self.upstream.catalog.as_ref().filter(|_| self.rules.exposes_anything()) else {
            return Err(
                Refusal::no_table("", Some(tools::NOTHING_EXPOSED.to_owned())).because("no rule exposes anything")
            );
        };
        let catalog = cache.get(freshness).await?;
        let mut snapshot = lock(&self.snapshot);
        if let Some(current) = snapshot.as_ref().filter(|snapshot| Arc::ptr_eq(&snapshot.exposure.catalog, &catalog)) {
            return Ok(Arc::clone(current));
        }
        let mut shared = lock(&self.exposure);
        let exposure = shared.take().filter(|exposure| Arc::ptr_eq(&exposure.catalog, &catalog)).unwrap_or_else(|| {
            let exposure = Exposure::new(catalog, &self.rules);
            self.report(&exposure.findings);
            Arc::new(exposure)
        });
        *shared = Some(Arc::clone(&exposure));
        let (schema, findings) = exposure.schema_for(&self.variables);
        self.report(&findings);
        Ok(Arc::clone(snapshot.insert(Arc::new(Snapshot { exposure, schema, findings }))))
    }

    /// A client that never reads stderr would stall the server once its pipe was full, so the list is cut.
    fn report(&self, findings: &[Finding]) {
        const MOST_LOGGED: usize = 20;
        findings
            .iter()
            .take(MOST_LOGGED)
            .for_each(|finding| log::warn!("datasource {}: {}", self.name(), finding.text));
        if findings.len() > MOST_LOGGED {
            log::warn!(
                "datasource {}: `datagate check` lists {} more findings",
                self.name(),
                findings.len() - MOST_LOGGED
            );
        }
    }

    pub(super) async fn warm(&self) -> Result<()> {
        let ready = async {
            if self.upstream.catalog.is_some() {
                self.snapshot(Freshness::Usual).await?;
            }
            // A silent server must not keep a connection of the pool for ever.
            let warmed = timeout(self.upstream.datasource.pool.acquire_timeout, self.upstream.backend.warm()).await;
            Ok::<_, Refusal>(warmed.map_err(|_| Error::unavailable("the server did not answer in time"))??)
        };
        ready.await.inspect_err(|refusal| {
            log::warn!("datasource {}: {}", self.name(), refusal.reason.as_deref().unwrap_or(refusal.message))
        })
    }
}
