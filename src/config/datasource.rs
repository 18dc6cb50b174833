//! Datasources: from a URL, or from an entry of the file.

use std::time::Duration;

use datagate_core::address::Address;
use datagate_core::grammar::Family;
use datagate_core::password::Password;
use datagate_core::pool::PoolSettings;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use toml::Spanned;

use super::file::{DatasourceEntry, Document, File, to_json};
use super::{Environment, Result, Sources, is_plain_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Mysql,
    Sqlite,
    Redis,
}

impl Engine {
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::Mysql),
            "sqlite" | "sqlite3" | "file" => Some(Self::Sqlite),
            "redis" | "rediss" | "valkey" | "valkeys" => Some(Self::Redis),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
            Self::Sqlite => "sqlite",
            Self::Redis => "redis",
        }
    }

    pub fn family(self) -> Option<Family> {
        match self {
            Self::Postgres => Some(Family::Postgres),
            Self::Mysql => Some(Family::Mysql),
            Self::Sqlite => Some(Family::Sqlite),
            Self::Redis => None,
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Datasource {
    pub name: String,
    pub description: Option<String>,
    pub engine: Engine,
    pub address: Address,
    pub pool: PoolSettings,
}

impl Datasource {
    pub fn new(name: &str, engine: Engine, address: Address) -> Self {
        let max_connections = if engine == Engine::Sqlite { 4 } else { 8 };
        let pool = PoolSettings { min_connections: 0, max_connections, acquire_timeout: Duration::from_secs(10) };
        Self { name: name.to_owned(), description: None, engine, address, pool }
    }

    /// The variables that can hold its password, the usual one first.
    pub fn password_variables(&self) -> Vec<String> {
        let other = match self.engine {
            Engine::Postgres => Some("postgresql"),
            Engine::Mysql => Some("mariadb"),
            Engine::Sqlite | Engine::Redis => None,
        };
        let variable =
            |engine| format!("DATAGATE_{engine}__{}__PASSWORD", self.name.replace('-', "_")).to_ascii_uppercase();
        std::iter::once(self.engine.name()).chain(other).map(variable).collect()
    }

    /// Keeps a password that it has already.
    pub fn or_password_variable(self, environment: &Environment) -> Self {
        if self.address.password == Password::None { self.with_password_variable(environment) } else { self }
    }

    fn with_password_variable(mut self, environment: &Environment) -> Self {
        if let Some(password) = self.password_variables().iter().find_map(|name| environment.get(name)) {
            self.address.password = Password::Fixed(password.to_owned());
        }
        self
    }
}

const NO_DATABASE: &str = "no database is named: pass a URL, a SQLite file or --config FILE (a datagate.toml in \
    this folder is not read by itself), or set DB_URL, MYSQL_URL or SQLITE_PATH. `datagate demo` needs none";
const NOT_A_URL: &str = "expected the path of a SQLite file, or a URL that starts with \
    postgres://, mysql://, mariadb://, sqlite://, redis:// or rediss://";

/// A URL, or the path of a SQLite file. No error repeats any of it.
pub fn parse_url(text: &str) -> Result<(Engine, Address)> {
    let text = text.trim();
    let (scheme, rest) = text.strip_prefix("jdbc:").unwrap_or(text).split_once(':').unwrap_or(("", text));
    // SQLAlchemy puts its driver's name after a plus.
    let scheme = scheme.split('+').next().unwrap_or_default().to_ascii_lowercase();
    let file = |path: String| Ok((Engine::Sqlite, Address { database: Some(path), ..Address::default() }));
    // A password in something that is not a URL must not be logged as a file's name.
    let could_hold_password = text.contains('=') || text.split_once(':').is_some_and(|(_, after)| after.contains('@'));
    match (Engine::named(&scheme), rest.strip_prefix("//")) {
        (Some(Engine::Sqlite), slashed) => {
            let path = slashed.unwrap_or(rest).split('?').next().unwrap_or_default();
            let is_after_drive_slash = cfg!(windows) && path.as_bytes().get(2) == Some(&b':');
            file(percent_decode_str(&path[usize::from(is_after_drive_slash)..]).decode_utf8_lossy().into_owned())
        }
        (Some(engine), Some(rest)) => {
            let mut address = Address::parse(rest)?;
            require_tls_by_name(&scheme, &mut address);
            Ok((engine, address))
        }
        (None, None) if !could_hold_password => file(text.to_owned()),
        _ => Err(NOT_A_URL.to_owned()),
    }
}

fn require_tls_by_name(engine: &str, address: &mut Address) {
    if ["rediss", "valkeys"].iter().any(|name| engine.eq_ignore_ascii_case(name))
        && address.option(&["sslmode"]).is_none()
    {
        address.options.push(("sslmode".to_owned(), "verify-full".to_owned()));
    }
}

pub(super) fn all(
    file: &File,
    document: &Document<'_>,
    sources: &Sources,
    warnings: &mut Vec<String>,
) -> Result<Vec<Datasource>> {
    let environment = &sources.environment;
    if let Some(target) = &sources.flags.target {
        let (engine, address) = parse_url(target)?;
        let named = match file.datasources.first_key_value() {
            Some(_) if file.datasources.len() > 1 => {
                return Err("a URL on the command line is ambiguous beside several [datasources]".to_owned());
            }
            Some((name, entry)) => described_by(name, entry, (engine, address), document)?,
            None => Datasource::new("default", engine, address),
        };
        return Ok(vec![named.or_password_variable(environment)]);
    }
    if !file.datasources.is_empty() {
        let read = |(name, entry)| {
            let written = from_entry(name, entry, document, environment)?;
            let datasource = written.clone().with_password_variable(environment);
            if ![&Password::None, &datasource.address.password].contains(&&written.address.password) {
                let variables = datasource.password_variables().join(" or ");
                warnings.push(format!("{variables} is set, and overrides the password that the file names"));
            }
            Ok(datasource)
        };
        return file.datasources.iter().map(read).collect();
    }
    Ok(vec![environment.datasource()?.ok_or(NO_DATABASE)?.with_password_variable(environment)])
}

const LITERAL_PASSWORD: &str =
    r#"a password does not belong in this file: use "${VARIABLE}", password_file or password_command"#;

fn from_url(template: &str, environment: &Environment) -> Result<(Engine, Address)> {
    let without_variables = environment.expand_with(template, |_, _, _| {})?;
    let is_written = |password: Password| matches!(password, Password::Fixed(text) if !text.is_empty());
    if parse_url(&without_variables).is_ok_and(|(_, address)| is_written(address.password)) {
        return Err(LITERAL_PASSWORD.to_owned());
    }
    // A variable for the user or the password is taken as it is, whatever punctuation it holds.
    parse_url(&environment.expand_with(template, |url, value, rest| {
        let is_before_host = rest.starts_with('@') || (rest.contains('@') && !url.contains('@'));
        match url.contains("://") && (is_before_host || url.ends_with("password=")) {
            true => url.extend(
                value
                    .split_inclusive(':')
                    .map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC).to_string().replace("%3A", ":")),
            ),
            false => url.push_str(value),
        }
    })?)
}

