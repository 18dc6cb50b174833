//! Flags, environment and file in; validated settings out. Anything unknown or ambiguous is an error.

mod callers;
mod datasource;
mod environment;
mod file;
mod policy;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use datagate_core::address::is_loopback;
pub use datasource::{Datasource, Engine, parse_url};
pub use environment::Environment;

use crate::policy::{Rules, Variables};
use crate::reply::Format;
use file::Document;

/// A message for the operator that names the cause and never a secret.
pub type Result<T> = std::result::Result<T, String>;

/// What the command line says.
#[derive(Clone, Default)]
pub struct Flags {
    pub target: Option<String>,
    pub config: Option<PathBuf>,
    pub profile: Option<String>,
    pub variables: Variables,
    pub allow: Vec<String>,
    pub sql: bool,
    pub transport: Option<String>,
}

/// Where settings come from; kept to read them again.
#[derive(Clone)]
pub struct Sources {
    pub flags: Flags,
    pub environment: Environment,
}

pub struct Settings {
    pub datasources: Vec<Datasource>,
    /// The first is the local caller: stdio, `check`, `call`, and HTTP under `DATAGATE_API_TOKEN` or with no token.
    pub callers: Vec<Caller>,
    pub format: Format,
    pub audit_path: Option<PathBuf>,
    pub rate_window: Duration,
    pub listener: Option<Listener>,
    pub warnings: Vec<String>,
}

pub struct Caller {
    pub name: String,
    /// The SHA-256 of its bearer token.
    pub token: Option<[u8; 32]>,
    pub variables: Variables,
    /// One for each datasource.
    pub rules: Vec<Arc<Rules>>,
    pub rate_limit: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub struct Listener {
    pub host: String,
    pub port: u16,
    pub allowed_origins: Vec<String>,
    pub allowed_hosts: Vec<String>,
}

impl Settings {
    /// A reload skips this, so that withdrawing the last token takes effect.
    pub fn fit_to_start(self) -> Result<Self> {
        let is_public = self.listener.as_ref().is_some_and(|listener| !is_loopback(&listener.host));
        if is_public && self.callers.iter().all(|caller| caller.token.is_none()) {
            return Err(
                "MCP_HOST is beyond loopback, so a token is required: set DATAGATE_API_TOKEN, or add [clients.NAME]"
                    .to_owned(),
            );
        }
        Ok(self)
    }
}

impl Sources {
    pub fn file(&self) -> Option<PathBuf> {
        self.flags.config.clone().or_else(|| self.environment.get("DATAGATE_CONFIG").map(Into::into))
    }

    /// The file's text; empty when there is no file.
    pub fn read(&self) -> Result<String> {
        let read = |path: PathBuf| {
            std::fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))
        };
        self.file().map_or(Ok(String::new()), read)
    }

    pub fn load(&self) -> Result<Settings> {
        self.settings(&self.read()?)?.fit_to_start()
    }

    pub fn settings(&self, text: &str) -> Result<Settings> {
        let path = self.file().unwrap_or_default();
        let folder =
            std::path::absolute(&path).ok().and_then(|path| path.parent().map(Path::to_owned)).unwrap_or_default();
        let document = Document { path: &path, folder, text };
        let (file, environment) = (document.parse()?, &self.environment);
        let mut warnings = vec![];
        let datasources = datasource::all(&file, &document, self, &mut warnings)?;
        let callers = callers::all(&file, &document, self, &datasources, &mut warnings)?;
        Ok(Settings {
            datasources,
            callers,
            format: file.output_format.unwrap_or_default(),
            audit_path: environment.get("AUDIT_LOG_PATH").map(Into::into),
            rate_window: Duration::from_secs(environment.positive("RATE_LIMIT_WINDOW_SECS")?.unwrap_or(60).into()),
            listener: self.listener()?,
            warnings,
        })
    }

    fn listener(&self) -> Result<Option<Listener>> {
        let environment = &self.environment;
        match self.flags.transport.as_deref().or(environment.get("MCP_TRANSPORT")).unwrap_or("stdio") {
            "stdio" => return Ok(None),
            "streamable-http" | "http" | "sse" if cfg!(feature = "http") => {}
            "streamable-http" | "http" | "sse" => return Err("this build has no HTTP transport".to_owned()),
            _ => {
                return Err(
                    "the transport (--transport or MCP_TRANSPORT) must be stdio, streamable-http or sse".to_owned()
                );
            }
        }
        let list = |name| {
            environment
                .get(name)
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(|item| item.trim().to_ascii_lowercase())
                .collect()
        };
        Ok(Some(Listener {
            host: environment.get("MCP_HOST").unwrap_or("127.0.0.1").trim_matches(['[', ']']).to_owned(),
            port: environment.parsed("MCP_PORT", "a port number")?.unwrap_or(8080),
            allowed_origins: list("MCP_ALLOWED_ORIGINS"),
            allowed_hosts: list("MCP_ALLOWED_HOSTS"),
        }))
    }
}

/// A name that is safe in a log, a metric's label, a tool's name and the name of a variable.
fn is_plain_name(name: &str) -> bool {
    (1..=48).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

type Named<T> = BTreeMap<toml::Spanned<String>, T>;
