//! The one path that every call takes: rate limit, arguments, policy, database, audit, metrics.

mod access;
mod audit;
mod backend;
mod call;
mod caller;
mod catalog;
mod metrics;
mod rate;
mod reload;
mod upstream;

use std::sync::{Arc, Mutex};
use std::time::Instant;

pub use access::{Access, Snapshot};
pub use backend::Backend;
pub use call::Call;
pub use caller::Caller;
pub use catalog::Freshness;
pub use metrics::Metrics;
pub use reload::watch_for_changes;
use tokio::sync::watch;
pub use upstream::Upstream;

use crate::bind::input::{Object, parse_json};
use crate::config::{self, Settings};
use crate::reply::{Answer, Code, Format, Refusal, Result};
use crate::{lock, tools};
use audit::{Audit, Record};

/// Stands for a caller's own text in the audit log and the metrics.
const UNKNOWN_TOOL: &str = "(unknown)";

/// Everything that a reload replaces. A call keeps the one that it started with.
struct State {
    upstreams: Vec<Arc<Upstream>>,
    callers: Vec<Arc<Caller>>,
    /// It stays set, so that a reload that drops the last token cannot open the server.
    needs_token: bool,
}

pub struct Gateway {
    state: Mutex<Arc<State>>,
    audit: Option<Audit>,
    pub metrics: Metrics,
    reloads: watch::Sender<()>,
}

pub enum Outcome {
    Answered(Vec<u8>),
    Refused(Vec<u8>),
    UnknownTool,
}

impl State {
    /// Keeps the pools and the rate limit windows that still apply.
    fn new(settings: Settings, before: Option<&Self>) -> config::Result<Self> {
        settings.warnings.iter().for_each(|warning| log::warn!("{warning}"));
        let upstream = |(at, datasource): (usize, &config::Datasource)| {
            let known = before
                .and_then(|state| state.upstreams.iter().find(|upstream| upstream.datasource.name == datasource.name));
            Upstream::new(
                datasource.clone(),
                settings.callers.iter().map(|caller| &*caller.rules[at]),
                known.map(Arc::as_ref),
            )
            .map(Arc::new)
        };
        let upstreams: Vec<_> = settings.datasources.iter().enumerate().map(upstream).collect::<config::Result<_>>()?;
        let mut callers: Vec<Arc<Caller>> = vec![];
        for caller in settings.callers {
            let known = before.and_then(|state| state.callers.iter().find(|known| known.name == caller.name));
            callers.push(Arc::new(Caller::new(
                caller,
                &upstreams,
                &callers,
                known.map(Arc::as_ref),
                (settings.format, settings.rate_window),
            )));
        }
        let needs_token =
            before.is_some_and(|state| state.needs_token) || callers.iter().any(|caller| caller.token.is_some());
        Ok(Self { upstreams, callers, needs_token })
    }
}

impl Gateway {
    /// Opens no connection.
    pub fn new(settings: Settings) -> config::Result<Self> {
        let audit = settings.audit_path.clone().map(Audit::open).transpose()?;
        let state = Mutex::new(Arc::new(State::new(settings, None)?));
        Ok(Self { state, audit, metrics: Metrics::default(), reloads: watch::Sender::new(()) })
    }

    fn state(&self) -> Arc<State> {
        Arc::clone(&lock(&self.state))
    }

    pub fn callers(&self) -> Vec<Arc<Caller>> {
        self.state().callers.clone()
    }

    pub fn local_caller(&self) -> Arc<Caller> {
        Arc::clone(&lock(&self.state).callers[0])
    }

    pub fn find_caller(&self, is_meant: impl Fn(&Caller) -> bool) -> Option<Arc<Caller>> {
        // Every caller is looked at, so the time taken says nothing of which one matched.
        self.state().callers.iter().filter(|caller| is_meant(caller)).fold(None, |_, caller| Some(caller)).cloned()
    }

    /// The caller under the current configuration. Nothing, once its token has been withdrawn.
    pub fn renew(&self, caller: &Caller) -> Option<Arc<Caller>> {
        self.find_caller(|current| current.name == caller.name && current.token == caller.token)
    }

    /// The local caller, unless some configuration has had a token.
    pub fn anonymous_caller(&self) -> Option<Arc<Caller>> {
        Some(self.state()).filter(|state| !state.needs_token).map(|state| Arc::clone(&state.callers[0]))
    }

