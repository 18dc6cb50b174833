//! `datagate init`: a starter configuration from a live database.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use datagate_core::address::Address;
use datagate_core::catalog::Scope;
use datagate_core::password::Password;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::starter::{Starter, string};
use super::{Exit, clients, print};
use crate::config::{Datasource, Engine, Sources};
use crate::gateway::Backend;
use crate::policy::Limits;

const NAME: &str = "main";
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const IN_PATH: &AsciiSet = &IN_URL.remove(b'/');
const NOTHING_READABLE: &str = "the account can read no table in this database, so nothing was written; \
    check the database's name, and GRANT SELECT on the tables to expose";
const NOTHING_SAFE: &str = "the database has only views, or tables that look like secrets or bookkeeping, so nothing \
    was written; name what to expose in a policy's `allow`";
const REDIS_POLICY: &str = "\
[policy]
# No key is exposed until it is matched here. `*` stands for any text.
allow_keys = []  # such as [\"product:*\"]
deny_keys = []   # such as [\"product:*:cost\"]; these win
";

pub async fn run(mut sources: Sources) -> Exit {
    let path = sources.flags.config.take().unwrap_or_else(|| PathBuf::from("datagate.toml"));
    let exists = || format!("{} exists, and init never overwrites; name another file with --config", path.display());
    if path.exists() {
        return Err(exists());
    }
    let datasource = Datasource { name: NAME.to_owned(), ..sources.settings("")?.datasources.remove(0) }
        .or_password_variable(&sources.environment);
    let variable = datasource.password_variables().remove(0);
    let advice = match datasource.address.password {
        Password::None if datasource.engine != Engine::Sqlite => format!("; if it needs a password, set {variable}"),
        _ => String::new(),
    };
    let unreachable = |error| format!("cannot read the database: {error}{advice}");
    let backend = Backend::new(&datasource, &Limits::default()).map_err(unreachable)?;
    let (policy, summary) = match backend.sql() {
        Some(driver) => {
            let has_database = datasource.engine == Engine::Mysql && datasource.address.database.is_some();
            let catalog = driver
                .catalog(&if has_database { Scope::DefaultAnd(vec![]) } else { Scope::Every })
                .await
                .map_err(unreachable)?;
            if !catalog.tables.iter().any(|table| table.is_readable()) {
                return Err(NOTHING_READABLE.to_owned());
            }
            let (policy, tables) = Starter::write(&catalog);
            if tables == 0 {
                return Err(NOTHING_SAFE.to_owned());
            }
            let doubts = policy.lines().filter(|line| line.starts_with("# REVIEW")).count();
            (
                policy,
                format!(
                    "It exposes {tables} tables. Read it once, and decide each line marked REVIEW ({doubts} in all)."
                ),
            )
        }
        None => backend
            .ping()
            .await
            .map(|()| (REDIS_POLICY.to_owned(), "It exposes no key until you fill in allow_keys.".to_owned()))
            .map_err(unreachable)?,
    };
    let variable = Some(variable).filter(|_| datasource.address.password != Password::None);
    let text = format!("{}\n{policy}", datasource_entry(&datasource, variable.as_deref()));
    let written = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| {
        if error.kind() == std::io::ErrorKind::AlreadyExists {
            exists()
        } else {
            format!("cannot write {}: {error}", path.display())
        }
    })?;
    let unset = variable.as_ref().filter(|name| sources.environment.get(name).is_none());
    let password = unset.map_or_else(String::new, |name| {
        format!("The password is not in the file. Set it first:\n  export {name}=YOUR_PASSWORD\n")
    });
    print(format!(
        "Wrote {}. {summary}\n\n{password}See what it exposes:\n  {} check\n\n{}",
        path.display(),
        clients::shell_line(&path),
        clients::configurations(&path, variable.as_deref())
    ));
    Ok(ExitCode::SUCCESS)
}

fn datasource_entry(datasource: &Datasource, password_variable: Option<&str>) -> String {
    let location = match datasource.engine {
        Engine::Sqlite => format!(
            "type = \"sqlite\"\npath = {}",
            string(&absolute(datasource.address.database.as_deref().unwrap_or_default()))
        ),
        engine => format!("url = {}", string(&url_without_password(engine, &datasource.address))),
    };
    let password = password_variable.map_or_else(String::new, |name| {
        format!("# The password comes from {name}; password_file and password_command work too.\n")
    });
    format!(
        "[datasources.{NAME}]\n{location}\n{password}# description = \"What this database holds\"  # shown to the assistant\n"
    )
}

fn absolute(path: &str) -> String {
    std::path::absolute(path).map_or_else(|_| path.to_owned(), |path| path.display().to_string())
}

fn url_without_password(engine: Engine, address: &Address) -> String {
    let user = address.user.as_ref().map_or_else(String::new, |user| format!("{}@", utf8_percent_encode(user, IN_URL)));
    let host = if address.host().contains(':') {
        format!("[{}]", address.host())
    } else {
        utf8_percent_encode(address.host(), IN_URL).to_string()
    };
    let port = address.port.map_or_else(String::new, |port| format!(":{port}"));
    let option = |(key, value): &(String, String)| {
        // A certificate's path was relative to here, and would be read as relative to the file.
        let is_file = (key.starts_with("ssl") || key.starts_with("tls")) && std::path::Path::new(value).is_file();
        format!(
            "{}={}",
            utf8_percent_encode(key, IN_URL),
            utf8_percent_encode(&if is_file { absolute(value) } else { value.clone() }, IN_PATH)
        )
    };
    let is_secret =
        |key: &str| ["pass", "pwd", "token", "secret"].iter().any(|word| key.to_ascii_lowercase().contains(word));
    let options: Vec<_> = address.options.iter().filter(|(key, _)| !is_secret(key)).map(option).collect();
    let database = utf8_percent_encode(address.database.as_deref().unwrap_or_default(), IN_URL);
    format!(
        "{}://{user}{host}{port}/{database}{}{}",
        engine.name(),
        if options.is_empty() { "" } else { "?" },
        options.join("&")
    )
}