fn from_entry(
    name: &Spanned<String>,
    entry: &DatasourceEntry,
    document: &Document<'_>,
    environment: &Environment,
) -> Result<Datasource> {
    let fail = |message: &str| document.error(name.span(), message);
    if !is_plain_name(name.get_ref()) {
        return Err(fail("a datasource's name is up to 48 letters, digits, `_` and `-`"));
    }
    let text = |value: &Option<Spanned<String>>| {
        value.as_ref().map(|value| document.at(value, |text| environment.expand(text))).transpose()
    };
    let has_parts = entry.port.is_some()
        || [&entry.engine, &entry.host, &entry.user, &entry.database, &entry.path].iter().any(|part| part.is_some());
    let (engine, mut address) = match (&entry.url, &entry.engine) {
        (Some(url), _) if !has_parts => document.at(url, |url| from_url(url, environment))?,
        (None, Some(engine)) if entry.database.is_none() || entry.path.is_none() => {
            let port = |value: &toml::Value| {
                let written =
                    value.as_str().map_or_else(|| Ok(to_json(value).to_string()), |text| environment.expand(text))?;
                written.parse::<u16>().map_err(|_| "expected a port number".to_owned())
            };
            let mut address = Address {
                host: text(&entry.host)?.map(|host| host.trim_matches(['[', ']']).to_owned()),
                port: entry.port.as_ref().map(|value| document.at(value, port)).transpose()?,
                user: text(&entry.user)?,
                database: text(&entry.database)?.or(text(&entry.path)?),
                ..Address::default()
            };
            require_tls_by_name(engine.get_ref(), &mut address);
            (
                document.at(engine, |name| {
                    Engine::named(name).ok_or("expected postgres, mysql, mariadb, sqlite or redis")
                })?,
                address,
            )
        }
        _ => return Err(fail("give either `url`, or `type` with its parts (host, port, user, and database or path)")),
    };
    if let Some(options) = &entry.options {
        document.at(options, |options| {
            if options.contains("password=") {
                Err(LITERAL_PASSWORD.to_owned())
            } else {
                address.add_options(&environment.expand(options)?)
            }
        })?;
    }
    address.folder.clone_from(&document.folder);
    let mut passwords = passwords(entry, document, environment)?;
    passwords.extend(Some(std::mem::take(&mut address.password)).filter(|password| *password != Password::None));
    if passwords.len() > 1 {
        return Err(fail("give only one of password, password_file, password_command and a password in the URL"));
    }
    address.password = passwords.pop().unwrap_or_default();
    described_by(name, entry, (engine, address), document)
}

