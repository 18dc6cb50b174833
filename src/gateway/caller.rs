//! A caller: who it is, its rate limit, and which datasource a call of its own is for.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::rate::Window;
use super::{Access, Upstream};
use crate::policy::Rules;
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
            Access::new(Arc::clone(upstream), rules, settings.variables.clone(), peer)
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
        let Some(first) = fitting.next() else { return Err(tool.not_offered()) };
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
