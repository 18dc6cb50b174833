//! A caller, and its access to each datasource. Nothing that depends on a caller's variables is shared with another.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::rate::Window;
use super::{Freshness, Upstream};
use crate::policy::{Exposure, Finding, Objects, Rules, Schema, Variables};
use crate::reply::{Format, Refusal, Result};
use crate::tools::{self, Tool};
use crate::{config, lock};

pub struct Caller {
    pub name: String,
    pub token: Option<[u8; 32]>,
    /// One for each datasource.
    pub access: Vec<Access>,
    pub format: Format,
    tool_list: OnceLock<String>,
    rate: Option<(usize, Duration)>,
    window: Arc<Mutex<Window>>,
}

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

impl Caller {
    pub(super) fn new(
        settings: config::Caller,
        upstreams: &[Arc<Upstream>],
        others: &[Arc<Self>],
        before: Option<&Self>,
        (format, rate_window): (Format, Duration),
    ) -> Self {
        let access = |(at, (upstream, rules)): (usize, (&Arc<Upstream>, Arc<Rules>))| {
            let peer = others.iter().map(|other| &other.access[at]).find(|other| Arc::ptr_eq(&other.rules, &rules));
            let exposure = peer.map(|peer| Arc::clone(&peer.exposure)).unwrap_or_default();
            Access {
                upstream: Arc::clone(upstream),
                rules,
                variables: settings.variables.clone(),
                exposure,
                snapshot: Mutex::default(),
            }
        };
        Self {
            access: upstreams.iter().zip(settings.rules).enumerate().map(access).collect(),
            name: settings.name,
            token: settings.token,
            format,
            tool_list: OnceLock::new(),
            rate: settings.rate_limit.map(|most| (most, rate_window)),
            window: before.map(|known| Arc::clone(&known.window)).unwrap_or_default(),
        }
    }

    /// The JSON array that `tools/list` gives.
    pub fn tool_list(&self) -> &str {
        self.tool_list.get_or_init(|| tools::list(self))
    }

    pub(super) fn admit(&self, now: Instant) -> Result<()> {
        self.rate.map_or(Ok(()), |(most, period)| lock(&self.window).admit(now, most, period))
    }

    /// A datasource on which a caller has no rule does not exist for it. With none at all, the first is kept, so that
    /// the tools can say what is missing.
    pub fn datasources(&self) -> impl Iterator<Item = &Access> + Clone {
        let has_none = !self.access.iter().any(|access| access.rules.exposes_anything());
        self.access
            .iter()
            .enumerate()
            .filter(move |(at, access)| access.rules.exposes_anything() || (has_none && *at == 0))
            .map(|(_, access)| access)
    }

    pub(super) fn access_for(&self, tool: &Tool, named: Option<&str>) -> Result<&Access> {
        let mut fitting = self.datasources().filter(|access| tool.works_on(access));
        let choices = fitting.clone();
        let hint = || format!("Use one of: {}.", choices.map(Access::name).collect::<Vec<_>>().join(", "));
        let Some(first) = fitting.next() else { return Err(Refusal::denied("The policy does not offer this tool.")) };
        match named {
            Some(name) => {
                let found = crate::policy::pick(name, std::iter::once(first).chain(fitting), |access| access.name());
                found.ok_or_else(|| {
                    Refusal::denied("The datasource is not available for this tool.").at("datasource").hint(hint())
                })
            }
            None if matches!(tool, Tool::ListDatasources) || fitting.next().is_none() => Ok(first),
            None => Err(Refusal::invalid("Several datasources fit; name one.").at("datasource").hint(hint())),
        }
    }
}

impl Access {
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
            Ok::<_, Refusal>(self.upstream.backend.warm().await?)
        };
        ready.await.inspect_err(|refusal| {
            log::warn!("datasource {}: {}", self.name(), refusal.reason.as_deref().unwrap_or(refusal.message))
        })
    }
}
