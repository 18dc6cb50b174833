//! What a connection string asks of TLS, in any of the spellings that providers hand out.

#[cfg(feature = "tls")]
mod verify;

use std::future::Future;
use std::path::PathBuf;

#[cfg(feature = "tls")]
pub use rustls;

use crate::address::Address;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Disable,
    /// Plain first, then TLS.
    Allow,
    /// TLS first, then plain.
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Debug)]
pub struct Tls {
    pub mode: Mode,
    /// The mode is the default for a remote host, so a failure should say how to choose another.
    pub by_default: bool,
    /// Without it, the system's roots.
    pub ca_file: Option<PathBuf>,
    /// Certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// `sslmode` decides. Without it the strictest of the other keys does, so `useSSL=true&requireSSL=false` is encrypted.
fn named_mode(address: &Address) -> Result<Option<Mode>> {
    let others =
        ["ssl", "tls", "usessl", "requiressl", "sslaccept"].into_iter().filter_map(|key| address.option(&[key]));
    let words: Vec<_> = address.option(&["sslmode"]).map_or_else(|| others.collect(), |word| vec![word]);
    Ok(words.into_iter().map(mode_of).collect::<Result<Vec<_>>>()?.into_iter().max())
}

fn mode_of(word: &str) -> Result<Mode> {
    Ok(match word.to_ascii_lowercase().replace('_', "-").as_str() {
        "disable" | "disabled" | "false" | "0" => Mode::Disable,
        "allow" => Mode::Allow,
        "prefer" | "preferred" => Mode::Prefer,
        "require" | "required" | "no-verify" | "skip-verify" | "trust" | "accept-invalid-certs" => Mode::Require,
        "verify-ca" => Mode::VerifyCa,
        "verify-full" | "verify-identity" | "true" | "1" | "strict" | r#"{"rejectunauthorized":true}"# => {
            Mode::VerifyFull
        }
        _ => {
            return Err(Error::unavailable(
                "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    })
}

impl Tls {
    /// `local` is the mode for loopback when the address names none.
    pub fn of(address: &Address, local: Mode) -> Result<Self> {
        let ca_names = ["sslrootcert", "sslca", "sslcacerts", "serversslcert"];
        let names_roots = address.option(&ca_names).is_some();
        let ca_file = address.path_option(&ca_names).filter(|_| address.option(&ca_names) != Some("system"));
        let identity =
            match (address.path_option(&["sslcert", "sslcertfile"]), address.path_option(&["sslkey", "sslkeyfile"])) {
                (Some(certificate), Some(key)) => Some((certificate, key)),
                (None, None) => None,
                _ => {
                    return Err(Error::unavailable(
                        "a client certificate needs both sslcert and sslkey; a CA goes in sslrootcert",
                    ));
                }
            };
        let named = named_mode(address)?;
        let mode = match named {
            _ if address.is_socket() => Mode::Disable,
            // As in libpq: naming a CA asks for it to be checked, and a public CA proves nothing without the name.
            Some(Mode::Require | Mode::VerifyCa) if ca_file.is_some() => Mode::VerifyCa,
            Some(Mode::Require) if names_roots => Mode::VerifyFull,
            Some(Mode::VerifyCa) => Mode::VerifyFull,
            Some(mode) => mode,
            None if address.is_local() && !names_roots => local,
            None => Mode::VerifyFull,
        };
        if mode >= Mode::Require && !cfg!(feature = "tls") {
            return Err(Error::unavailable("this build has no TLS; add sslmode=disable to connect without it"));
        }
        Ok(Self { mode, by_default: named.is_none() && mode == Mode::VerifyFull, ca_file, identity })
    }

    /// Calls `attempt` with and without encryption, in the order that the mode allows.
    pub async fn connect<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn(bool) -> F) -> Result<T> {
        let encrypted_first = self.mode >= Mode::Prefer && cfg!(feature = "tls");
        let mut first = match attempt(encrypted_first).await {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        if matches!(self.mode, Mode::Allow | Mode::Prefer) && cfg!(feature = "tls") {
            // The plain attempt's error is the telling one: the other is usually just that there is no TLS.
            return attempt(!encrypted_first).await.map_err(|second| if encrypted_first { second } else { first });
        }
        let lower = first.detail.to_lowercase();
        if lower.contains("unsupportedcertversion") {
            first.detail += "; the certificate is X.509 version 1, so reissue it with a subjectAltName";
        } else if lower.contains("causedasendentity") {
            first.detail += "; the certificate is marked as a CA, so reissue it with basicConstraints=CA:FALSE";
        } else if self.by_default && ["tls", "ssl", "certificate"].iter().any(|word| lower.contains(word)) {
            first.detail += "; verified TLS is the default here: add sslrootcert=FILE to the URL for a private CA, \
                sslmode=require to skip verification, or sslmode=disable for a server without TLS";
        }
        Err(first)
    }
}
