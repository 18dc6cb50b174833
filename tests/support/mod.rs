//! What the test suite and the benchmark share: real databases, and the real binary.

#![allow(dead_code, reason = "the suite and the benchmark each use a part")]

pub mod database;
pub mod gateway;
pub mod http;
pub mod proxy;
pub mod rows;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use database::{Database, Engine};
pub use gateway::{Gateway, Launch};

/// Long enough for a busy machine. Nothing is timed by it.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A server's address from `tests/run`, where a missing one is a failure. Under plain `cargo test` it is optional.
pub fn server_variable(name: &str) -> Option<String> {
    let value = std::env::var(format!("DATAGATE_TEST_{name}")).ok();
    assert!(value.is_some() || test_home().is_none(), "DATAGATE_TEST_{name} is not set");
    value
}

/// Where `tests/run` keeps its servers' certificates and sockets.
pub fn test_home() -> Option<PathBuf> {
    std::env::var_os("DATAGATE_TEST_HOME").map(Into::into)
}

pub fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The choices are separated by semicolons.
pub fn one_of(dice: &mut fastrand::Rng, choices: &str) -> String {
    dice.choice(choices.split(';').collect::<Vec<_>>()).unwrap().to_owned()
}

pub fn has_ipv6() -> bool {
    std::net::TcpListener::bind("[::1]:0").is_ok()
}