/// The datasource at an address, with all else that its entry says.
fn described_by(
    name: &Spanned<String>,
    entry: &DatasourceEntry,
    (engine, address): (Engine, Address),
    document: &Document<'_>,
) -> Result<Datasource> {
    let mut datasource =
        Datasource { description: entry.description.clone(), ..Datasource::new(name.get_ref(), engine, address) };
    let pool = &mut datasource.pool;
    pool.min_connections = entry.min_connections.unwrap_or(0).into();
    pool.max_connections =
        entry.max_connections.map_or(pool.max_connections.max(pool.min_connections), |most| most.get().into());
    pool.acquire_timeout =
        entry.acquire_timeout_secs.map_or(pool.acquire_timeout, |seconds| Duration::from_secs(seconds.get().into()));
    if pool.min_connections > pool.max_connections {
        return Err(document.error(name.span(), "min_connections is above max_connections"));
    }
    Ok(datasource)
}

fn passwords(entry: &DatasourceEntry, document: &Document<'_>, environment: &Environment) -> Result<Vec<Password>> {
    let fixed = |value: &toml::Value| {
        let variable = value.as_str().filter(|text| {
            environment.expand_with(text, |_, _, _| {}).map_or(text.starts_with("${"), |rest| rest.is_empty())
        });
        environment.expand(variable.ok_or(LITERAL_PASSWORD)?).map(Password::Fixed)
    };
    let file = |path: &String| environment.expand(path).map(|path| Password::File(document.folder.join(path)));
    let command = |value: &toml::Value| {
        let shell = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        let words: Option<Vec<&str>> = match value {
            toml::Value::String(line) => Some(shell.into_iter().chain([line.as_str()]).collect()),
            toml::Value::Array(words) if !words.is_empty() => words.iter().map(toml::Value::as_str).collect(),
            _ => None,
        };
        let words = words.ok_or("expected a shell command, or a list of a program and its arguments");
        words.map(|words| Password::Command(words.into_iter().map(Into::into).collect(), document.folder.clone()))
    };
    let given = [
        entry.password.as_ref().map(|value| document.at(value, fixed)),
        entry.password_file.as_ref().map(|path| document.at(path, file)),
        entry.password_command.as_ref().map(|value| document.at(value, command)),
    ];
    given.into_iter().flatten().collect()
}