    /// Changes whenever the configuration has been swapped.
    pub fn reloads(&self) -> watch::Receiver<()> {
        self.reloads.subscribe()
    }

    /// Starts loading catalogs in the background, so that the first call is quick and the log shows any trouble.
    pub fn warm(&self) {
        let state = self.state();
        for (at, upstream) in state.upstreams.iter().enumerate() {
            let users: Vec<_> =
                state.callers.iter().filter(|caller| caller.access[at].rules.exposes_anything()).cloned().collect();
            if users.is_empty() {
                log::warn!("datasource {}: {}", upstream.datasource.name, tools::NOTHING_EXPOSED);
            } else if let Some(catalog) = &upstream.catalog {
                // First in the queue, so that the server accepts the connection while the rest starts.
                catalog.preload();
            }
            tokio::spawn(async move {
                for caller in users {
                    if caller.access[at].warm().await.is_err() {
                        break;
                    }
                }
            });
        }
    }

    /// Waits until every abandoned query has been stopped.
    pub async fn close(&self) {
        self.state()
            .upstreams
            .iter()
            .filter_map(|upstream| upstream.catalog.as_ref())
            .for_each(|catalog| catalog.stop_loading());
        futures_util::future::join_all(self.state().upstreams.iter().map(|upstream| upstream.backend.close())).await;
    }

    /// `arguments` is JSON text, or the reason that it could not be read.
    pub async fn call(&self, caller: &Caller, name: &str, arguments: Result<&str>) -> Outcome {
        let started = Instant::now();
        let tool = tools::find(caller, name);
        let mut record =
            Record::new(self.audit.as_ref(), &caller.name, tool.as_ref().map_or(UNKNOWN_TOOL, |_| name), started);
        let mut arguments = arguments.and_then(parse_json).and_then(Object::new);
        let request_id = arguments.as_mut().map_or(Ok(None), read_request_id);
        record.request_id = request_id.clone().ok().flatten();
        let result = async {
            caller.admit(started)?;
            let tool = tool.as_ref().ok_or_else(|| Refusal::invalid("There is no such tool."))?;
            let (mut arguments, request_id) = (arguments?, request_id?);
            let format = arguments
                .choice("format", &[("json", Format::Json), ("markdown", Format::Markdown)])?
                .unwrap_or(caller.format);
            let access = caller.access_for(tool, arguments.text("datasource")?.as_deref())?;
            tool.run(&mut Call::new(caller, access, format, request_id.as_deref(), &mut record), arguments).await
        };
        let result: Result<Answer> = result.await;
        self.log_failure(&result, record.datasource);
        let result = record.write(result);
        self.metrics.count(record.tool, result.as_ref().err().map(|refusal| refusal.code), started.elapsed());
        match result {
            Ok(answer) => Outcome::Answered(answer.text),
            Err(refusal) if tool.is_none() && refusal.code == Code::InvalidRequest => Outcome::UnknownTool,
            Err(refusal) => Outcome::Refused(refusal.to_json(record.request_id.as_deref())),
        }
    }

    /// Audits calls that were dropped while they waited their turn.
    pub fn abandon<'n>(&self, caller: &Caller, names: impl IntoIterator<Item = &'n str>) {
        for name in names {
            let tool = tools::find(caller, name).map_or(UNKNOWN_TOOL, |_| name);
            drop(Record::new(self.audit.as_ref(), &caller.name, tool, Instant::now()));
        }
    }

    /// What the caller is told is generic, so the operator gets the cause.
    fn log_failure(&self, result: &Result<Answer>, datasource: Option<&str>) {
        let Err(refusal) = result else { return };
        let level = if refusal.code.is_server_fault() { log::Level::Warn } else { log::Level::Debug };
        let cause = refusal.reason.as_deref().unwrap_or(refusal.message);
        log::log!(level, "datasource {}: {}: {cause}", datasource.unwrap_or("-"), refusal.code.name());
    }
}

fn read_request_id(arguments: &mut Object) -> Result<Option<String>> {
    let is_valid =
        |id: &String| id.len() <= 128 && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte));
    match arguments.text("request_id")? {
        Some(id) if !is_valid(&id) => {
            Err(Refusal::invalid("A request_id is up to 128 letters, digits and . _ : -").at("request_id"))
        }
        id => Ok(id),
    }
}
