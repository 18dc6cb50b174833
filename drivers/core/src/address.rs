//! Where a database is, and how to reach it.

use std::net::IpAddr;
use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::password::Password;

#[derive(Clone, Default, PartialEq)]
pub struct Address {
    /// A name, an IP address without brackets, or the path of a Unix socket.
    pub host: Option<String>,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub password: Password,
    /// For SQLite, the file.
    pub database: Option<String>,
    pub options: Vec<(String, String)>,
    /// What relative paths are relative to.
    pub folder: PathBuf,
}

fn decode(part: &str, what: &str) -> Result<String, String> {
    let decoded = percent_decode_str(part).decode_utf8();
    decoded.map(Into::into).map_err(|_| format!("the URL's {what} is not UTF-8 once decoded; write a literal % as %25"))
}

fn optional(part: &str, what: &str) -> Result<Option<String>, String> {
    (!part.is_empty()).then(|| decode(part, what)).transpose()
}

impl Address {
    /// Reads what follows `scheme://`. No error repeats any of it.
    ///
    /// A web URL parser will not do: it refuses libpq's `user@/db`, and takes a raw `#` or `/` in a password for the
    /// end of the host, which would send part of the password to a name server.
    pub fn parse(rest: &str) -> Result<Self, String> {
        let (credentials, rest) = split_credentials(rest);
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = match authority.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
            Some((host, port)) => (host, port.trim_start_matches(':')),
            None => authority.split_once(':').unwrap_or((authority, "")),
        };
        if authority.contains(',') {
            return Err("the URL names several hosts; give one".to_owned());
        }
        let bad_port = "the URL's port is not a number from 1 to 65535; percent-encode any punctuation in the password";
        let mut address = Self {
            host: optional(host, "host")?,
            port: (!port.is_empty()).then(|| port.parse().map_err(|_| bad_port)).transpose()?,
            user: optional(user, "user")?,
            password: optional(password, "password")?.map_or(Password::None, Password::Fixed),
            database: optional(database, "database")?,
            ..Self::default()
        };
        address.add_options(options)?;
        Ok(address)
    }

    /// Reads `key=value&key=value`. Keys that name a part of the address set that part.
    pub fn add_options(&mut self, options: &str) -> Result<(), String> {
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (key, value) = option.split_once('=').ok_or("a URL parameter has no `=`")?;
            let (key, value) = (decode(key, "parameter")?, decode(value, "parameter")?);
            match key.as_str() {
                "host" | "socket" | "unix_socket" => self.host = Some(value),
                "port" => self.port = Some(value.parse().map_err(|_| "the port parameter is not a port number")?),
                "user" => self.user = Some(value),
                "password" => self.password = Password::Fixed(value),
                "dbname" => self.database = Some(value),
                _ => self.options.push((key, value)),
            }
        }
        Ok(())
    }

    /// The last value given under any of the names, which are matched ignoring case, `-` and `_`.
    pub fn option(&self, names: &[&str]) -> Option<&str> {
        let plain = |key: &str| key.replace(['-', '_'], "").to_ascii_lowercase();
        self.options.iter().rev().find(|(key, _)| names.contains(&plain(key).as_str())).map(|(_, value)| value.as_str())
    }

    pub fn path_option(&self, names: &[&str]) -> Option<PathBuf> {
        self.option(names).map(|path| self.folder.join(path))
    }

    pub fn host(&self) -> &str {
        self.host.as_deref().unwrap_or("localhost")
    }

    pub fn is_socket(&self) -> bool {
        self.host().starts_with('/')
    }

    /// Whether traffic stays on this machine, where TLS is not required by default.
    pub fn is_local(&self) -> bool {
        self.is_socket() || is_loopback(self.host())
    }
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Splits at the last `@` that is not inside the parameters.
fn split_credentials(rest: &str) -> (&str, &str) {
    let has_host_before = |mark: usize| {
        let authority = rest[..mark].rsplit('@').next().unwrap_or_default().split('/').next().unwrap_or_default();
        let port = authority.rsplit(']').next().unwrap_or_default().split_once(':').map(|(_, port)| port);
        port.is_none_or(|port| port.parse::<u16>().is_ok())
    };
    let starts_parameters = |mark: &usize| {
        let key = rest[mark + 1..].split_once('=').map(|(key, _)| key);
        key.is_some_and(|key| !key.contains('@')) && has_host_before(*mark)
    };
    let end = rest.match_indices('?').map(|(mark, _)| mark).find(starts_parameters).unwrap_or(rest.len());
    rest[..end].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]))
}
