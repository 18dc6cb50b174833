//! Environment variables, and the one datasource that they can describe.

use std::collections::HashMap;
use std::str::FromStr;
use std::time::Duration;

use datagate_core::address::Address;
use datagate_core::password::Password;

use super::Result;
use super::datasource::{Datasource, Engine, parse_url};

#[derive(Clone, Default)]
pub struct Environment(HashMap<String, String>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// The variables of one engine.
struct EngineVariables {
    engine: Engine,
    prefix: &'static str,
    /// Any of these shows that the engine is meant.
    signs: &'static [&'static str],
    database: &'static str,
}

const ENGINES: [EngineVariables; 3] = [
    EngineVariables {
        engine: Engine::Postgres,
        prefix: "DB",
        signs: &["DB_URL", "DB_HOST", "DB_NAME"],
        database: "DB_NAME",
    },
    EngineVariables {
        engine: Engine::Mysql,
        prefix: "MYSQL",
        signs: &["MYSQL_URL", "MYSQL_HOST", "MYSQL_DATABASE"],
        database: "MYSQL_DATABASE",
    },
    EngineVariables {
        engine: Engine::Sqlite,
        prefix: "SQLITE",
        signs: &["SQLITE_URL", "SQLITE_PATH"],
        database: "SQLITE_PATH",
    },
];

impl Environment {
    pub fn of_process() -> Self {
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
    }

    /// An empty variable counts as unset, which is how launchers leave a blank field.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn parsed<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        self.get(name).map(|value| value.trim().parse().map_err(|_| format!("{name} must be {expected}"))).transpose()
    }

    pub(super) fn positive(&self, name: &str) -> Result<Option<u32>> {
        Ok(self.parsed::<std::num::NonZeroU32>(name, "a whole number, 1 or more")?.map(Into::into))
    }

    /// Replaces each `${NAME}`. `write` is given the text so far, the value, and the text still to come.
    pub(super) fn expand_with(&self, mut rest: &str, write: impl Fn(&mut String, &str, &str)) -> Result<String> {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            let name;
            (name, rest) = after.split_once('}').ok_or("`${` is not closed")?;
            let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let value = self.0.get(name).ok_or_else(|| {
                if is_name {
                    format!("the variable {name} is not set")
                } else {
                    "`${` must be followed by a variable's name".to_owned()
                }
            })?;
            expanded.push_str(before);
            write(&mut expanded, value, rest);
        }
        Ok(expanded + rest)
    }

    pub(super) fn expand(&self, text: &str) -> Result<String> {
        self.expand_with(text, |expanded, value, _| expanded.push_str(value))
    }

    pub(super) fn datasource(&self) -> Result<Option<Datasource>> {
        let is_present = |variables: &&EngineVariables| variables.signs.iter().any(|name| self.get(name).is_some());
        let variables = match self.get("DATAGATE_BACKEND").unwrap_or("auto") {
            "auto" => ENGINES.iter().find(is_present),
            backend => {
                let variables = ENGINES.iter().find(|variables| Engine::named(backend) == Some(variables.engine));
                let variables = variables.ok_or("DATAGATE_BACKEND must be auto, postgres, mysql, mariadb or sqlite")?;
                Some(Some(variables).filter(is_present).ok_or_else(|| {
                    format!("DATAGATE_BACKEND is {backend}, but none of {} is set", variables.signs.join(", "))
                })?)
            }
        };
        variables.map(|variables| self.datasource_of(variables)).transpose()
    }

    fn datasource_of(&self, variables: &EngineVariables) -> Result<Datasource> {
        let name = |suffix: &str| format!("{}_{suffix}", variables.prefix);
        let text = |name: &str| self.get(name).map(str::to_owned);
        let mut address = match self
            .get(&name("URL"))
            .map(parse_url)
            .transpose()
            .map_err(|error| format!("{}: {error}", name("URL")))?
        {
            Some((engine, address)) if engine == variables.engine => address,
            Some(_) => return Err(format!("{} must be a {} URL", name("URL"), variables.engine.name())),
            None => Address {
                host: text(&name("HOST")),
                port: self.parsed(&name("PORT"), "a port number")?,
                user: text(&name("USER")),
                database: text(variables.database),
                ..Address::default()
            },
        };
        if let (Password::None, Some(password)) = (&address.password, text(&name("PASSWORD"))) {
            address.password = Password::Fixed(password);
        }
        if let Some(options) = self.get(&name("OPTIONS")) {
            address.add_options(options).map_err(|error| format!("{}: {error}", name("OPTIONS")))?;
        }
        let mut datasource = Datasource::new("default", variables.engine, address);
        if let Some(most) = self.positive(&name("MAX_CONNECTIONS"))? {
            datasource.pool.max_connections = most as usize;
        }
        if let Some(seconds) = self.positive(&name("ACQUIRE_TIMEOUT_SECS"))? {
            datasource.pool.acquire_timeout = Duration::from_secs(seconds.into());
        }
        Ok(datasource)
    }
}
